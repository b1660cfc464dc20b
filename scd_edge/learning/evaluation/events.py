"""Scoring a monitor's events against what is known to have happened in a clip."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from pydantic import ConfigDict, NonNegativeFloat

from scd_edge.detection.detector import Detector
from scd_edge.detection.regions import Box
from scd_edge.errors import InputError
from scd_edge.inference.spec import Direction
from scd_edge.io.settings import Settings, checked
from scd_edge.io.sources import Frame, open_source
from scd_edge.io.sources.pace import Pace
from scd_edge.monitor import ChangeEvent, Event, Monitor
from scd_edge.monitor.sampling import Sampler
from scd_edge.monitor.settings import DWELL_S, Unit

LISTING = "events.json"
NEAR = 0.03  # of the view's sides
LARGEST_BOX = 1 / 3  # of the view; a larger one points at nothing
EARLY_S = 2.5  # by which a label may be off
FOUND_WITHIN_DWELLS, ENDED_WITHIN_DWELLS = 3, 2
WEEK_S = 7 * 24 * 3600

Point = tuple[Unit, Unit]


class Truth(Settings):
    model_config = ConfigDict(extra="ignore")
    point: Point
    since: NonNegativeFloat
    until: NonNegativeFloat | None = None
    box: Box | None = None
    direction: Direction | None = None

    def is_shown_by(self, event: ChangeEvent) -> bool:
        return _points_at(event, self.point)

    def owns(self, event: ChangeEvent, dwell_s: float) -> bool:
        """The event is about this, or a part of it, and was raised while it lasted."""
        until = math.inf if self.until is None else self.until + dwell_s
        x0, y0, x1, y1 = event.box
        is_part = self.box is not None and _holds(self.box, ((x0 + x1) / 2, (y0 + y1) / 2))
        return self.since <= event.time <= until and (is_part or self.is_shown_by(event))


class Clip(Settings):
    model_config = ConfigDict(extra="ignore")
    dwell: NonNegativeFloat = DWELL_S
    events: list[Truth]
    optional: tuple[Point, ...] = ()  # where one event is neither asked for nor false


class Listing(Settings):
    clips: dict[str, Clip]


@dataclass
class EventScore:
    watched_s: float = 0
    events: int = 0
    delays_s: list[float] = field(default_factory=list)  # past the dwell, of each that was found
    late: int = 0
    duplicates: int = 0
    ended_on_time: int = 0
    directions: int = 0
    right_directions: int = 0
    false_events: list[dict[str, Any]] = field(default_factory=list)
    missed: list[dict[str, Any]] = field(default_factory=list)
    false_tampers: int = 0

    def __add__(self, other: "EventScore") -> "EventScore":
        return EventScore(**{key: own + vars(other)[key] for key, own in vars(self).items()})

    def to_dict(self) -> dict[str, Any]:
        found, weeks = len(self.delays_s), self.watched_s / WEEK_S
        return {key: value for key, value in vars(self).items() if key != "delays_s"} | {
            "found": found,
            "recall": found / self.events if self.events else None,
            "false_a_week": len(self.false_events) / weeks if weeks else None,
            "median_delay_s": median(self.delays_s) if found else None,
        }


def read_clips(folder: Path) -> dict[str, Clip]:
    path = folder / LISTING
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}; mend it there") from None
    clips = checked(Listing, {"clips": content}, path).clips
    for name in clips:
        if not (folder / name).exists():
            raise InputError(f"{path} names {name}, which is not in its folder; add it there")
    return clips


def score_clip(path: Path, clip: Clip, detector: Detector) -> EventScore:
    """Watch a video or a folder of frames as `scd-run` does, with its default settings."""
    monitor, events, time_s = Monitor(clip.dwell, detector=detector), list[Event](), 0.0
    for frame in _frames(path, monitor):
        time_s = frame.time_s
        events += monitor.update(frame.rgb, time_s).events
    return score_events(events, clip) + EventScore(watched_s=time_s)


def score_events(events: Sequence[Event], clip: Clip) -> EventScore:
    score = EventScore(events=len(clip.events))
    changes = [event for event in events if isinstance(event, ChangeEvent)]
    ends = {event.id: event.time for event in changes if event.type == "end"}
    unclaimed = [event for event in changes if event.type == "new"]
    for truth in clip.events:
        own = [event for event in unclaimed if _owner(event, clip) is truth]
        unclaimed = [event for event in unclaimed if event not in own]
        first = next((event for event in own if truth.is_shown_by(event)), None)
        score.duplicates += len(own[1:])
        if not first or first.time - truth.since > FOUND_WITHIN_DWELLS * clip.dwell + EARLY_S:
            score.late += bool(own)
            score.missed.append(truth.model_dump(exclude_none=True))
            continue
        score.delays_s.append(first.time - truth.since - clip.dwell)
        score.ended_on_time += len(own) == 1 and _ends_on_time(ends.get(first.id), truth, clip)
        score.directions += truth.direction is not None
        score.right_directions += truth.direction is not None and truth.direction == first.direction
    for point in clip.optional:
        excused = next((event for event in unclaimed if _points_at(event, point)), None)
        unclaimed = [event for event in unclaimed if event is not excused]
    score.false_events = [event.to_dict() for event in unclaimed]
    score.false_tampers = sum(
        event.type == "new" and getattr(event, "state", "too dark") != "too dark"
        for event in events
    )
    return score


def _frames(path: Path, monitor: Monitor) -> Iterator[Frame]:
    """Those that `scd-run` would look at."""
    source, pace = (
        open_source(str(path.resolve())),
        Pace(monitor.settings.dwell, monitor.settings.fps),
    )
    source.needed_side, sampler = monitor.models.working_side, Sampler(pace.look_fps)
    source.keep_pace(pace)
    return (f for f in source.frames() if isinstance(f, Frame) and sampler.take(f.time_s))


def _owner(event: ChangeEvent, clip: Clip) -> Truth | None:
    """Of several that it could be about, the one that began nearest to it in time."""
    owners = (truth for truth in clip.events if truth.owns(event, clip.dwell))
    return min(owners, key=lambda truth: abs(truth.since - event.since), default=None)


def _ends_on_time(end_s: float | None, truth: Truth, clip: Clip) -> bool:
    if end_s is None or truth.until is None:
        return end_s is truth.until
    return -EARLY_S <= end_s - truth.until <= ENDED_WITHIN_DWELLS * clip.dwell


def _points_at(event: ChangeEvent, point: Point) -> bool:
    x0, y0, x1, y1 = event.box
    return _holds(event.box, point) and (x1 - x0) * (y1 - y0) <= LARGEST_BOX


def _holds(box: Box, point: tuple[float, float]) -> bool:
    return all(box[axis] - NEAR <= point[axis] <= box[axis + 2] + NEAR for axis in (0, 1))
