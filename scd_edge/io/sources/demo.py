"""A drawn yard. Someone leaves a box, someone else walks in front of it, and the light turns."""

import math
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from scd_edge.io.sources.base import Frame, Source

WIDTH, HEIGHT, GROUND_Y = 640, 360, 215
FPS, LENGTH_S = 10, 45
BOX_XYWH = (372, 236, 66, 52)
BOX_LEFT_AT_S = 7.0
# When each walker comes into view, their pace in pixels a second, where their feet are, their coat.
WALKERS = [(2.0, 88, 298, (40, 70, 150)), (17.5, -80, 322, (170, 45, 50))]

Colour = tuple[float, ...]


class DemoScene(Source):
    def __init__(self, name: str = "demo") -> None:
        super().__init__(name)
        self._yard = _yard(np.random.default_rng(0))

    def frames(self) -> Iterator[Frame]:
        for index in range(LENGTH_S * FPS):
            yield Frame(index / FPS, partial(self.draw, index / FPS))

    def draw(self, time_s: float) -> np.ndarray:
        image = self._yard.copy()
        if time_s >= BOX_LEFT_AT_S:
            _draw_box(image)
        for start_s, pace, feet_y, coat in WALKERS:
            x = (-35 if pace > 0 else WIDTH + 35) + pace * (time_s - start_s)
            _draw_walker(image, round(x), feet_y, math.sin(7 * time_s), coat)
        return _lit(image, time_s)


def _yard(rng: np.random.Generator) -> np.ndarray:
    image = np.full((HEIGHT, WIDTH, 3), (186, 178, 164), np.uint8)
    for row, y in enumerate(range(0, GROUND_Y, 14)):
        for x in range(-18 * (row % 2), WIDTH, 36):
            brick = np.array([158, 92, 70]) * rng.uniform(0.8, 1.15)
            _block(image, x, y, 33, 11, tuple(brick))
    image[GROUND_Y:] = (138, 138, 134)
    for y in (0, 18, 42, 74, 116):
        cv2.line(image, (0, GROUND_Y + y), (WIDTH, GROUND_Y + y), (100, 100, 98), 1)
    for x in range(-128, WIDTH + 128, 56):
        near = round(WIDTH / 2 + 1.9 * (x - WIDTH / 2))
        cv2.line(image, (x, GROUND_Y), (near, HEIGHT), (100, 100, 98), 1, cv2.LINE_AA)

    _block(image, 252, 58, 92, GROUND_Y - 58, (228, 224, 214))
    _block(image, 259, 65, 78, GROUND_Y - 65, (38, 88, 70))
    for y in (76, 146):
        _block(image, 270, y, 56, 56, (30, 72, 57))
    cv2.circle(image, (330, 140), 3, (220, 190, 90), -1, cv2.LINE_AA)
    for x in (70, 460):
        _block(image, x, 52, 110, 86, (228, 224, 214))
        for across, down in np.ndindex(2, 2):
            _block(image, x + 5 + 52 * across, 57 + 40 * down, 48, 36, (78, 108 - 14 * down, 136))
    _block(image, 566, 200, 42, 36, (150, 82, 48))
    for x, y in rng.normal((587, 178), 13, (110, 2)).astype(int).tolist():
        cv2.circle(image, (x, y), 5, (45, rng.uniform(85, 150), 48), -1, cv2.LINE_AA)

    grain = cv2.GaussianBlur(rng.normal(0, 14, (HEIGHT, WIDTH)), (0, 0), 0.8)
    return (image + grain[..., None]).clip(0, 255).astype(np.uint8)


def _draw_box(image: np.ndarray) -> None:
    x, y, width, height = BOX_XYWH
    _block(image, x, y, width, height, (176, 128, 72))
    _block(image, x, y, width, 13, (206, 162, 104))
    _block(image, x + width // 2 - 5, y, 10, 26, (120, 84, 44))
    _block(image, x + 7, y + 32, 20, 13, (238, 236, 228))


def _draw_walker(image: np.ndarray, x: int, feet_y: int, stride: float, coat: Colour) -> None:
    def limb(top_y: int, swing: float, end_y: int, colour: Colour, thickness: int) -> None:
        end = (x + round(swing), feet_y - end_y)
        cv2.line(image, (x, feet_y - top_y), end, colour, thickness, cv2.LINE_AA)

    for side in (-1, 1):
        limb(66, side * 20 * stride, 4, (42, 44, 54), 13)
    limb(112, 0, 72, coat, 30)
    limb(112, -18 * stride, 68, tuple(0.7 * channel for channel in coat), 9)
    cv2.circle(image, (x, feet_y - 142), 13, (60, 42, 30), -1, cv2.LINE_AA)
    cv2.circle(image, (x, feet_y - 137), 11, (216, 168, 138), -1, cv2.LINE_AA)


def _block(image: np.ndarray, x: int, y: int, width: int, height: int, colour: Colour) -> None:
    cv2.rectangle(image, (x, y), (x + width - 1, y + height - 1), colour, -1)


def _lit(image: np.ndarray, time_s: float) -> np.ndarray:
    """A cloud's shadow crosses the yard while the day turns to a warm evening."""
    evening = time_s / LENGTH_S
    daylight = 1.1 - evening * np.array([0.25, 0.42, 0.58])
    across = np.linspace(0, 1, 16) + np.linspace(0, 0.4, 9)[:, None]
    cloud = 1 - 0.45 * np.exp(-(((across - (time_s - 12) / 10) / 0.3) ** 2))
    gain = cv2.resize((200 * cloud[..., None] * daylight).astype(np.uint8), (WIDTH, HEIGHT))
    return cv2.multiply(image, gain, scale=1 / 200)
