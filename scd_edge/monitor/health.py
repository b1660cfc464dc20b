"""Whether the camera can see, announced once for each spell in which it cannot."""

from dataclasses import replace

import cv2
import numpy as np

from scd_edge.io.images import resize, size_of
from scd_edge.monitor.events import Blindness, CameraEvent, new_id

# In grey levels of a thumbnail, which has no sensor noise left.
MIN_CONTRAST = 3.0
DARK_BELOW = 30.0
# Of the first reference's sharpness. On the training webcams, fog and night leave 0.57 or more.
BLURRED_BELOW = 0.45
# Grain passes for detail, so no reference counts as sharper than a clean picture in focus.
SHARPEST = 0.7
CARD_LEVELS, CARD_SHARE = 3, 0.8
LONGEST_DELAY_S = 5.0
# A new camera needs a moment to find its exposure and be learned.
WAIT_TO_LEARN_S = 10.0
FROZEN_AFTER_S, QUIET_FROZEN_AFTER_S = 10.0, 300.0
LIVELY_AFTER_FRAMES = 10
# In grey levels. Encoding one picture again alters less, and sensor noise far more.
REPEAT_MEAN, REPEAT_PEAK = 0.1, 24


def examine(image: np.ndarray) -> tuple[Blindness | None, float]:
    """Why an RGB picture shows nothing at all, if it does not, and how sharp it is.

    Sharpness is fine detail over coarse detail, so that dim light and haze leave it alone.
    """
    # Without the top and bottom, where a camera's own clock stays bright and sharp.
    image = image[len(image) // 10 : -(len(image) // 10)]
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


def is_blurred(sharpness: float, reference: float) -> bool:
    return sharpness < BLURRED_BELOW * min(reference, SHARPEST)


def is_card(image: np.ndarray) -> bool:
    """Nearly all of one exact colour, as a "no signal" card is and no lit wall."""
    sample = image[::4, ::4].reshape(-1, 3)
    is_ground = np.abs(sample - np.median(sample, axis=0)).max(1) <= CARD_LEVELS
    return bool(is_ground.mean() > CARD_SHARE)


class FreezeDetector:
    """Tells a frozen stream from a still scene.

    Sensor noise makes every frame of most cameras new, and their repeats are a fault at once. Some
    encoders repeat a still scene exactly until the next key frame, and are given far longer.
    A server that encodes a frozen picture again soon barely alters it, which is a repeat too.
    """

    def __init__(self, was_frozen: bool = False) -> None:
        self._was_frozen = was_frozen
        self._last = np.zeros(0, np.uint8)
        self._new_at_s, self._new_in_a_row = 0.0, 0
        self._repeating, self._longest_pause_s = False, 0.0

    def is_frozen(self, time_s: float, picture: np.ndarray) -> bool:
        pause_s = time_s - self._new_at_s
        picture = picture[::2]
        if not self._is_like_last(picture):
            self._was_frozen &= not self._last.size
            if self._repeating and pause_s < QUIET_FROZEN_AFTER_S / 2:
                self._longest_pause_s = max(self._longest_pause_s, pause_s)
            self._new_in_a_row = 0 if self._repeating and pause_s > 1 else self._new_in_a_row + 1
            self._last, self._new_at_s, self._repeating = picture, time_s, False
            return self._was_frozen
        self._repeating = True
        if self._was_frozen:
            return True
        if self._new_in_a_row < LIVELY_AFTER_FRAMES:
            return pause_s >= QUIET_FROZEN_AFTER_S
        return pause_s >= max(FROZEN_AFTER_S, 2 * self._longest_pause_s)

    def _is_like_last(self, picture: np.ndarray) -> bool:
        return (
            picture.shape == self._last.shape
            and cv2.norm(picture, self._last, cv2.NORM_L1) < REPEAT_MEAN * picture.size
            and cv2.norm(picture, self._last, cv2.NORM_INF) < REPEAT_PEAK
        )


class Health:
    SAVED = ("_turned_at_s", "_turned_for_s", "_last_at_s", "_last_differed")

    def __init__(self, camera: str, dwell_s: float) -> None:
        self._camera = camera
        # A spell starts or ends only once it has done so for this long.
        self._delay_s = min(dwell_s, LONGEST_DELAY_S)
        self.spell: CameraEvent | None = None  # the one that is open
        # Time in another state adds up and time in this one takes away, so a flicker counts too.
        self._turned_at_s, self._turned_for_s = 0.0, 0.0
        self._last_at_s, self._last_differed = 0.0, False

    @property
    def state(self) -> Blindness | None:
        return self.spell.state if self.spell else None

    def update(self, time_s: float, blindness: Blindness | None) -> list[CameraEvent]:
        passed_s = min(max(0, time_s - self._last_at_s), WAIT_TO_LEARN_S)
        self._turned_for_s = max(
            0, self._turned_for_s + (passed_s if self._last_differed else -passed_s)
        )
        if not (self._turned_for_s or self._last_differed):
            self._turned_at_s = time_s
        self._last_at_s, self._last_differed = time_s, blindness != self.state
        delay_s = WAIT_TO_LEARN_S if blindness == "unsteady" else self._delay_s
        if not self._last_differed or self._turned_for_s < delay_s:
            return []
        events = [replace(self.spell, type="end", time=time_s)] if self.spell else []
        self.spell = None
        if blindness:
            self.spell = CameraEvent(
                "new", new_id(), self._camera, self._turned_at_s, time_s, blindness
            )
            events.append(self.spell)
        self._turned_for_s, self._last_differed = 0.0, False
        return events
