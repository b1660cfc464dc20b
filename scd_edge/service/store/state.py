"""What a restart needs: references, events, and lines that a receiver has yet to get."""

import json
import threading
import uuid
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from scd_edge.errors import StoreError
from scd_edge.service.store.database import Database, Statement

MAX_UNDO = 5

Line = dict[str, Any]


@dataclass(frozen=True)
class StoredEvent:
    line: Line  # the last that was announced
    cells: bytes | None
    since: float  # Unix times, even for a recording
    ended: float | None = None


@dataclass(frozen=True)
class Undo:
    """How things stood before an accept or a reset, and the events that it ended."""

    kind: Literal["accept", "reset"]
    memory: bytes
    events: list[StoredEvent]


class Outbox:
    """One receiver's lines, oldest first. Each stays in the store until it is delivered."""

    def __init__(self, database: Database, receiver: str, wake: threading.Event) -> None:
        self._database, self._receiver, self._wake = database, receiver, wake
        query = "SELECT id, line FROM outbox WHERE receiver = ? ORDER BY number"
        self._lines = deque((id_, json.loads(line)) for id_, line in database.rows(query, receiver))

    def __len__(self) -> int:
        return len(self._lines)

    def first(self) -> Line | None:
        return self._lines[0][1] if self._lines else None

    def delivered(self) -> None:
        id_, _ = self._lines.popleft()
        self._database.write([("DELETE FROM outbox WHERE id = ?", [id_])])

    def statement(self, id_: str, line: Line) -> Statement:
        query = "INSERT INTO outbox (id, receiver, line) VALUES (?, ?, ?)"
        return query, [id_, self._receiver, json.dumps(line)]

    def offer(self, id_: str, line: Line) -> None:
        self._lines.append((id_, line))
        self._wake.set()


class State:
    """All of it is held in memory too, so it stays right while the disk is full."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.outboxes: dict[str, Outbox] = {}
        self.revision = 0  # rises with each event
        self.watched_s: float = self.fact("watched_s") or 0.0
        self.watched_until: float | None = self.fact("watched_until")  # the last frame's date
        self.open = {event.line["id"]: event for event in self._events("ended IS NULL")}
        self.memory: bytes | None = database.one("SELECT content FROM memories WHERE kind = 'now'")
        query = "SELECT kind, content, events FROM memories WHERE kind != 'now' ORDER BY number"
        self.undos = [
            Undo(kind, content, [_decoded(*event) for event in json.loads(events)])
            for kind, content, events in database.rows(query)
        ]

    def add_receiver(self, receiver: str, wake: threading.Event) -> Outbox:
        self.outboxes[receiver] = Outbox(self.database, receiver, wake)
        return self.outboxes[receiver]

    def fact(self, name: str) -> Any:
        return self.database.one("SELECT value FROM facts WHERE name = ?", name)

    def set_fact(self, name: str, value: str | float) -> None:
        self.database.write([_fact(name, value)], key=name)

    def latest(self, count: int) -> list[StoredEvent]:
        """Those that are open, and the newest that are not. Newest first."""
        ended = self._events("ended IS NOT NULL", count)
        return [
            *list(self.open.values())[::-1],
            *(e for e in ended[::-1] if e.line["id"] not in self.open),
        ]

    def picture(self, event_id: str, which: Literal["before", "after"]) -> bytes | None:
        with suppress(StoreError):  # an event must go out even without its picture
            return self.database.one(f"SELECT {which} FROM pictures WHERE event = ?", event_id)
        return None

    def commit(
        self,
        events: Sequence[StoredEvent] = (),
        pictures: dict[str, tuple[bytes, bytes]] | None = None,
        memory: bytes | Literal["forget"] | None = None,
        undos: list[Undo] | None = None,
    ) -> None:
        """Store all of this or none of it, and only then let the events' lines go out."""
        statements, offers = [_fact("watched_s", self.watched_s)], []
        if self.watched_until:
            statements.append(_fact("watched_until", self.watched_until))
        for event in events:
            statements.append(self._note(event))
            for outbox in self.outboxes.values():
                offers.append((outbox, uuid.uuid4().hex, event.line))
                statements.append(outbox.statement(*offers[-1][1:]))
        for id_, both in (pictures or {}).items():
            statements.append(("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?)", [id_, *both]))
        if memory is not None:
            self.memory = None if isinstance(memory, str) else memory
            statements += [
                ("DELETE FROM memories WHERE kind = 'now'", []),
                _memory("now", self.memory, []),
            ]
        if undos is not None:
            self.undos = undos[-MAX_UNDO:]
            statements.append(("DELETE FROM memories WHERE kind != 'now'", []))
            statements += [_memory(undo.kind, undo.memory, undo.events) for undo in self.undos]
        self.database.write(statements)
        self.revision += len(events)
        for outbox, id_, line in offers:
            outbox.offer(id_, line)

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
        return query, [id_, line, event.cells, event.since, event.ended, self.watched_s]

    def _events(self, condition: str, count: int = -1) -> list[StoredEvent]:
        query = f"SELECT line, cells, since, ended FROM events WHERE {condition}"
        rows = self.database.rows(f"{query} ORDER BY number DESC LIMIT ?", count)
        return [StoredEvent(json.loads(line), *rest) for line, *rest in reversed(rows)]


def _fact(name: str, value: str | float) -> Statement:
    return "INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, value]


def _memory(kind: str, content: bytes | None, events: list[StoredEvent]) -> Statement:
    encoded = json.dumps([[e.line, (e.cells or b"").hex(), e.since] for e in events])
    return "INSERT INTO memories (kind, events, content) VALUES (?, ?, ?)", [kind, encoded, content]


def _decoded(line: Line, cells: str, since: float) -> StoredEvent:
    return StoredEvent(line, bytes.fromhex(cells) or None, since)
