"""The second step of a comparison: a larger model looks at what the first one proposes.

It sees tiles of one size, so a region costs the same in any picture, and a GPU needs one engine.
"""

import os
import threading

import cv2
import numpy as np

from scd_edge.detection.regions import Description
from scd_edge.errors import ModelError
from scd_edge.inference.backends import open_beside
from scd_edge.inference.backends.base import Backend
from scd_edge.inference.bundle import Bundle
from scd_edge.inference.catalogue import find_bundle
from scd_edge.inference.shipped import ADAPTED
from scd_edge.inference.spec import ModelSpec
from scd_edge.io.images import size_of

PROPOSAL_SHARE = 0.5  # of the proposer's own threshold
TILE_PX, CELL_PX = 256, 8
TILE = TILE_PX // CELL_PX
MARGIN = 2  # cells at a tile's edge, which lack the context to be judged there
_RAMP = np.minimum(np.arange(1, TILE + 1), np.arange(TILE, 0, -1)).astype(np.float32)
# What a tile is worth for each cell that waits: more in its middle, and nothing in its margin.
_WORTH = ((_RAMP > MARGIN) * (1 + _RAMP / TILE)).astype(np.float32)


def proposal_share(proposer: ModelSpec) -> float:
    """An adapted proposer knows what to overlook at its site, and the verifier does not."""
    return 1 if ADAPTED in proposer.origin else PROPOSAL_SHARE


class RegionVerifier:
    """Its model is opened when it is first needed, so unchanged pairs never pay for it."""

    def __init__(
        self, model: str | os.PathLike[str], proposer: Backend, threads: int | None
    ) -> None:
        self._model, self._proposer, self._threads = model, proposer, threads
        self._backend: Backend | None = None
        self._lock = threading.Lock()
        self.spec = Bundle(find_bundle(model)).manifest.model
        if not (self.spec.confidence and self.spec.trained):
            raise ModelError(f"{model} cannot verify; give a trained bundle of scd-base")
        self._fit = self.spec.confidence
        self._least_proposal = proposal_share(proposer.spec) * proposer.spec.threshold

    @property
    def backend(self) -> Backend:
        with self._lock:
            if self._backend is None:
                self._backend = open_beside(self._model, self._proposer, self._threads)
            return self._backend

    def least_proposal(self, threshold: float) -> float:
        """A threshold below the verifier's own asks for more, of the proposer too."""
        return min(1, threshold / self.spec.threshold) * self._least_proposal

    def prepare(self) -> None:
        """A GPU's engine can take minutes to build. A CPU needs no head start."""
        if self._proposer.device != "CPU":
            self.backend.prepare((TILE_PX, TILE_PX))

    def judge_marked(
        self, proposed: np.ndarray, before: np.ndarray, after: np.ndarray, threshold: float
    ) -> tuple[np.ndarray, Description]:
        """The verifier's score, which is 0 far from any proposal, and what it says beside that.

        The two pictures are in line. The mask is of any size, and marks something.
        """
        maps = _tiled(self.backend, before, after, proposed, threshold)
        return maps[0], Description(maps[1:], self._fit, _any_in_cells(proposed, maps[0]))


def _tiled(
    verifier: Backend, before: np.ndarray, after: np.ndarray, proposed: np.ndarray, threshold: float
) -> np.ndarray:
    """What `Backend.describe` gives, from as few tiles as cover what is proposed."""
    height, width = after.shape[:2]
    short = (0, max(0, TILE_PX - height)), (0, max(0, TILE_PX - width))
    before, after = (np.pad(image, (*short, (0, 0)), "symmetric") for image in (before, after))
    grid = np.zeros((height // CELL_PX, width // CELL_PX), bool)
    waiting, judged = _any_in_cells(proposed, grid), grid.copy()
    total = weights = None
    while waiting.any():
        top, left = _best_tile(waiting)
        window = _window(top, left, CELL_PX)
        maps = verifier.describe(verifier.encode(before[window]), verifier.encode(after[window]))
        step = maps.shape[1] // TILE
        if total is None or weights is None:
            shape = len(after) // CELL_PX * step, after.shape[1] // CELL_PX * step
            total = np.zeros((len(maps), *shape), np.float32)
            weights = np.full(shape, 1e-6, np.float32)
        ramp = _RAMP.repeat(step) ** 2
        weight, window = np.outer(ramp, ramp), _window(top, left, step)
        total[:, window[0], window[1]] += maps * weight
        weights[window] += weight
        judged[_core(top, len(grid)), _core(left, grid.shape[1])] = True
        # A change that runs out of the tile is followed.
        found = (total[0] > threshold * weights)[: len(grid) * step, : grid.shape[1] * step]
        waiting = (waiting | _any_in_cells(found, grid)) & ~judged
    assert total is not None and weights is not None
    return (total / weights)[:, : len(grid) * step, : grid.shape[1] * step]


def _best_tile(waiting: np.ndarray) -> tuple[int, int]:
    """Its top and left, in cells."""
    worth = cv2.sepFilter2D(
        waiting.astype(np.float32), -1, _WORTH, _WORTH, borderType=cv2.BORDER_CONSTANT
    )
    centre = np.array(np.unravel_index(worth.argmax(), worth.shape))
    top, left = np.minimum(centre - TILE // 2, np.subtract(waiting.shape, TILE)).clip(0).tolist()
    return top, left


def _window(top: int, left: int, step: int) -> tuple[slice, slice]:
    return np.s_[top * step : (top + TILE) * step, left * step : (left + TILE) * step]


def _core(start: int, length: int) -> slice:
    """A tile's cells along one axis, less its margin, except at the picture's own edge."""
    end = start + TILE
    return slice(start and start + MARGIN, length if end >= length else end - MARGIN)


def _any_in_cells(marked: np.ndarray, like: np.ndarray) -> np.ndarray:
    return cv2.resize(marked.astype(np.float32), size_of(like), interpolation=cv2.INTER_AREA) > 0
