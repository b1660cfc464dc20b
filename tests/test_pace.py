"""Looking seldom and decoding little, with nothing lost."""

import gc
import math
import weakref
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import av
import numpy as np
import pytest
from commands import attempt, new_changes
from media import BOX_WINDOW, clip_frames
from servers import Publisher, Yard, mediamtx
from test_alerts import GREEN, wears, with_visitor
from time_lapse import STATE, stored

from scd_edge.io.sources import live, open_source
from scd_edge.io.sources.base import Reel
from scd_edge.io.sources.decoding import Decoder
from scd_edge.io.sources.pace import Pace
from scd_edge.io.sources.settings import SourceSettings
from scd_edge.io.sources.stream import NetworkCamera, live_pictures
from scd_edge.service.pictures.footage import Footage

FPS, USUAL = 10, Pace(dwell_s=30, fps=5)


def save(frames, name, key_every_s, codec="h264", rotation=0, **options):
    keys = f"keyint={key_every_s * FPS}:scenecut=0:log-level=none"
    params = ":".join([keys, *(f"{k.replace('_', '-')}={v}" for k, v in options.items())])
    options = {"preset": "superfast", "x264-params" if codec == "h264" else "x265-params": params}
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, FPS, options=options)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.thread_count = 1
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode(None))
    return name


@pytest.fixture
def pan(empty_yard):
    """Each frame is unlike all the others."""
    return [empty_yard[200:296, step : step + 160].copy() for step in range(24 * FPS)]


@pytest.fixture
def decoded(monkeypatch):
    packets, decode = [], Decoder.clean_pictures

    def counting(decoder, packet):
        packets.extend([packet] * bool(packet.size))
        return decode(decoder, packet)

    monkeypatch.setattr(Decoder, "clean_pictures", counting)
    return packets


def frames_of(name, pace=None):
    source = open_source(name)
    if pace:
        source.keep_pace(pace)
    frames = {round(frame.time_s * FPS): frame.rgb for frame in source.frames()}
    assert not source.warnings
    return frames


@pytest.mark.quick
def test_looks_are_frames_that_fps_would_take_and_enough_for_the_dwell():
    rng = np.random.default_rng(0)
    for dwell_s, fps in np.exp(rng.uniform(-3, 7, (500, 2))):
        pace = Pace(dwell_s, fps)
        assert fps / pace.look_fps == pytest.approx(round(fps / pace.look_fps))
        assert pace.look_fps == fps or 1 / pace.look_fps <= min(2, dwell_s / 15) * 1.01
        assert pace.busy_skip_s <= pace.calm_skip_s <= dwell_s / 2
        assert pace.still_skip_s <= dwell_s / 2


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"rotation": 90}),
        ("a.ts", {"bframes": 0}),
        ("a.mkv", {"open_gop": 1, "b_adapt": 0}),
        ("a.mp4", {"codec": "hevc", "open_gop": 1}),
    ],
)
def test_a_recording_gives_its_key_frames_as_they_are(pan, decoded, name, options):
    whole = frames_of(save(pan, name, 2, **options))
    decoded.clear()
    skimmed = frames_of(name, USUAL)
    assert set(skimmed) >= set(range(0, len(pan), 2 * FPS))
    assert len(decoded) < len(pan) / 4
    for index, rgb in skimmed.items():
        np.testing.assert_array_equal(rgb, whole[index])


@pytest.mark.quick
@pytest.mark.parametrize("options", [{}, {"open_gop": 1, "b_adapt": 0}, {"codec": "hevc"}])
def test_a_long_stretch_is_decoded_only_if_it_ends_otherwise(pan, decoded, options):
    frames = [pan[0]] * 26 * FPS + [pan[90]] * 24 * FPS
    skimmed = frames_of(save(frames, "a.mp4", 10, **options), USUAL)
    looks = range(0, len(frames), 2 * FPS)
    assert len(decoded) < 0.65 * len(frames)
    assert [np.abs(skimmed[i] - frames[i].astype(int)).mean() < 4 for i in looks] == [True] * 25


