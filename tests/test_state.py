"""What outlasts a restart, a kill, a full disk and a wrong clock; and accept, reset and undo."""

import random
import resource
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from commands import command_line, json_lines, patched_run, refusal, succeed
from media import BOX, save_image
from servers import story, wait_until
from time_lapse import STATE, STORE, Recording, picture


def stored_events():
    return json_lines(succeed("scd", "history", *STATE, "--events"))


@pytest.mark.slow
def test_an_open_event_and_its_reference_outlast_a_restart(watch_yard, peer):
    first = watch_yard().shows("clear")
    assert "another scd-run" in refusal("scd-run", "--camera", f"yard={peer.url}/mjpeg")
    peer.yard.box = True
    first.told("new change")
    assert len(json_lines(succeed("scd", "history", "--events"))) == 1  # a reader needs no lock
    first.stop()

    second = watch_yard().shows("changed")
    second.watch_for(10)
    second.stop()
    assert second.story == []
    peer.yard.box = False
    third = watch_yard()
    third.told("end restored")
    assert [third.lines[-1][key] for key in ("id", "since")] == [
        first.lines[0][key] for key in ("id", "since")
    ]


def test_a_change_that_went_after_a_kill_ends():
    record = Recording()
    record("...##")
    with closing(sqlite3.connect(STORE)) as store, store:  # which only a stop stores
        store.execute("DELETE FROM facts WHERE name = 'timers'")
    assert story(json_lines(record("..."))) == ["end restored"]


@pytest.mark.parametrize("ending", ["kill", pytest.param("stop", marks=pytest.mark.slow)])
def test_a_change_is_reported_though_no_run_lasts_for_the_dwell(watch_yard, peer, ending):
    watch_yard(*STATE).shows("clear").stop()
    peer.yard.box = True
    stories = []
    while len(stories) < 8 and not any(stories):
        run = watch_yard(*STATE, "--dwell", 7)
        run.watch_for(13)  # under 3 s
        getattr(run, ending)()
        stories.append(run.story)
    assert (stories[0], stories[-1]) == ([], ["new change"])


def test_what_differs_from_a_reference_photo_is_reported_once():
    photo = "--reference", save_image(picture("."), Path("clear.png"))
    record = Recording()
    (line,) = json_lines(record("###", *photo))
    assert (line["direction"], line["box"]) == ("appeared", pytest.approx(BOX, abs=0.03))
    (end,) = json_lines(record("##..", *photo))
    assert (end["id"], end["reason"]) == (line["id"], "restored")


@pytest.mark.slow
def test_accept_reset_and_undo(watch_yard, peer):
    run = watch_yard().shows("clear")
    peer.yard.box = True
    run.told("new change")
    box = run.lines[0]["id"]
    run.press(f"yard/events/{box}/accept")
    run.watch_for(10)
    peer.yard.box = False
    run.told("new change", "end accepted", "new change")
    peer.yard.box = True
    run.told("new change", "end accepted", "new change", "end restored")
    run.watch_for(2)  # a line that is printed just before a kill is printed again after it
    run.kill()

    run = watch_yard().shows("clear")
    run.press("yard/undo")
    run.press("yard/reset")
    run.shows("clear").watch_for(10)
    run.press("yard/undo")
    peer.yard.box = False
    run.told("new change", "end reset", "new change", "end restored")
    assert {line["id"] for line in run.lines} == {box}


def test_a_camera_that_shows_another_view_says_so_until_it_is_reset(watch_yard, peer):
    watch_yard().shows("clear").stop()
    peer.yard.alter = np.flipud
    run = watch_yard()
    run.told("new moved")
    run.stop()
    run = watch_yard("--reset").shows("clear")
    run.told("end moved")


@pytest.mark.parametrize("kills", [4, pytest.param(50, marks=pytest.mark.slow)])
def test_no_announced_event_is_lost_or_renamed_by_a_kill(watch_yard, peer, kills):
    rng, lines = random.Random(kills), []
    watch_yard(*STATE).shows("clear").kill()
    for _ in range(kills):
        run = watch_yard(*STATE, "--dwell", 0.4, "--fps", 15, "--webhook", f"{peer.url}/hook")
        is_starting, aimed = rng.random() < 0.2, rng.random() < 0.6
        if not is_starting:
            run.watch_for(2)
        peer.yard.box = not peer.yard.box
        time.sleep(rng.uniform(0.2, 0.4 if aimed else 1))
        # Most kills are aimed at the moment in which an event is being written.
        journal, deadline = STORE.with_name("store.sqlite-journal"), time.monotonic() + aimed
        while time.monotonic() < deadline and not journal.exists():
            time.sleep(0.0002)
        time.sleep(rng.uniform(0, 0.004))
        run.kill()
        assert "error" not in run.said
        lines += run.lines
        with closing(sqlite3.connect(STORE)) as store:
            assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

    peer.yard.box = False
    run = watch_yard(*STATE, "--webhook", f"{peer.url}/hook").shows("clear")
    run.until(lambda: run.metric("events_waiting") == 0)
    run.stop()
    ids = [event["id"] for event in stored_events()]
    print(f"{len(ids)} events over {kills} kills")
    assert len(ids) >= kills // 10
    for heard in (lines + run.lines, peer.posts):
        # At least once: a line may be repeated, but each event ends before the next opens.
        told = dict.fromkeys(
            (line["type"], line["id"]) for line in heard if line["type"] != "update"
        )
        assert list(told) == [(type_, id_) for id_ in ids for type_ in ("new", "end")]


