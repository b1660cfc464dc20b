"""A camera's SQLite file: its one writer, writes that outlast a full disk, and finding damage."""

import logging
import math
import shutil
import sqlite3
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from filelock import FileLock, Timeout

from scd_edge.errors import InputError, StoreError
from scd_edge.service.store import recovery
from scd_edge.service.store.schema import FORMAT_VERSION, SCHEMA, STORE_FILE, UPGRADE, are_sound

log = logging.getLogger(__name__)

RETRY_EVERY_S = 5.0
MAX_WAITING_WRITES = 500
# A disk that keeps spoiling the store must not be filled with copies of it.
RECOVER_AT_MOST_EVERY_S = 3600.0
# Left by a reader, which may not write, for the writer.
DAMAGE_MARK = "damage-found"

Statement = tuple[str, Sequence[Any]]
Result = TypeVar("Result")


class DamageError(Exception):
    """The file reads, but what it holds cannot be right."""


class Database:
    """With no folder it lives in memory. Threads may share one.

    A writer that meets damage sets the file aside, and goes on with what could be read from it.
    """

    def __init__(self, folder: Path | None, writer: bool = True) -> None:
        self.folder, self.lock, self._writer = folder, threading.RLock(), writer
        self.recoveries: list[str] = []  # what the user is told of each
        self._waiting: OrderedDict[Hashable, Sequence[Statement]] = OrderedDict()
        self._dropped = 0
        self._failed_at_s: float | None = None
        self._recovered_at_s = -math.inf
        self._file_lock = _lock(folder) if folder and writer else None
        self._sql = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        if folder:
            self.guarded(self._open)
        else:
            self._sql.executescript(f"PRAGMA foreign_keys = ON; {SCHEMA}")

    @property
    def failing(self) -> bool:
        return self._failed_at_s is not None

    @property
    def unstored(self) -> int:
        """How many writes a stop would lose, or were dropped because too many waited."""
        return len(self._waiting) + self._dropped

    @property
    def free_bytes(self) -> int | None:
        with suppress(OSError):  # the disk may have gone
            return shutil.disk_usage(self.folder).free if self.folder else None
        return None

    def rows(self, query: str, *values: Any) -> list[Any]:
        return self.guarded(lambda: self._sql.execute(query, values).fetchall())

    def one(self, query: str, *values: Any) -> Any:
        """The first value of the first row, or None."""
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    def select(self, columns: str, table: str, rest: str = "", *values: Any) -> list[Any]:
        """Rows whose values have been checked."""

        def read() -> list[Any]:
            rows = self._sql.execute(f"SELECT {columns} FROM {table} {rest}", values).fetchall()
            if not are_sound(table, columns, rows):
                raise DamageError
            return rows

        return self.guarded(read)

    def write(self, statements: Sequence[Statement], key: Hashable = None) -> None:
        """All or none, and now if the disk allows. A waiting write of the same key is replaced."""
        with self.lock:
            self._waiting[object() if key is None else key] = statements
            if len(self._waiting) > MAX_WAITING_WRITES:
                del self._waiting[next(k for k in self._waiting if not isinstance(k, str))]
                self._dropped += 1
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
                try:
                    self.transact(statements)
                except StoreError as error:
                    if not self.failing:
                        log.error("cannot write: %s. Events go on, and their writes wait.", error)
                    self._failed_at_s = time.monotonic()
                    return
                del self._waiting[key]
            if self.failing:
                log.info("writing to %s again", self.folder)
            self._failed_at_s = None

    def transact(self, statements: Sequence[Statement]) -> None:
        """One transaction, ahead of any that wait."""

        def run() -> None:
            with self._sql:
                self._sql.execute("BEGIN IMMEDIATE")
                for statement in statements:
                    self._sql.execute(*statement)

        self.guarded(run)

    def guarded(self, work: Callable[[], Result]) -> Result:
        """Do some work on the file, and once more after a recovery if that meets damage."""
        with self.lock:
            try:
                return work()
            except (sqlite3.DatabaseError, DamageError, UnicodeDecodeError, OSError) as error:
                if not _is_damage(error):
                    raise self._unusable(error) from None
            self._recover()
            return self.guarded(work)

    def close(self) -> None:
        with self.lock:
            self.flush(now=True)
            self._sql.close()
        if self._file_lock:
            self._file_lock.release()

    def _open(self) -> None:
        assert self.folder
        path = self.folder / STORE_FILE
        if self._writer and not path.exists():
            recovery.create(path)
        self._connect(path)
        version = self._sql.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise StoreError(f"{path} was written by a newer scd-edge; upgrade this one")
        is_marked = self._writer and (self.folder / DAMAGE_MARK).exists()
        if is_marked or version < 1 or not recovery.has_our_tables(self._sql, version):
            raise DamageError
        if self._writer and version < FORMAT_VERSION:
            # On a full disk it waits, ahead of all other writes.
            self.write([(query, []) for query in UPGRADE.split(";")], key="upgrade")

    def _connect(self, path: Path) -> None:
        self._sql.close()
        # A reader opens it for writing too, to roll back what a killed writer left half done.
        name = f"file:{quote(bytes(path.absolute()))}?mode=rw"
        self._sql = sqlite3.connect(
            name, timeout=5, uri=True, check_same_thread=False, isolation_level=None
        )
        self._sql.execute("PRAGMA foreign_keys = ON")
        self._sql.execute("PRAGMA secure_delete = ON")
        self._sql.execute("PRAGMA cache_size = -256")  # kB. The system caches the file too.

    def _recover(self) -> None:
        assert self.folder
        path, mark = self.folder / STORE_FILE, self.folder / DAMAGE_MARK
        if not self._writer or time.monotonic() < self._recovered_at_s + RECOVER_AT_MOST_EVERY_S:
            with suppress(OSError):
                mark.touch()
            raise StoreError(
                f"the store in {self.folder} is damaged; "
                "start scd-run on it again, which saves all that can be read"
            )
        self._recovered_at_s = time.monotonic()
        try:
            aside, saved = recovery.rebuild(path)
            mark.unlink(missing_ok=True)
            self._connect(path)
        except (sqlite3.DatabaseError, OSError) as error:
            raise self._unusable(error) from None
        self.recoveries.append(
            f"the store was damaged, and was set aside as {aside}; "
            f"{saved['events']} events and {saved['moments']} moments of history were saved from it"
        )
        log.error("error: %s", self.recoveries[-1])

    def _unusable(self, error: Exception) -> StoreError:
        cause = getattr(error, "strerror", None) or error
        return StoreError(f"cannot use {self.folder} ({cause}); check its rights and the space")


def _is_damage(error: Exception) -> bool:
    # Python gives SQLite's "malformed" and "not a database" no class of their own.
    return (
        type(error) in (sqlite3.DatabaseError, DamageError, UnicodeDecodeError)
        or "Could not decode" in str(error)
        or "unsupported file format" in str(error)
    )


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