@pytest.mark.quick
def test_a_damaged_key_frame_is_reported_in_a_skimmed_recording(pan):
    with av.open(save(pan, "a.mp4", 2)) as clip:
        key = [packet for packet in clip.demux() if packet.is_keyframe][5]
    content = bytearray(Path("a.mp4").read_bytes())
    content[key.pos + key.size // 2 : key.pos + key.size] = b"\xff" * (key.size - key.size // 2)
    Path("a.mp4").write_bytes(content)
    source = open_source("a.mp4")
    source.keep_pace(USUAL)
    assert not [frame for frame in source.frames() if 10 <= frame.time_s < 12]
    assert "damaged or cut off at 10." in source.warnings[0]


def test_a_clip_shows_a_visitor_who_came_between_key_frames(empty_yard, yard_with_box):
    boxed = empty_yard.copy()
    boxed[BOX_WINDOW] = yard_with_box[BOX_WINDOW]
    visit = [with_visitor(empty_yard.copy(), GREEN, step // 2) for step in range(16)]
    frames = [empty_yard] * 102 + visit + [boxed] * 322
    result = attempt("scd-run", "--camera", save(frames, "yard.mp4", 2), *STATE)
    assert [(line["since"], line["time"]) for line in new_changes(result)] == [(12, 42)]
    ((clip,),) = stored("SELECT clip FROM clips")
    assert sum(wears(frame, GREEN) for frame in clip_frames(clip)) >= 3


@pytest.mark.quick
def test_reels_are_let_go_even_if_no_frame_is_analysed():
    kept, reels = Footage(None), weakref.WeakSet()
    for time_s in range(0, 600, 2):
        reels.add(reel := Mock(Reel, start_s=time_s, end_s=time_s + 2))
        kept.tape(time_s, [reel])
    gc.collect()
    assert 8 <= len(reels) <= 10


@pytest.fixture
def stream(monkeypatch):
    """Plays a clip as a live camera, on a clock of its own. Gives the times of the looks."""

    def play(name, pace, is_calm=False, asked_s=math.inf):
        clock = SimpleNamespace(monotonic=lambda: now_s, time=lambda: now_s)
        now_s, looks = 0.0, []
        monkeypatch.setattr(live, "time", clock)
        source = NetworkCamera("yard", 5, "rtsp://unused", SourceSettings(decoder="software"))
        source.keep_pace(pace)
        source.schedule.is_calm = is_calm
        source.schedule.look_by(asked_s)
        with av.open(name) as container:
            for index, picture in enumerate(live_pictures(container, source)):
                source._offer(picture)
                if (frame := source._newest) and frame.is_look:
                    looks.append(round(frame.time_s, 1))
                source._newest, now_s = None, (index + 1) / FPS
        return looks

    return play


@pytest.mark.quick
@pytest.mark.parametrize(
    ("key_every_s", "is_calm", "gap_s", "share_decoded"),
    [
        (2, False, 2, 0.15),
        (2, True, 4, 0.12),
        (1, False, 2, 0.1),
        (4, True, 4, 0.2),
        (60, True, 2, 1),
    ],
)
def test_a_live_camera_is_seen_by_its_key_frames_if_they_will_do(
    stream, pan, decoded, key_every_s, is_calm, gap_s, share_decoded
):
    looks = stream(save(pan, "a.ts", key_every_s, bframes=0), USUAL, is_calm)
    assert looks[-1] >= 24 - gap_s
    assert set(np.diff(looks[2:]).round(1)) == {gap_s}
    assert len(decoded) <= share_decoded * len(pan)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("options", "gap_s"),
    # With intra refresh, a picture is whole only when the next key frame comes.
    [({}, 2.5), ({"bframes": 0}, 2), ({"codec": "hevc"}, 2.5), ({"intra_refresh": 1}, 4.5)],
)
def test_a_look_that_is_asked_for_catches_up(stream, pan, options, gap_s):
    looks = stream(save(pan, "a.ts", 2, **options), USUAL, asked_s=13.05)
    assert any(13.1 <= look_s <= 13.1 + gap_s - 2 for look_s in looks)
    assert np.diff([*looks, 24]).max() <= gap_s


@pytest.mark.slow
def test_a_camera_is_seen_more_often_while_it_fills_the_page(start, page, tmp_path):
    server = mediamtx(tmp_path)
    publisher = Publisher(server.port, Yard())
    try:
        run = start("--camera", f"yard=rtsp://127.0.0.1:{server.port}/yard", "--listen", 0)
        run.shows("clear").watch_for(1)

        def packets_for_a_look():
            received, frames = run.metric("frames_received_total"), run.cameras()["yard"]["frames"]
            run.until(lambda: run.cameras()["yard"]["frames"] >= frames + 2)
            return (run.metric("frames_received_total") - received) / 2

        assert packets_for_a_look() > 30
        page.goto(run.page)
        run.watch_for(2)
        assert packets_for_a_look() < 15
    finally:
        publisher.stop()
        server.stop()
