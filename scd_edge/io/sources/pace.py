"""How often a camera is looked at. docs/reference/sources.md#pace gives the reasons."""

import math
from dataclasses import dataclass
from functools import cached_property

LOOKS_IN_A_DWELL, LONGEST_LOOK_S = 15, 2.0
# Key frames this far apart, in looks, do as the looks. 60 frames at 29.97 a second are over 2 s.
KEY_FRAME_SLACK = 1.25
LONGEST_LIVE_SKIP_S, LONGEST_RECORDED_SKIP_S = 5.0, 15.0
LEAST_DWELL_TO_SKIM_S = 6.0  # below it, a recording gives exactly the events of all its frames


def turn_of(time_s: float, fps: float) -> int:
    """Which of the stretches of 1 / fps a recording's frame is in. Its time may be rounded down."""
    return math.floor(time_s * fps + 1e-3)


@dataclass(frozen=True)
class Pace:
    dwell_s: float  # the shortest of the camera's
    fps: float  # the most
    clip_fps: float = 0

    @cached_property
    def look_fps(self) -> float:
        """A whole share of `fps`, so that each look is a frame that `fps` would take too."""
        wanted_s = min(self.dwell_s / LOOKS_IN_A_DWELL, LONGEST_LOOK_S)
        return self.fps / max(1, turn_of(wanted_s, self.fps))

    @cached_property
    def needs_more_for_clips(self) -> bool:
        return self.look_fps < min(self.clip_fps, self.fps)

    @cached_property
    def busy_skip_s(self) -> float:
        """How long a stretch between key frames may go unseen, whatever happens in it."""
        return min(KEY_FRAME_SLACK / self.look_fps, self.dwell_s / 2)

    @cached_property
    def calm_skip_s(self) -> float:
        """And if the view was calm. What comes meanwhile is noticed this much later."""
        return max(self.busy_skip_s, min(self.dwell_s / 4, LONGEST_LIVE_SKIP_S))

    @cached_property
    def still_skip_s(self) -> float:
        """And if it is known to end as it began, as only a recording's can be."""
        if self.dwell_s < LEAST_DWELL_TO_SKIM_S:
            return 0
        return max(self.busy_skip_s, min(self.dwell_s / 2, LONGEST_RECORDED_SKIP_S))


class Schedule:
    """Which of a live source's pictures are looks. Any thread may ask for one."""

    def __init__(self, fps: float) -> None:
        self.pace = Pace(0, fps)
        self.is_calm = self._is_key_due = False
        self._looked_s = self._filmed_s = self._key_s = -math.inf
        self._key_gap_s = self._asked_s = math.inf

    def look_by(self, time_s: float) -> None:
        self._asked_s = min(self._asked_s, time_s)

    def note_key_frame(self, now_s: float) -> None:
        self._key_gap_s, self._key_s = now_s - self._key_s, now_s
        is_last_chance = now_s + self._key_gap_s > self._looked_s + self._skip_s
        self._is_key_due |= is_last_chance and self.waits_for_key_frames(now_s)

    def tapes(self, now_s: float) -> bool:
        """Whether clips are to come from packets. A long stretch would be slow to play back."""
        is_short = self._has_key_frames_within(LONGEST_LIVE_SKIP_S, now_s)
        return is_short and self.pace.needs_more_for_clips

    def _has_key_frames_within(self, seconds: float, now_s: float) -> bool:
        return max(self._key_gap_s, now_s - self._key_s) <= seconds

    def waits_for_key_frames(self, now_s: float) -> bool:
        """Whether they come often enough for the other frames to be passed over."""
        return self._has_key_frames_within(self._skip_s, now_s)

    @property
    def _skip_s(self) -> float:
        return self.pace.calm_skip_s if self.is_calm else self.pace.busy_skip_s

    def is_look_due(self, now_s: float) -> bool:
        if self._is_key_due or now_s >= self._asked_s:
            return is_new_turn(now_s, self._looked_s, self.pace.fps)
        if self.waits_for_key_frames(now_s):
            return False
        return is_new_turn(now_s, self._looked_s, self.pace.look_fps)

    def is_film_due(self, now_s: float) -> bool:
        pace = self.pace
        return pace.needs_more_for_clips and is_new_turn(now_s, self._filmed_s, pace.clip_fps)

    def note_picture(self, now_s: float, is_look: bool) -> None:
        self._filmed_s = now_s
        if is_look:
            self._looked_s, self._is_key_due = now_s, False
            self._asked_s = math.inf if self._asked_s <= now_s else self._asked_s


def is_new_turn(now_s: float, last_s: float, fps: float) -> bool:
    return last_s == -math.inf or turn_of(now_s, fps) != turn_of(last_s, fps)
