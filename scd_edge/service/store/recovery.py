"""Making a store's file: a new one, or one with all that can be read from a damaged one."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from scd_edge.service.store.schema import COLUMNS, FORMAT_1, SCHEMA, are_sound

SET_ASIDE = "damaged-*.sqlite*"
MOST_MISSES = 5000  # in a row, in probing for rows behind a broken page
UNUSABLE_MOMENTS = """
    DELETE FROM moments WHERE NOT EXISTS (
        SELECT * FROM codes
        WHERE moment = number AND length(codes) > 0 AND length(codes) % (rows * columns) = 0
    )
"""


def create(path: Path) -> None:
    """It appears whole or not at all, so an empty file is always damage."""
    if not _finished(path).exists():  # else a rebuild was killed between its two renames
        _build(path, None)
    _finished(path).replace(path)


def rebuild(path: Path) -> tuple[Path, dict[str, int]]:
    """Returns where the damaged file now is, and how many rows of each table were saved."""
    with closing(sqlite3.connect(path)) as damaged:
        damaged.execute("PRAGMA writable_schema = ON")  # reads on past a bad schema or a cut end
        saved = _build(path, damaged)
    stamps = (time.strftime("%Y%m%d-%H%M%S") + "+" * count for count in range(99))
    aside = next(p for s in stamps if not (p := path.with_name(f"damaged-{s}.sqlite")).exists())
    with suppress(FileNotFoundError):  # it would be played into the new file
        Path(f"{path}-journal").replace(f"{aside}-journal")
    path.replace(aside)
    _finished(path).replace(path)
    return aside, saved


def has_our_tables(store: sqlite3.Connection, version: int) -> bool:
    query = "SELECT type, name, tbl_name, sql FROM sqlite_master"
    with closing(sqlite3.connect(":memory:")) as fresh:
        fresh.executescript(FORMAT_1 if version == 1 else SCHEMA)
        return set(fresh.execute(query)) <= set(store.execute(query))


def _finished(path: Path) -> Path:
    return path.with_suffix(".new")


def _build(path: Path, damaged: sqlite3.Connection | None) -> dict[str, int]:
    draft = path.with_suffix(".part")
    draft.unlink(missing_ok=True)
    try:
        with closing(sqlite3.connect(draft)) as store:
            store.execute("PRAGMA journal_mode = OFF")
            store.execute("PRAGMA foreign_keys = ON")
            store.executescript(SCHEMA)
            with store:
                for table in COLUMNS if damaged else ():
                    assert damaged
                    _copy(table, damaged, store)
                store.execute(UNUSABLE_MOMENTS)
            saved = {t: store.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in COLUMNS}
        draft.replace(_finished(path))
    finally:
        draft.unlink(missing_ok=True)
    return saved


def _copy(table: str, damaged: sqlite3.Connection, store: sqlite3.Connection) -> None:
    columns = ", ".join(COLUMNS[table])
    for row in _readable_rows(damaged, table):
        if are_sound(table, columns, [row]):
            with suppress(sqlite3.IntegrityError):  # such as a picture whose event is lost
                store.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def _readable_rows(damaged: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    query = f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
    last, misses = 0, 0
    while misses < MOST_MISSES:
        try:
            row = damaged.execute(query, [last]).fetchone()
        except (sqlite3.DatabaseError, UnicodeDecodeError, MemoryError):
            last, misses = last + 1 + misses // 64, misses + 1
            continue
        if row is None:
            return
        last, misses = max(row[0], last + 1), 0
        yield row[1:]
