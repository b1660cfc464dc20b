"""Cameras on the network, with the faults that real ones have."""

import base64
import os
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from commands import refusal
from media import BOX, demo_frames, save_video
from servers import (
    HttpPeer,
    Publisher,
    Yard,
    free_port,
    mediamtx,
    program,
    self_signed,
    story,
    wait_until,
)

from scd_edge.io.sources import Frame, open_source

PASSWORD = "hunter#2@x"


@pytest.mark.slow
def test_rtsp_outlasts_its_server_and_a_new_resolution_and_keeps_its_password(
    start, tmp_path, monkeypatch
):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    with ExitStack() as stack:
        server, yard = mediamtx(tmp_path, PASSWORD), Yard()
        stack.callback(server.stop)
        stack.callback(Publisher(server.port, yard).stop)
        Path("site.yaml").write_text(
            f"""
            defaults: {{dwell: 1, user: viewer, password: "${{PASSWORD}}"}}
            cameras:
              yard: rtsp://127.0.0.1:{server.port}/yard
              denied: {{source: "rtsp://127.0.0.1:{server.port}/yard", password: hunter3}}
              absent: rtsp://127.0.0.1:{free_port()}/hunter4?key=hunter5
            """
        )
        run = start("--config", "site.yaml", "--state", "state", "--listen", 0).shows("clear")
        yard.box = True
        run.shows("changed")
        server.stop()
        run.shows("offline")
        yard.size = (960, 720)
        server.start()
        run.shows("changed")
        yard.box = False
        run.shows("clear")
        assert run.metric("reconnects_total") > 0
        assert {run.cameras()[name]["status"] for name in ("denied", "absent")} == {"offline"}
        served = [run.request(path)[1] for path in ("metrics", "api/cameras")]
        run.stop()

    lines = [line for line in run.lines if line["camera"] == "yard"]
    assert story(lines) == ["new change", "new offline", "end offline", "end restored"]
    assert lines[0]["box"] == pytest.approx(BOX, abs=0.03)
    assert run.said.count("denied: it refused the login") == 1
    stored = [
        path.read_bytes() + bytes(path) for path in Path("state").rglob("*") if path.is_file()
    ]
    assert not any(b"hunter" in x for x in [*served, *stored, f"{run.said}{run.lines}".encode()])


@pytest.mark.slow
def test_http_cameras_work_beside_one_that_never_answers(start, peer):
    peer.login = f"Basic {base64.b64encode(f'me:{PASSWORD}'.encode()).decode()}"
    url = peer.url.replace("//", "//me:hunter%232%40x@")
    sources = [f"mute={url}/silent", f"yard={url}/mjpeg", f"{url}/snapshot.jpg"]
    run = start(
        *(word for source in sources for word in ("--camera", source)), "--dwell", 1, "--listen", 0
    )
    *_, snapshots = run.cameras()
    assert snapshots.startswith("127-0-0-1-")
    run.shows("clear").shows("clear", snapshots)
    peer.yard.box = True
    run.shows("changed").shows("changed", snapshots).shows("offline", "mute")
    assert run.cameras()["mute"]["frames"] == 0
    assert run.metric("reconnects_total", snapshots) == 0
    run.until(lambda: run.metric("reconnects_total", "mute"))
    run.stop()
    assert sorted(run.story) == ["new change", "new change", "new offline"]
    assert "Warning" not in run.said


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
def test_a_cameras_certificate_is_checked(start, tmp_path, monkeypatch, scheme):
    certificate, port = self_signed(tmp_path), free_port()
    with ExitStack() as stack:
        if scheme == "https":
            server = HttpPeer(certificate)
            url = f"{server.url}/snapshot.jpg"
        else:
            server = mediamtx(tmp_path, certificate=certificate, tls_port=port)
            stack.callback(Publisher(server.port, Yard()).stop)
            url = f"rtsps://127.0.0.1:{port}/yard"
        stack.callback(server.stop)
        Path("site.yaml").write_text(
            f"""
            cameras:
              unknown: {url}
              known: {{source: "{url}", certificate: certificate.pem}}
              unchecked: {{source: "{url}", check_certificate: false}}
            """
        )
        run = start("--config", "site.yaml", "--listen", 0)
        run.shows("clear", "known").shows("clear", "unchecked")
        assert run.cameras()["unknown"]["frames"] == 0
        assert "unknown: its certificate is not trusted" in run.said
        run.stop()

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
        source = open_source(url)
        stack.callback(source.close)
        assert isinstance(next(source.frames()), Frame)


def test_an_address_with_a_login_does_not_get_the_config_files(start, peer):
    peer.login = f"Basic {base64.b64encode(b'new:word').decode()}"
    Path("site.yaml").write_text("cameras: {yard: {source: demo, user: old, password: gone}}")
    source = f"yard={peer.url.replace('//', '//new:word@')}/mjpeg"
    start("--config", "site.yaml", "--camera", source, "--listen", 0).shows("clear")


