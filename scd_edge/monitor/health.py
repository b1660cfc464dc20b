"""Whether the camera can see, announced once for each spell in which it cannot."""

from dataclasses import replace

import cv2
import numpy as np

from scd_edge.images import resize, size_of
from scd_edge.monitor.events import Blindness, CameraEvent, new_id

# In grey levels of a thumbnail, which has no sensor noise left.
MIN_CONTRAST = 3.0
DARK_BELOW = 30.0
# Of the first reference's sharpness. On the training webcams, fog and night leave 0.57 or more.
BLURRED_BELOW = 0.45
LONGEST_DELAY_S = 5.0
# A new camera needs a moment to find its exposure and be learned.
WAIT_TO_LEARN_S = 10.0
FROZEN_AFTER_S, QUIET_FROZEN_AFTER_S = 10.0, 300.0
LIVELY_AFTER_FRAMES = 10


def examine(image: np.ndarray) -> tuple[Blindness | None, float]:
    """Why an RGB picture shows nothing at all, if it does not, and how sharp it is.

    Sharpness is fine detail over coarse detail, so that dim light and haze leave it alone.
    """
    width, height = size_of(image)
    fine = resize(
        cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), (width // 2, height // 2)
    )
    coarse = resize(fine, (width // 8, height // 8))
    thumbnail = resize(coarse, (48, 48))
    if thumbnail.std() < MIN_CONTRAST:
        return ("too dark" if thumbnail.mean() < DARK_BELOW else "covered"), 0.0
    detail = [cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_32F))[1].item() for grey in (fine, coarse)]
    return None, detail[0] / max(detail[1], 1e-6)


class Pulse:
    """Tells a frozen stream from a still scene.

    Sensor noise makes every frame of most cameras new, and their repeats are a fault at once. Some
    encoders repeat a still scene exactly until the next key frame, and are given far longer.
    """

    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._new_at_s, self._new_in_a_row = 0.0, 0
        self._repeating, self._longest_pause_s = False, 0.0

    def is_frozen(self, time_s: float, picture: np.ndarray) -> bool:
        pause_s = time_s - self._new_at_s
        if self._last is None or not np.array_equal(picture, self._last):
            if self._repeating and pause_s < QUIET_FROZEN_AFTER_S / 2:
                self._longest_pause_s = max(self._longest_pause_s, pause_s)
            self._new_in_a_row = 0 if self._repeating and pause_s > 1 else self._new_in_a_row + 1
            self._last, self._new_at_s, self._repeating = picture, time_s, False
            return False
        self._repeating = True
        if self._new_in_a_row < LIVELY_AFTER_FRAMES:
            return pause_s >= QUIET_FROZEN_AFTER_S
        return pause_s >= max(FROZEN_AFTER_S, 2 * self._longest_pause_s)


class Health:
    def __init__(self, dwell_s: float, open_spell: CameraEvent | None = None) -> None:
        # A spell starts or ends only once it has done so for this long.
        self._delay_s = min(dwell_s, LONGEST_DELAY_S)
        self._open = open_spell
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
