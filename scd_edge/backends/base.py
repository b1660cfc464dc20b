"""What a back end provides: a model's two functions on NumPy arrays."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from scd_edge.bundle import Bundle
from scd_edge.errors import ModelError
from scd_edge.scoring import overlap
from scd_edge.spec import ModelSpec, Precision

# Far below what rounding to INT8 costs, and far above what a broken kernel gives.
MIN_KNOWN_ANSWER_OVERLAP = 0.7


class Backend(ABC):
    name: ClassVar[str]
    spec: ModelSpec
    precision: Precision

    @abstractmethod
    def run_encoder(self, images: np.ndarray) -> np.ndarray:
        """uint8 RGB (1, height, width, 3) -> uint8 0/1 (1, rows, columns, bits)."""

    @abstractmethod
    def run_comparer(self, differences: np.ndarray) -> np.ndarray:
        """uint8 0/1 (1, rows, columns, bits) -> float32 scores (1, height, width)."""

    def encode(self, image: np.ndarray) -> np.ndarray:
        """An image at a working size -> packed codes (rows, columns, bytes)."""
        bits = self.run_encoder(np.ascontiguousarray(image)[None])[0]
        # Packing one flat array is vectorised; packing along an axis is not.
        return np.packbits(bits, bitorder="little").reshape(*bits.shape[:2], -1)

    def compare(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Two grids of packed codes -> a score map."""
        differences = np.unpackbits(before ^ after, bitorder="little")
        return self.run_comparer(differences.reshape(1, *after.shape[:2], -1))[0]

    def check_against(self, bundle: Bundle) -> None:
        """Refuse to work if this machine does not reproduce the bundle's known answer."""
        before, after, expected = bundle.known_answer()
        found = overlap(self.compare(self.encode(before), self.encode(after)), expected)
        if not found >= MIN_KNOWN_ANSWER_OVERLAP:
            raise ModelError(
                f"{self.name} gives wrong results for {bundle.folder} on this machine (overlap "
                f"{found:.2f} with the known answer); export it with --precision fp32"
            )
