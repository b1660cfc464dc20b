"""Dropping the oldest events and moments. References and open events are never dropped."""

import shutil

from scd_edge.service.config import Retention
from scd_edge.service.store.database import Database, Statement

DAY_S = 86400
ROWS_AT_ONCE = 20
ROUNDS_AT_ONCE = 50  # so that a large backlog does not stop the camera
# The newest moment stays too: the next is compared with it.
DROPPABLE = {
    "events": "ended IS NOT NULL",
    "moments": "number < (SELECT max(number) FROM moments)",
}


def prune(database: Database, limits: Retention, watched_s: float) -> None:
    """Age is time spent watching, so that a wrong date drops nothing."""
    for _ in range(ROUNDS_AT_ONCE):
        cutoff_s = watched_s if _lacks_room(database, limits) else watched_s - limits.days * DAY_S
        tables = " UNION ALL ".join(
            f"SELECT watched_s, '{table}', number FROM {table} WHERE {condition}"
            for table, condition in DROPPABLE.items()
        )
        query = f"SELECT * FROM ({tables}) WHERE watched_s <= ? ORDER BY watched_s LIMIT ?"
        drops: list[Statement] = [
            (f"DELETE FROM {table} WHERE number = ?", [number])
            for _, table, number in database.rows(query, cutoff_s, ROWS_AT_ONCE)
        ]
        if not drops or database.attempt(drops):
            return


def _lacks_room(database: Database, limits: Retention) -> bool:
    size = database.one("PRAGMA page_count") * database.one("PRAGMA page_size")
    if size > limits.max_mb * 1e6:
        return True
    try:
        return bool(
            database.folder and shutil.disk_usage(database.folder).free < limits.min_free_mb * 1e6
        )
    except OSError:  # the disk has gone, and dropping things would not bring it back
        return False
