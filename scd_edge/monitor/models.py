"""A monitor's two models: scd-nano, which proposes, and the judge of what has stayed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.detection.verification import proposal_share
from scd_edge.inference.backends.base import threads_for_each
from scd_edge.inference.catalogue import DEFAULT_MODEL
from scd_edge.inference.spec import CodeLimits
from scd_edge.io.images import working_size
from scd_edge.monitor.cells import cell_maxima
from scd_edge.monitor.judge import Judge


def open_detector(
    model: str | Path = DEFAULT_MODEL,
    backend: str = "auto",
    threshold: float | None = None,
    threads: int | None = None,
    verify: bool | None = None,
) -> Detector:
    """All that watches cameras loads its models here."""
    return Detector(model, backend, threshold, align=False, threads=threads, verify=verify)


# Monitors that share a detector share the scd-nano beside it.
_coders = WeakKeyDictionary[Detector, Detector]()


@dataclass(frozen=True)
class ModelPair:
    mask: Detector
    codes: Detector

    @classmethod
    def around(cls, mask: Detector | None) -> "ModelPair":
        # With its threads stated, `auto` chooses the back end that it does for `scd-run`.
        mask = mask or open_detector(threads=threads_for_each(DEFAULT_MODEL, jobs=1))
        # The history keeps the encoder of its codes, which only a bundle can give it.
        if mask.spec.name == DEFAULT_MODEL and mask.backend.bundle:
            return cls(mask, mask.unverified)
        if mask not in _coders:
            backend = mask.backend.name if mask.backend.bundle else "auto"
            _coders[mask] = open_detector(backend=backend, verify=False)
        return cls(mask, _coders[mask])

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.mask)

    @property
    def limits(self) -> CodeLimits:
        return self.codes.spec.code_limits

    @property
    def working_side(self) -> int:
        return max(self.mask.spec.working_side, self.codes.spec.working_side)

    @property
    def codes_id(self) -> str:
        """Pairs with the same id give the same codes for a frame."""
        return f"{self.codes.encoder_id}-{self.working_side}"

    def picture_size(self, frame_wh: tuple[int, int]) -> tuple[int, int]:
        return working_size(frame_wh, self.working_side)

    def grid_shape(self, picture_wh: tuple[int, int]) -> tuple[int, int]:
        return picture_wh[1] // self.codes.spec.cell_px, picture_wh[0] // self.codes.spec.cell_px

    def encode(self, picture: np.ndarray) -> np.ndarray:
        return self.codes.backend.encode(picture)

    def propose(self, reference: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The cells that may have changed."""
        spec = self.codes.spec
        least = proposal_share(spec) * min(spec.threshold, self.codes.threshold)
        return cell_maxima(self.codes.backend.compare(reference, codes), codes.shape) > least

    def prepare(self, picture_wh: tuple[int, int]) -> None:
        self.codes.backend.prepare(picture_wh)
        if self.mask.verifier:
            self.mask.verifier.prepare()
        elif self.mask is not self.codes:
            self.mask.backend.prepare(working_size(picture_wh, self.mask.spec.working_side))
