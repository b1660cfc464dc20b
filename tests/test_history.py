"""`scd history`, on dated folders of the drawn yard."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from commands import json_lines, new_changes, on_terminal, refusal, succeed
from media import BOX, save_image
from servers import story
from time_lapse import Recording, ask, at, hour

from scd_edge.inference.catalogue import find_bundle

AROUND_BOX = "0.5,0.6,0.8,0.9"


@pytest.fixture
def record():
    return Recording()


def other_encoder(side):
    """The shipped model at another size, whose codes cannot be compared with its own."""
    folder = shutil.copytree(find_bundle("scd-nano"), Path(f"model{side}"))
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["model"] |= {"working_side": side}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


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
    old = other_encoder(384)
    (opened,) = new_changes(record("....####", "--model", old))
    shutil.rmtree(old)

    lines = json_lines(record("###...."))
    assert (story(lines), lines[-1]["id"]) == (["end restored"], opened["id"])
    assert [hour(row["first_changed"]) for row in ask("--region", AROUND_BOX)] == [4, 11]
    assert len(ask("--between", at(2), at(9))) == len(ask("--between", at(6), "now")) == 1
    assert ask("--between", at(6), at(9)) == []
    like = ask("--like", save_image(yard_with_box, tmp_path / "box.png"), "--top", 7)
    assert {hour(row["time"]) for row in like} == {5, 6, 7, 8, 9, 10}


def test_what_came_under_one_model_and_went_under_another_is_no_difference(record):
    record("....###", "--model", other_encoder(384))
    record("##", "--model", other_encoder(448))
    record("##....")
    assert ask("--between", at(2), "now") == []
    for dates in (at(2), at(8)), (at(5), "now"):
        (difference,) = ask("--between", *dates)
        assert box_of(difference) == pytest.approx(BOX, abs=0.04)


def test_a_zones_name_stays_text_in_a_spreadsheet(record):
    name = '=HYPERLINK("x"), gate'
    Path("site.yaml").write_text(
        json.dumps({"defaults": {"zones": {name: {"points": "0,0,1,0,1,1,0,1"}}}})
    )
    record("...##", "--config", "site.yaml")
    exported = succeed("scd", "history", "yard", "--state", "state", "--events", "--format", "csv")
    (row,) = csv.DictReader(exported.stdout.splitlines())
    assert (row["zones"], row["outcome"], hour(row["since"])) == (f"'{name}", "open", 3)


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
