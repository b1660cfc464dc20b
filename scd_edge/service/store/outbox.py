"""The event lines that a receiver has yet to get, and those that it refused."""

import itertools
import json
import logging
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from scd_edge.service.store.database import Database, Statement

log = logging.getLogger(__name__)

MAX_LINES = 10_000
LOG_DROPS_EVERY_S = 600.0
LATE_AFTER_S = 10.0

Line = dict[str, Any]


@dataclass(eq=False)
class Entry:
    id: str
    number: int
    line: Line
    refusal: str | None = None  # the receiver's last reason, in words
    # It was delivered, but an earlier line of its event was not, and must not have the last word.
    is_repeat: bool = False

    @property
    def event(self) -> str:
        return self.line["id"]


class Outbox:
    """One camera's lines for one receiver. Each stays in the store until it is delivered.

    A row that is set aside has "RECEIVER: REFUSAL" as its receiver, with no refusal for a repeat.
    Only the methods that change something can wait for the disk.
    """

    def __init__(
        self, database: Database, receiver: str, wake: threading.Event, bounded: bool
    ) -> None:
        self._database, self._receiver, self._wake = database, receiver, wake
        self._limit = MAX_LINES if bounded else math.inf
        self._lock, self._numbers = threading.Lock(), itertools.count()
        self._waiting, self._aside = OrderedDict[str, Entry](), OrderedDict[str, Entry]()
        self._moved_at_s, self._log_drops_at_s = time.monotonic(), -math.inf
        self.dropped = 0  # in this run
        self.trouble: str | None = None  # why the last try failed
        for id_, owner, line in database.select("id, receiver, line", "outbox", "ORDER BY number"):
            name, is_aside, refusal = owner.partition(": ")
            if name == receiver:
                is_repeat = bool(is_aside and not refusal)
                entry = Entry(
                    id_, next(self._numbers), json.loads(line), refusal or None, is_repeat
                )
                (self._aside if is_aside else self._waiting)[id_] = entry

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def is_stored(self) -> bool:
        return self._database.folder is not None

    @property
    def is_late(self) -> bool:
        return bool(self._waiting) and time.monotonic() > self._moved_at_s + LATE_AFTER_S

    def first(self) -> Entry | None:
        with self._lock:
            return next(iter(self._waiting.values()), None)

    def first_of_each_event(self) -> list[Entry]:
        firsts: dict[str, Entry] = {}
        with self._lock:
            for entry in self._waiting.values():
                firsts.setdefault(entry.event, entry)
        return list(firsts.values())

    def refused(self) -> list[Entry]:
        with self._lock:
            return [entry for entry in self._aside.values() if not entry.is_repeat]

    def wants(self, line: Line) -> bool:
        """A live camera's reminders must not pile up for a receiver that is down."""
        if not line.get("reminder") or self._limit == math.inf:
            return True
        with self._lock:
            return all(entry.event != line["id"] for entry in self._waiting.values())

    def statement(self, id_: str, line: Line) -> Statement:
        query = "INSERT INTO outbox (id, receiver, line) VALUES (?, ?, ?)"
        return query, [id_, self._receiver, json.dumps(line)]

    def offer(self, id_: str, line: Line) -> None:
        """Add a line whose `statement` has been stored. A full outbox drops an old one for it."""
        with self._lock:
            if not self._waiting:
                self._moved_at_s = time.monotonic()
            self._waiting[id_] = Entry(id_, next(self._numbers), line)
            is_full = len(self._waiting) + len(self._aside) > self._limit
            oldest = (self._aside or self._waiting).popitem(last=False)[1] if is_full else None
        self._wake.set()
        if oldest:
            self._database.write([_deletion(oldest)])
            self._note_drop(oldest.line)

    def delivered(self, entry: Entry) -> None:
        with self._lock:
            self._moved_at_s = time.monotonic()
            ahead = itertools.takewhile(lambda e: e.number < entry.number, self._waiting.values())
            if any(other.event == entry.event for other in ahead):  # put back in the meantime
                entry.is_repeat = True
                return
            if any(other.event == entry.event for other in self._aside.values()):
                entry.is_repeat = True
                statements = self._put_aside([entry])
            else:
                self._waiting.pop(entry.id, None)
                statements = [_deletion(entry)]
        self._database.write(statements)

    def set_aside(self, entry: Entry, refusal: str) -> None:
        with self._lock:
            self._moved_at_s = time.monotonic()
            entry.refusal, entry.is_repeat = refusal, False
            repeats = [e for e in self._waiting.values() if e.event == entry.event and e.is_repeat]
            statements = self._put_aside([entry, *repeats])
        self._database.write(statements)

    def resend(self, events: Collection[str] | None = None) -> None:
        """Put the lines that were set aside back in their old places: all, or these events'."""
        with self._lock:
            entries = self._take_aside(events)
            merged = sorted([*entries, *self._waiting.values()], key=lambda entry: entry.number)
            self._waiting = OrderedDict((entry.id, entry) for entry in merged)
            self._moved_at_s = time.monotonic()
        if entries:
            self._database.write([_move(entry, self._receiver) for entry in entries])
            self._wake.set()

    def discard(self, events: Collection[str] | None = None) -> None:
        """Delete the lines that were set aside: all, or these events'."""
        with self._lock:
            entries = self._take_aside(events)
        if entries:
            self._database.write([_deletion(entry) for entry in entries])

    def _put_aside(self, entries: list[Entry]) -> list[Statement]:
        moved = [entry for entry in entries if self._waiting.pop(entry.id, None)]
        self._aside.update((entry.id, entry) for entry in moved)
        return [_move(e, f"{self._receiver}: {'' if e.is_repeat else e.refusal}") for e in moved]

    def _take_aside(self, events: Collection[str] | None) -> list[Entry]:
        ids = [id_ for id_, e in self._aside.items() if events is None or e.event in events]
        return [self._aside.pop(id_) for id_ in ids]

    def _note_drop(self, line: Line) -> None:
        self.dropped += 1
        if time.monotonic() >= self._log_drops_at_s:
            self._log_drops_at_s = time.monotonic() + LOG_DROPS_EVERY_S
            log.warning(
                "%s: %s's outbox is full, so its oldest lines are dropped: %d so far, up to %s",
                self._receiver,
                line["camera"],
                self.dropped,
                f"event {line['id']} of {line.get('time_iso', line['time'])}",
            )


def _deletion(entry: Entry) -> Statement:
    return "DELETE FROM outbox WHERE id = ?", [entry.id]


def _move(entry: Entry, owner: str) -> Statement:
    return "UPDATE outbox SET receiver = ? WHERE id = ?", [owner, entry.id]
