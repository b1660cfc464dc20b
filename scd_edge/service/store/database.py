"""A camera's SQLite file: its format, its one writer, and writes that outlast a full disk."""

import logging
import sqlite3
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from filelock import FileLock, Timeout

from scd_edge.errors import InputError, StoreError

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
STORE_FILE = "store.sqlite"
RETRY_EVERY_S = 5.0
MAX_WAITING_WRITES = 500

# `watched_s` counts the seconds that this store has seen watched. Unlike the date, it cannot jump.
SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value);
CREATE TABLE memories (number INTEGER PRIMARY KEY, kind TEXT, events TEXT, content BLOB);
CREATE TABLE events (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, line TEXT, cells BLOB,
    since REAL, ended REAL, watched_s REAL
);
CREATE INDEX open_events ON events (ended);
CREATE TABLE pictures (
    event TEXT PRIMARY KEY REFERENCES events (id) ON DELETE CASCADE, before BLOB, after BLOB
);
CREATE TABLE outbox (number INTEGER PRIMARY KEY, id TEXT UNIQUE, receiver TEXT, line TEXT);
CREATE TABLE moments (
    number INTEGER PRIMARY KEY, time REAL, began REAL, watched_s REAL, encoder TEXT,
    rows INTEGER, columns INTEGER, unusual BLOB, step BLOB
);
CREATE TABLE codes (
    moment INTEGER PRIMARY KEY REFERENCES moments (number) ON DELETE CASCADE, codes BLOB
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

Statement = tuple[str, Sequence[Any]]


class Database:
    """With no folder it lives in memory. Threads may share one."""

    def __init__(self, folder: Path | None, writer: bool = True) -> None:
        self.folder, self.lock = folder, threading.RLock()
        self._waiting: OrderedDict[Hashable, Sequence[Statement]] = OrderedDict()
        self._failed_at_s: float | None = None
        self._file_lock = _lock(folder) if folder and writer else None
        path = folder / STORE_FILE if folder else None
        # A reader opens it for writing too, to roll back what a killed writer left half done.
        name = (
            f"file:{quote(bytes(path.absolute()))}?mode={'rwc' if writer else 'rw'}" if path else ""
        )
        try:
            self._sql = sqlite3.connect(
                name or ":memory:", 5, uri=True, check_same_thread=False, isolation_level=None
            )
            self._sql.execute("PRAGMA foreign_keys = ON")
            version = self.one("PRAGMA user_version")
            if writer and not version and not self.one("SELECT count(*) FROM sqlite_master"):
                self._sql.executescript(SCHEMA)
                version = FORMAT_VERSION
        except sqlite3.DatabaseError as error:
            raise self._unreadable(error) from None
        if not version:
            raise StoreError(f"{path} is not a store; move it away to start afresh")
        if version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer scd-edge; upgrade this one")

    @property
    def failing(self) -> bool:
        return self._failed_at_s is not None

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self.lock:
            try:
                return self._sql.execute(query, values).fetchall()
            except sqlite3.DatabaseError as error:
                raise self._unreadable(error) from None

    def one(self, query: str, *values: Any) -> Any:
        """The first value of the first row, or None."""
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    def write(self, statements: Sequence[Statement], key: Hashable = None) -> None:
        """All or none, and now if the disk allows. A waiting write of the same key is replaced."""
        with self.lock:
            self._waiting[object() if key is None else key] = statements
            if len(self._waiting) > MAX_WAITING_WRITES:
                del self._waiting[next(k for k in self._waiting if not isinstance(k, str))]
            self.flush()

    def flush(self, now: bool = False) -> None:
        with self.lock:
            if (
                self._failed_at_s
                and not now
                and time.monotonic() < self._failed_at_s + RETRY_EVERY_S
            ):
                return
            for key, statements in list(self._waiting.items()):
                if error := self.attempt(statements):
                    if not self.failing:
                        log.error("cannot write to %s (%s); events go on", self.folder, error)
                    self._failed_at_s = time.monotonic()
                    return
                del self._waiting[key]
            if self.failing:
                log.info("writing to %s again", self.folder)
            self._failed_at_s = None

    def attempt(self, statements: Sequence[Statement]) -> sqlite3.Error | None:
        """One transaction, ahead of any that wait. Returns why it failed, if it did."""
        with self.lock:
            try:
                with self._sql:
                    self._sql.execute("BEGIN IMMEDIATE")
                    for statement in statements:
                        self._sql.execute(*statement)
            except sqlite3.DatabaseError as error:
                self._sql.rollback()
                return error
            return None

    def _unreadable(self, error: sqlite3.DatabaseError) -> StoreError:
        if isinstance(error, sqlite3.OperationalError):
            return StoreError(f"cannot use {self.folder} ({error}); check its rights and the space")
        return StoreError(f"the store in {self.folder} is damaged; move it away to start afresh")

    def close(self) -> None:
        with self.lock:
            self.flush(now=True)
            self._sql.close()
        if self._file_lock:
            self._file_lock.release()


def camera_folder(state: Path, camera: str) -> Path:
    """A file's name may be any text, and must not lead out of the state folder."""
    return state / quote(camera, safe="", errors="replace").replace(".", "%2E")[:200]


def find_store(state: Path, camera: str | None) -> Path:
    """A camera's folder. Its name may be left out where there is only one."""
    folders = {unquote(p.parent.name): p.parent for p in sorted(state.glob(f"*/{STORE_FILE}"))}
    if not folders:
        raise InputError(f"{state} holds no camera's state; give the --state that scd-run had")
    if camera is None and len(folders) == 1:
        (camera,) = folders
    if camera not in folders:
        cause = "several cameras" if camera is None else f"no camera named {camera!r}"
        raise InputError(f"{state} holds {cause}; name one of: {', '.join(folders)}")
    return folders[camera]


def _lock(folder: Path) -> FileLock:
    folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds pictures of someone's home
    lock = FileLock(folder / "writer.lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"another scd-run is writing to {folder}; stop it, or give this one another --state"
        ) from None
    return lock
