"""Finding events among many: by what they were, by when they were, and by where they were."""

import heapq
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scd_edge.detection.regions import Box
from scd_edge.inference.spec import Direction
from scd_edge.io.settings import Settings
from scd_edge.service.store.database import Database
from scd_edge.service.store.state import StoredEvent

# Open events come from memory, for on a full disk they have not been stored yet.
# A damaged line matches no filter, and is dealt with when its row is read whole.
KNOWN = """
    WITH open AS (
        SELECT key AS id, json_extract(value, '$[0]') AS line,
            json_extract(value, '$[1]') AS since, NULL AS ended
        FROM json_each(?)
    ), known AS (
        SELECT * FROM open UNION ALL
        SELECT id, iif(json_valid(line), line, '{}'), since, ended FROM events
        WHERE ended NOT NULL AND id NOT IN (SELECT id FROM open)
    )
"""
CONDITIONS = {
    "zone": "? IN (SELECT value FROM json_each(line, '$.zones'))",
    "direction": "json_extract(line, '$.direction') = ?",
}
FAR_S = 1e12


class EventFilter(Settings):
    """An event is in a period if it began or ended in it."""

    start: float = -FAR_S
    end: float = FAR_S
    zone: str | None = None
    direction: Direction | None = None


@dataclass(frozen=True)
class Mark:
    """Events of one kind that began too close together to be drawn apart."""

    kind: str
    since: float
    ended: float | None  # None while one of them is open
    count: int
    id: str  # of one of them


class EventLog:
    """One camera's events."""

    def __init__(self, database: Database, open_events: Sequence[StoredEvent]) -> None:
        self._database = database
        self._open = {event.line["id"]: event for event in open_events}

    def get(self, event_id: str) -> StoredEvent | None:
        if event_id in self._open:
            return self._open[event_id]
        rows = self._database.select("line, since, ended", "events", "WHERE id = ?", event_id)
        return next((StoredEvent(json.loads(line), None, *times) for line, *times in rows), None)

    def is_next_to_undo(self, event_id: str) -> bool:
        last = "WHERE kind != 'now' ORDER BY number DESC LIMIT 1"
        rows = self._database.select("events", "memories", last)
        return any(line["id"] == event_id for row in rows for line, *_ in json.loads(row[0]))

    def first(self, wanted: EventFilter, count: int) -> tuple[list[tuple[int, float, str]], int]:
        """Sort keys, which end in an id, of the first that match; and how many match in all."""
        own = wanted.model_dump(include=set(CONDITIONS), exclude_none=True)
        period = "(since >= ? AND since < ? OR ended >= ? AND ended < ?)"
        query = f"""
            SELECT ended NOT NULL, -since, id, count(*) OVER () FROM known
            WHERE {" AND ".join([period, *(CONDITIONS[name] for name in own)])}
            ORDER BY 1, 2, 3 LIMIT ?
        """
        rows = self._rows(query, *[wanted.start, wanted.end] * 2, *own.values(), count)
        return [row[:3] for row in rows], rows[0][3] if rows else 0

    def marks(self, start: float, end: float, columns: int) -> list[Mark]:
        """At most one of each kind for each of a period's columns, however many events it has."""
        query = """
            SELECT json_extract(line, '$.kind') AS kind, min(since),
                iif(count(ended) = count(*), max(ended), NULL), count(*), min(id)
            FROM known WHERE since < ? AND (ended IS NULL OR ended > ?) AND kind NOT NULL
            GROUP BY kind, CAST(max(since - ?, 0) * ? AS INTEGER)
        """
        return [Mark(*row) for row in self._rows(query, end, start, start, columns / (end - start))]

    def changes_at(self, box: Box, start: float, end: float) -> list[StoredEvent]:
        """The changes that overlap this box, and were open at some time in this period."""
        query = """
            SELECT id FROM known WHERE since <= ? AND (ended IS NULL OR ended > ?)
                AND json_extract(line, '$.box[2]') > ? AND json_extract(line, '$.box[3]') > ?
                AND json_extract(line, '$.box[0]') < ? AND json_extract(line, '$.box[1]') < ?
            ORDER BY since DESC
        """
        return [event for (id_,) in self._rows(query, end, start, *box) if (event := self.get(id_))]

    def _rows(self, query: str, *values: Any) -> list[Any]:
        held = {id_: [json.dumps(event.line), event.since] for id_, event in self._open.items()}
        return self._database.rows(KNOWN + query, json.dumps(held), *values)


def find_events(
    logs: Mapping[str, EventLog], wanted: EventFilter, skip: int, count: int
) -> tuple[list[tuple[str, StoredEvent]], int]:
    """A page of several logs' events, open ones and then newest first; and how many match."""
    found = {name: log.first(wanted, skip + count) for name, log in logs.items()}
    keys = ((*key, name) for name, (own, _) in found.items() for key in own)
    page = [
        (name, logs[name].get(id_)) for *_, id_, name in heapq.nsmallest(skip + count, keys)[skip:]
    ]
    # Retention may have dropped one in the meantime.
    return [(name, event) for name, event in page if event], sum(n for _, n in found.values())
