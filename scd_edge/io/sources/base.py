"""What a source of frames provides."""

import logging
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scd_edge.io.sources.pace import Pace

log = logging.getLogger(__name__)

MAX_FRAME_PIXELS = 70_000_000  # of video and live pictures; 8K has 35 million
TOO_LARGE = f"over {MAX_FRAME_PIXELS // 10**6} megapixels"


class Frame:
    """A moment. Its pixels are made only if asked for.

    They are uint8 RGB, but for a source of more than 8 bits: see `scd_edge.io.depth`.
    """

    def __init__(self, time_s: float, load_rgb: Callable[[], np.ndarray]) -> None:
        self.time_s = time_s
        self._load_rgb = load_rgb
        self.is_look = True  # False for one that a live source gives for clips alone
        self.reels: list[Reel] = []  # those that have begun since the last frame

    @cached_property
    def rgb(self) -> np.ndarray:
        return self._load_rgb()


class Reel(ABC):
    """A stretch of video that is decoded only if asked for."""

    start_s: float
    end_s: float

    @abstractmethod
    def frames(self) -> Iterator[Frame]: ...


@dataclass(frozen=True)
class Outage:
    """A moment at which a live source had no picture. None is ever made up in its place."""

    time_s: float


class Source(ABC):
    """Opening one checks it. Its times never jump or run backwards, whatever the date does."""

    live = False
    dated = False  # whether `origin_s` is the frames' true date, and not just when they were read
    decoder: str | None = None  # what decodes its video, in words, once that is known
    # A reader that sets these may be spared finer pictures, and frames that begin no new turn.
    needed_side: int | None = None
    needed_fps: float | None = None
    pace: Pace | None = None

    def __init__(self, name: str) -> None:
        self.name = name
        # "skipped" parts of a recording; a live source's "received", "damaged" and "reconnects",
        # and how many of its frames came from a "hardware" decoder.
        self.counts = Counter[str]()
        self._origin_s = time.time()
        self._last_skip = ""

    @property
    def origin_s(self) -> float:
        """The Unix time of this source's time 0. An undated recording starts when it is opened."""
        return self._origin_s

    @property
    def start_s(self) -> float:
        """Where it stands before its frames are read. None of them is earlier."""
        return 0

    @property
    def warnings(self) -> list[str]:
        """What its user should know or mend. Each has been logged too."""
        if not (count := self.counts["skipped"]):
            return []
        return [f"parts were skipped ({count}, named in the log). {self._last_skip}".strip()]

    @abstractmethod
    def frames(self) -> Iterator[Frame | Outage]: ...

    def keep_pace(self, pace: Pace) -> None:
        """Let it pass over the frames that this pace has no use for."""
        self.pace = pace
        self.needed_fps = pace.fps if pace.needs_more_for_clips else pace.look_fps

    def resume_after(self, date: float) -> None:
        """Its state has been watched up to this Unix time, and must not be taken back."""
        self._origin_s = max(self._origin_s, date + 1)

    def rewind(self, stock: str | None) -> None:
        """After `resume_after`, for a reset: go back to frames that the state has not seen."""
        return None

    def take_stock(self, earlier: str | None) -> str | None:
        """Report files that have arrived too late to be watched. Call it after `resume_after`.

        Keep the result with the state, and give it as `earlier` in the next run.
        """
        return earlier

    def skip(self, reason: object) -> None:
        self.counts["skipped"] += 1
        self._last_skip = str(reason)
        log.error("error: %s", reason)
