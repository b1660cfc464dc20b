import contextlib
import random
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from commands import refusal, succeed

from scd_edge import InputError
from scd_edge.io.addresses import name_for, split_address, with_login
from scd_edge.io.settings import read_recipe
from scd_edge.service.config import Site

pytestmark = pytest.mark.quick

SITE = """\
defaults:
  dwell: 12
  password: 0123
cameras:
  yard: rtsp://127.0.0.1/yard
  7:
    source: 0
    dwell: "3"
    password: no
    zones:
      Tür: {points: "0,0, 1,0, 1,1"}
"""


def read(content):
    Path("site.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_recipe(Site, Path("site.yaml"))


def test_cameras_take_the_defaults_that_they_do_not_override():
    site = read(SITE)
    yard, seventh = (site.with_defaults(site.cameras[name]) for name in ("yard", "7"))
    assert (yard.dwell, yard.password.get_secret_value()) == (12, "0123")
    assert (seventh.dwell, seventh.password.get_secret_value()) == (3, "no")
    assert seventh.zones["Tür"].points == [(0, 0), (1, 0), (1, 1)]
    assert "0123" not in repr(site)
    site = read(SITE.replace("//127", "//me:own@127") + "    ignore:\n")
    assert site.with_defaults(site.cameras["yard"]).password is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    assert read(SITE.replace("\n", "\r\n").encode(encoding)) == read(SITE)


def test_the_example_is_valid_and_options_win_over_it(pytestconfig, monkeypatch, start):
    example = pytestconfig.rootpath / "deploy/site.yaml"
    assert "no CAMERA_PASSWORD" in refusal("scd-run", "--config", example, "--check")
    monkeypatch.setenv("CAMERA_PASSWORD", "a: #b")
    monkeypatch.setenv("MQTT_PASSWORD", "c")
    assert "yard, fire-exit" in succeed("scd-run", "--config", example, "--check").stderr
    Path("site.yaml").write_text("cameras: {one: {source: demo, dwell: 99}, other: missing.mp4}")
    run = start("--config", "site.yaml", "--camera", "one", "--dwell", 2)
    run.until(lambda: "watching one for changes that stay 2 s" in run.said)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  dwell: 12", "  dwel: 12", "unknown key 'dwel' in defaults; did you mean 'dwell'?"),
        ("cameras:", "camera:", "did you mean 'cameras'?"),
        ("  7:", "  yard:", "line 6 repeats a key"),
        ("  7:", "  back/door:", "letters, digits"),
        ("    source: 0\n", "", "lacks cameras.7.source"),
        ("1,1", "1,480", "less than or equal to 1"),
        ("1,1", "0.5,0", "one line"),
        (", 1,1", "", "at least 3"),
        ("  dwell: 12", "  hours: 9-17", "write hours as 18:00-08:00"),
        ("  dwell: 12", "  hours: 09:00-25:00", "from 00:00 to 24:00"),
        ("    source: 0", '    source: 0\n    title: "a\\nb"', "one line of text"),
        ("cameras:", "notify: {hunter2: 1}\ncameras:", "notify is not valid"),
        ("cameras:", "web: {url: 'http://me:hunter2@host'}\ncameras:", "with no login"),
        ("0123", "*hunter2", "not valid YAML at line 3"),
        ("0123", "&hunter2", "line 3 starts with &"),
        (
            "rtsp://127.0.0.1/yard",
            "{source: a, password: b,hunter}",
            "an unknown key in cameras.yard",
        ),
        ("0123", "@hunter2", "not valid YAML at line 3"),
        ("0123", "[hunter2]", "defaults.password is not valid"),
        ("  dwell: 12\n  password: 0123", "  password:hunter2", "defaults is not valid"),
        ("  dwell: 12", "  dwell: rtsp://me:hunter2@host", "defaults.dwell is not valid"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is(old, new, message):
    with pytest.raises(InputError) as refused:
        read(SITE.replace(old, new))
    assert message in str(refused.value)
    assert "hunter" not in str(refused.value)


def test_a_key_with_no_value_is_called_empty():
    with pytest.raises(InputError, match="name is empty"):
        read("name:\n" + SITE)


def test_aliases_cannot_make_a_small_file_endless():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else '0'] * 9)}]" for n in range(30)]
    with pytest.raises(InputError, match="over 200000 values"):
        read("\n".join(levels))


@pytest.mark.parametrize("seed", range(10))
def test_any_mangled_file_is_read_or_refused_in_one_line(seed):
    rng, refused = random.Random(seed), []
    for _ in range(60):
        text = list(SITE)
        for _ in range(rng.randint(1, 4)):
            text[rng.randrange(len(text))] = rng.choice(["", *" \n\t:-[]{}&*!?'\"#$~0é\0", "<<: "])
        try:
            read("".join(text))
        except InputError as error:
            refused.append(str(error))
    assert len(refused) > 20
    assert all("; " in message and "\n" not in message for message in refused)


@pytest.mark.parametrize("seed", range(5))
def test_any_password_reaches_the_camera_as_typed_and_never_its_name(seed):
    rng, plain = random.Random(seed), split_address("rtsp://127.0.0.1:554/a?b=1", ("rtsp",))
    for _ in range(100):
        password = "".join(rng.choices("ab12#/?@:%[] é", k=rng.randint(1, 8)))
        url = with_login(plain, "me", password)
        assert unquote(urlsplit(url).password) == password
        assert name_for(split_address(url, ("rtsp",))) == name_for(plain)
        # Typed straight into an address, it is either understood or refused.
        with contextlib.suppress(InputError):
            typed = split_address(f"rtsp://me:{password}@127.0.0.1:554/a?b=1", ("rtsp",))
            assert name_for(typed) == name_for(plain)
