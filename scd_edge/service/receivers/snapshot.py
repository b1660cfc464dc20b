"""A picture of a camera's last change, which an MQTT broker keeps for later subscribers."""

import threading
from collections.abc import Callable
from contextlib import suppress

from scd_edge.errors import StoreError
from scd_edge.monitor.settings import Polygon
from scd_edge.service.protocol import CameraHandle
from scd_edge.service.receivers.alert import comparison
from scd_edge.service.store.outbox import Line

EVENTS_SEARCHED = 200
# What each of a camera's topics shows.
PICTURES: dict[str, Callable[[CameraHandle, Line], bytes | None]] = {
    "snapshot": lambda camera, line: camera.event_picture(line["id"], "after"),
    "picture": comparison,
}


class Snapshot:
    """Keeps the broker's copy under the camera's present privacy masks."""

    def __init__(self, camera: CameraHandle, topic: str, retain: Callable[[bytes], None]) -> None:
        self._camera, self._draw, self._retain = camera, PICTURES[topic], retain
        self._lock = threading.Lock()
        self._line: Line | None = None
        # The connection on which the broker got its copy, and the masks that the copy has.
        self._sent: tuple[int, list[Polygon]] | None = None

    def show(self, line: Line, connection: int) -> bool:
        """False if this event has no picture."""
        with self._lock:
            masks = self._camera.status().areas.privacy  # first, so that a newer one is noticed
            if picture := self._draw(self._camera, line):
                self._retain(picture)
                self._line, self._sent = line, (connection, masks)
            return bool(picture)

    def refresh(self, connection: int, with_picture: bool) -> None:
        """Replace or clear a copy that has other masks, or that an earlier connection left."""
        with self._lock:
            masks = self._camera.status().areas.privacy
            if self._sent == (connection, masks):
                return
            line = (self._line or self._last_change()) if with_picture else None
            picture = self._draw(self._camera, line) if line else None
            if picture or masks or not with_picture:
                self._retain(picture or b"")
            self._sent = connection, masks

    def _last_change(self) -> Line | None:
        with suppress(StoreError):
            events = self._camera.events(EVENTS_SEARCHED)
            changes = [e for e in events if e.line["kind"] == "change" and "held" not in e.line]
            return max(changes, key=lambda event: event.since).line if changes else None
        return None
