"""A drawn place in which things come and go, watched by a `Monitor` with the shipped models."""

from functools import cache

import cv2
import numpy as np

from scd_edge import Monitor

WIDTH, HEIGHT, BORDER = 672, 384, 96  # a working size, so that a cell is 8 pixels
BOX, BESIDE, AROUND = (320, 160, 64, 56), (384, 160, 48, 56), (264, 112, 200, 152)
MOVING, FIRST_MOVING = "another look in every frame", 1000


@cache
def place(seed=0):
    """With a border, into which the camera can turn."""
    rng, size = np.random.default_rng(seed), (WIDTH + 2 * BORDER, HEIGHT + 2 * BORDER)
    image = cv2.resize(rng.integers(90, 170, (8, 12, 3), np.uint8), size, interpolation=2)
    for x, y, width, height, grey in rng.integers(8, (*size, 70, 50, 120), (260, 5)).tolist():
        image[y : y + height, x : x + width] = 60 + grey + rng.integers(0, 24, 3)
    return image


def draw(image, where, seed):
    """A crate with a dark outline, whose colours and stripes depend on the seed; or leaves."""
    (x, y, width, height), rng = where, np.random.default_rng(seed)
    window = np.s_[BORDER + y : BORDER + y + height, BORDER + x : BORDER + x + width]
    if seed >= FIRST_MOVING:
        leaves = rng.random((height // 16, width // 16, 1)) ** 2 * (150, 255, 90)
        image[window] = cv2.resize(leaves.astype(np.uint8), (width, height), interpolation=0)
        return
    crate = np.full((height, width, 3), rng.permutation([230, 40, rng.integers(256)]), np.uint8)
    for ends in rng.integers(0, (width, height), (2 + width // 16, 2, 2)).tolist():
        cv2.line(crate, *ends, rng.integers(0, 256, 3).tolist(), 3)
    cv2.rectangle(crate, (0, 0), (width - 1, height - 1), (15, 15, 15), 3)
    image[window] = crate


def shot(*things, light=1.0, shift=(0, 0), seed=0):
    """Each thing is (where, seed). The scene moves right and down by `shift` pixels."""
    image = place(seed).copy()
    for where, look in things:
        draw(image, where, look)
    left, top = BORDER - shift[0], BORDER - shift[1]
    return cv2.convertScaleAbs(image[top : top + HEIGHT, left : left + WIDTH], alpha=light)


def edges(where, shift=(0, 0)):
    x, y, width, height = where
    return np.divide(np.add((x, y, x + width, y + height), shift * 2), (WIDTH, HEIGHT) * 2)


class Stage:
    def __init__(self, detector, dwell_s=10, step_s=1, reloading=False, **options):
        self.detector, self.step_s, self.reloading = detector, step_s, reloading
        self.monitor = Monitor(dwell_s, detector=detector, **options)
        self.frame, self.events = 0, []

    def play(self, seconds, *things, through=lambda image: image, **view):
        """`through` alters each picture, as a lens or a fault would."""
        for _ in range(round(seconds / self.step_s)):
            now = [
                (at, FIRST_MOVING + self.frame if look == MOVING else look) for at, look in things
            ]
            self.report = self.monitor.update(through(shot(*now, **view)), self.frame * self.step_s)
            self.events += self.report.events
            self.frame += 1
            if self.reloading:
                self.monitor = Monitor.load(self.monitor.save(), self.detector)
        return self

    @property
    def story(self):
        return [f"{event.type} {getattr(event, 'state', 'change')}" for event in self.events]
