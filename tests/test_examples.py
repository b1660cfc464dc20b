"""The programs in examples/, and those in the docs on watching."""

import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest
from commands import json_lines, succeed
from media import demo_frames, save_image, save_video

from scd_edge.io.settings import read_recipe
from scd_edge.service.config import Site

EXAMPLES = Path(__file__).parents[1] / "examples"


def example(name, *arguments):
    return succeed("python", EXAMPLES / name, *arguments)


def code_in(page, language):
    return re.findall(f"```{language}\n(.*?)```", (EXAMPLES.parent / page).read_text(), re.DOTALL)


def same_events_as_scd_run(clip, dwell):
    """Ids are random, so each is replaced by its place in the order."""

    def events(result):
        ids = list(dict.fromkeys(line["id"] for line in json_lines(result)))
        return [line | {"id": ids.index(line["id"])} for line in json_lines(result)]

    own = events(example("watch_video.py", clip, "--dwell", dwell))
    assert own == events(succeed("scd-run", "--camera", clip, "--dwell", dwell))
    return own


def test_every_example_has_a_test_here():
    tests = Path(__file__).read_text()
    assert [path.name for path in EXAMPLES.glob("*.py") if f'("{path.name}"' not in tests] == []


@pytest.mark.quick
def test_the_loop_gives_the_events_that_scd_run_gives():
    clip = save_video(demo_frames(10, fps=10), "yard.ts", fps=10)  # its clock starts late
    assert same_events_as_scd_run(clip, dwell=2)[0]["since"] == pytest.approx(7, abs=0.7)


@pytest.mark.slow
@pytest.mark.parametrize("clip", ["bottles.mp4", "hall.mp4"])
def test_and_so_it_does_on_real_clips(real_data, clip):
    truth = json.loads((real_data / "clips/events.json").read_text())[clip]
    events = same_events_as_scd_run(real_data / "clips" / clip, truth["dwell"])
    assert events


def test_a_watch_of_one_photo_a_run(empty_yard, yard_with_box):
    printed = []
    for number, picture in enumerate([empty_yard] * 3 + [yard_with_box] * 2):
        os.utime(save_image(picture, Path("now.png")), (0, 600 * number))
        printed += example("check_snapshot.py", "now.png", "yard.monitor").stdout.splitlines()
    assert [line.split()[0] for line in printed] == [
        *("learning", "learning", "clear", "clear", "new", "changed")
    ]
    assert len(list(Path().glob("*-before.jpg"))) == len(list(Path().glob("*-after.jpg"))) == 1


def test_comparing_photos(photos):
    verdict, region = example("compare_photos.py", *photos).stdout.splitlines()
    assert (verdict, region.startswith("pixels (")) == ("changed", True)


@pytest.mark.quick
def test_the_python_guide(monkeypatch, capsys, empty_yard, yard_with_box):
    loop, *later_steps = code_in("docs/guides/python-loop.md", "python")
    frames = ((True, rgb[..., ::-1]) for rgb in [empty_yard] * 3 + [yard_with_box] * 3)
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: SimpleNamespace(read=frames.__next__))
    names = {"Path": Path, "clock": iter(range(0, 99, 5))}
    with pytest.raises(StopIteration):
        exec(loop.replace("time.monotonic()", "next(clock)"), names)
    assert "'kind': 'change', 'type': 'new'" in capsys.readouterr().out
    for step in later_steps:
        exec(step, names)
    assert len(list(Path().glob("*.jpg"))) == 2
    assert list(names["monitor"].settings.zones) == ["doorstep"]


@pytest.mark.quick
@pytest.mark.parametrize("page", ["guides/porch.md", "reference/config.md"])
def test_the_docs_config_files(page, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "secret")
    (text,) = code_in(f"docs/{page}", "yaml")
    Path("site.yaml").write_text(text)
    assert len(read_recipe(Site, Path("site.yaml")).cameras) == 1
