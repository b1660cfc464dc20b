"""When receivers are told of an event: arming, active hours and reminders."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from scd_edge.io.hours import is_within
from scd_edge.monitor import Monitor
from scd_edge.monitor.settings import AlertRules
from scd_edge.service.store.outbox import Line
from scd_edge.service.store.state import State, StoredEvent


class Rules:
    """A line that is stored and not sent has `held`: the type of line that receivers are owed."""

    def __init__(self, own: AlertRules, monitor: Monitor, state: State, dated: bool) -> None:
        self._own, self._monitor, self._state, self._dated = own, monitor, state, dated

    def applied(self, line: Line, date: float) -> Line:
        """An end is sent just if its beginning was, so that no receiver is left with half."""
        earlier = self._state.open.get(line["id"])
        is_untold = bool(earlier and earlier.line.get("held") == "new")
        if line["type"] == "end":
            return line | {"held": "new"} if is_untold else line
        owed = "new" if is_untold else line["type"]
        return line | {"type" if self._intervals(line, date) else "held": owed}

    def due(self, date: float) -> Iterator[tuple[StoredEvent, Literal["held", "reminder"]]]:
        """The open events of which receivers should now be told."""
        # Nobody knows whether a change is still there while the camera cannot see.
        sees = self._monitor.report.status == "changed"
        for event in self._state.open.values():
            line, is_change = event.line, event.line["kind"] == "change"
            intervals = self._intervals(line, date) if sees or not is_change else []
            if intervals and "held" in line:
                yield event, "held"
            elif is_change and any(0 < each <= date - event.told_at for each in intervals):
                yield event, "reminder"

    def _intervals(self, line: Line, date: float) -> list[float]:
        """The seconds between reminders, or 0, in each of the event's places that is active."""
        if not self._state.facts.armed:
            return []
        zones, own, intervals = self._monitor.settings.zones, self._own, []
        # A camera that cannot see matters in each of its zones.
        places: list[AlertRules] = [zones[n] for n in line.get("zones", zones) if n in zones]
        for place in places if places and line["kind"] == "change" else [own, *places]:
            hours = place.hours or own.hours
            if not (hours and self._dated) or is_within(hours, datetime.fromtimestamp(date)):
                every_s = own.remind_every if place.remind_every is None else place.remind_every
                intervals.append(every_s or 0)
        return intervals
