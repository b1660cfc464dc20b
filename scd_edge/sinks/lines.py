"""Events on stdout, a line each: JSON for programs, or words for people."""

import json
from abc import ABC, abstractmethod
from dataclasses import asdict
from datetime import datetime

from scd_edge.monitor import CameraEvent, Event, Report
from scd_edge.sources import Frame, Source


class _Lines(ABC):
    def __init__(self, source: Source) -> None:
        self._source = source

    def write(self, frame: Frame, report: Report | None) -> None:
        for event in report.events if report else []:
            print(self._line(event), flush=True)

    @abstractmethod
    def _line(self, event: Event) -> str: ...


class JsonLines(_Lines):
    def _line(self, event: Event) -> str:
        head = {"kind": event.kind, "type": event.type, "id": event.id, "camera": self._source.name}
        fields = (
            head | asdict(event) | {"since": round(event.since, 3), "time": round(event.time, 3)}
        )
        if not isinstance(event, CameraEvent):
            fields |= {"box": [round(edge, 4) for edge in event.box], "area": round(event.area, 5)}
        return json.dumps(fields)


class PlainLines(_Lines):
    def _line(self, event: Event) -> str:
        since = clock(event.since, self._source.live)
        if isinstance(event, CameraEvent):
            news = f"cannot see since {since}: {event.state}"
            news = news if event.type == "new" else f"no longer {event.state}"
        else:
            x0, y0, x1, y1 = event.box
            row = ("top", "middle", "bottom")[int(1.5 * (y0 + y1))]
            column = ("left", "centre", "right")[int(1.5 * (x0 + x1))]
            verb = {"new": "CHANGE", "update": "grown", "end": "restored"}[event.type]
            news = f"{verb} at {row} {column}, {event.area:.1%} of the view, since {since}"
        return (
            f"{clock(event.time, self._source.live)}  {self._source.name}: {news} [{event.id[:6]}]"
        )


def clock(time_s: float, live: bool) -> str:
    """The time of day for a live source, or the time into a recording."""
    if live:
        return datetime.fromtimestamp(time_s).strftime("%H:%M:%S")
    minutes, seconds = divmod(round(time_s, 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02}:{seconds:04.1f}" if hours else f"{minutes}:{seconds:04.1f}"