@pytest.mark.slow
def test_a_recording_that_hangs_does_not_keep_the_run_from_stopping(start):
    whole = save_video(demo_frames(8), Path("a.ts")).read_bytes()
    os.mkfifo("pipe.ts")
    run = start("--camera", "pipe.ts")
    with Path("pipe.ts").open("wb") as pipe:
        pipe.write(whole)
        pipe.flush()
        run.until(lambda: "watching" in run.said)
        time.sleep(2)
        run.stop()


def test_a_slow_reader_gets_the_newest_frame(peer):
    source = open_source(f"{peer.url}/mjpeg")
    frames = source.frames()
    next(frames)
    time.sleep(1)
    peer.yard.alter = np.zeros_like
    time.sleep(1)
    newest = next(frames)
    source.close()
    assert newest.rgb.max() < 5


def test_damaged_jpegs_are_dropped_and_counted(watch_yard, peer):
    run = watch_yard().shows("clear")
    peer.spoil = lambda jpeg: jpeg[: len(jpeg) // 2] + b"\xff\xd9"
    run.until(lambda: run.metric("frames_damaged_total") > 30)
    peer.spoil = None
    run.watch_for(3)
    assert run.story == []


def test_after_lost_packets_nothing_is_shown_until_a_key_frame(peer, tmp_path, empty_yard):
    moving = [np.roll(empty_yard, 8 * index, axis=1) for index in range(40)]
    whole = save_video(moving, tmp_path / "whole.ts").read_bytes()
    cut = len(whole) // 188 // 3 * 188
    (tmp_path / "holed.ts").write_bytes(whole[:cut] + whole[cut + 20 * 188 :])
    clean, shown = (
        [frame.rgb for frame in open_source(name).frames()] for name in ("whole.ts", "holed.ts")
    )
    assert 10 < len(shown) < len(clean)
    assert {frame.tobytes() for frame in shown} <= {frame.tobytes() for frame in clean}


@pytest.mark.slow
def test_another_shape_or_a_frozen_picture_is_one_camera_event(watch_yard, peer):
    run = watch_yard().shows("clear")
    peer.yard.alter = np.rot90
    run.told("new moved")
    peer.yard.alter = None
    run.shows("clear").watch_for(12)
    stuck, connections = peer.yard.jpeg(), peer.connections
    peer.spoil = lambda _: stuck
    run.told("new moved", "end moved", "new frozen")
    wait_until(lambda: peer.connections > connections)
    peer.spoil = None
    run.told("new moved", "end moved", "new frozen", "end frozen")


def test_a_gstreamer_pipeline(start, peer):
    program("gst-launch-1.0")
    pipeline = (
        f"souphttpsrc location={peer.url}/mjpeg is-live=true do-timestamp=true ! multipartdemux"
    )
    pipeline += " ! jpegdec ! videoconvert ! video/x-raw, format=BGR ! appsink drop=1"
    run = start("--camera", f"yard={pipeline}", "--dwell", 1, "--listen", 0).shows("clear")
    peer.yard.box = True
    run.told("new change")


def test_a_pipeline_may_have_any_width():
    program("gst-launch-1.0")
    source = open_source("videotestsrc ! video/x-raw,width=854,height=480")
    frame = next(source.frames())
    source.close()
    assert frame.rgb.shape == (480, 854, 3)


def test_a_missing_device_among_others_is_waited_for(watch_yard):
    run = watch_yard("--camera", 63).shows("clear")
    assert "camera63: it is absent" in run.said


def test_recordings_side_by_side_each_give_their_events(start, tmp_path):
    clip = save_video(demo_frames(), tmp_path / "a=b.mp4")
    assert "two cameras are named" in refusal("scd-run", "--camera", clip, "--camera", clip)
    run = start("--camera", clip.name, "--camera", f"other={clip}", "--dwell", 2)
    assert run.process.wait(60) == 0
    run.kill()
    assert sorted(line["camera"] for line in run.lines if line["type"] == "new") == ["a=b", "other"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--camera", "rtsp://me:hunter#2@127.0.0.1/yard"],
        ["--camera", "rtsp://me:12/hunter@127.0.0.1/yard"],
        ["--camera", "ftp://me:hunter2@127.0.0.1/yard"],
        ["--camera", "me:hunter2@127.0.0.1/yard"],
        ["--camera", "rtsp:/127.0.0.1/yard?password=hunter2"],
        ["--camera", "127.0.0.1:9/snap.cgi?user=admin&pwd=hunter2"],
        ["--camera", "front door=rtsp://me:hunter2@127.0.0.1/yard"],
        ["--camera", "demo", "--mqtt", "mqtt://me:hunter2@127.0.0..1"],
        ["rtsp://me:hunter2@127.0.0.1/yard"],
        ["--config", "rtsp://me:hunter2@127.0.0.1/yard"],
        ["--camera", "demo", "--mqtt", "me:hunter2@127.0.0.1"],
    ],
)
def test_a_mistyped_address_is_refused_without_its_password(arguments):
    assert "hunter" not in refusal("scd-run", *arguments)
