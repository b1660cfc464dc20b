"""Spoiling a training pair as real cameras do, so that none of it is taken for a change."""

from datetime import datetime, timedelta
from fractions import Fraction

import av
import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.io.images import encoded, size_of
from scd_edge.io.pairs import Pair
from scd_edge.learning.data.lens import Clock, with_drops, with_web
from scd_edge.learning.data.masks import UNCHANGED, UNSCORED

JPEG_QUALITY = 5, 25
H264_QUANTISER = 34, 47


def spoiled(pair: Pair, rng: Generator) -> Pair:
    """With one artefact, and sometimes a second. A change that one hides is left unscored."""
    chosen = rng.choice(len(_ARTEFACTS), 1 + (rng.random() < 0.3), replace=False)
    for index in sorted(chosen):
        pair = _ARTEFACTS[index](pair, rng)
    return pair


def on_the_lens(pair: Pair, rng: Generator) -> Pair:
    images, mask, is_rain = [pair.before, pair.after], pair.mask, rng.random() < 0.6
    for index in _which(rng):
        if is_rain:
            images[index], hidden = with_drops(images[index], rng, is_lit=rng.random() < 0.3)
        else:
            images[index], hidden = with_web(images[index], rng)
        mask = _unscored(mask, hidden)
    return Pair(images[0], images[1], mask)


def with_clock(pair: Pair, rng: Generator) -> Pair:
    clock = Clock(rng, size_of(pair.mask))
    first = datetime(2020, 1, 1) + timedelta(days=rng.uniform(0, 5000))
    before, hidden = clock.stamped(pair.before, first)
    after, _ = clock.stamped(pair.after, first + timedelta(seconds=10 ** rng.uniform(0.5, 7.5)))
    return Pair(before, after, _unscored(pair.mask, hidden))


def starved_jpeg(pair: Pair, rng: Generator) -> Pair:
    images = [pair.before, pair.after]
    for index in _which(rng):
        content = encoded(images[index], ".jpg", int(rng.integers(*JPEG_QUALITY)))
        bgr = np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR))
        images[index] = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
    return Pair(images[0], images[1], pair.mask)


def starved_h264(pair: Pair, rng: Generator) -> Pair:
    """As two key frames, or with the second predicted from the first, which leaves ghosts."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext) and isinstance(decoder, av.VideoCodecContext)
    width, height = size_of(pair.mask)
    padding = (0, height % 2), (0, width % 2), (0, 0)  # H.264 takes only even sides
    encoder.width, encoder.height = width + width % 2, height + height % 2
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 25)
    encoder.thread_count = decoder.thread_count = 1
    encoder.options = {
        **{"preset": str(rng.choice(["ultrafast", "veryfast"])), "tune": "zerolatency"},
        **{"qp": str(rng.integers(*H264_QUANTISER)), "g": str(rng.integers(1, 3))},
    }
    frames = [
        av.VideoFrame.from_ndarray(np.pad(image, padding, "edge"), format="rgb24")
        for image in (pair.before, pair.after)
    ]
    packets = [packet for frame in (*frames, None) for packet in encoder.encode(frame)]
    before, after = (
        frame.to_ndarray(format="rgb24")[:height, :width]
        for packet in (*packets, None)
        for frame in decoder.decode(packet)
    )
    return Pair(pair.before if rng.random() < 0.3 else before, after, pair.mask)


# In the order in which a camera adds them.
_ARTEFACTS = [on_the_lens, on_the_lens, with_clock, starved_jpeg, starved_h264]


def _which(rng: Generator) -> list[int]:
    """The earlier picture, the later or both."""
    return [[0], [1], [0, 1]][int(rng.integers(3))]


def _unscored(mask: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    return np.where(hidden & (mask != UNCHANGED), np.uint8(UNSCORED), mask)
