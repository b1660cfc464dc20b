"""What a restart needs: areas, references, events, and lines that a receiver has yet to get."""

import json
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from scd_edge.errors import StoreError
from scd_edge.io.files import write_whole
from scd_edge.monitor.settings import Areas
from scd_edge.service.store.database import Database, Statement
from scd_edge.service.store.outbox import Line, Outbox
from scd_edge.service.store.schema import Facts

MAX_UNDO = 5
# The areas are kept in a plain file too, so that a lost store uncovers no privacy mask.
SPARE_FILE, SPARE_FACTS = "areas.json", {"areas", "erased"}
# However a change goes on, the picture from before it stays.
KEEP_PICTURES = """
    INSERT INTO pictures VALUES (?, ?, ?) ON CONFLICT (event) DO UPDATE SET after = excluded.after
"""
KEEP_END_PICTURE = "INSERT OR REPLACE INTO end_pictures VALUES (?, ?)"
KEEP_CLIP = "INSERT OR REPLACE INTO clips SELECT id, ?, ? FROM events WHERE id = ?"


@dataclass(frozen=True)
class StoredEvent:
    line: Line  # its last; one that has "held" is sent to nobody
    cells: bytes | None
    since: float  # Unix times, even for a recording
    ended: float | None = None

    @property
    def told_at(self) -> float:
        """The Unix time of its line."""
        return self.since + self.line["time"] - self.line["since"]


@dataclass(frozen=True)
class Undo:
    """How things stood before an accept, a dismissal or a reset, and the events that it ended."""

    kind: Literal["accept", "dismiss", "reset"]
    background: bytes
    events: list[StoredEvent]


