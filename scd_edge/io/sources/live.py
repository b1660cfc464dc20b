"""What all live sources share: a reader that never gives up, and a slot for its newest frame."""

import logging
import math
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import NoReturn

import av
import numpy as np

from scd_edge.io.sources.base import TOO_LARGE, Frame, Outage, Reel, Source
from scd_edge.io.sources.decoding import Decoder
from scd_edge.io.sources.pace import Pace, Schedule
from scd_edge.io.sources.reels import PacketReel

log = logging.getLogger(__name__)

READ_TIMEOUT_S = 8.0
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 8.0
REPEAT_COMPLAINT_AFTER_S = 600
CLOCK_JUMP_S = 1.0
# Some cameras send a key frame only once a minute, and nothing before it can be shown.
LONGEST_WAIT_FOR_PICTURE_S = 70
MOST_REELS_WAITING = 32

# Called only if a picture is due. It gives None if there turns out to be no clean one.
Picture = Callable[[], np.ndarray | None]


class ConnectionLostError(Exception):
    """Its text never holds an address, which may hold a password."""


def refuse_size() -> NoReturn:
    raise ConnectionLostError(f"it sends pictures of {TOO_LARGE}; lower its resolution")


class LiveSource(Source):
    """Its times are the monotonic clock's, so that setting the date confirms nothing."""

    live = dated = True
    # Where a connection that ends after one picture is a snapshot, how often to fetch it.
    snapshot_fps: float | None = None

    def __init__(self, name: str, fps: float) -> None:
        super().__init__(name)
        self.fps, self.schedule = fps, Schedule(fps)
        self._origin_s = time.time() - time.monotonic()
        self._newest: Frame | None = None
        self._arrival = threading.Condition()
        self._closed, self._hang_up = threading.Event(), False
        self._reel: PacketReel | None = None  # the one that is being added to
        self._new_reels = deque[Reel](maxlen=MOST_REELS_WAITING)
        self._awaited_since_s: float | None = None
        self._warning: str | None = None  # about the present connection
        self._lost: str | None = None  # why the last one broke, until a picture comes
        self._complained_at_s: dict[str, float] = {}
        self._reader = threading.Thread(
            target=self._read_for_ever, name=f"read {name}", daemon=True
        )

    @abstractmethod
    def connect(self) -> Generator[Picture | None, None, None]:
        """One connection's pictures, and None for data that gives none. No wait is endless."""

    @property
    def origin_s(self) -> float:
        # Asked for twice, in case this thread was put aside between reading the two clocks.
        origins = [time.time() - time.monotonic() for _ in range(2)]
        if all(abs(origin - self._origin_s) > CLOCK_JUMP_S for origin in origins):
            self._origin_s = origins[1]
        return self._origin_s

    @property
    def start_s(self) -> float:
        return time.monotonic()

    @property
    def warnings(self) -> list[str]:
        return [text for text in (self._lost, self._warning) if text]

    def frames(self) -> Iterator[Frame | Outage]:
        self._reader.start()
        seen_s = told_s = time.monotonic()
        patience_s = READ_TIMEOUT_S + max(
            self.schedule.pace.calm_skip_s, 1 / (self.snapshot_fps or self.fps)
        )
        while True:
            with self._arrival:
                self._arrival.wait_for(lambda: self._newest or self._closed.is_set(), timeout=1)
                frame, self._newest = self._newest, None
            if self._closed.is_set():
                return
            if frame:
                seen_s = told_s = frame.time_s = max(frame.time_s, told_s)
                frame.reels = [self._new_reels.popleft() for _ in range(len(self._new_reels))]
                yield frame
            elif time.monotonic() - seen_s > patience_s:
                if told_s == seen_s:
                    yield Outage(seen_s)
                yield Outage(told_s := time.monotonic())

    def keep_pace(self, pace: Pace) -> None:
        self.pace = self.schedule.pace = pace

    def resume_after(self, date: float) -> None:
        """The clock has the last word."""

    def note_packet(self, packet: av.Packet, decoder: Decoder) -> bool:
        """Return whether it can go undecoded, unless its picture is asked for."""
        now_s, schedule = time.monotonic(), self.schedule
        if decoder.is_intra_only:
            return True
        if packet.is_keyframe:
            schedule.note_key_frame(now_s)
        if packet.is_corrupt or not schedule.tapes(now_s):
            self._reel = None
        elif packet.is_keyframe:
            self._new_reels.append(reel := PacketReel(decoder, now_s))
            self._reel = reel
        if self._reel:
            self._reel.add(packet, now_s)
        return schedule.waits_for_key_frames(now_s)

    def note_damage(self) -> None:
        self.counts["damaged"] += 1

    def note_decoder(self, decoder: str) -> None:
        if decoder != self.decoder:
            self.decoder = decoder
            log.info("%s: decoding %s", self.name, decoder)

    def warn(self, text: str) -> None:
        """Of something that holds for as long as this connection does."""
        self._warning = text
        self._log_seldom(text)

    def _log_seldom(self, text: str) -> None:
        now_s = time.monotonic()
        if now_s - self._complained_at_s.get(text, -math.inf) > REPEAT_COMPLAINT_AFTER_S:
            self._complained_at_s[text] = now_s
            log.warning("%s: %s", self.name, text)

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
            self._awaited_since_s = self._warning = None
            self._lost = f"{cause or 'the stream ended'}; trying again"
            self._log_seldom(self._lost)
            self._closed.wait(wait_s)
            wait_s = min(2 * wait_s, LONGEST_RETRY_S)
            self.counts["reconnects"] += 1

    def _read_connection(self) -> str | None:
        """Return why it broke, or None if it just ended."""
        self._hang_up, self._reel = False, None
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

    def _offer(self, picture: Picture | None) -> None:
        """Every picture is taken, which keeps the camera's queue fresh; only those due are kept."""
        self.counts["received"] += picture is not None
        now_s, schedule = time.monotonic(), self.schedule
        is_look = schedule.is_look_due(now_s)
        if not is_look and (self._reel or not schedule.is_film_due(now_s)):
            return
        if picture and (pixels := picture()) is not None:
            schedule.note_picture(now_s, is_look)
            self._awaited_since_s = self._lost = None
            with self._arrival:
                frame, unread = Frame(now_s, pixels.view), self._newest
                frame.is_look = is_look or bool(unread and unread.is_look)
                self._newest = frame
                self._arrival.notify()
        elif self._awaited_since_s is None:
            self._awaited_since_s = now_s
        elif now_s - self._awaited_since_s > LONGEST_WAIT_FOR_PICTURE_S:
            raise ConnectionLostError("it sends no whole picture")
