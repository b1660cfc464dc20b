"""A camera's state that release 0.4.0 itself wrote. released/0.4.0/README.md says how."""

import resource
import shutil
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from commands import json_lines
from servers import story
from time_lapse import STATE, STORE, ask, hour, stored, watch

from scd_edge.service.store.database import Database

RELEASED = Path(__file__).parent / "released/0.4.0"
ACCEPTED, OPEN = "5cfefc206f10", "6e7f8ab6b7b8"
MIDDLE = ("--region", "0.3,0.3,0.7,0.7")


@pytest.fixture(autouse=True)
def released_state(scratch_home, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    for name in ("models", "state"):
        with tarfile.open(RELEASED / f"{name}.tar.xz") as archive:
            archive.extractall(filter="data")
    # The encoder's own manifest vouches for these files.
    (encoder,) = Path("state/yard/encoders").iterdir()
    shutil.copytree("bundle/cpu", encoder / "cpu")
    shutil.copy("bundle/check.npz", encoder)


def save_frames(pattern, first_hour=11):
    Path("frames").mkdir(exist_ok=True)
    for number, mark in enumerate(pattern, first_hour):
        shutil.copy(f"pairs/t{int(mark == '#')}/a.png", f"frames/20260301_{number}0000.png")


def test_its_history_gives_the_answers_that_it_gave():
    events = [(e["id"], hour(e["since"]), e["outcome"], e["zones"]) for e in ask("--events")]
    assert events == [(ACCEPTED, 3, "accepted", ""), (OPEN, 8, "open", "paving")]
    assert [(hour(s["first_changed"]), s["share"]) for s in ask()] == [(3, 0.156), (8, 0.156)]
    (found,) = ask("--between", "2026-03-01T01:00", "2026-03-01T04:00", *MIDDLE)
    assert found["area"] == pytest.approx(0.15039, abs=0.01)


def test_its_upgrade_waits_for_room_and_keeps_every_row():
    tables = ("facts", "memories", "events", "pictures", "outbox", "moments", "codes")
    before = [stored(f"SELECT * FROM {table}") for table in tables]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        database = Database(STORE.parent)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with closing(database):
        assert (database.failing, stored("PRAGMA user_version")) == (True, [(1,)])
    with closing(Database(STORE.parent)) as database:
        assert (database.recoveries, stored("PRAGMA user_version")) == ([], [(2,)])
    assert [stored(f"SELECT * FROM {table}") for table in tables] == before
    hours = stored("SELECT began % 86400 / 3600, ended % 86400 / 3600 FROM watched")
    assert hours == [(2, 4), (7, 10)]  # each of its two runs, from its first moment to its last


def test_its_open_event_goes_on_under_the_present_model():
    save_frames("..##")
    result = watch()
    assert (result.returncode, "damaged" in result.stderr) == (0, False)
    lines = json_lines(result)
    assert (story(lines), lines[-1]["id"], hour(lines[-1]["since_iso"])) == (
        ["end restored"],
        OPEN,
        8,
    )


def test_its_zone_pictures_undo_and_undelivered_events_are_kept(start, peer):
    save_frames("..")
    run = start("--camera", "yard=frames", *STATE, "--listen", 0, "--webhook", f"{peer.url}/hook")
    run.until(lambda: len(peer.posts) >= 3)
    assert story(peer.posts) == ["new change", "end accepted", "new change"]
    camera = run.shows("changed").cameras()["yard"]
    assert (list(camera["drawn"]["zones"]), camera["undo"]) == (["paving"], "accept")
    assert run.request(f"api/cameras/yard/events/{ACCEPTED}/after.jpg")[0] == 200
    run.press("yard/undo")
    assert {change["id"] for change in run.cameras()["yard"]["open"]} == {ACCEPTED, OPEN}
