"""What the monitor announces."""

import uuid
from dataclasses import dataclass
from typing import ClassVar, Literal

from scd_edge.detection.change import Box

Blindness = Literal["offline", "frozen", "too dark", "covered", "blurred", "moved", "unsteady"]
EndReason = Literal["restored", "accepted", "reset", "unwatched"]


@dataclass(frozen=True)
class ChangeEvent:
    kind: ClassVar[str] = "change"
    type: Literal["new", "update", "end"]
    id: str
    since: float  # when the change began
    time: float
    box: Box
    area: float
    zones: tuple[str, ...] = ()
    reason: EndReason | None = None


@dataclass(frozen=True)
class CameraEvent:
    kind: ClassVar[str] = "camera"
    type: Literal["new", "end"]
    id: str
    since: float
    time: float
    state: Blindness


Event = ChangeEvent | CameraEvent


def new_id() -> str:
    return uuid.uuid4().hex[:12]