@pytest.mark.slow
def test_a_full_disk_leaves_detection_running_and_loses_nothing_once_cleared(watch_yard, peer):
    run = watch_yard(*STATE, "--webhook", f"{peer.url}/hook").shows("clear")
    limits = resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    peer.yard.box = True
    run.told("new change")
    peer.yard.box = False
    run.told("new change", "end restored")
    run.until(lambda: story(peer.posts) == run.story)
    assert (run.metric("store_failing"), run.said.count("cannot write")) == (1, 1)
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, limits)
    run.until(lambda: not run.metric("store_failing"))
    run.kill()
    assert [(e["id"], e["outcome"]) for e in stored_events()] == [(run.lines[0]["id"], "restored")]


def test_what_cannot_be_stored_is_never_called_done(watch_yard, peer):
    run = watch_yard(*STATE).shows("clear")
    peer.yard.box = True
    run.told("new change")
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (0, 0))
    for path, method, body in [
        (f"events/{run.lines[0]['id']}/accept", "POST", None),
        ("undo", "POST", None),
        ("reset", "POST", None),
        ("areas", "PUT", {"privacy": ["0,0, 0.3,0, 0.3,0.3"]}),
    ]:
        status, answer = run.request(f"api/cameras/yard/{path}", method, body)
        assert (status, b"could not be stored" in answer) == (507, True), path
    run.process.terminate()
    assert run.process.wait(30) == 2
    wait_until(lambda: "could not be stored, and are lost" in run.said)


def test_output_on_a_full_disk_leaves_detection_running(peer):
    options = ["--camera", f"{peer.url}/mjpeg", "--dwell", 1, "--webhook", f"{peer.url}/hook"]
    with Path("/dev/full").open("w") as full:
        line = command_line("scd-run", *options, "--listen", "off")
        run = subprocess.Popen(line, stdout=full, stderr=full)
    try:
        wait_until(lambda: peer.yard.count > 50)
        peer.yard.box = True
        wait_until(lambda: peer.posts)
        peer.yard.box = False
        wait_until(lambda: story(peer.posts) == ["new change", "end restored"])
    finally:
        run.kill()
        run.wait()


@pytest.mark.slow
def test_a_clock_jump_confirms_nothing_and_drops_nothing(watch_yard, peer):
    jump = Path("jump")
    jump.write_text(str(-time.time()))  # it starts in 1970
    wrong_clock = patched_run(
        "from scd_edge.service import recorder; recorder.PRUNE_EVERY_S = 0; true_time = time.time;"
        "time.time = lambda: true_time() + float(open('jump').read() or 0)"
    )
    run = watch_yard(*STATE, "--dwell", 2, command=wrong_clock).shows("clear")
    peer.yard.box = True
    run.told("new change")
    peer.yard.box = False
    run.told("new change", "end restored")
    peer.yard.box, placed_at = True, time.time()
    run.until(lambda: run.cameras()["yard"]["pending"])
    jump.write_text("0")
    run.told("new change", "end restored", "new change")
    event = [line for line in run.lines if line["type"] == "new"][-1]
    assert event["time"] >= placed_at + 1.9
    assert event["since"] == pytest.approx(placed_at, abs=1)
    assert [e["since"][:4] in ("1969", "1970") for e in stored_events()] == [True, False]


def test_the_page_tells_what_is_wrong_with_a_source_for_as_long_as_it_is(watch_yard, peer):
    peer.login = "Basic unknown"
    run = watch_yard()
    (warning,) = run.until(lambda: run.cameras()["yard"]["warnings"])
    assert "asks for a login" in warning
    peer.login = None
    camera = run.shows("clear").cameras()["yard"]
    assert (camera["warnings"], camera["decoder"]) == ([], "MJPEG in software")
