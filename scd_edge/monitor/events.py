"""What a monitor announces."""

import uuid
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from scd_edge.detection.regions import Box
from scd_edge.inference.spec import Direction, Label

Blindness = Literal["offline", "frozen", "too dark", "covered", "blurred", "moved", "unsteady"]
EndReason = Literal["restored", "accepted", "dismissed", "reset", "unwatched"]


@dataclass(frozen=True)
class _Event:
    kind: ClassVar[str]
    type: Literal["new", "update", "end"]
    id: str
    camera: str
    since: float
    time: float

    def to_dict(self) -> dict[str, Any]:
        """The event as plain values, ready for `json.dumps`. This is what `scd-run` prints."""
        head = {"kind": self.kind, "type": self.type, "id": self.id, "camera": self.camera}
        return head | {"since": round(self.since, 3), "time": round(self.time, 3)}


@dataclass(frozen=True)
class ChangeEvent(_Event):
    """A lasting change, such as an abandoned or a removed object.

    Attributes:
        type: "new" once it has stayed for the dwell time, "update" when it has grown, was swapped
            for something else or entered another zone, and "end" when it is over.
        id: The same for every event about one change.
        camera: The monitor's name.
        since: When the change began, on the clock that `Monitor.update` is given.
        time: When this event was raised.
        box: Its left, top, right and bottom edges, from 0 to 1.
        area: The share of the view that it covers.
        zones: The names of the zones in which it counts.
        reason: Why it ended: "restored", "accepted", "dismissed", "reset" or "unwatched".
        cells: A coarse boolean mask of it, in the reference's coordinates.
        direction: "appeared", "removed", or "replaced" if it is both or neither.
        label: "object", "person" or "vehicle". It and `direction` are None without a verifier.
        confidence: From 0 to 1, as in a `Region`.
        preset: Which view of a patrolling camera it is in. The first view is 0.

    Example:
        >>> for event in monitor.update(frame, 40.0).events:  # doctest: +SKIP
        ...     if event.kind == "change" and event.type == "new":
        ...         print(f"something changed at {event.box}, {event.since:.0f} s in")
    """

    kind: ClassVar[str] = "change"
    box: Box
    area: float
    zones: tuple[str, ...]
    reason: EndReason | None
    cells: np.ndarray = field(repr=False, compare=False)
    direction: Direction | None = None
    label: Label | None = None
    confidence: float | None = None
    preset: int = 0

    def to_dict(self) -> dict[str, Any]:
        """The event as plain values, ready for `json.dumps`. This is what `scd-run` prints."""
        place = {"box": [round(edge, 4) for edge in self.box], "area": round(self.area, 5)}
        line = super().to_dict() | place | {"zones": list(self.zones)}
        line |= {"direction": self.direction, "label": self.label}
        line["confidence"] = self.confidence and round(self.confidence, 3)
        rare = {"preset": self.preset, "reason": self.reason}
        return line | {key: value for key, value in rare.items() if value}


@dataclass(frozen=True)
class CameraEvent(_Event):
    """The start or the end of a spell in which the camera cannot see.

    Attributes:
        type: "new" or "end". `id`, `camera`, `since` and `time` are as in `ChangeEvent`.
        state: Why: "offline", "frozen", "too dark", "covered", "blurred", "moved" or "unsteady".

    Example:
        >>> CameraEvent("new", "3f2a", "porch", 12.0, 17.0, "covered").to_dict()["state"]
        'covered'
    """

    kind: ClassVar[str] = "camera"
    state: Blindness

    def to_dict(self) -> dict[str, Any]:
        """The event as plain values, ready for `json.dumps`. This is what `scd-run` prints."""
        return super().to_dict() | {"state": self.state}


Event = ChangeEvent | CameraEvent


@dataclass(frozen=True)
class Report:
    """What one frame or command brought, and how things stand after it.

    Attributes:
        events: What has just happened. For nearly every frame this is empty.
        open: The changes that have been reported and have not ended.
        pending: Boxes around changes that have stopped moving, and wait for the dwell time.
        blindness: Why the camera cannot see, or None if it can.
        has_compared: Whether any frame has been compared with a reference yet.
        zones: For each zone's name, the share of it that open changes cover.

    Example:
        >>> Report().status
        'learning'
    """

    events: list[Event] = field(default_factory=list)
    open: list[ChangeEvent] = field(default_factory=list)
    pending: list[Box] = field(default_factory=list)
    blindness: Blindness | None = None
    has_compared: bool = False
    zones: dict[str, float] = field(default_factory=dict)

    @property
    def status(self) -> str:
        """One of "learning", "clear" and "changed", or else why the camera cannot see."""
        if self.blindness or not self.has_compared:
            return self.blindness or "learning"
        return "changed" if self.open else "clear"


def new_id() -> str:
    return uuid.uuid4().hex[:12]
