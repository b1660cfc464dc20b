"""`Monitor` as a program uses it, with the shipped model."""

import doctest

import cv2
import numpy as np
import pytest
from media import BOX, BOX_WINDOW
from PIL import Image

from scd_edge import InputError, Monitor
from scd_edge.io.sources.demo import DemoScene
from scd_edge.monitor import events, monitor

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def frames(empty_yard):
    """One a second. The box comes at 4 s and goes at 10 s."""
    with_box = empty_yard.copy()
    with_box[BOX_WINDOW] = DemoScene().draw(11)[BOX_WINDOW]
    return [empty_yard] * 4 + [with_box] * 6 + [empty_yard] * 4


def play(monitor, frames, start_s=0):
    return [e for s, frame in enumerate(frames, start_s) for e in monitor.update(frame, s).events]


def grey(rgb):
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


FORMS = {
    "RGB": lambda rgb: rgb,
    "grey": grey,
    "grey with an axis": lambda rgb: grey(rgb)[..., None],
    "RGBA": lambda rgb: np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)]),
    "a view of BGR": lambda rgb: np.ascontiguousarray(rgb[..., ::-1])[..., ::-1],
    "columns first": np.asfortranarray,
    "16-bit": lambda rgb: rgb.astype(np.uint16) * 257,
    "thermal": lambda rgb: 29000 + 3 * grey(rgb).astype(np.uint16),
    "float": lambda rgb: rgb.astype(np.float32) / 255,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_kind_of_array_gives_the_change_and_its_end(frames, detector, form):
    new, end = play(Monitor(3, detector=detector), map(FORMS[form], frames))
    assert (new.type, new.since, new.time, end.reason) == ("new", 4, 7, "restored")
    assert new.box == pytest.approx(BOX, abs=0.03)


def test_a_caller_may_read_every_frame_into_one_array(frames, detector):
    watcher = Monitor(3, detector=detector)
    buffer = np.zeros((*watcher.models.picture_size((640, 360))[::-1], 3), np.uint8)
    shown = (cv2.resize(frame, buffer.shape[1::-1], buffer) for frame in frames[:8])
    (new,) = play(watcher, shown)
    assert np.abs(watcher.picture_before(new).astype(int) - watcher.picture).max() > 50


@pytest.mark.parametrize("form", ["RGB", "thermal"])
def test_a_waiting_change_keeps_its_time_and_an_open_one_its_id(frames, detector, form):
    frames, watcher = list(map(FORMS[form], frames)), Monitor(3, detector=detector)
    assert play(watcher, frames[:7]) == []
    (waiting,) = watcher.report.pending

    watcher = Monitor.load(watcher.save(), detector)
    assert watcher.report.pending == [waiting]
    (new,) = play(watcher, frames[7:9], 7)
    assert (new.since, new.time) == (4, 7)

    watcher = Monitor.load(watcher.save(), detector)
    assert [change.id for change in watcher.report.open] == [new.id]
    assert [(e.id, e.reason) for e in play(watcher, frames[9:], 9)] == [(new.id, "restored")]


def test_a_new_privacy_mask_is_erased_from_what_is_saved(frames, detector):
    watcher = Monitor(3, detector=detector)
    play(watcher, frames[:4])
    watcher.set_areas(privacy=[[(0, 0), (0.3, 0), (0.3, 1), (0, 1)]])
    watcher = Monitor.load(watcher.save(), detector)
    (new,) = play(watcher, frames[4:8], 4)
    assert watcher.picture_before(new)[:, :190].max() == watcher.picture[:, :190].max() == 0


def test_mistakes_are_named(frames, detector):
    watcher = Monitor(detector=detector)
    watcher.update(frames[0], 10)
    for mistake, cause in [
        (lambda: watcher.update(frames[0], 9), "went back"),
        (lambda: watcher.update(frames[0], float("nan")), "number of seconds"),
        (lambda: watcher.update(Image.fromarray(frames[0]), 11), "array of shape"),
        (lambda: watcher.update(frames[0].transpose(2, 0, 1), 12), "array of shape"),
        (lambda: watcher.accept("3f2a"), "no such open change"),
        (lambda: Monitor(-1), "dwell"),
        (lambda: Monitor(zones={"door": [(0, 0), (640, 0), (0, 360)]}), "zones.door"),
        (lambda: Monitor.load(watcher.save()[:-99]), "damaged"),
    ]:
        with pytest.raises(InputError, match=cause):
            mistake()


@pytest.mark.parametrize("module", [events, monitor])
def test_the_docstrings_examples(module):
    result = doctest.testmod(module)
    assert (result.failed, result.attempted > 0) == (0, True)
