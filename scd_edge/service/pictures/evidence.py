"""Which pictures and clips each event gets."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from scd_edge.io.images import size_of
from scd_edge.io.sources import Frame
from scd_edge.monitor import ChangeEvent, Event, Monitor
from scd_edge.service.pictures.footage import BEFORE_S, LENGTH_S, Footage
from scd_edge.service.pictures.stills import Stills


class Evidence:
    def __init__(self, monitor: Monitor, with_clips: bool) -> None:
        self._monitor, self._with_clips = monitor, with_clips
        self.forget()

    def forget(self) -> None:
        self._stills, self._footage = Stills(self._monitor), Footage(self._as_watched)

    def add(self, time_s: float, frame: np.ndarray) -> None:
        """After the monitor has had it."""
        self._stills.add(time_s, frame)
        if self._with_clips and (picture := self._monitor.picture) is not None:
            self._footage.add(time_s, picture, self._monitor.report.pending)

    def film(self, frame: Frame, is_look: bool) -> None:
        """Take its reels, and unless the monitor is to have it, the frame too."""
        footage, pending = self._footage, self._monitor.report.pending
        if self._with_clips and self._monitor.picture is not None:
            footage.tape(frame.time_s, frame.reels)
            if not is_look and footage.wants(frame.time_s):
                footage.add(frame.time_s, self._as_watched(frame), pending)

    def pictures(
        self, events: Sequence[Event], frame: np.ndarray | None
    ) -> dict[str, tuple[bytes, bytes]]:
        """From before and after each change that is open. With no frame, at the model's size."""
        going_on = (event for event in _changes(events) if event.type != "end")
        return {e.id: (self._stills.before(e, frame), self._stills.now(e, frame)) for e in going_on}

    def end_pictures(self, events: Sequence[Event], frame: np.ndarray | None) -> dict[str, bytes]:
        return {
            e.id: self._stills.now(e, frame) for e in _changes(events) if e.reason == "restored"
        }

    def clips(self, events: Sequence[Event]) -> dict[tuple[str, str], bytes]:
        """By an event's id, and "begin" or "end"."""
        starts = {}
        for event in _changes(events):
            if event.type == "new":
                starts[event.id, "begin"] = event.since - BEFORE_S
            elif event.reason == "restored":
                starts[event.id, "end"] = event.time - LENGTH_S
        cut = cache(self._footage.clip)
        return {key: clip for key, start_s in starts.items() if (clip := cut(start_s))}

    def _as_watched(self, frame: Frame) -> np.ndarray:
        assert self._monitor.picture is not None
        return self._stills.scaled(frame.rgb, size_of(self._monitor.picture))


def _changes(events: Sequence[Event]) -> list[ChangeEvent]:
    return [event for event in events if isinstance(event, ChangeEvent)]
