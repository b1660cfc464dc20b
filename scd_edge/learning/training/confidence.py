"""Calibrating a describing model: how often a region with given evidence is a real change."""

from collections.abc import Iterable

import numpy as np

from scd_edge.detection.regions import joined_components
from scd_edge.inference.spec import UNCALIBRATED, ConfidenceFit
from scd_edge.io.images import size_of
from scd_edge.learning.data.masks import CHANGED, UNSCORED
from scd_edge.learning.data.scenes import fit_mask

LEAST_REAL_SHARE = 0.25  # of a region's scored pixels
# Towards UNCALIBRATED, so that a few regions, or ones that are all real, still give a sound fit.
PRIOR_WEIGHT = 0.5
NEWTON_STEPS = 25


def fit_confidence(
    scores_and_masks: Iterable[tuple[np.ndarray, np.ndarray]], threshold: float
) -> ConfidenceFit:
    """Logistic regression over the regions of held-out pairs."""
    evidence, is_real = [], []
    for score, full_mask in scores_and_masks:
        mask = fit_mask(full_mask, size_of(score))
        for component in joined_components(score, threshold):
            truth = component.of(mask)
            if (scored := truth[truth != UNSCORED]).size > truth.size / 2:
                evidence.append(component.evidence(score))
                is_real.append((scored == CHANGED).mean() > LEAST_REAL_SHARE)
    inputs, weights = np.reshape(evidence, (-1, 3)), np.zeros(3)
    for _ in range(NEWTON_STEPS):
        chance = 1 / (1 + np.exp(-inputs @ weights))
        gradient = inputs.T @ (chance - is_real) + PRIOR_WEIGHT * (weights - UNCALIBRATED)
        curvature = (inputs.T * chance * (1 - chance)) @ inputs + PRIOR_WEIGHT * np.eye(3)
        weights -= np.linalg.solve(curvature, gradient)
    bias, by_peak, by_area = weights.round(3).tolist()
    return bias, by_peak, by_area
