"""Telling a thing from a trick of the light, where the reference was seen under another light.

A change that is seen to arrive while the light holds steady is believed. One that comes with a
jump in the light, or creeps in, must stand out from its surroundings, the more so the less they
match. Until it does it is neither announced nor learned, so a familiar light still finds it.
"""

import numpy as np

from scd_edge.monitor.cells import differing_share, grown
from scd_edge.monitor.match import Match
from scd_edge.monitor.stillness import SAME_LOOK

# Shares of differing bits. Sensor noise stays below the first between two frames.
SAME_LIGHT, OTHER_LIGHT = 0.045, 0.07
# Read off the training webcams, where no false patch reaches it, and about half of the objects.
STANDS_OUT = 0.31
STRONGEST_CELLS = 8
BLENDS_IN = 0.12
LARGE_SHARE = 0.05  # of the view
# Long enough for someone to put a thing down and step away.
ARRIVES_WITHIN_S = 60.0


class Doubt:
    SAVED = ("_last_codes", "_calm_at_s", "_calm_codes", "_seen_arriving")

    def __init__(self, codes_shape: tuple[int, ...]) -> None:
        self._last_codes: np.ndarray | None = None
        # When each cell last matched the reference, and how it looked then.
        self._calm_at_s = np.full(codes_shape[:2], -np.inf)
        self._calm_codes = np.zeros(codes_shape, np.uint8)
        self._seen_arriving = np.zeros(codes_shape[:2], bool)

    def update(self, time_s: float, match: Match, changed: np.ndarray, calm: np.ndarray) -> None:
        last, codes = self._last_codes, match.codes
        if last is not None and _typical(differing_share(last, codes), match.detailed) > SAME_LIGHT:
            self._calm_at_s[:] = -np.inf
        self._last_codes, self._calm_at_s[calm] = codes, time_s
        self._calm_codes[calm] = codes[calm]
        arriving = changed & (time_s - self._calm_at_s <= ARRIVES_WITHIN_S)
        # A score that only wavers around the threshold is no arrival.
        arriving &= differing_share(self._calm_codes, codes) > SAME_LOOK
        self._seen_arriving = (self._seen_arriving | arriving) & ~calm

    def is_convincing(self, match: Match, cells: np.ndarray) -> bool:
        if self._seen_arriving[cells].mean() > 0.5:
            return True
        # A plain cover has no strong cells, but the rest of the view vouches for it.
        is_large = cells.mean() > LARGE_SHARE
        if is_large and _light_gap(match, cells, match.light_gauges) <= SAME_LIGHT:
            return True
        gap = _light_gap(match, cells, _ring(match, cells))
        # A share of a large patch, in which a few cells would be far off by chance.
        count = max(STRONGEST_CELLS, int(cells.sum()) // STRONGEST_CELLS)
        strongest = np.sort(match.distances[cells])[-count:].sum() / count
        bar = np.interp(gap, [SAME_LIGHT, OTHER_LIGHT], [0, STANDS_OUT])
        return bool(strongest - gap >= bar)


def may_still_be_there(match: Match, cells: np.ndarray, look: np.ndarray | None) -> bool:
    """A model may lose sight of a thing in another light, which is not seeing it go.

    `look` is the codes of a frame that showed the thing.
    """
    ring = _ring(match, cells)
    gap = _light_gap(match, cells, ring)
    if look is not None:
        since_look, distance = differing_share(look, match.codes), match.distances[cells].mean()
        light_has_turned = _typical(since_look, ring) > OTHER_LIGHT
        stands_out = match.nearby[cells].mean() - gap > BLENDS_IN
        if since_look[cells].mean() < distance or (light_has_turned and stands_out):
            return True
    return bool(gap > SAME_LIGHT and match.dark[cells].mean() > 0.5)


def _ring(match: Match, cells: np.ndarray) -> np.ndarray:
    return grown(cells, 5) & ~grown(cells, 2) & match.comparable


def _light_gap(match: Match, cells: np.ndarray, gauges: np.ndarray) -> float:
    """How much the `gauges` differ from the reference that shows `cells`."""
    donor = match.references[match.donor_of(cells)]
    return _typical(differing_share(donor, match.codes), gauges)


def _typical(distances: np.ndarray, cells: np.ndarray) -> float:
    return float(np.median(distances[cells])) if cells.any() else 0.0
