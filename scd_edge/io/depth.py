"""Turning grey, RGBA, 16-bit and floating-point arrays into the 8-bit RGB that models take."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from scd_edge.errors import InputError

# Where white is in ordinary pictures: 1.0 as floats, or the top of 8, 10, 12, 14 or 16 bits.
FULL_SCALES = (1, 2**8, 2**10, 2**12, 2**14, 2**16)
ORDINARY_SHARE = 1 / 3  # a picture that spans this much of its full scale is not stretched
OUTLIER_SHARE = 0.002  # at each end: hot and dead pixels
HEADROOM = 0.25  # at each end, as a share of the span: room for what is warmer or colder later
SAMPLED_PIXELS = 2**16


@dataclass(frozen=True)
class Levels:
    """The values of a 16-bit or floating-point picture that become black and white.

    Pictures can be compared only if they were scaled with the same levels.

    Example:
        >>> thermal = np.linspace(29000, 29800, 64 * 64).reshape(64, 64).astype(np.uint16)
        >>> levels = Levels.of(thermal)
        >>> round(levels.low, -2), round(levels.high, -2)
        (28800.0, 30000.0)
    """

    low: float
    high: float

    @classmethod
    def of(cls, *arrays: np.ndarray) -> "Levels | None":
        """Fit one scale to all of the arrays. It is None if all are uint8, which need none."""
        deep = [array for array in map(checked, arrays) if array.dtype != np.uint8]
        if not deep:
            return None
        ranges = [found for array in deep if (found := _usual_range(array))] or [(0.0, 1.0)]
        low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
        is_whole = all(array.dtype.kind != "f" for array in deep)
        full = next((scale for scale in FULL_SCALES[is_whole:] if high <= scale), math.inf)
        if low >= 0 and high - low >= ORDINARY_SHARE * full:
            return cls(0.0, float(full))
        # One count is never stretched over several grey levels: that would only magnify noise.
        least = 256 if is_whole else max(abs(low), abs(high)) / 1000 or 1
        span = max((high - low) * (1 + 2 * HEADROOM), least)
        start = (low + high - span) / 2
        if low >= 0:  # so that black stays black
            start = max(start, 0.0)
        return cls(start, start + span)


def pair_levels(one: np.ndarray, other: np.ndarray) -> tuple[Levels | None, Levels | None]:
    """The levels for each of two pictures: the same ones, unless they have no values in common."""
    first, second = Levels.of(one), Levels.of(other)
    if not (first and second) or (one.dtype.kind == "f") != (other.dtype.kind == "f"):
        return first, second
    # On one scale, a winter's and a summer's thermal picture would both be nearly flat.
    if first.high <= second.low or second.high <= first.low:
        return first, second
    shared = Levels.of(one, other)
    return shared, shared


def to_rgb8(array: np.ndarray, levels: Levels | None = None) -> np.ndarray:
    """Any picture as contiguous uint8 RGB. What is transparent or NaN becomes black.

    A uint8 array is never scaled. A deeper one with no `levels` is scaled by its own.
    """
    array = checked(array)
    pixels = _colour_of(array)
    if pixels.dtype != np.uint8 and (levels := levels or Levels.of(array)):
        pixels = _scaled(pixels, levels)
    if pixels.ndim == 2:
        return cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_GRAY2RGB)
    if (transparent := transparent_in(array)) is not None:
        pixels = pixels * ~transparent[..., None]
    return np.ascontiguousarray(pixels)


def transparent_in(array: np.ndarray) -> np.ndarray | None:
    """Where an RGBA array is transparent, if anywhere. A fourth channel of zeros is padding."""
    if array.shape[2:] != (4,):
        return None
    transparent = array[..., 3] < array[..., 3].max() / 2
    return transparent if transparent.any() else None


def checked(array: np.ndarray) -> np.ndarray:
    """Return the array if it can be a picture, or say what is wrong with it."""
    if not isinstance(array, np.ndarray):
        arrived = type(array).__name__
    elif (
        array.dtype.kind not in "uif"
        or array.ndim < 2
        or array.shape[2:] not in ((), (1,), (3,), (4,))
        or array.size == 0
    ):
        arrived = f"a {array.dtype} array of shape {array.shape}"
    else:
        return array
    raise InputError(
        f"got {arrived} for an image; give a uint8, uint16 or float array of shape "
        "(height, width) for grey, (height, width, 3) for RGB or (height, width, 4) for RGBA"
    )


def _colour_of(array: np.ndarray) -> np.ndarray:
    """Grey with two axes, or RGB with three."""
    if array.shape[2:] == (1,):
        return array[..., 0]
    return array[..., :3] if array.shape[2:] == (4,) else array


def _usual_range(array: np.ndarray) -> tuple[float, float] | None:
    step = max(1, math.isqrt(array.shape[0] * array.shape[1] // SAMPLED_PIXELS))
    values = _colour_of(array)[::step, ::step].astype(np.float64)
    values = values[np.isfinite(values)]
    if not values.size:
        return None
    # However many pixels have the very lowest or highest value, they may be fill or saturation.
    inner = values[(values > values.min()) & (values < values.max())]
    if inner.size >= values.size / 10 and inner.min() < inner.max():
        values = inner
    low, high = np.quantile(values, [OUTLIER_SHARE, 1 - OUTLIER_SHARE])
    return float(low), float(high)


def _scaled(pixels: np.ndarray, levels: Levels) -> np.ndarray:
    scaled = pixels.astype(np.result_type(pixels.dtype, np.float32))
    np.clip(scaled, levels.low, levels.high, out=scaled)
    scaled -= levels.low
    # 256 equal steps, rounded down, give back exactly the 8 bits that a picture was widened from.
    scaled *= 256 / (levels.high - levels.low)
    return np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled).astype(np.uint8)
