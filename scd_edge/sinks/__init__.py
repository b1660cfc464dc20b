"""Where events and annotated frames go."""

from typing import Protocol

from scd_edge.monitor import Report
from scd_edge.sources import Frame


class Sink(Protocol):
    def write(self, frame: Frame, report: Report | None) -> None:
        """Called for every frame. `report` is None for one that was not analysed."""
