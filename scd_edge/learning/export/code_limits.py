"""Fitting the monitor's limits to an encoder whose bits flip more or less readily than usual."""

from collections.abc import Callable

import numpy as np

from scd_edge.inference.spec import CodeLimits
from scd_edge.io.images import WORKING_SIDE
from scd_edge.learning.export.samples import drawn_pairs
from scd_edge.monitor.cells import differing_share

# What `spread` gives for the shipped scd-nano, on which the default limits were measured.
SHIPPED_SPREAD = 0.3462


def spread(encode: Callable[[np.ndarray], np.ndarray]) -> float:
    """The share of bits that differ between cells which show different things."""
    codes = encode(drawn_pairs(WORKING_SIDE)[0].before)
    return float(differing_share(codes, np.roll(codes[::-1], codes.shape[1] // 3, 1)).mean())


def fitted_limits(encode: Callable[[np.ndarray], np.ndarray]) -> CodeLimits:
    scale = spread(encode) / SHIPPED_SPREAD
    return CodeLimits(**{name: round(scale * limit, 3) for name, limit in CodeLimits()})
