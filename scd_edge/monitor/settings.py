"""What a monitor watches for, and where."""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, model_validator

from scd_edge.inference.spec import DIRECTIONS, Direction, Label
from scd_edge.io.hours import spans_of
from scd_edge.io.settings import Settings

MAX_AREAS = 128  # of each kind
DWELL_S, MIN_AREA, FPS = 30.0, 0.001, 5.0
LABELS: tuple[Label, ...] = ("object", "vehicle")


def _as_points(value: Any) -> Any:
    """Frigate's flat "x,y,x,y,..." is taken too."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, str):
        value = value.split(",")
    if isinstance(value, list) and not any(isinstance(item, list | tuple) for item in value):
        if len(value) == 2:
            raise ValueError("a point stands where a polygon should, so add [ ] around the points")
        return [value[index : index + 2] for index in range(0, len(value), 2)]
    return value


def _as_list(value: Any) -> Any:
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else value


def as_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _period(text: str) -> str:
    spans_of(text)
    return text


def _one_line(text: str) -> str:
    if text.splitlines() != [text] or text.isspace():
        raise ValueError("it must be one line of text")
    return text


def _enclosing(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    (x0, y0), others = points[0], points[1:]
    if not any((a - x0) * (d - y0) != (b - y0) * (c - x0) for a, b in others for c, d in others):
        raise ValueError("its points must not all lie on one line")
    return points


Unit = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(ge=0, lt=1)]
Polygon = Annotated[
    list[tuple[Unit, Unit]],
    Field(min_length=3, max_length=200),
    BeforeValidator(_as_points),
    AfterValidator(_enclosing),
]
ZoneName = Annotated[str, Field(min_length=1, max_length=64)]
Title = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_one_line)]
Threshold = Annotated[float, Field(gt=0, lt=1)]
Directions = Annotated[tuple[Direction, ...], Field(min_length=1), BeforeValidator(_as_list)]
Labels = Annotated[tuple[Label, ...], Field(min_length=1), BeforeValidator(_as_list)]
Hours = Annotated[
    tuple[Annotated[str, Field(max_length=100), AfterValidator(_period)], ...],
    Field(min_length=1, max_length=32),
    BeforeValidator(as_many),
]


class AlertRules(Settings):
    """For `scd-run`, since a monitor has no clock. In a zone, None stands for the camera's."""

    hours: Hours | None = None
    remind_every: NonNegativeFloat | None = None  # seconds; 0 for never


class ZoneSettings(AlertRules):
    points: Polygon
    title: Title | None = None  # its display name
    dwell: NonNegativeFloat | None = None  # None: the camera's
    min_area: Share | None = None
    threshold: Threshold | None = None
    directions: Directions | None = None
    labels: Labels | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_points_alone(cls, value: Any) -> Any:
        return {"points": value} if isinstance(value, str | list | tuple | np.ndarray) else value


class Areas(Settings):
    """Polygons in 0..1 of the reference view."""

    zones: dict[ZoneName, ZoneSettings] = Field(default={}, max_length=MAX_AREAS)
    ignore: list[Polygon] = Field(default=[], max_length=MAX_AREAS)
    privacy: list[Polygon] = Field(default=[], max_length=MAX_AREAS)

    def joined(self, other: "Areas") -> "Areas":
        """Where two zones have one name, this one's wins."""
        return Areas.model_construct(
            zones=other.zones | self.zones,
            ignore=self.ignore + other.ignore,
            privacy=self.privacy + other.privacy,
        )


class MonitorSettings(Areas):
    dwell: NonNegativeFloat = DWELL_S
    min_area: Share = MIN_AREA
    fps: Annotated[float, Field(gt=0, le=1000)] = FPS
    threshold: Threshold | None = None  # None: the detector's
    directions: Directions = DIRECTIONS
    labels: Labels = LABELS

    @property
    def dwells(self) -> list[float]:
        """The camera's own, and those that its zones have instead."""
        return [self.dwell, *(z.dwell for z in self.zones.values() if z.dwell is not None)]

    def with_areas(self, areas: Areas) -> "MonitorSettings":
        return self.model_copy(update={key: getattr(areas, key) for key in Areas.model_fields})
