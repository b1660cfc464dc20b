"""A monitor put together from what a store holds, for any model, size and areas."""

import logging
from dataclasses import replace

import cv2
import numpy as np

from scd_edge.io.images import resize, size_of
from scd_edge.monitor import CameraEvent, Monitor
from scd_edge.monitor.changes import Changes, OpenChange
from scd_edge.monitor.health import Health
from scd_edge.monitor.match import View
from scd_edge.monitor.references import References
from scd_edge.service.areas import blanked, blanked_cells, zones_on_grid
from scd_edge.service.config import CameraSettings
from scd_edge.service.models import Judge, Models
from scd_edge.service.store.packing import unpack_cells, unpack_memory
from scd_edge.service.store.state import StoredEvent

log = logging.getLogger(__name__)


def new_monitor(models: Models, settings: CameraSettings, health: Health, view: View) -> Monitor:
    return _monitor(models, settings, health, References(view), view.codes.shape)


def recall_monitor(
    models: Models, settings: CameraSettings, health: Health, content: bytes
) -> tuple[Monitor, bool]:
    """Its references are encoded afresh. Also returns whether the privacy masks have changed."""
    memory, was_blanked = unpack_memory(content)
    size = models.picture_size(size_of(memory.pictures[0]))
    shape = models.grid_shape(size)

    def on_grid(cells: np.ndarray) -> np.ndarray:
        grid = cells.view(np.uint8)
        return cv2.resize(grid, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT).view(
            cells.dtype
        )

    was_blanked, now_blanked = on_grid(was_blanked), blanked_cells(settings, shape)
    memory = replace(
        memory,
        pictures=tuple(blanked(resize(picture, size), settings) for picture in memory.pictures),
        donors=np.stack([on_grid(donors) for donors in memory.donors]),
        # What a mask no longer hides has never been seen.
        known=on_grid(memory.known) & ~(was_blanked & ~now_blanked),
    )
    references = References.recalled(memory, models.codes.backend.encode)
    codes_shape = (*shape, models.codes.spec.channels // 8)
    monitor = _monitor(models, settings, health, references, codes_shape)
    return monitor, bool((was_blanked != now_blanked).any())


def recall_change(event: StoredEvent, shape: tuple[int, ...], origin_s: float) -> OpenChange:
    cells = unpack_cells(event.cells, shape)
    zones = set(event.line["zones"]) | {""}
    # It opened before anything that this run will see, whatever the clock said then.
    return OpenChange(cells, event.since - origin_s, -np.inf, event.line["id"], zones, cells.sum())


def recall_health(dwell_s: float, events: list[StoredEvent]) -> Health:
    lines = (event.line for event in events if event.line["kind"] == "camera")
    spells = (CameraEvent("new", line["id"], 0, 0, line["state"]) for line in lines)
    return Health(dwell_s, next(spells, None))


def _monitor(
    models: Models,
    settings: CameraSettings,
    health: Health,
    references: References,
    codes_shape: tuple[int, ...],
) -> Monitor:
    zones = zones_on_grid(settings, codes_shape)
    for name in sorted(zones.names - zones.reporting(zones.watched)):
        log.warning(
            "%r can report nothing: less than its min_area is left unmasked", name or "the view"
        )
    return Monitor(Judge(models), references, Changes(codes_shape, zones), zones, health)
