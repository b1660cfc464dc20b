"""The picture of a camera's last change, which an MQTT broker keeps for later subscribers."""

import threading
from collections.abc import Callable
from contextlib import suppress

from scd_edge.errors import StoreError
from scd_edge.monitor.settings import Polygon
from scd_edge.service.protocol import CameraHandle

EVENTS_SEARCHED = 200


class Snapshot:
    """Keeps the broker's copy under the camera's present privacy masks."""

    def __init__(self, camera: CameraHandle, retain: Callable[[bytes], None]) -> None:
        self._camera, self._retain = camera, retain
        self._lock = threading.Lock()
        self._event: str | None = None
        # The connection on which the broker got its copy, and the masks that the copy has.
        self._sent: tuple[int, list[Polygon]] | None = None

    def show(self, event_id: str, connection: int) -> None:
        with self._lock:
            masks = self._camera.status().areas.privacy  # first, so that a newer one is noticed
            if picture := self._camera.event_picture(event_id, "after"):
                self._retain(picture)
                self._event, self._sent = event_id, (connection, masks)

    def refresh(self, connection: int, with_picture: bool) -> None:
        """Replace or clear a copy that has other masks, or that an earlier connection left."""
        with self._lock:
            masks = self._camera.status().areas.privacy
            if self._sent == (connection, masks):
                return
            event_id = (self._event or self._last_change()) if with_picture else None
            picture = self._camera.event_picture(event_id, "after") if event_id else None
            if picture or masks or not with_picture:
                self._retain(picture or b"")
            self._sent = connection, masks

    def _last_change(self) -> str | None:
        with suppress(StoreError):
            changes = [
                e for e in self._camera.events(EVENTS_SEARCHED) if e.line["kind"] == "change"
            ]
            return max(changes, key=lambda event: event.since).line["id"] if changes else None
        return None
