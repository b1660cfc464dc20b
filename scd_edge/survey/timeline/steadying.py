"""Laying each frame of a series over its first, as if the camera had never moved."""

import numpy as np

from scd_edge.detection.alignment.placement import Placement
from scd_edge.detection.detector import Detector, Signature
from scd_edge.io.images import size_of


class Steadier:
    def __init__(self, detector: Detector, first: Signature) -> None:
        self._detector, self.first, self._latest = detector, first, first.picture

    def laid(self, frame: Signature) -> np.ndarray | None:
        """None if it shows another place. What it does not show stays as it was last seen."""
        placement = self._detector.place(frame, self.first)
        # The first frame cannot drift, but after months only a recent one may be like this.
        if not _is_good(placement) and self._latest is not self.first.picture:
            recent = self._detector.place(frame, self._detector.encode(self._latest, self.first))
            placement = recent if _is_good(recent) or not placement.is_same_place else placement
        if not placement.is_same_place:
            return None
        placement = placement.without(frame.hidden, None, size_of(frame.picture))
        return placement.lay_over(frame.picture, self._latest)

    def keep(self, laid: np.ndarray) -> None:
        """Say that this picture showed the view."""
        self._latest = laid


def _is_good(placement: Placement) -> bool:
    return placement.is_sure and not placement.is_out_of_line
