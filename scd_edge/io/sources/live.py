"""What all live sources share: a reader that never gives up, and a slot for its newest frame."""

import logging
import math
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

import numpy as np

from scd_edge.io.sources.base import Frame, Outage, Source

log = logging.getLogger(__name__)

READ_TIMEOUT_S = 8.0
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 8.0
REPEAT_COMPLAINT_AFTER_S = 600
CLOCK_JUMP_S = 1.0

Picture = Callable[[], np.ndarray]


class ConnectionLostError(Exception):
    """Its text never holds an address, which may hold a password."""


class LiveSource(Source):
    """Its times are the monotonic clock's, so that setting the date confirms nothing."""

    live = dated = True
    # Where a connection that ends after one picture is a snapshot, how often to fetch it.
    snapshot_fps: float | None = None

    def __init__(self, name: str, fps: float) -> None:
        super().__init__(name)
        self._fps = fps
        self._origin_s = time.time() - time.monotonic()
        self._newest: Frame | None = None
        self._arrival = threading.Condition()
        self._closed, self._hang_up = threading.Event(), False
        self._turn: int | None = None
        self._complained_at_s: dict[str, float] = {}
        self._reader = threading.Thread(
            target=self._read_for_ever, name=f"read {name}", daemon=True
        )

    @abstractmethod
    def connect(self) -> Generator[Picture, None, None]:
        """One connection's pictures. Every wait in it has a time limit."""

    @property
    def origin_s(self) -> float:
        # Asked for twice, in case this thread was put aside between reading the two clocks.
        origins = [time.time() - time.monotonic() for _ in range(2)]
        if all(abs(origin - self._origin_s) > CLOCK_JUMP_S for origin in origins):
            self._origin_s = origins[1]
        return self._origin_s

    def frames(self) -> Iterator[Frame | Outage]:
        self._reader.start()
        seen_s = told_s = time.monotonic()
        patience_s = READ_TIMEOUT_S + 1 / (self.snapshot_fps or self._fps)
        while True:
            with self._arrival:
                self._arrival.wait_for(lambda: self._newest or self._closed.is_set(), timeout=1)
                frame, self._newest = self._newest, None
            if self._closed.is_set():
                return
            if frame:
                seen_s = told_s = frame.time_s = max(frame.time_s, told_s)
                yield frame
            elif time.monotonic() - seen_s > patience_s:
                if told_s == seen_s:
                    yield Outage(seen_s)
                yield Outage(told_s := time.monotonic())

    def resume_after(self, date: float) -> None:
        """The clock has the last word."""

    def reconnect(self) -> None:
        self._hang_up = True

    def close(self) -> None:
        self._closed.set()
        with self._arrival:
            self._arrival.notify()

    def wait_until_closed(self, deadline_s: float) -> None:
        """A reader that is still decoding as Python exits can crash it."""
        if self._reader.is_alive():
            self._reader.join(max(0, deadline_s - time.monotonic()))

    def _read_for_ever(self) -> None:
        wait_s = FIRST_RETRY_S
        while not self._closed.is_set():
            started_s, received = time.monotonic(), self.counts["received"]
            cause = self._read_connection()
            if not cause and self.snapshot_fps and self.counts["received"] == received + 1:
                self._closed.wait(-time.monotonic() % (1 / self.snapshot_fps))
                wait_s = FIRST_RETRY_S
                continue
            if self._closed.is_set():
                return
            if self.counts["received"] > received and time.monotonic() > started_s + wait_s:
                wait_s = FIRST_RETRY_S
            self._complain(cause or "the stream ended")
            self._closed.wait(wait_s)
            wait_s = min(2 * wait_s, LONGEST_RETRY_S)
            self.counts["reconnects"] += 1

    def _read_connection(self) -> str | None:
        """Return why it broke, or None if it just ended."""
        self._hang_up = False
        try:
            with closing(self.connect()) as pictures:
                for picture in pictures:
                    if self._closed.is_set() or self._hang_up:
                        return "the picture froze"
                    self._offer(picture)
        except ConnectionLostError as error:
            return str(error)
        except Exception as error:  # a library's own text may repeat the address
            return f"reading it raised {type(error).__name__}"
        return None

    def _offer(self, picture: Picture) -> None:
        """Every picture is taken, which keeps the camera's queue fresh; only those due are kept."""
        self.counts["received"] += 1
        now_s = time.monotonic()
        if (turn := math.floor(now_s * self._fps)) != self._turn:
            self._turn, frame = turn, Frame(now_s, picture().view)
            with self._arrival:
                self._newest = frame
                self._arrival.notify()

    def _complain(self, cause: str) -> None:
        now_s = time.monotonic()
        if now_s - self._complained_at_s.get(cause, -math.inf) > REPEAT_COMPLAINT_AFTER_S:
            self._complained_at_s[cause] = now_s
            log.warning("%s: %s; trying again", self.name, cause)
