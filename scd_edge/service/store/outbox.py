"""The event lines that a receiver has yet to get."""

import json
import threading
from collections import deque
from typing import Any

from scd_edge.service.store.database import Database, Statement

Line = dict[str, Any]


class Outbox:
    """One receiver's lines, oldest first. Each stays in the store until it is delivered."""

    def __init__(self, database: Database, receiver: str, wake: threading.Event) -> None:
        self._database, self._receiver, self._wake = database, receiver, wake
        rows = database.select("id, line", "outbox", "WHERE receiver = ? ORDER BY number", receiver)
        self._lines = deque((id_, json.loads(line)) for id_, line in rows)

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
