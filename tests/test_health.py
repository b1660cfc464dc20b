"""A camera that cannot see says so, and one that can does not."""

import av
import cv2
import numpy as np
import pytest
from stage import BOX, MOVING, Stage, shot

from scd_edge.monitor.health import BLURRED_BELOW, FreezeDetector, examine

pytestmark = pytest.mark.quick

FAULTS = {
    "offline": lambda image: None,
    "too dark": np.zeros_like,
    "covered": lambda image: np.full_like(image, 128),
    "blurred": lambda image: cv2.blur(cv2.blur(image, (15, 15)), (15, 15)),
    "moved": lambda image: shot(seed=1),
}
MASK = [(0.6, 0.1), (0.9, 0.1), (0.9, 0.5), (0.6, 0.5)]


def noise(seed, shape=(8, 8)):
    return np.random.default_rng(int(2 * seed)).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("state", FAULTS)
def test_a_camera_that_cannot_see_says_so_once_and_keeps_its_events(detector, state):
    stage = Stage(detector).play(3).play(11, (BOX, 1)).play(12, through=FAULTS[state])
    assert stage.report.status == state
    assert stage.play(12, (BOX, 1)).story == ["new change", f"new {state}", f"end {state}"]
    assert stage.events[1].since == 14


def test_a_masked_camera_that_is_turned_or_shifted_past_its_mask_has_moved(detector):
    for view in ({"seed": 1}, {"shift": (64, 0)}):
        stage = Stage(detector, privacy=[MASK], zones={"door": "0,0, 0.3,0, 0.3,1"})
        assert stage.play(3).play(7, **view).story == ["new moved"]


def test_time_in_the_dark_is_not_dwell_time_and_loses_none(detector):
    stage = Stage(detector).play(3).play(3, (BOX, 1)).play(20, through=FAULTS["offline"])
    assert "new change" not in stage.play(3, (BOX, 1)).story
    stage.play(20, through=FAULTS["offline"]).play(2, (BOX, 1))
    assert [event.since for event in stage.report.open] == [3]


def test_a_camera_that_starts_dark_learns_when_it_can_see(detector):
    stage = Stage(detector).play(8, through=FAULTS["too dark"]).play(8).play(11, (BOX, 1))
    assert stage.story == ["new too dark", "end too dark", "new change"]


def test_a_grainy_night_does_not_make_the_day_blurred(detector):
    stage = Stage(detector)
    stage.play(4, light=0.25, through=lambda image: image + noise(stage.frame, image.shape) // 6)
    assert stage.play(6).play(11, (BOX, 1)).story == ["new change"]


@pytest.mark.parametrize(("seconds", "width"), [(1, 240), (6, 240), (6, 672)])
def test_a_no_signal_card_is_not_the_view(detector, seconds, width):
    card = np.full((384, width, 3), 60, np.uint8)
    cv2.putText(card, "NO SIGNAL", (20, 190), 0, 1.1, (255, 255, 255), 3)
    stage = Stage(detector, live=True).play(seconds, through=lambda _: card)
    assert stage.play(8).play(11, (BOX, 1)).story == ["new change"]


def test_a_camera_that_is_mostly_black_is_blind_and_one_that_seldom_is_is_not(detector):
    def story(black_s, lit_s):
        stage = Stage(detector, step_s=0.5).play(3)
        for _ in range(10):
            stage.play(black_s, through=FAULTS["too dark"]).play(lit_s)
        return stage.story

    assert (story(1.5, 0.5), story(0.5, 1.5)) == (["new too dark"], [])


def test_a_view_that_never_holds_still_is_announced(detector):
    assert Stage(detector).play(13, ((0, 0, 672, 384), MOVING)).story == ["new unsteady"]


def test_the_status_is_never_clear_before_a_frame_is_compared(detector):
    stage = Stage(detector)
    assert [stage.play(seconds).report.status for seconds in (1, 3)] == ["learning", "clear"]


def test_featureless_pictures(empty_yard):
    noise = np.random.default_rng(0).integers(0, 20, empty_yard.shape, np.uint8)
    assert examine(noise)[0] == "too dark"
    clock = cv2.putText(noise.copy(), "2026-03-01 14:30", (9, 26), 0, 0.8, (255, 255, 255), 2)
    assert examine(clock)[0] == "too dark"
    assert examine(noise + 120)[0] == "covered"
    assert examine(empty_yard // 4)[0] is None


def test_blur_lowers_sharpness_and_dim_light_does_not(empty_yard):
    sharpness = examine(empty_yard)[1]
    assert examine(empty_yard // 4)[1] > 0.9 * sharpness
    assert examine(cv2.GaussianBlur(empty_yard, (0, 0), 3))[1] < BLURRED_BELOW * sharpness


def test_repeats_mean_frozen_soon_from_a_noisy_camera_and_late_from_a_quiet_one():
    def frozen_at_s(lively_s, key_frame_every_s=10**6):
        freezes = FreezeDetector()
        for time_s in np.arange(0, 400, 0.5):
            shown = time_s if time_s < lively_s else 1000 + time_s // key_frame_every_s
            if freezes.is_frozen(time_s, noise(shown)):
                return time_s
        return None

    assert (frozen_at_s(lively_s=20), frozen_at_s(lively_s=0)) == (30, 300)
    assert frozen_at_s(lively_s=0, key_frame_every_s=60) is None
    restarted = FreezeDetector(was_frozen=True)
    assert [restarted.is_frozen(t, noise(ord(x))) for t, x in enumerate("aab")] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("rate", [{"crf": "23"}, {"b": "300k"}])
def test_a_frozen_picture_that_is_encoded_again_is_frozen(rate):
    options = {"g": "20", "tune": "zerolatency", "preset": "veryfast"} | rate
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate = 320, 192, "yuv420p", 5
    encoder.options, view, freezes, frozen = options, shot()[:192, :320], FreezeDetector(), []
    for number in range(400):
        frame = av.VideoFrame.from_ndarray(view + noise(min(number, 100), view.shape) // 43)
        frame.pts = number
        (decoded,) = decoder.decode(*encoder.encode(frame))
        frozen.append(freezes.is_frozen(3 * number, decoded.to_ndarray(format="rgb24")))
    assert not any(frozen[:100])
    assert frozen[-1]
