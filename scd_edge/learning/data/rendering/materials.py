"""What surfaces look like: procedural patterns, or pieces of the user's photos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.io.images import WORKING_SIDE, read_photo, resize
from scd_edge.learning.data.rendering import shots
from scd_edge.learning.data.rendering.shots import to_linear

TILE_PX = 256
VARIANTS = 3  # of each pattern in one scene
PHOTO_SHARE = 0.6  # of the printed surfaces, where there are photos
SKIN = np.array([0.62, 0.38, 0.27])

T = TypeVar("T")
Pattern = Callable[[Generator], np.ndarray]


@dataclass(frozen=True, eq=False)
class Material:
    """Its albedo is `colour` times `texture`, in linear RGB."""

    colour: np.ndarray
    texture: np.ndarray = field(repr=False)
    tile_m: float
    surface: int  # its number in a shot's map of surfaces
    gloss: float = 0.0


def one_of(rng: Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class Palette:
    """The materials of one scene. They share a few textures, which are slow to draw."""

    def __init__(self, rng: Generator, photos: Sequence[Path] = ()) -> None:
        self._rng, self._photos = rng, photos
        self._textures: dict[tuple[Pattern, int], np.ndarray] = {}

    def colour(self, vividness: float = 0.6) -> np.ndarray:
        hue = self._rng.normal(0, vividness * one_of(self._rng, [0.15, 1, 2]), 3)
        return self._rng.uniform(0.2, 0.9) ** 2 * np.exp(hue - hue.max())

    def earthy(self, darkest: float = 0.08, lightest: float = 0.6) -> np.ndarray:
        warmth = one_of(self._rng, [0.03, 0.25, 0.9]) * self._rng.uniform(-0.2, 1)
        hue = -warmth * np.array([0, 0.6, 1.2]) + self._rng.normal(0, 0.04, 3)
        return self._rng.uniform(darkest, lightest) * np.exp(hue)

    def paint(self, colour: np.ndarray | float | None = None, gloss: float = 0.15) -> Material:
        colour = self.colour() if colour is None else colour
        return self._made([_smooth], colour, (0.5, 3), gloss)

    def wood(self) -> Material:
        brown = self._rng.uniform(0.12, 0.6) * np.array([1, 0.6, 0.3]) ** self._rng.uniform(
            0.5, 1.3
        )
        return self._made([_planks, _grain], brown, (0.6, 2), 0.15)

    def cloth(self) -> Material:
        return self._made([_smooth, _mottled, _mottled, _stripes], self.colour(), (0.3, 1))

    def skin(self) -> Material:
        return self.paint(SKIN * self._rng.uniform(0.15, 1.1), 0.1)

    def printed(self, size_m: float) -> Material:
        """A label, a poster or a picture."""
        is_photo = self._photos and self._rng.random() < PHOTO_SHARE
        pattern = self._photo if is_photo else _print
        return self._made([pattern], self._rng.uniform(0.6, 1), (size_m, 1.5 * size_m), 0.2, 10)

    def any(self, size_m: float) -> Material:
        kind = self._rng.random()
        if kind < 0.3:
            return self.printed(size_m)
        return self.paint(gloss=0.5) if kind < 0.6 else self.cloth() if kind < 0.8 else self.wood()

    def wall(self, indoors: bool = False) -> Material:
        if self._rng.random() < 0.06:
            return self.printed(4)
        if indoors and self._rng.random() < 0.65:
            return self._made([_smooth], self.earthy(0.5, 0.85) * self.colour(0.2) ** 0.3, (2, 5))
        patterns = [_bricks, _bricks, _mottled, _planks, _ribs, _tiles]
        return self._made(patterns, self.earthy(0.15, 0.7), (1.5, 4))

    def floor(self) -> Material:
        if self._rng.random() < 0.25:
            return replace(self.wood(), tile_m=2.0)
        colour = self.earthy() if self._rng.random() < 0.8 else self.colour(0.4)
        return self._made([_tiles, _tiles, _mottled, _gravel], colour, (1.5, 4), 0.4)

    def ground(self, kind: str | None = None) -> Material:
        """Rain darkens it, and all but grass then mirrors."""
        kind = kind or one_of(self._rng, ["grass", "paving", "paving", "asphalt", "gravel"])
        if kind == "grass":
            return replace(self._made([_gravel], self._green(), (2, 5)), surface=shots.GRASS)
        patterns = [_tiles, _bricks] if kind == "paving" else [_gravel, _mottled]
        colour = self._rng.uniform(0.06, 0.2) if kind == "asphalt" else self.earthy(0.15, 0.45)
        surface = one_of(self._rng, shots.GROUND)
        return replace(self._made(patterns, colour, (2, 6)), surface=surface)

    def foliage(self) -> Material:
        return replace(self._made([_gravel], self._green(), (1, 4)), surface=shots.FOLIAGE)

    def window(self) -> Material:
        glass = self._rng.uniform(0.03, 0.14) * np.array([0.8, 0.95, 1.15])
        return replace(self.paint(glass, 1), surface=one_of(self._rng, shots.WINDOWS))

    def bulb(self, lamp: int) -> Material:
        return replace(self.paint(0.7), surface=shots.BULBS[lamp])

    def _green(self) -> np.ndarray:
        return self._rng.uniform(0.08, 0.24) * np.array(
            [log_uniform(self._rng, 0.35, 1.2), 1, 0.25]
        )

    def _made(
        self,
        patterns: Sequence[Pattern],
        colour: np.ndarray | float,
        tile_m: tuple[float, float],
        most_gloss: float = 0.0,
        variants: int = VARIANTS,
    ) -> Material:
        rng = self._rng
        key = one_of(rng, patterns), int(rng.integers(variants))
        if key not in self._textures:
            self._textures[key] = np.broadcast_to(key[0](rng), (TILE_PX, TILE_PX, 3))
        texture, surface = self._textures[key], one_of(rng, shots.MATTE)
        gloss = most_gloss * rng.random()
        return Material(colour * np.ones(3), texture, rng.uniform(*tile_m), surface, gloss)

    def _photo(self, rng: Generator) -> np.ndarray:
        photo = read_photo(one_of(rng, self._photos), WORKING_SIDE).rgb
        side = max(1, int(min(photo.shape[:2]) * rng.uniform(0.4, 1)))
        top, left = (rng.integers(length - side + 1) for length in photo.shape[:2])
        return to_linear(resize(photo[top : top + side, left : left + side], (TILE_PX,) * 2))[::-1]


def _noise(rng: Generator, roughness: float, stretch: int = 1) -> np.ndarray:
    """Fractal noise of unit spread, which tiles."""
    total = np.zeros((TILE_PX, TILE_PX), np.float32)
    for octave, cells in enumerate((4, 8, 16, 32, 64, 128)):
        coarse = rng.standard_normal((cells, max(2, cells // stretch)), np.float32)
        high, wide = (TILE_PX // count for count in coarse.shape)
        fine = cv2.resize(np.pad(coarse, 1, "wrap"), (TILE_PX + 2 * wide, TILE_PX + 2 * high))
        total += roughness**octave * fine[high:-high, wide:-wide]
    return (total / total.std())[..., None]


def _smooth(rng: Generator) -> np.ndarray:
    return np.exp(_noise(rng, 0.7) * rng.uniform(0.01, 0.07))


def _mottled(rng: Generator) -> np.ndarray:
    return np.exp(_noise(rng, rng.uniform(0.7, 1)) * rng.uniform(0.06, 0.25))


def _gravel(rng: Generator) -> np.ndarray:
    spread = rng.uniform(0.15, 0.45) * rng.uniform(0.8, 1.2, 3).astype(np.float32)
    return np.exp(_noise(rng, rng.uniform(1, 1.4)) * spread)


def _grain(rng: Generator) -> np.ndarray:
    return np.exp(_noise(rng, 1.1, stretch=16) * rng.uniform(0.08, 0.25))


def _courses(rng: Generator, rows: int, columns: int, shift: float, joint: float) -> np.ndarray:
    """Rows of blocks, each of its own shade, with joints between them."""
    y, x = np.indices((TILE_PX, TILE_PX), np.float32) / TILE_PX
    row, up = np.divmod(y * rows, 1)
    column, along = np.divmod(x * columns + row * shift, 1)
    shades = np.exp(rng.normal(0, rng.uniform(0.03, 0.25), (rows, columns))).astype(np.float32)
    blocks = shades[row.astype(int), column.astype(int) % columns]
    blocks[(up < 1.5 * rows / TILE_PX) | (along < 1.5 * columns / TILE_PX)] = joint
    return blocks[..., None]


def _bricks(rng: Generator) -> np.ndarray:
    rows = one_of(rng, [10, 16, 24])
    return _courses(rng, rows, rows // 2 - 1, 0.5, log_uniform(rng, 0.4, 1.8)) * _mottled(rng)


def _tiles(rng: Generator) -> np.ndarray:
    count = one_of(rng, [2, 4, 6, 8])
    return _courses(rng, count, count, 0, log_uniform(rng, 0.3, 1.3)) * _mottled(rng) ** 0.6


def _planks(rng: Generator) -> np.ndarray:
    planks = _courses(rng, int(rng.integers(8, 18)), 1, 0.37, 0.4) * _grain(rng)
    return planks.swapaxes(0, 1) if rng.random() < 0.5 else planks


def _ribs(rng: Generator) -> np.ndarray:
    waves = np.sin(np.linspace(0, 2 * np.pi * rng.integers(8, 24), TILE_PX, dtype=np.float32))
    return (1 + rng.uniform(0.1, 0.35) * waves[:, None]) * _smooth(rng)


def _stripes(rng: Generator) -> np.ndarray:
    band = np.arange(TILE_PX) // one_of(rng, [8, 16, 32]) % 2
    shade = np.array([[1, 1, 1], rng.uniform(0.1, 1.6) * rng.uniform(0.6, 1.4, 3)], np.float32)[
        band
    ]
    return shade[:, None] * (shade if rng.random() < 0.5 else 1)


def _print(rng: Generator) -> np.ndarray:
    inks = [*rng.integers(0, 256, (3, 3)).tolist(), [240] * 3, [25] * 3]
    sheet = np.full((TILE_PX, TILE_PX, 3), one_of(rng, inks), np.uint8)
    for size in sorted(rng.integers(8, 110, rng.integers(3, 25)).tolist(), reverse=True):
        (x, y), ink = rng.integers(TILE_PX, size=2).tolist(), one_of(rng, inks)
        if rng.random() < 0.4:
            cv2.circle(sheet, (x, y), size // 2, ink, -1)
        else:
            cv2.rectangle(sheet, (x - size, y), (x + size, y + int(size * rng.random())), ink, -1)
    for _ in range(rng.integers(1, 7)):
        words, at = "".join(map(chr, rng.integers(65, 91, 8))), rng.integers(TILE_PX, size=2)
        scale, ink = rng.uniform(0.5, 1.8), one_of(rng, inks)
        cv2.putText(sheet, words, (int(at[0]) // 2, int(at[1])), 0, scale, ink, 2)
    return to_linear(sheet)[::-1]
