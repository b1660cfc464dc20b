"""What a person is told, on a real ntfy server, and the pictures and clips that go with it."""

import base64
import json
import re
from contextlib import ExitStack
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from commands import attempt, refusal
from media import BOX_WINDOW, clip_frames
from servers import Ntfy, Publisher, Yard, free_port, mediamtx
from time_lapse import STATE, Recording, stored

from scd_edge.monitor.jpeg import from_jpeg
from scd_edge.service.pictures import footage
from scd_edge.service.wording import sentence

GREEN, BLUE = (0, 220, 0), (0, 0, 255)
CLOCK = r"\d\d:\d\d( on \d+ \w+)?"


@pytest.fixture
def servers():
    with ExitStack() as stack:
        yield lambda server: stack.callback(server.stop) and server


def with_visitor(picture, coat, step):
    x = picture.shape[1] * step // 10
    picture[-200:-20, x : x + 50] = coat
    return picture


def wears(picture, coat):
    return (np.abs(picture - np.array(coat)).max(2) < 50).sum() > 500


def shows_box(part):
    """Cardboard is brown, and paving is grey."""
    red, _, blue = part.mean((0, 1))
    return red - blue > 40


def halves(jpeg):
    """Whether the box is in the middle of each half of an alert's picture."""
    return [shows_box(from_jpeg(jpeg)[320:400, x - 40 : x + 40]) for x in (320, -320)]


def test_a_box_comes_and_goes_on_a_stream(start, peer, servers, tmp_path):
    def visit(coat, leaves_box):
        first = yard.count + 1

        def alter(picture):
            step = yard.count - first
            yard.box = leaves_box if step > 6 else yard.box
            return with_visitor(picture, coat, step) if step < 10 else picture

        yard.alter = alter

    ntfy, rtsp = servers(Ntfy(tmp_path)), servers(mediamtx(tmp_path))
    servers(Publisher(rtsp.port, yard := Yard((960, 540))))
    title = "Tür <b>&</b> *porch*"
    site = {
        "cameras": {"yard": {"source": f"rtsp://127.0.0.1:{rtsp.port}/yard", "title": title}},
        "webhook": {"url": f"{peer.url}/hook", "picture": True},
        "web": {"listen": "0", "url": "https://example.org/scd"},
    }
    Path("site.yaml").write_text(json.dumps(site))
    run = start("--config", "site.yaml", "--dwell", 3, "--notify", ntfy.address, *STATE)
    run.shows("clear").watch_for(3)
    visit(GREEN, leaves_box=True)
    run.until(ntfy.messages)
    visit(BLUE, leaves_box=False)
    run.until(lambda: "taken away" in ntfy.messages()[-1]["message"])
    run.stop()

    came, *_, went = ntfy.messages()
    id_ = next(line["id"] for line in run.lines if line["kind"] == "change")
    link = f"https://example.org/scd/camera/yard/event/{id_}"
    start_of = f"{re.escape(title)}: an object appeared at {CLOCK}"
    assert re.fullmatch(f"{start_of}.\n{link}", came["message"])
    assert re.fullmatch(f"{start_of} and was taken away at {CLOCK}.\n{link}", went["message"])
    assert (halves(ntfy.picture(came)), halves(ntfy.picture(went))) == (
        [False, True],
        [True, False],
    )
    for post, message in ((peer.posts[0], came), (peer.posts[-1], went)):
        assert f"{post['text']}\n{post['url']}" == message["message"]
        assert base64.b64decode(post["picture"]) == ntfy.picture(message)

    clips = dict(stored("SELECT which, clip FROM clips"))
    for which, coat in (("begin", GREEN), ("end", BLUE)):
        assert any(wears(frame, coat) for frame in clip_frames(clips[which])), which
    Path("clip.mp4").write_bytes(clips["begin"])
    with av.open("clip.mp4") as clip:
        codec = clip.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    kept = b"".join(path.read_bytes() for path in Path("state/yard").glob("*.*"))
    assert (ntfy.topic.encode() in kept, ntfy.topic in run.said) == (False, False)


