"""Whether a bundle's graphs still give PyTorch's answers."""

from dataclasses import dataclass

import numpy as np

from scd_edge import hamming
from scd_edge.backends.base import Backend
from scd_edge.export.samples import ImagePair
from scd_edge.scoring import overlap
from scd_edge.spec import Precision


@dataclass(frozen=True)
class Agreement:
    bits: float  # the share of code bits that are equal
    scores: float  # the overlap of the score maps

    def __str__(self) -> str:
        return f"{self.bits:.2%} of bits equal, score overlap {self.scores:.3f}"

    def meets(self, floor: "Agreement") -> bool:
        return self.bits >= floor.bits and self.scores >= floor.scores


FLOORS: dict[Precision, Agreement] = {
    "fp32": Agreement(0.9999, 0.99),
    "fp16": Agreement(0.99, 0.97),
    "int8": Agreement(0.9, 0.85),
}


def measure_agreement(exported: Backend, original: Backend, pairs: list[ImagePair]) -> Agreement:
    (codes, scores), (true_codes, true_scores) = _run(exported, pairs), _run(original, pairs)
    differing = float(hamming.distance(codes, true_codes).mean()) / original.spec.code_bits
    return Agreement(1 - differing, overlap(scores, true_scores))


def _run(backend: Backend, pairs: list[ImagePair]) -> tuple[np.ndarray, np.ndarray]:
    codes, scores = [], []
    for pair in pairs:
        before, after = map(backend.encode, pair)
        codes.append(after.reshape(-1, after.shape[-1]))
        scores.append(backend.compare(before, after).ravel())
    return np.concatenate(codes), np.concatenate(scores)
