"""Whether the camera can see, announced once for each spell in which it cannot."""

from dataclasses import replace

import cv2
import numpy as np

from scd_edge.images import resize
from scd_edge.monitor.events import Blindness, CameraEvent, new_id

# In grey levels of a thumbnail, which has no sensor noise left.
MIN_CONTRAST = 3.0
DARK_BELOW = 30.0
# A new camera needs a moment to find its exposure and be learned.
WAIT_TO_LEARN_S = 10.0


def featureless(image: np.ndarray) -> Blindness | None:
    """Why an RGB picture shows nothing at all, if it does not."""
    grey = cv2.cvtColor(resize(image, (48, 48)), cv2.COLOR_RGB2GRAY)
    if grey.std() >= MIN_CONTRAST:
        return None
    return "too dark" if grey.mean() < DARK_BELOW else "covered"


class Health:
    def __init__(self, delay_s: float) -> None:
        """A spell starts or ends only once it has done so for `delay_s`."""
        self._delay_s = delay_s
        self._open: CameraEvent | None = None
        self._turned_at_s: float | None = None

    @property
    def state(self) -> Blindness | None:
        return self._open.state if self._open else None

    def update(self, time_s: float, blindness: Blindness | None) -> list[CameraEvent]:
        if blindness == self.state:
            self._turned_at_s = None
            return []
        if self._turned_at_s is None:
            self._turned_at_s = time_s
        delay_s = WAIT_TO_LEARN_S if blindness == "unsteady" else self._delay_s
        if time_s - self._turned_at_s < delay_s:
            return []
        events = [replace(self._open, type="end", time=time_s)] if self._open else []
        self._open = None
        if blindness:
            self._open = CameraEvent("new", new_id(), self._turned_at_s, time_s, blindness)
            events.append(self._open)
        self._turned_at_s = None
        return events
