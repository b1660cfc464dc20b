"""Scoring a network on the held-out scenes, and choosing its threshold there."""

from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from numpy.random import Generator

from scd_edge.inference.spec import ConfidenceFit
from scd_edge.io.images import resize, size_of, working_size
from scd_edge.io.pairs import Pair
from scd_edge.learning.data.changes import undescribed
from scd_edge.learning.data.light import relight
from scd_edge.learning.data.masks import CHANGED
from scd_edge.learning.data.objects import ObjectLibrary
from scd_edge.learning.data.scenes import Scene, by_kind, fit_mask
from scd_edge.learning.evaluation.scoring import mean_f1, score_set
from scd_edge.learning.models import ChangeModel
from scd_edge.learning.training.confidence import fit_confidence

PAIRS_PER_KIND = 40
THRESHOLDS = [step / 100 for step in range(10, 91)]
# F1 is nearly flat around its best threshold, and a higher one raises fewer false alarms.
F1_TOLERANCE = 0.003


class Validation:
    def __init__(self, held_out: list[Scene], objects: ObjectLibrary) -> None:
        rng = np.random.default_rng(0)
        self._sets = {}
        self._scored: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
        for kind, scenes in by_kind(held_out).items():
            repeats = 1 if kind == "labelled" else PAIRS_PER_KIND
            # A data set's neighbouring pairs are nearly the same.
            spread = scenes[:: max(1, len(scenes) // PAIRS_PER_KIND)]
            chosen = (spread * repeats)[:PAIRS_PER_KIND]
            self._sets[kind] = [_pair(scene, objects, rng) for scene in chosen]

    def run(self, network: ChangeModel) -> tuple[float, dict[str, float]]:
        """Return the threshold, and the F1 there for each kind of scene."""
        network.eval()
        self._scored = {
            kind: [(score_map(network, pair), pair.mask) for pair in pairs]
            for kind, pairs in self._sets.items()
        }
        scores = {kind: score_set(scored, THRESHOLDS) for kind, scored in self._scored.items()}
        curve = mean_f1(scores)
        if curve is None:
            return 0.5, {}
        best = best_threshold(curve)
        f1 = {kind: float(s.f1[best]) for kind, s in scores.items() if s.f1 is not None}
        return THRESHOLDS[best], f1

    def confidence(self, threshold: float) -> ConfidenceFit:
        """Fitted to the score maps of the last `run`, but not to those of webcams.

        Their cars and smoke are unlabelled, and would teach that a sure, small region is false.
        """
        trusted = (scored for kind, scored in self._scored.items() if kind != "webcam")
        return fit_confidence(chain(*trusted), threshold)


def best_threshold(f1: np.ndarray) -> int:
    """Its index, among rising thresholds."""
    return int(np.flatnonzero(f1 >= f1.max() - F1_TOLERANCE)[-1])


def _pair(scene: Scene, objects: ObjectLibrary, rng: Generator) -> Pair:
    """A pair at the working size. Scenes with no change of their own get an object."""
    real = scene.draw(rng)
    if scene.kind == "unlabelled":
        return _pair(Scene("photo", scene.name, scene.images[1:]), objects, rng)
    size = working_size(size_of(real.mask))
    mask = fit_mask(undescribed(real.mask), size)
    pair = Pair(resize(real.before, size), resize(real.after, size), mask)
    if scene.kind in ("photo", "webcam"):
        pair = with_object(pair, objects, rng)
    if scene.kind == "photo":
        pair = replace(pair, before=relight(pair.before, rng, strength=1))
    return pair


def with_object(pair: Pair, objects: ObjectLibrary, rng: Generator) -> Pair:
    after, mask = pair.after.copy(), pair.mask.copy()
    sprite = objects.draw(rng, size_of(mask), rng.uniform(40, 140))
    sprite.paste_into(after)
    mask[sprite.window][sprite.alpha > 0.5] = CHANGED
    return Pair(pair.before, after, mask)


@torch.no_grad()
def score_map(network: ChangeModel, pair: Pair) -> np.ndarray:
    device = next(network.parameters()).device
    before, after = (
        torch.tensor(image[None], device=device) for image in (pair.before, pair.after)
    )
    return network(before, after)[0].float().cpu().numpy()
