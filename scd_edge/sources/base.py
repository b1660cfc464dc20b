"""What a source of frames provides."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

log = logging.getLogger(__name__)


class Frame:
    """A moment. Its pixels are made only if asked for, which must be before the next frame."""

    def __init__(self, time_s: float, load_rgb: Callable[[], np.ndarray]) -> None:
        self.time_s = time_s
        self._load_rgb = load_rgb

    @cached_property
    def rgb(self) -> np.ndarray:
        return self._load_rgb()


class Source(ABC):
    """Opening one checks it. Times are seconds from the start, or Unix time if it is live."""

    name: str
    live = False
    # How many parts were unreadable, and were reported and passed over.
    skipped = 0

    @abstractmethod
    def frames(self) -> Iterator[Frame]: ...

    def skip(self, reason: object) -> None:
        self.skipped += 1
        log.error("error: %s", reason)
