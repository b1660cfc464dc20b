"""Rounding a convolution's weights so that the errors cancel.

Neighbouring inputs are alike, and after a ReLU all are positive, so what matters most is the sum
of the errors over each kernel, and over each filter. Nearest rounding lets those sums grow. The
idea is that of SQuant (Guo et al. 2022), and it needs no data.
"""

import numpy as np


def round_filters(weights: np.ndarray, levels: int) -> tuple[np.ndarray, np.ndarray]:
    """(filters, inputs, height, width) -> integers in -levels..levels, and each filter's scale."""
    scale = np.abs(weights).max((1, 2, 3), keepdims=True).clip(1e-12) / levels
    exact = (weights / scale).reshape(*weights.shape[:2], -1).astype(np.float64)
    kernel_sums = exact.sum(-1)
    kernel_sums = _round_to_total(kernel_sums, kernel_sums.sum(-1).round())
    integers = _round_to_total(exact, kernel_sums).clip(-levels, levels)
    return integers.reshape(weights.shape).astype(np.int8), scale.astype(np.float32)


def _round_to_total(values: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Round each up or down, so that the last axis sums to `totals`: the nearest go up."""
    floors = np.floor(values)
    ranks = (floors - values).argsort(-1).argsort(-1)
    return floors + (ranks < (totals - floors.sum(-1))[..., None])
