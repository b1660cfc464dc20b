"""`scd history` and retention, on dated folders of the drawn yard."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

import pytest
from commands import json_lines, new_changes, on_terminal, refusal, succeed
from media import BOX, FORMAT_1, save_image
from servers import story

from scd_edge.io.sources.demo import DemoScene

START = datetime(2026, 3, 1)
AROUND_BOX = "0.5,0.6,0.8,0.9"


@pytest.fixture
def record(tmp_path, empty_yard, yard_with_box):
    """Watches hourly pictures, where # has the box and a walker passes in each w."""
    walker = DemoScene().draw(4)
    pictures, hours = {".": empty_yard, "#": yard_with_box, "w": walker}, count()

    def watch(pattern, *options):
        shutil.rmtree("frames", ignore_errors=True)
        for mark, hour in zip(pattern, hours, strict=False):
            name = f"{START + timedelta(hours=hour):%Y%m%d_%H%M%S}.bmp"
            save_image(pictures[mark], tmp_path / "frames" / name)
        return succeed("scd-run", "--camera", "yard=frames", "--state", "state", *options)

    return watch


def ask(*question):
    return json_lines(succeed("scd", "history", "--state", "state", *question))


def hour(text):
    return (datetime.fromisoformat(text).replace(tzinfo=None) - START) / timedelta(hours=1)


def at(hours):
    return (START + timedelta(hours=hours)).isoformat()


def box_of(row):
    return [row[edge] for edge in ("x0", "y0", "x1", "y1")]


def test_the_three_questions(record, yard_with_box, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kolkata")
    record("....w..#####.....")
    shutil.rmtree("frames")
    came, went = ask("--region", AROUND_BOX)
    assert (hour(came["last_unchanged"]), hour(came["first_changed"])) == (6, 7)
    assert (hour(went["last_unchanged"]), hour(went["first_changed"])) == (11, 12)
    assert box_of(came) == pytest.approx(BOX, abs=0.03)
    assert ask("--region", "0,0,0.5,1") == []

    (difference,) = ask("--between", at(4), at(10))
    assert box_of(difference) == pytest.approx(BOX, abs=0.03)
    assert ask("--between", at(2), "now") == ask("--between", at(9), at(11)) == []
    assert len(ask("--between", "2026-03-01", at(10))) == 1

    like = ask("--like", save_image(yard_with_box, tmp_path / "box.jpg"), "--top", 4)
    assert sorted(hour(row["time"]) for row in like) == [8, 9, 10, 11]
    assert "first_changed" in on_terminal("scd", "history", "--state", "state")


def test_after_a_change_of_model_events_go_on_and_the_old_history_still_answers(
    record, yard_with_box, tmp_path
):
    old = shutil.copytree(FORMAT_1 / "scd-nano", tmp_path / "old")
    manifest = json.loads((old / "manifest.json").read_text())
    manifest["model"] |= {"working_side": 384}
    (old / "manifest.json").write_text(json.dumps(manifest))
    (opened,) = new_changes(record("....####", "--model", old))
    shutil.rmtree(old)

    lines = json_lines(record("###...."))
    assert (story(lines), lines[-1]["id"]) == (["end restored"], opened["id"])
    assert [hour(row["first_changed"]) for row in ask("--region", AROUND_BOX)] == [4, 11]
    assert len(ask("--between", at(2), at(9))) == len(ask("--between", at(6), "now")) == 1
    assert ask("--between", at(6), at(9)) == []
    like = ask("--like", save_image(yard_with_box, tmp_path / "box.png"), "--top", 7)
    assert {hour(row["time"]) for row in like} == {5, 6, 7, 8, 9, 10}


def test_frames_that_the_state_has_seen_are_passed_over(record):
    record("....###")
    again = succeed("scd-run", "--camera", "yard=frames", "--state", "state")
    assert (again.stdout, "7 frames are no newer" in again.stderr) == ("", True)
    assert [event["outcome"] for event in ask("--events")] == ["open"]


def test_a_reset_in_a_dated_folder_keeps_to_its_dates(record):
    record("....###")
    (ended,) = json_lines(record("###", "--reset"))
    assert ended["reason"] == "reset"
    (event,) = ask("--events")
    assert (hour(event["since"]), hour(event["ended"])) == (4, pytest.approx(6.5, abs=0.5))


def test_a_zones_name_stays_text_in_a_spreadsheet(record):
    name = '=HYPERLINK("x"), gate'
    Path("site.yaml").write_text(
        json.dumps({"defaults": {"zones": {name: {"points": "0,0,1,0,1,1,0,1"}}}})
    )
    record("...##", "--config", "site.yaml")
    exported = succeed("scd", "history", "yard", "--state", "state", "--events", "--format", "csv")
    (row,) = csv.DictReader(exported.stdout.splitlines())
    assert (row["zones"], row["outcome"], hour(row["since"])) == (f"'{name}", "open", 3)


@pytest.mark.parametrize("limit", ["days: 0.25", "max_mb: 0.01", "min_free_mb: 1e12"])
def test_retention_drops_the_oldest_but_no_reference_or_open_event(record, limit):
    record("...##..." + "#" * 12)
    size = Path("state/yard/store.sqlite").stat().st_size
    Path("site.yaml").write_text(f"retention: {{{limit}}}")
    assert json_lines(record("###", "--config", "site.yaml")) == []
    assert [event["outcome"] for event in ask("--events")] == ["open"]
    assert Path("state/yard/store.sqlite").stat().st_size < 0.7 * size
    with closing(sqlite3.connect("state/yard/store.sqlite")) as store:
        assert store.execute("SELECT count(*) FROM pictures").fetchone() == (1,)
    assert story(json_lines(record("..."))) == ["end restored"]


def test_bad_questions_get_one_line(record):
    assert "holds no camera" in refusal("scd", "history")
    record("...")
    for question, cause in [
        (["shed"], "name one of: yard"),
        (["--region", "0.5,0,0.2,1"], "left,top,right,bottom"),
        (["--between", "yesterday", "now"], "not a date"),
        (["--between", "2001-01-01", "2002-01-01"], "no moment between"),
        (["--like", "none.jpg"], "does not exist"),
        (["--format", "xml"], "csv"),
    ]:
        assert cause in refusal("scd", "history", "--state", "state", *question)
