"""A bundle's known answer: a small pair of images, and the score map that PyTorch gave for it.

A static engine cannot take the small pair, so it is checked on a mosaic of copies that fills its
size. The bundle has PyTorch's answer for the mosaics of the usual camera shapes. At any other
size, a mosaic of the small pair's answer is a rough one, for where nothing better can be had.
"""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from scd_edge.inference.bundle import CHECK_FILE, Bundle
from scd_edge.io.images import size_of, working_size

USUAL_CAMERAS = (16, 9), (4, 3)
# Far below what rounding to INT8 costs, and far above what a broken kernel gives.
MIN_OVERLAP = 0.7
# A copy has neighbours and another scale, which alone take the shipped models down to 0.52.
MIN_TILE_OVERLAP = 0.4


@dataclass(frozen=True)
class KnownAnswer:
    before: np.ndarray
    after: np.ndarray
    score: np.ndarray
    is_exact: bool = True  # whether `score` was computed from these very images
    tiles: tuple[int, int] = (1, 1)  # the rows and columns of copies

    @classmethod
    def of(cls, bundle: Bundle) -> "KnownAnswer":
        arrays = _read(bundle)
        return cls(arrays["before"], arrays["after"], arrays["score"])

    @classmethod
    def at_size(cls, bundle: Bundle, size_wh: tuple[int, int]) -> "KnownAnswer":
        mosaic, exact = cls.of(bundle).mosaic(size_wh), _read(bundle).get(_key(size_wh))
        if exact is None:
            return mosaic
        return cls(mosaic.before, mosaic.after, exact.astype(np.float32), True, mosaic.tiles)

    def mosaic(self, size_wh: tuple[int, int]) -> "KnownAnswer":
        """As many whole copies as fit best, stretched a little to fill this size."""
        (width, height), (own_width, own_height) = size_wh, size_of(self.after)
        tiles = max(1, round(height / own_height)), max(1, round(width / own_width))
        step = own_width // self.score.shape[1]
        before, after = (
            cv2.resize(np.tile(image, (*tiles, 1)), size_wh) for image in (self.before, self.after)
        )
        score = cv2.resize(np.tile(self.score, tiles), (width // step, height // step))
        return KnownAnswer(before, after, score, False, tiles)

    def shortfall(self, score: np.ndarray) -> str | None:
        """In what way `score` is not this answer, or None if it is."""
        if score.shape != self.score.shape or not np.isfinite(score).all():
            return "the scores are not numbers, or have the wrong shape"
        if self.is_exact and (found := overlap(score, self.score)) < MIN_OVERLAP:
            return f"overlap {found:.2f} with the known answer"
        worst = min(map(overlap, self._tiles_of(score), self._tiles_of(self.score)))
        if worst < MIN_TILE_OVERLAP:
            return f"overlap {worst:.2f} with the known answer in a part of the image"
        return None

    def _tiles_of(self, score: np.ndarray) -> Iterator[np.ndarray]:
        for row in np.array_split(score, self.tiles[0]):
            yield from np.array_split(row, self.tiles[1], axis=1)


def known_answer_file(
    before: np.ndarray,
    after: np.ndarray,
    compare: Callable[[np.ndarray, np.ndarray], np.ndarray],
    sizes_wh: Iterable[tuple[int, int]],
) -> bytes:
    """A bundle's CHECK_FILE, with what `compare` gives for the pair and for its mosaics."""
    small = KnownAnswer(before, after, compare(before, after))
    arrays = {"before": before, "after": after, "score": small.score}
    for size_wh in sizes_wh:
        mosaic = small.mosaic(size_wh)
        arrays[_key(size_wh)] = compare(mosaic.before, mosaic.after).astype(np.float16)
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)  # type: ignore[arg-type]
    return content.getvalue()


def usual_sizes(side: int) -> list[tuple[int, int]]:
    """The working sizes of a 16:9 and of a 4:3 camera."""
    return [working_size(shape, side) for shape in USUAL_CAMERAS]


def overlap(score: np.ndarray, expected: np.ndarray) -> float:
    """How alike two score maps are: 1 when equal. It is IoU, without a threshold."""
    # The 1 keeps two all but empty maps from being judged on their noise.
    return float((np.minimum(score, expected).sum() + 1) / (np.maximum(score, expected).sum() + 1))


def _key(size_wh: tuple[int, int]) -> str:
    return "score_{}x{}".format(*size_wh)


def _read(bundle: Bundle) -> dict[str, np.ndarray]:
    with np.load(io.BytesIO(bundle.read(CHECK_FILE))) as arrays:
        return dict(arrays)
