"""A monitor's two models: scd-nano for codes, and whichever draws the mask."""

from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.inference.backends.base import threads_for_each
from scd_edge.inference.catalogue import DEFAULT_MODEL
from scd_edge.io.images import working_size


def open_proposer(
    model: str | Path = DEFAULT_MODEL,
    backend: str = "auto",
    threshold: float | None = None,
    threads: int | None = None,
) -> Detector:
    """One model alone. All that watches cameras loads its models here."""
    return Detector(model, backend, threshold, align=False, threads=threads, verify=False)


# Monitors that share a detector share the scd-nano beside it.
_coders = WeakKeyDictionary[Detector, Detector]()


@dataclass(frozen=True)
class ModelPair:
    """Of each detector, only the back end, spec and threshold of its first stage are used."""

    mask: Detector
    codes: Detector

    @classmethod
    def around(cls, mask: Detector | None) -> "ModelPair":
        # With its threads stated, `auto` chooses the back end that it does for `scd-run`.
        mask = mask or open_proposer(threads=threads_for_each(DEFAULT_MODEL, jobs=1))
        mask = mask.unverified
        # The history keeps the encoder of its codes, which only a bundle can give it.
        if mask.spec.name == DEFAULT_MODEL and mask.backend.bundle:
            return cls(mask, mask)
        if mask not in _coders:
            backend = mask.backend.name if mask.backend.bundle else "auto"
            _coders[mask] = open_proposer(backend=backend)
        return cls(mask, _coders[mask])

    @property
    def working_side(self) -> int:
        return max(self.mask.spec.working_side, self.codes.spec.working_side)

    @property
    def codes_id(self) -> str:
        """Pairs with the same id give the same codes for a frame."""
        return f"{self.codes.encoder_id}-{self.working_side}"

    def picture_size(self, frame_wh: tuple[int, int]) -> tuple[int, int]:
        return working_size(frame_wh, self.working_side)

    def mask_size(self, picture_wh: tuple[int, int]) -> tuple[int, int]:
        return working_size(picture_wh, self.mask.spec.working_side)

    def grid_shape(self, picture_wh: tuple[int, int]) -> tuple[int, int]:
        return picture_wh[1] // self.codes.spec.cell_px, picture_wh[0] // self.codes.spec.cell_px

    def encode(self, picture: np.ndarray) -> np.ndarray:
        return self.codes.backend.encode(picture)

    def prepare(self, picture_wh: tuple[int, int]) -> None:
        self.codes.backend.prepare(picture_wh)
        if self.mask is not self.codes:
            self.mask.backend.prepare(self.mask_size(picture_wh))