class State:
    """All of it is held in memory too, so it stays right while the disk is full."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.outboxes: dict[str, Outbox] = {}
        self.revision = 0  # rises with each event
        self._spare = database.folder / SPARE_FILE if database.folder else None
        self.facts = self._read_facts()
        self.open = {event.line["id"]: event for event in self._events("ended IS NULL")}
        rows = database.select("kind, content, events", "memories", "ORDER BY number")
        self.background: bytes | None = next((row[1] for row in rows if row[0] == "now"), None)
        self.undos = [
            Undo(kind, content, [_decoded(*event) for event in json.loads(events)])
            for kind, content, events in rows
            if kind != "now"
        ]
        self._recoveries = 0

    def add_receiver(self, receiver: str, wake: threading.Event, bounded: bool) -> Outbox:
        self.outboxes[receiver] = Outbox(self.database, receiver, wake, bounded)
        return self.outboxes[receiver]

    def latest(self, count: int) -> list[StoredEvent]:
        """Those that are open, and the newest that are not. Newest first."""
        ended = self._events("ended IS NOT NULL", count)
        return [
            *list(self.open.values())[::-1],
            *(e for e in ended[::-1] if e.line["id"] not in self.open),
        ]

    def picture(self, event_id: str, which: Literal["before", "after", "end"]) -> bytes | None:
        place = ("picture", "end_pictures") if which == "end" else (which, "pictures")
        with suppress(StoreError):  # an event must go out even without its picture
            for (content,) in self.database.select(*place, "WHERE event = ?", event_id):
                return content
        return None

    def clip(self, event_id: str, which: Literal["begin", "end"]) -> bytes | None:
        rows = self.database.select("clip", "clips", "WHERE event=? AND which=?", event_id, which)
        return rows[0][0] if rows else None

    def commit(
        self,
        events: Sequence[StoredEvent] = (),
        pictures: dict[str, tuple[bytes, bytes]] | None = None,
        background: bytes | Literal["forget"] | None = None,
        undos: list[Undo] | None = None,
        end_pictures: dict[str, bytes] | None = None,
    ) -> None:
        """Store all of this or none of it, and only then let the events' lines go out."""
        statements, offers = self._fact_statements({"watched_s", "watched_until"}), []
        for event in events:
            statements.append(self._note(event))
            for outbox in () if "held" in event.line else self.outboxes.values():
                if outbox.wants(event.line):
                    offers.append((outbox, uuid.uuid4().hex, event.line))
                    statements.append(outbox.statement(*offers[-1][1:]))
        statements += [(KEEP_PICTURES, [id_, *both]) for id_, both in (pictures or {}).items()]
        statements += [(KEEP_END_PICTURE, row) for row in (end_pictures or {}).items()]
        if background is not None:
            self.background = None if isinstance(background, str) else background
            statements += [
                ("DELETE FROM memories WHERE kind = 'now'", []),
                _memory("now", self.background, []),
            ]
        if undos is not None:
            self.undos = undos[-MAX_UNDO:]
            statements.append(("DELETE FROM memories WHERE kind != 'now'", []))
            statements += [_memory(u.kind, u.background, u.events) for u in self.undos]
        self.database.write(statements)
        self.revision += len(events)
        for outbox, id_, line in offers:
            outbox.offer(id_, line)

    def commit_areas(self) -> None:
        """Store the facts `areas` and `erased` as they now are."""
        with self.database.lock:
            self.database.write(self._fact_statements(SPARE_FACTS), key="areas")
            content = self.facts.model_dump_json(include=SPARE_FACTS).encode()
            with suppress(OSError):  # the next start writes it again
                if self._spare:
                    write_whole(self._spare, content)

    def commit_armed(self, armed: bool) -> None:
        self.facts.armed = armed
        self.database.write(self._fact_statements({"armed"}), key="armed")

    def commit_clips(self, clips: dict[tuple[str, str], bytes]) -> None:
        if clips:
            self.database.write([(KEEP_CLIP, [which, c, id_]) for (id_, which), c in clips.items()])

    def commit_stock(self, stock: str | None) -> None:
        self.facts.stock = stock
        self.database.write(self._fact_statements({"stock"}), key="stock")

    def commit_timers(self, timers: bytes | None) -> None:
        if timers != self.facts.timers:
            self.facts.timers = timers
            self.database.write(self._fact_statements({"timers"}), key="timers")

    def flush(self) -> None:
        """Retry the waiting writes, and put back from memory what a damaged store has lost."""
        if self._recoveries < len(self.database.recoveries):
            self._recoveries = len(self.database.recoveries)
            self.commit_areas()
            self.database.write([self._note(event) for event in self.open.values()])
            self.commit(background=self.background, undos=self.undos)
        self.database.flush()

    def require_stored(self) -> None:
        self.database.flush(now=True)
        if self.database.failing:
            raise StoreError(
                "this is in effect, but could not be stored, so a restart would undo it; "
                f"make room in {self.database.folder}, and it will be stored"
            )

    def _read_facts(self) -> Facts:
        stored = Facts.model_validate(dict(self.database.select("name, value", "facts")))
        if self._spare and "areas" not in stored.model_fields_set:
            with suppress(OSError, ValueError):
                spare = Facts.model_validate_json(self._spare.read_bytes())
                stored.areas, stored.erased = spare.areas, spare.erased
        return stored

    def _fact_statements(self, names: set[str]) -> list[Statement]:
        values = {name: getattr(self.facts, name) for name in names}
        query = "INSERT OR REPLACE INTO facts VALUES (?, ?)"
        return [
            (query, [name, value.model_dump_json() if isinstance(value, Areas) else value])
            for name, value in values.items()
        ]

    def _note(self, event: StoredEvent) -> Statement:
        id_ = event.line["id"]
        if event.ended is None:
            self.open = self.open | {id_: event}
        else:
            self.open = {other: kept for other, kept in self.open.items() if other != id_}
        query = """
            INSERT INTO events (id, line, cells, since, ended, watched_s) VALUES (?, ?, ?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET line = excluded.line, cells = excluded.cells,
                ended = excluded.ended, watched_s = excluded.watched_s
        """
        line = json.dumps(event.line)
        return query, [id_, line, event.cells, event.since, event.ended, self.facts.watched_s]

    def _events(self, condition: str, count: int = -1) -> list[StoredEvent]:
        rest = f"WHERE {condition} ORDER BY number DESC LIMIT ?"
        rows = self.database.select("line, cells, since, ended", "events", rest, count)
        return [StoredEvent(json.loads(line), *rest) for line, *rest in reversed(rows)]


def _memory(kind: str, content: bytes | None, events: list[StoredEvent]) -> Statement:
    encoded = json.dumps([[e.line, (e.cells or b"").hex(), e.since] for e in events])
    return "INSERT INTO memories (kind, events, content) VALUES (?, ?, ?)", [kind, encoded, content]


def _decoded(line: Line, cells: str, since: float) -> StoredEvent:
    return StoredEvent(line, bytes.fromhex(cells) or None, since)
