"""Choosing which frames to analyse."""

from scd_edge.io.sources.pace import is_new_turn


class Sampler:
    """Takes the first frame of each stretch of 1 / fps seconds."""

    SAVED = ("last_at_s",)

    def __init__(self, fps: float) -> None:
        self.fps = fps
        self.last_at_s: float | None = None

    def is_due(self, time_s: float) -> bool:
        return self.last_at_s is None or is_new_turn(time_s, self.last_at_s, self.fps)

    def take(self, time_s: float) -> bool:
        if is_due := self.is_due(time_s):
            self.last_at_s = time_s
        return is_due
