"""Erasing what lies under privacy masks from all that a camera has stored."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import product

from scd_edge.errors import InputError
from scd_edge.monitor.areas import redacted, redacted_background, redacted_cells
from scd_edge.monitor.jpeg import from_jpeg, to_jpeg
from scd_edge.monitor.packing import pack_background, unpack_background
from scd_edge.monitor.settings import Areas
from scd_edge.service.pictures.clips import redacted_clip
from scd_edge.service.store.moments import Moments
from scd_edge.service.store.recovery import SET_ASIDE
from scd_edge.service.store.state import State

log = logging.getLogger(__name__)

ROWS_AT_ONCE, EVENTS_AT_ONCE = 50, 10
MEDIA = [
    ("pictures", "before"),
    ("pictures", "after"),
    ("end_pictures", "picture"),
    ("clips", "clip"),
]


class Eraser:
    """The store records which masks are done, so one that is cut short is done again."""

    def __init__(self, state: State) -> None:
        self._state, self._database = state, state.database
        self._lock = threading.Lock()

    @property
    def busy(self) -> bool:
        return self._lock.locked()

    def is_due(self, areas: Areas) -> bool:
        return any(mask not in self._state.facts.erased.privacy for mask in areas.privacy)

    def erase_references(self, areas: Areas) -> None:
        """The caller holds the camera's lock, for the camera writes these too."""

        def erased(content: bytes) -> bytes:
            return pack_background(redacted_background(unpack_background(content), areas))

        state = self._state
        # A mask that has been removed must be erased under again if it comes back.
        done = [mask for mask in state.facts.erased.privacy if mask in areas.privacy]
        state.facts.erased = state.facts.erased.model_copy(update={"privacy": done})
        if self.is_due(areas):
            state.commit_timers(None)
            undos = [replace(undo, background=erased(undo.background)) for undo in state.undos]
            state.commit(background=state.background and erased(state.background), undos=undos)

    def erase_past(self, current: Callable[[], Areas]) -> None:
        """Pictures, clips, history and leftovers. It can take minutes, while the camera goes on."""
        with self._lock:
            areas = current()
            if not self.is_due(areas):
                return
            self._state.require_stored()  # a write that still waits may hold an old picture
            count = self._erase_pictures(areas)
            self._erase_history(areas)
            # Pages that were written without secure_delete can hold pieces of old pictures.
            self._database.rows("VACUUM")
            for path in self._database.folder.glob(SET_ASIDE) if self._database.folder else ():
                path.unlink()
                log.info("deleted %s, which may have shown what a privacy mask hides", path)
            with self._database.lock:
                done = [mask for mask in areas.privacy if mask in current().privacy]
                self._state.facts.erased = Areas.model_construct(privacy=done)
                self._state.commit_areas()
            if count:
                log.info("erased what the privacy masks hide from %d events' pictures", count)

    def _erase_pictures(self, areas: Areas) -> int:
        database = self._database
        events = [event for (event,) in database.select("id", "events")]
        shown = set()
        for start in range(0, len(events), EVENTS_AT_ONCE):
            statements = []
            for event, (table, column) in product(events[start : start + EVENTS_AT_ONCE], MEDIA):
                redact = redacted_clip if table == "clips" else redacted_jpeg
                # One that the camera has replaced in the meantime has the masks already.
                query = f"UPDATE {table} SET {column} = ? WHERE event = ? AND {column} = ?"
                for (content,) in database.select(column, table, "WHERE event = ?", event):
                    statements.append((query, [redact(content, areas) or b"", event, content]))
                    shown.add(event)
            database.transact(statements)
        return len(shown)

    def _erase_history(self, areas: Areas) -> None:
        table, cells_on = Moments(self._database), cache(partial(redacted_cells, areas))
        moments = table.all()
        for start in range(0, len(moments), ROWS_AT_ONCE):
            table.erase({m: cells_on(m.shape) for m in moments[start : start + ROWS_AT_ONCE]})


def redacted_jpeg(content: bytes, areas: Areas) -> bytes | None:
    """None for one that is damaged, and so cannot be vouched for."""
    try:
        return to_jpeg(redacted(from_jpeg(content), areas))
    except InputError:
        return None