def test_a_test_alert_says_how_each_address_fared_and_repeats_none(servers, tmp_path):
    plain = servers(Ntfy(tmp_path, takes_pictures=False))
    dead = f"ntfy://me:hunter2@127.0.0.1:{free_port()}/hunter3?mode=private"
    result = attempt(
        "scd-run", "--camera=demo", "--notify", plain.address, "--notify", dead, "--test"
    )
    (message,) = plain.messages()
    assert (result.returncode, "this is a test" in message["message"]) == (2, True)
    assert "notify-ntfy: it took an alert only without its picture" in result.stderr
    assert "error: notify-ntfy-2: it cannot be reached" in result.stderr
    assert ("hunter" in result.stderr, plain.topic in result.stderr) == (False, False)
    assert "hunter" not in refusal(
        "scd-run", "--camera=demo", "--notify=hunter2://hunter3", "--check"
    )


@pytest.mark.quick
def test_what_was_taken_is_shown_in_more_detail_than_the_model_sees():
    label = np.s_[500:540, 780:840]

    def with_fine_print(picture):
        has_box = shows_box(picture[BOX_WINDOW])
        picture = cv2.resize(picture, (1280, 720))
        if has_box:
            picture[label][:, ::2], picture[label][:, 1::2] = 0, 255
        return picture

    Recording()("####..", alter=with_fine_print)
    before, after = map(from_jpeg, *stored("SELECT before, after FROM pictures"))
    assert (before[label].std() > 100, after[label].std() < 30) == (True, True)


@pytest.mark.quick
def test_the_start_of_a_long_dwell_is_kept_in_bounded_memory(empty_yard):
    """Something moves all the time, and for a minute a van hides the box."""
    kept, rng, box = footage.Footage(None), np.random.default_rng(0), (0.58, 0.65, 0.68, 0.8)
    for time_s in np.arange(0, 300, 0.4):
        picture = empty_yard.copy()
        picture[:60, :200] = cv2.resize(rng.integers(0, 256, (6, 20, 3), np.uint8), (200, 60))
        picture[BOX_WINDOW] //= 2 if time_s >= 30 else 1
        if 26 <= time_s < 30:
            with_visitor(picture, GREEN, int(time_s - 24))
        kept.add(time_s, picture, [box] if time_s >= 31 and not 120 < time_s < 180 else [])
        assert kept.size <= footage.MAX_BYTES
    assert sum(wears(frame, GREEN) for frame in clip_frames(kept.clip(30 - footage.BEFORE_S))) >= 4
    assert kept.clip(150) is None


@pytest.mark.quick
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ({"type": "new", "direction": None, "label": None}, "something changed at 14:02"),
        ({"direction": "removed"}, "an object disappeared at 14:02 and was put back at 14:40"),
        ({"label": "vehicle"}, "a vehicle appeared at 14:02 and left at 14:40"),
        (
            {"time_iso": "2026-03-02T09:05:00+01:00"},
            "an object appeared at 14:02 on 1 Mar and was taken away at 09:05 on 2 Mar",
        ),
        (
            {"reason": "dismissed"},
            "an object appeared at 14:02, and this was called a false alarm at 14:40",
        ),
        ({"kind": "camera", "state": "offline"}, "the camera was offline from 14:02 until 14:40"),
    ],
)
def test_sentences(line, words):
    usual = {"kind": "change", "type": "end", "reason": "restored", "since": 1, "time": 2}
    usual |= {"since_iso": "2026-03-01T14:02:59+01:00", "time_iso": "2026-03-01T14:40:00+01:00"}
    usual |= {"direction": "appeared", "label": "object", "zones": []}
    assert sentence(usual | line, "Porch") == f"Porch: {words}."
