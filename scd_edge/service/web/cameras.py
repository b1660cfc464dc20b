"""The cameras by their keys, and how things stand with each."""

import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException

from scd_edge.detection.regions import Box
from scd_edge.monitor.areas import CELL_PX, zones_on_grid
from scd_edge.monitor.cells import cells_in
from scd_edge.monitor.settings import MonitorSettings
from scd_edge.monitor.zones import Zones
from scd_edge.service.config import MAX_CAMERAS, topic_name
from scd_edge.service.protocol import CameraHandle, CameraStatus
from scd_edge.service.wording import iso_date


class Cameras(dict[str, CameraHandle]):
    def __init__(self, handles: Sequence[CameraHandle]) -> None:
        super().__init__({topic_name(camera.name): camera for camera in handles})

    def __missing__(self, key: str) -> CameraHandle:
        raise HTTPException(404, "there is no such camera; see /api/cameras")


def describe(key: str, camera: CameraHandle) -> dict[str, Any]:
    status = camera.status()
    zones = _zones(status)
    return {
        "key": key,
        "name": camera.name,
        "title": status.title,
        "status": status.report.status,
        "working": status.working,
        "armed": status.armed,
        "time": status.date,
        "time_iso": iso_date(status.date) if status.start is None else None,
        "start": status.start,
        "frames": status.counts["analysed"],
        "picture_time": _picture_time(status),
        "revision": status.revision,
        "dwell": status.dwell_s,
        "open": [{"id": change.id, "box": change.box} for change in status.report.open],
        "pending": status.report.pending,
        "pending_dwells": [_dwell_s(box, zones, status) for box in status.report.pending],
        "shares": status.report.zones,
        "unable_to_report": zones.unable_to_report() if zones else [],
        "drift": status.drift_xy,
        "undo": status.undo,
        "model": dict(zip(("name", "backend", "precision"), status.model, strict=True)),
        "decoder": status.decoder,
        "warnings": status.warnings,
        "store_failing": status.store_failing,
        "receivers": [
            {
                "name": name,
                "waiting": len(outbox),
                "late": outbox.is_late,
                "trouble": outbox.trouble,
                "refused": len(outbox.refused()),
                "dropped": outbox.dropped,
            }
            for name, outbox in camera.outboxes.items()
        ],
        "configured": status.configured.model_dump(),
        "drawn": status.drawn.model_dump(),
    }


def _picture_time(status: CameraStatus) -> float | None:
    """A camera's date goes on while it is offline, and a recording's may lie far back."""
    if status.picture_age_s is None:
        return None
    analysed = time.time() - status.picture_age_s
    return min(analysed, status.date) if status.start is None else analysed


def _zones(status: CameraStatus) -> Zones | None:
    if status.picture is None:
        return None
    height, width = status.picture.shape[:2]
    return _laid_out(status.areas.model_dump_json(), (height // CELL_PX, width // CELL_PX))


@lru_cache(maxsize=MAX_CAMERAS)
def _laid_out(settings: str, shape: tuple[int, int]) -> Zones:
    """The page asks several times a second. The threshold plays no part in what it asks."""
    return zones_on_grid(MonitorSettings.model_validate_json(settings), shape, threshold=0.5)


def _dwell_s(box: Box, zones: Zones | None, status: CameraStatus) -> float:
    """How long a change in this box must stay: the least that any of its zones asks."""
    if not zones:
        return status.dwell_s
    x0, y0, x1, y1 = np.clip(np.subtract(box, status.drift_xy * 2), 0, 1)
    dwells = zones.dwell_s[cells_in((x0, y0, x1, y1), zones.watched.shape) & zones.watched]
    return float(dwells.min()) if dwells.size else status.dwell_s
