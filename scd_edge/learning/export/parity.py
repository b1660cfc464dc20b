"""Whether a bundle's graphs still give PyTorch's answers."""

from dataclasses import dataclass

import numpy as np

from scd_edge import hamming
from scd_edge.inference.backends.base import Backend
from scd_edge.inference.known_answer import overlap
from scd_edge.inference.spec import Precision, SignatureKind
from scd_edge.learning.evaluation.scoring import score_set
from scd_edge.learning.export.samples import Sample

# Every fourth cell each way is plenty, and vectors are large.
CELL_STEP = 4
# Of the threshold. Below it a distance is noise, which INT8 can double without touching a mask.
# A short code's distance moves by whole bits.
LEAST_DISTANCE = {"vectors": 0.15, "bits": 0.5}


@dataclass(frozen=True)
class Answers:
    kind: SignatureKind
    cells: np.ndarray
    scores: np.ndarray
    f1: float | None


@dataclass(frozen=True)
class Agreement:
    signatures: float  # the share of bits that are equal, or the mean cosine of the vectors
    scores: float  # the overlap of the score maps

    def __str__(self) -> str:
        return f"signatures {self.signatures:.2%} alike, score overlap {self.scores:.3f}"

    def meets(self, floor: "Agreement") -> bool:
        return self.signatures >= floor.signatures and self.scores >= floor.scores


FLOORS: dict[Precision, Agreement] = {
    "fp32": Agreement(0.9999, 0.99),
    "fp16": Agreement(0.99, 0.97),
    "int8": Agreement(0.9, 0.85),
}


def collect_answers(backend: Backend, samples: list[Sample]) -> Answers:
    spec, cells, scores = backend.spec, [], []
    for sample in samples:
        before, after = backend.encode(sample.before, "before"), backend.encode(sample.after)
        cells.append(np.concatenate(after[::CELL_STEP, ::CELL_STEP]))
        scores.append(backend.compare(before, after))
    labelled = [(x, s.mask) for x, s in zip(scores, samples, strict=True) if s.mask is not None]
    f1 = score_set(labelled, [spec.threshold]).f1 if labelled else None
    floor = LEAST_DISTANCE[spec.signature] * spec.threshold if spec.score == "distance" else 0
    return Answers(
        spec.signature,
        np.concatenate(cells),
        np.concatenate([score.ravel() for score in scores]).clip(floor),
        None if f1 is None else f1.item(),
    )


def measure_agreement(found: Answers, expected: Answers) -> Agreement:
    a, b = found.cells, expected.cells
    if found.kind == "bits":
        alike = 1 - hamming.distance(a, b) / (8 * a.shape[-1])
    else:
        alike = (a * b).sum(-1) / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1))
    return Agreement(float(alike.mean()), overlap(found.scores, expected.scores))
