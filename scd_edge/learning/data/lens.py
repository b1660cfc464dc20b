"""What is in a picture but not in the scene: drops and webs on the lens, and a burnt-in clock.

Each takes uint8 RGB, and returns a new picture and the bool map of where it hides the scene.
"""

from datetime import datetime

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.io.images import size_of

Marked = tuple[np.ndarray, np.ndarray]

CLOCK_FORMATS = ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %a %H:%M:%S", "%m-%d-%y %I:%M:%S %p", "%H:%M:%S"]
FONTS = [cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX]


def with_drops(image: np.ndarray, rng: Generator, is_lit: bool = False) -> Marked:
    """Each is a blurred lens that turns its surroundings over, and glows in the camera's light."""
    height, width = image.shape[:2]
    y, x = np.indices((height, width), np.float32)
    cover: np.ndarray = np.zeros((height, width), np.float32)
    shine = np.zeros_like(cover)
    largest = width * rng.uniform(0.03, 0.12)
    for radius in largest * rng.uniform(0.25, 1, int(rng.integers(1, 3 + 1.2 * width / largest))):
        left, top = rng.integers(width), rng.integers(height)
        half = max(2, int(radius * 1.6))
        window = np.s_[max(0, top - half) : top + half, max(0, left - half) : left + half]
        down, across = np.mgrid[window][:, : height - window[0].start, : width - window[1].start]
        across, down = (across - left) / radius, (down - top) / radius / rng.uniform(1, 1.5)
        reach = np.hypot(across, down)
        inside, power = reach < 1, radius * rng.uniform(0.5, 2.5)
        x[window][inside] = (left - power * across)[inside]
        y[window][inside] = (top - power * down)[inside]
        cover[window][inside] = 1
        glint = 0.5 + 0.4 * reach**4 if is_lit else 0.45 * down * reach**2
        shine[window][inside] = glint[inside]
    blur_px = largest * rng.uniform(0.04, 0.2)
    seen = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    seen = cv2.add(seen, cv2.merge([shine * np.float32(rng.uniform(40, 160))] * 3), dtype=cv2.CV_8U)
    seen, cover = (cv2.GaussianBlur(layer, (0, 0), blur_px) for layer in (seen, cover))
    cover = cover * np.float32(rng.uniform(0.6, 1))
    return cv2.blendLinear(seen, image, cover, 1 - cover), cover > 0.4


def with_web(image: np.ndarray, rng: Generator) -> Marked:
    """Strands so near that they are out of focus: a few that sag, or part of an orb."""
    size = np.array(size_of(image))
    hub, span = rng.uniform(-0.2, 1.2, 2) * size, size.max()
    angles = np.sort(rng.uniform(0, 2 * np.pi, int(rng.integers(5, 14))))
    spokes = np.column_stack([np.cos(angles), np.sin(angles)])
    if rng.random() < 0.5:
        rings = span * np.cumsum(rng.uniform(0.04, 0.14, int(rng.integers(2, 8))))
        strands = [hub + np.array([0 * spoke, span * spoke]) for spoke in spokes]
        strands += [hub + ring * spokes * rng.uniform(0.9, 1.1, (len(spokes), 1)) for ring in rings]
    else:
        along = np.linspace(-1, 1, 16)[:, None]
        sag = (1 - along**2) * (0, span * rng.uniform(0, 0.15))
        strands = [rng.random(2) * size + along * span * spoke + sag for spoke in spokes[::3]]
    veil, width_px = np.zeros(image.shape[:2], np.uint8), span * rng.uniform(0.003, 0.025)
    for strand in strands:
        thickness, level = 1 + int(width_px * rng.random()), int(rng.integers(90, 256))
        cv2.polylines(veil, [strand.astype(np.int32)], False, (level,), thickness, cv2.LINE_AA)
    alpha = cv2.GaussianBlur(veil, (0, 0), width_px * rng.uniform(0.3, 0.9)) / np.float32(255)
    alpha *= np.float32(rng.uniform(0.5, 1))
    silk = np.full_like(image, rng.integers(200, 256))
    return cv2.blendLinear(silk, image, alpha, 1 - alpha), alpha > 0.4


class Clock:
    """A camera's own. It keeps its place and style, and only the time that it shows moves on."""

    def __init__(self, rng: Generator, size_wh: tuple[int, int]) -> None:
        self._format, self._font = str(rng.choice(CLOCK_FORMATS)), int(rng.choice(FONTS))
        height_px = max(6, int(size_wh[1] * 0.025 * 4 ** rng.random()))
        self._thickness = 1 + int(height_px * rng.uniform(0.03, 0.13))
        self._scale = cv2.getFontScaleFromHeight(self._font, height_px, self._thickness)
        widest = datetime(2028, 8, 30, 20, 8, 8).strftime(self._format)
        (width, height), _ = cv2.getTextSize(widest, self._font, self._scale, self._thickness)
        self._size = np.minimum((width + height, height * 8 // 5), size_wh)
        inset = rng.uniform(0, 0.06, 2)
        corner = np.abs(rng.integers(2, size=2) - inset) if rng.random() < 0.8 else rng.random(2)
        self._left, self._top = (corner * (size_wh - self._size)).astype(int)
        self._ink = [(255, 255, 255), (255, 255, 255), (255, 230, 40), (0, 0, 0)][rng.integers(4)]
        self._backing = rng.choice(["none", "outline", "bar"])

    def stamped(self, image: np.ndarray, moment: datetime) -> Marked:
        width, height = self._size.tolist()
        window = np.s_[self._top : self._top + height, self._left : self._left + width]
        image, hidden = image.copy(), np.zeros(image.shape[:2], bool)
        patch, other = image[window].copy(), (255 - self._ink[0],) * 3
        if self._backing == "bar":
            patch[:] = other
        text = (
            moment.strftime(self._format),
            (height // 5, height * 4 // 5),
            self._font,
            self._scale,
        )
        if self._backing == "outline":
            for shift in ((-1, -1), (1, 1)):
                at = tuple(np.add(text[1], shift).tolist())
                cv2.putText(patch, text[0], at, *text[2:], other, self._thickness, cv2.LINE_AA)
        cv2.putText(patch, *text, self._ink, self._thickness, cv2.LINE_AA)
        image[window], hidden[window] = patch, True
        return image, hidden
