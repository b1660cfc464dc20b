"""Everything that alters a picture without changing the place: light, weather, the camera.

Each effect takes and returns float32 RGB in about 0..1.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.io.images import size_of

Effect = Callable[[np.ndarray, Generator], np.ndarray]


def relight(image: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    """Show a uint8 picture under other light. Strength 0 leaves the light as it is."""
    pixels = image.astype(np.float32) / 255
    for effect, chance in _EFFECTS:
        if rng.random() < chance * strength:
            pixels = effect(pixels, rng)
    gain = np.exp(strength * (rng.normal(-0.05, 0.3) + rng.normal(0, 0.1, 3)))
    saturation = 0 if rng.random() < 0.06 * strength else np.exp(strength * rng.normal(0, 0.35))
    colour = gain[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
    levels = (cv2.transform(pixels, colour).clip(0, 1) * 255).astype(np.uint8)
    gamma = np.exp(strength * rng.normal(0, 0.28))
    return cv2.LUT(levels, (np.linspace(0, 1, 256) ** gamma * 255).round().astype(np.uint8))


def record(image: np.ndarray, rng: Generator, resolution: float) -> np.ndarray:
    """Pass a uint8 picture through a cheap camera with `resolution` (0..1) of its pixels a side."""
    small = cv2.resize(image, None, fx=resolution, fy=resolution, interpolation=cv2.INTER_LINEAR)
    if rng.random() < 0.25:
        small = cv2.GaussianBlur(small, (0, 0), rng.uniform(0.3, 1.4))
    if rng.random() < 0.5:
        noise = rng.integers(-127, 128, small.shape, np.int8).astype(np.float32)
        small = (
            (small + noise * np.float32(rng.uniform(0, 0.35) ** 2)).clip(0, 255).astype(np.uint8)
        )
    if rng.random() < 0.6:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 95))]
        small = np.asarray(cv2.imdecode(cv2.imencode(".jpg", small, quality)[1], cv2.IMREAD_COLOR))
    return cv2.resize(small, size_of(image))


def sway(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Ripple part of a picture by a few pixels, as wind does to leaves and water."""
    height, width = image.shape[:2]
    reach = _field(image, rng, 4).clip(0, 1) * rng.uniform(1, 4)
    cells = int(rng.integers(10, 40))
    x = np.arange(width, dtype=np.float32) + reach * _field(image, rng, cells)
    y = np.arange(height, dtype=np.float32)[:, None] + reach * _field(image, rng, cells)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _field(like: np.ndarray, rng: Generator, cells: int) -> np.ndarray:
    """Smooth noise of about unit size, with `cells` bumps a side."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, size_of(like), interpolation=cv2.INTER_CUBIC)


def _clouds(like: np.ndarray, rng: Generator) -> np.ndarray:
    roughness = rng.uniform(0.2, 0.7)
    return np.sum([roughness**n * _field(like, rng, 3 * 3**n) for n in range(4)], axis=0)


def _lit(pixels: np.ndarray, amount: np.ndarray, log_gain: np.ndarray) -> np.ndarray:
    """Scale each channel by exp(amount x its log gain)."""
    return pixels * cv2.exp(cv2.merge([amount * np.float32(channel) for channel in log_gain]))


def _sun_colour(rng: Generator) -> np.ndarray:
    """Sunlight is warmer than the skylight that fills its shadows."""
    return 1 + rng.uniform(-0.05, 0.3) * np.array([1, 0, -1])


def _uneven_light(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    return _lit(pixels, _field(pixels, rng, int(rng.integers(2, 6))), rng.normal(0.25, 0.06, 3))


def _shadows(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    if rng.random() < 0.5:  # of trees
        shade: np.ndarray = (_clouds(pixels, rng) > rng.uniform(-0.3, 1)).astype(np.float32)
    else:  # of buildings and poles
        shade = np.zeros(pixels.shape[:2], np.float32)
        corners = (rng.uniform(-0.3, 1.3, (7, 2)) * size_of(pixels)).astype(np.int32)
        cv2.fillPoly(shade, [corners[: rng.integers(3, 6)]], (1,))
        cv2.polylines(shade, [corners[5:]], False, (1,), int(rng.integers(2, 20)))
    shade = cv2.blur(shade, (int(rng.integers(2, 14)),) * 2)
    return _lit(pixels, shade - rng.uniform(0, 0.6), -rng.uniform(0.3, 1.2) * _sun_colour(rng))


def _surfaces(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """The sun lights one wall and leaves the next: gain that follows the picture's own edges."""
    flat = cv2.medianBlur((pixels.clip(0, 1) * 255).astype(np.uint8), 5).astype(np.float32) / 255
    phase = cv2.transform(flat, rng.normal(0, 3.5, (1, 3))) + _field(pixels, rng, 3)
    return _lit(pixels, np.sin(phase), rng.uniform(0.15, 0.55) * _sun_colour(rng))


def _relief(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """Low sun puts a bright and a dark side on every ledge."""
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (0, 0), rng.uniform(0.6, 2))
    offset = np.column_stack([np.eye(2), rng.uniform(-4, 4, 2)])
    moved = cv2.warpAffine(grey, offset, size_of(grey), borderMode=cv2.BORDER_REFLECT)
    return _lit(pixels, (moved - grey).clip(-0.3, 0.3), np.full(3, rng.uniform(1, 3)))


def _sky(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """Put other clouds where the picture is bright and smooth."""
    blue = np.ascontiguousarray(pixels[..., 2])
    texture = cv2.blur(np.abs(blue - cv2.blur(blue, (5, 5))), (7, 7))
    open_sky = ((blue - 0.6) * 8).clip(0, 1) * (1.5 - texture * 100).clip(0, 1)
    cloud = (0.5 + 0.4 * _clouds(pixels, rng)).clip(0, 1)[..., None]
    clear = (rng.uniform(0.6, 1) - rng.uniform(0, 0.4) * np.array([1, 0.6, 0])).astype(np.float32)
    sky = clear + cloud * (np.float32(rng.uniform(0.55, 1)) - clear)
    return pixels + open_sky[..., None] * (sky - pixels)


def _fog(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    density = (rng.uniform(0.1, 0.6) + 0.12 * _field(pixels, rng, 3)).clip(0, 0.8)
    return pixels + density[..., None] * (np.float32(rng.uniform(0.45, 0.95)) - pixels)


def _glare(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    height, width = pixels.shape[:2]
    x = np.arange(width, dtype=np.float32) - rng.uniform(0, width)
    y = np.arange(height, dtype=np.float32)[:, None] - rng.uniform(0, height)
    halo = rng.uniform(0.3, 1.2) / (1 + (x**2 + y**2) / rng.uniform(6, 60) ** 2)
    return pixels + halo[..., None] * (0.8 * _sun_colour(rng)).astype(np.float32)


def _rain(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    drops = (rng.random(pixels.shape[:2], np.float32) < rng.uniform(0.001, 0.01)).astype(np.float32)
    length = int(rng.integers(2, 16))
    return pixels + cv2.blur(drops, (2, length))[..., None] * (length * rng.uniform(0.2, 0.8))


_EFFECTS: list[tuple[Effect, float]] = [
    (_sky, 0.2),
    (_surfaces, 0.4),
    (_relief, 0.25),
    (_shadows, 0.45),
    (_uneven_light, 0.5),
    (_fog, 0.17),
    (_glare, 0.12),
    (_rain, 0.05),
]
