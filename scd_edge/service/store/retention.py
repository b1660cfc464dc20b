"""Dropping the oldest events and moments. References and open events are never dropped."""

from collections import Counter
from dataclasses import dataclass, field

from scd_edge.service.config import Retention
from scd_edge.service.store.database import Database, Statement

DAY_S, MB = 86400, 1e6
# Lack of room never takes the last week.
ALWAYS_KEPT_DAYS = 7
ROWS_AT_ONCE = 20
ROUNDS_AT_ONCE = 50  # so that a large backlog does not stop the camera
# The newest moment stays too: the next is compared with it.
DROPPABLE = """
    SELECT 'events' AS name, number, ended AS date, watched_s FROM events WHERE ended NOT NULL
    UNION ALL SELECT 'moments', number, time, watched_s FROM moments
    WHERE number < (SELECT max(number) FROM moments WHERE began NOT NULL)
"""
BYTES_UP_TO = """
    SELECT (
        SELECT total(length(codes)) FROM moments JOIN codes ON moment = number WHERE watched_s <= ?
    ) + (
        SELECT total(size) FROM events JOIN (
            SELECT event, length(before) + length(after) AS size FROM pictures
            UNION ALL SELECT event, length(picture) FROM end_pictures
            UNION ALL SELECT event, length(clip) FROM clips
        ) ON event = id WHERE ended NOT NULL AND watched_s <= ?
    )
"""


@dataclass
class Pruning:
    dropped: Counter[str] = field(default_factory=Counter)  # "events" and "moments"
    up_to: float = 0  # the date of the newest that was dropped
    lack: str | None = None  # the lack of room that made it drop them
    unmet: str | None = None  # a lack of room that dropping cannot mend


def prune(database: Database, limits: Retention, watched_s: float) -> Pruning:
    """Age is time spent watching, so that a wrong date drops nothing."""
    result, recent_s = Pruning(), watched_s - ALWAYS_KEPT_DAYS * DAY_S
    for _ in range(ROUNDS_AT_ONCE):
        if _drop(database, watched_s - limits.days * DAY_S, ROWS_AT_ONCE, result):
            continue
        excess, shortfall = _size(database) - limits.max_mb * MB, _shortfall(database, limits)
        if max(excess, shortfall) <= 0:
            break
        if excess > 0:
            lack, helps = f"the store is over its {limits.max_mb:g} MB", True
        else:
            lack = f"the disk has under {limits.min_free_mb:g} MB free"
            helps = shortfall <= database.one(BYTES_UP_TO, recent_s, recent_s)
        # One at a time near the limit, so that no more goes than must.
        count = ROWS_AT_ONCE if max(excess, shortfall) > 4 * MB else 1
        if not (helps and _drop(database, recent_s, count, result)):
            result.unmet = lack
            break
        result.lack = lack
    return result


def _drop(database: Database, up_to_s: float, count: int, result: Pruning) -> bool:
    query = f"SELECT * FROM ({DROPPABLE}) WHERE watched_s <= ? ORDER BY watched_s LIMIT ?"
    rows = database.rows(query, up_to_s, count)
    drops: list[Statement] = [(f"DELETE FROM {row[0]} WHERE number = ?", [row[1]]) for row in rows]
    if drops:
        database.transact([*drops, ("DELETE FROM watched WHERE ended < ?", [rows[-1][2]])])
        result.dropped.update(row[0] for row in rows)
        result.up_to = rows[-1][2]
    return bool(drops)


def _size(database: Database) -> int:
    return database.one("PRAGMA page_count") * database.one("PRAGMA page_size")


def _shortfall(database: Database, limits: Retention) -> float:
    free = database.free_bytes
    return 0 if free is None else limits.min_free_mb * MB - free
