"""A user's photo of how the place should be, as the first reference."""

import hashlib

import cv2
import numpy as np

from scd_edge.detection import alignment
from scd_edge.io.images import ImageLike, read_unscaled, resize, size_of
from scd_edge.monitor.areas import redacted
from scd_edge.monitor.health import examine
from scd_edge.monitor.match import View
from scd_edge.monitor.models import ModelPair
from scd_edge.monitor.references import References
from scd_edge.monitor.settings import Areas


class ReferencePhoto:
    def __init__(self, photo: ImageLike, models: ModelPair) -> None:
        self._models = models
        self.rgb = read_unscaled(photo, models.working_side).scaled(None).rgb.copy()
        self.checksum = hashlib.sha256(self.rgb.tobytes()).hexdigest()[:16]

    def references(self, view: View, areas: Areas) -> References | None:
        """The photo, laid over a frame. None if that shows another place."""
        encode, size = self._models.encode, size_of(view.picture)
        photo = resize(self.rgb, size)
        placement = alignment.place(encode(photo), view.codes, photo, view.picture)
        if not placement.is_same_place:
            return None
        picture = redacted(placement.lay_over(photo, view.picture), areas)
        overlap = placement.overlap(size).astype(np.float32)
        shown = cv2.resize(overlap, size_of(view.codes), interpolation=cv2.INTER_AREA) > 0.99
        laid = View(encode(picture), picture)
        references = References(laid, self._models.limits)
        references.adopt(0, laid, shown)
        # A phone may be sharper than the camera ever is.
        references.sharpness = min(examine(each.picture)[1] for each in (laid, view))
        return references
