"""Back ends that compile a model for one image size at a time."""

import threading
from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np

from scd_edge.errors import ModelError
from scd_edge.inference.backends.base import SIZES_KEPT, Backend, Grid
from scd_edge.inference.bundle import Bundle, Part, Target
from scd_edge.io.images import size_of


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    compiled: Backend | None = None
    failure: str | None = None


class SizedBackend(Backend):
    """While one size is being compiled, only the callers that want that size wait."""

    bundle: Bundle

    def __init__(self, bundle: Bundle, target: Target) -> None:
        self.bundle, self.target, self.spec = bundle, target, bundle.manifest.model
        self.precision = bundle.precision(target)
        self._lock = threading.Lock()
        self._slots: dict[tuple[int, int], _Slot] = {}  # the least recently used comes first
        self._prepared: set[tuple[int, int]] = set()

    @abstractmethod
    def compile(self, size_wh: tuple[int, int]) -> Backend:
        """The model for images of this size alone."""

    def prepare(self, size_wh: tuple[int, int]) -> None:
        """A prepared size is kept for good, however many others are used."""
        self._prepared.add(size_wh)
        self.at_size(size_wh, try_again=True)

    def run_encoder(self, image: np.ndarray, part: Part) -> Grid:
        return self.at_size(size_of(image)).run_encoder(image, part)

    def run_comparer(self, *grids: Grid) -> np.ndarray:
        (rows, columns, _), cell_px = grids[0].shape, self.spec.cell_px
        return self.at_size((columns * cell_px, rows * cell_px)).run_comparer(*grids)

    def at_size(self, size_wh: tuple[int, int], try_again: bool = False) -> Backend:
        """A failure is remembered, or each image of its size would cost another build."""
        with self._lock:
            slot = self._slots[size_wh] = self._slots.pop(size_wh, _Slot())
            for size in [size for size in self._slots if size not in self._prepared][:-SIZES_KEPT]:
                del self._slots[size]
        with slot.lock:
            if slot.compiled is None:
                if slot.failure and not try_again:
                    raise ModelError(slot.failure)
                try:
                    slot.compiled = self.compile(size_wh)
                except ModelError as error:
                    slot.failure = str(error)
                    raise
            return slot.compiled
