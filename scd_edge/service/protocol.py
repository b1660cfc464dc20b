"""A camera, as receivers and the page see it."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from scd_edge.monitor import Report
from scd_edge.monitor.settings import Areas
from scd_edge.service.store.database import Database
from scd_edge.service.store.outbox import Outbox
from scd_edge.service.store.state import StoredEvent


@dataclass(frozen=True)
class CameraStatus:
    title: str  # its display name
    armed: bool  # False while its user has turned its alerts off
    report: Report
    picture: np.ndarray | None  # the last analysed frame, with privacy masks applied
    picture_age_s: float | None
    date: float  # the Unix time of the last frame
    start: float | None  # the Unix time that stands for 0:00 of a recording with no dates
    drift_xy: tuple[float, float]  # from the reference's coordinates to the frame's
    dwell_s: float
    configured: Areas  # from the config file
    drawn: Areas  # from the page
    areas: Areas  # both together
    undo: str | None  # what an undo would take back
    revision: int  # rises with each event
    warnings: list[str]  # what its user should know or mend
    working: bool  # False if its thread has failed, or is stuck
    model: tuple[str, str, str]  # its name, back end and precision
    decoder: str | None  # what decodes its video, in words that follow "decoding"
    # "analysed", "changes" and "analysis_s"; a live source's "received", "damaged", "reconnects"
    counts: Mapping[str, float]
    store_failing: bool


class CameraHandle(Protocol):
    """Any thread may call it. A command that cannot be stored raises a StoreError."""

    name: str

    @property
    def outboxes(self) -> Mapping[str, Outbox]: ...

    @property
    def database(self) -> Database:
        """For queries that only read."""

    def status(self) -> CameraStatus:
        """It never waits for the camera's thread, or for the disk."""

    def look_soon(self) -> None:
        """Someone is watching its picture, and will ask for another."""

    def free_bytes(self) -> int | None: ...

    def events(self, count: int) -> list[StoredEvent]:
        """Those that are open, and the newest that are not. Newest first."""

    def event_picture(
        self, event_id: str, which: Literal["before", "after", "end"]
    ) -> bytes | None:
        """A JPEG, with the present privacy masks applied. Only a restored change has an end."""

    def event_clip(self, event_id: str, which: Literal["begin", "end"]) -> bytes | None:
        """An H.264 MP4, with the present privacy masks applied."""

    def subscribe(self, receiver: str, wake: threading.Event) -> Outbox:
        """From now on each event goes into this outbox too, and sets `wake`."""

    def arm(self, armed: bool) -> None:
        """A disarmed camera goes on watching and storing, and holds its alerts back."""

    def accept(self, change_id: str | None = None) -> None: ...

    def dismiss(self, change_id: str | None = None) -> None: ...

    def reset(self) -> None: ...

    def undo(self) -> None: ...

    def set_areas(self, drawn: Areas) -> None:
        """It returns when what is under new privacy masks has been erased from the store."""
