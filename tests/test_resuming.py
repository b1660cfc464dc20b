"""Which state a folder gets, and where in the folder a later run goes on."""

from datetime import datetime
from pathlib import Path

import pytest
from commands import attempt, json_lines, new_changes, on_terminal, refusal, succeed
from time_lapse import STATE, Recording, ask, at, hour, outcomes, save_frames, watch


def began(result):
    return [hour(event["since_iso"]) for event in new_changes(result)]


def test_frames_that_the_state_has_seen_are_passed_over():
    Recording()("....###")
    again = watch()
    assert (again.returncode, again.stdout, "7 frames are no newer" in again.stderr) == (0, "", 1)
    assert "there was no new frame" in again.stderr
    assert outcomes() == ["open"]


@pytest.mark.parametrize("keeps_old_frames", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_reset_learns_the_newest_view_and_repeats_nothing(keeps_old_frames):
    old = save_frames("...##")
    watch()
    for path in [] if keeps_old_frames else old:
        path.unlink()
    save_frames("###..", first_hour=5)
    result = watch("--reset")
    assert (json_lines(result)[0]["reason"], began(result)) == ("reset", [8])
    ended, _ = ask("--events")
    assert (hour(ended["since"]), hour(ended["ended"])) == (3, 4 if keeps_old_frames else 5)


def test_a_frame_from_the_far_future_costs_nothing():
    save_frames("...##..")
    (wild,) = save_frames(".", first_hour=24 * 365 * 70)
    result = watch()
    assert (result.returncode, wild.name in result.stderr) == (2, True)
    save_frames("##", first_hour=7)
    assert began(watch()) == [7]
    assert outcomes() == ["restored", "open"]


@pytest.mark.parametrize("is_removed", [pytest.param(True, marks=pytest.mark.slow), False])
def test_frames_behind_a_believable_wrong_date_are_an_error_until_a_reset(is_removed):
    save_frames("...##..")
    (wrong,) = save_frames(".", first_hour=24 * 100)
    Path("site.yaml").write_text("retention: {days: 30}")
    assert watch("--config", "site.yaml").returncode == 0
    if is_removed:
        wrong.unlink()
    save_frames("...##", first_hour=48)
    result = watch("--config", "site.yaml")
    assert (result.returncode, result.stdout, "use --reset" in result.stderr) == (2, "", True)

    result = watch("--config", "site.yaml", "--reset")
    assert (result.returncode, began(result)) == (0, [51])
    assert [hour(event["since"]) for event in ask("--events")] == [3, 51]


def test_events_and_people_get_dates_where_they_are_known(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kolkata")
    save_frames("...##", step_h=240)
    (event,) = json_lines(succeed("scd-run", "--camera", "frames"))
    assert (event["since"], event["time"]) == (30 * 86400, 40 * 86400)
    assert (event["since_iso"], event["time_iso"]) == (f"{at(720)}+05:30", f"{at(960)}+05:30")
    assert "since 2026-03-31 00:00:00" in on_terminal("scd-run", "--camera", "frames")

    for number, path in enumerate(sorted(Path("frames").iterdir())):
        path.rename(path.with_stem(str(number)))
    (event,) = json_lines(succeed("scd-run", "--camera", "frames", "--interval", 60))
    assert (event["since"], "since_iso" in event) == (180, False)


def test_a_folders_files_and_date_order_can_be_chosen(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    for camera, pattern in (1, "...##"), (2, "....."):
        for number, path in enumerate(save_frames(pattern)):
            path.rename(path.with_stem(f"cam{camera}_01-02-2026_10.0{number}.00"))
    assert "--date-order" in refusal("scd-run", "--camera", "frames")
    assert "--files" in refusal("scd-run", "--camera", "frames", "--date-order", "dmy")
    Path("site.yaml").write_text("cameras: {a: {source: frames, date_order: mdy, files: 'cam1*'}}")
    by_options = "--camera", "frames", "--date-order", "dmy", "--files", "cam1*"
    for options, month in (by_options, 2), (("--config", "site.yaml"), 1):
        (event,) = new_changes(succeed("scd-run", *options))
        assert datetime.fromisoformat(event["since_iso"]).month == month


@pytest.mark.parametrize(
    "folders", [("north/frames", "south/frames"), ("ü" * 100 + "-a", "ü" * 100 + "-b")]
)
def test_two_folders_never_share_a_state(folders):
    for folder in folders:
        save_frames("...##", folder=folder)
        assert began(succeed("scd-run", "--camera", folder, *STATE)) == [3]
    assert "5 frames are no newer" in succeed("scd-run", "--camera", folders[1], *STATE).stderr
    assert len(list(Path("state").glob("*/store.sqlite"))) == 2


@pytest.mark.slow
def test_a_folder_that_has_moved_must_be_named():
    save_frames("...##", folder="old/yard")
    succeed("scd-run", "--camera", "old/yard", *STATE)
    Path("old").rename("new")
    result = attempt("scd-run", "--camera", "new/yard", *STATE)
    assert (result.returncode, "NAME=SOURCE" in result.stderr) == (2, True)
    assert "are no newer" in succeed("scd-run", "--camera", "yard=new/yard", *STATE).stderr
