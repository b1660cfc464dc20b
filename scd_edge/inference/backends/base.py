"""What a back end provides: a model's two functions."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from scd_edge.errors import ModelError
from scd_edge.inference.bundle import Bundle, Part, Target, encoder_part
from scd_edge.inference.catalogue import DEFAULT_MODEL, find_bundle
from scd_edge.inference.known_answer import KnownAnswer
from scd_edge.inference.spec import Date, ModelSpec, Precision
from scd_edge.io.cpu import usable_cores

# Back ends that compile for each image size keep this many ready, beside those that were prepared.
SIZES_KEPT = 6

# (rows, columns, channels). Bits are NumPy arrays; vectors may be arrays that stay on a GPU.
Grid = Any


class Backend(ABC):
    """A model that is ready to run on one library and device. Threads may share one."""

    name: ClassVar[str]
    spec: ModelSpec
    precision: Precision
    bundle: Bundle | None = None  # None for a checkpoint
    target: Target = "cpu"
    device = "CPU"
    reason = "asked for by name"  # why this back end was chosen
    warning: str | None = None  # what the user should mend, such as a GPU that is going unused

    @abstractmethod
    def run_encoder(self, image: np.ndarray, part: Part) -> Grid:
        """uint8 RGB (height, width, 3) -> uint8 0/1 bits, or float32 vectors."""

    @abstractmethod
    def run_comparer(self, *grids: Grid) -> np.ndarray:
        """The XOR of two grids of bits, or two grids of vectors -> float32 maps."""

    def prepare(self, size_wh: tuple[int, int]) -> None:  # noqa: B027
        """Get ready for images of this working size, which may take minutes the first time."""

    def encode(self, image: np.ndarray, date: Date = "after") -> Grid:
        """An image at a working size -> its vectors, or its bits packed into bytes."""
        grid = self.run_encoder(np.ascontiguousarray(image), encoder_part(self.spec, date))
        if self.spec.signature == "vectors":
            return grid
        # Packing one flat array is vectorised; packing along an axis is not.
        return np.packbits(grid, bitorder="little").reshape(*grid.shape[:2], -1)

    def compare(self, before: Grid, after: Grid) -> np.ndarray:
        """Two results of `encode` -> a score map."""
        if self.spec.confidence:
            return self.describe(before, after)[0]
        if self.spec.signature == "vectors":
            return self.run_comparer(before, after)
        differences = np.unpackbits(before ^ after, bitorder="little")
        return self.run_comparer(differences.reshape(*after.shape[:2], -1))

    def describe(self, before: Grid, after: Grid) -> np.ndarray:
        """For a describing model: the score map, then one for each of DIRECTIONS and LABELS."""
        return self.run_comparer(before, after)

    def compare_images(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return self.compare(self.encode(before, "before"), self.encode(after))

    def check_against(self, bundle: Bundle) -> None:
        """Refuse to work if this machine does not reproduce the bundle's known answer."""
        self._require(KnownAnswer.of(bundle), bundle)

    def check_at_size(self, bundle: Bundle, size_wh: tuple[int, int]) -> None:
        """As `check_against`, for a back end that takes images of this size alone."""
        self._require(KnownAnswer.at_size(bundle, size_wh), bundle)

    def _require(self, known: KnownAnswer, bundle: Bundle) -> None:
        codes, spec, (height, width, _) = self.encode(known.after), self.spec, known.after.shape
        stated = height / spec.cell_px, width / spec.cell_px, spec.channels
        if (*codes.shape[:2], codes.shape[2] * (8 if spec.signature == "bits" else 1)) != stated:
            raise ModelError(f"the manifest in {bundle.folder} is another model's; export it again")
        score = self.compare(self.encode(known.before, "before"), codes)
        if shortfall := known.shortfall(score):
            raise ModelError(
                f"{self.name} gives wrong results for {bundle.folder} at {width}x{height} on this "
                f"machine ({shortfall}); export it with --precision fp32, or use another --backend"
            )


def threads_for(spec: ModelSpec, jobs: int = 1) -> int:
    """scd-nano's layers are small, so jobs side by side do better than threads in each."""
    return min(4, max(1, usable_cores() // jobs)) if spec.name == DEFAULT_MODEL else usable_cores()


def threads_for_each(model: str, jobs: int) -> int | None:
    """The `threads` of a detector that these jobs share. None for any but a bundle of scd-nano."""
    try:
        spec = Bundle(find_bundle(model)).manifest.model
    except ModelError:  # a checkpoint, or a fault that opening it will report
        return None
    return threads_for(spec, jobs) if spec.name == DEFAULT_MODEL else None
