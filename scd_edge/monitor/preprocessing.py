"""From a camera's frame to the picture that the models see."""

from dataclasses import dataclass

import numpy as np

from scd_edge.errors import ShapeError
from scd_edge.io.depth import Levels, checked, to_rgb8
from scd_edge.io.images import require_same_shape, resize, size_of
from scd_edge.monitor.areas import redacted
from scd_edge.monitor.events import Blindness
from scd_edge.monitor.health import FreezeDetector, examine
from scd_edge.monitor.models import ModelPair
from scd_edge.monitor.settings import Areas

# When this much of a deep frame is off its scale, the scale follows, as an exposure would.
CLIPPED_SHARE = 0.25


@dataclass(frozen=True)
class Observation:
    picture: np.ndarray  # 8-bit RGB at the working size, black under privacy masks
    blindness: Blindness | None  # what can be told without looking at the scene
    unmasked: np.ndarray

    def examine(self) -> tuple[Blindness | None, float]:
        """As `health.examine`."""
        blindness, sharpness = examine(self.unmasked)
        return self.blindness or blindness, sharpness


class Preprocessor:
    def __init__(self, models: ModelPair, live: bool) -> None:
        self._models, self._live = models, live
        self.freezes = FreezeDetector()
        self.levels: Levels | None = None
        # The references fix the size, so that a change of resolution does no harm.
        self.size_wh: tuple[int, int] | None = None

    def run(self, frame: np.ndarray, time_s: float, areas: Areas, learning: bool) -> Observation:
        size, fits = self.picture_size(size_of(checked(frame)))
        if frame.dtype != np.uint8 and (learning or self._is_off_scale(frame)):
            self.levels = Levels.of(frame)
        picture = resize(to_rgb8(frame, self.levels), size)
        if np.may_share_memory(picture, frame):  # a caller may read each frame into one array
            picture = picture.copy()
        blindness: Blindness | None = None if fits else "moved"
        if self._live and self.freezes.is_frozen(time_s, picture):
            blindness = "frozen"
        return Observation(redacted(picture, areas), blindness, picture)

    def picture_size(self, frame_wh: tuple[int, int]) -> tuple[tuple[int, int], bool]:
        """Also whether a frame of this shape can show the references' view."""
        own = self._models.picture_size(frame_wh)
        try:
            require_same_shape(self.size_wh or own, own)
        except ShapeError:
            if not self._live:
                raise
            return own, False
        return self.size_wh or own, True

    def _is_off_scale(self, frame: np.ndarray) -> bool:
        if self.levels is None:
            return True
        values = np.atleast_3d(frame)[::8, ::8, :3]
        clipped = (values < self.levels.low) | (values > self.levels.high)
        return bool(clipped.mean() > CLIPPED_SHARE)
