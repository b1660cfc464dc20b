"""The spans of time in which a camera was being watched."""

import math

from scd_edge.service.store.database import Database

STORE_EVERY_S = 600.0


class Coverage:
    """The end of the last span is stored every ten minutes, and when `store` is called."""

    def __init__(self, database: Database, longest_gap_s: float) -> None:
        self._database, self._longest_gap_s = database, longest_gap_s
        self._began, self._ended = math.inf, -math.inf
        # The table may be missing while a full disk holds up the upgrade of an old store.
        if not database.failing:
            last = "ORDER BY number DESC LIMIT 1"
            for row in database.select("began, ended", "watched", last):
                self._began, self._ended = row
        self._stored_up_to = self._ended

    def extend(self, date: float) -> None:
        if not self._began <= date <= self._ended + self._longest_gap_s:
            self.store()
            self._began, self._ended, self._stored_up_to = date, date, -math.inf
        self._ended = max(self._ended, date)
        if self._ended >= self._stored_up_to + STORE_EVERY_S:
            self.store()

    def store(self) -> None:
        if self._ended > self._stored_up_to:
            self._stored_up_to = self._ended
            statements = [
                ("DELETE FROM watched WHERE began = ?", [self._began]),
                ("INSERT INTO watched VALUES (NULL, ?, ?)", [self._began, self._ended]),
            ]
            self._database.write(statements, key=("watched", self._began))
