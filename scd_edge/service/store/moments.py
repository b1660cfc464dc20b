"""The rows of a camera's history."""

from dataclasses import dataclass

import numpy as np

from scd_edge.errors import InputError
from scd_edge.monitor.packing import pack_cells, unpack_cells
from scd_edge.service.store.database import DamageError, Database

COLUMNS = "number, time, began, encoder, rows, columns"


@dataclass(frozen=True)
class Moment:
    number: int
    time: float
    began: float | None  # when its step did; None for a copy in an earlier encoder's codes
    encoder: str  # unlike codes are never compared
    rows: int
    columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def kind(self) -> tuple[str, int, int]:
        return self.encoder, self.rows, self.columns


class Moments:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Moment]:
        """In the order in which they were recorded."""
        return self._select("ORDER BY number")

    def last(self) -> Moment | None:
        """The newest that is no copy."""
        return next(iter(self._select("WHERE began NOT NULL ORDER BY number DESC LIMIT 1")), None)

    def last_of_each_encoder(self) -> list[Moment]:
        """Of the encoders that still have moments of their own, newest first."""
        newest = "SELECT max(number) FROM moments GROUP BY encoder HAVING count(began)"
        return self._select(f"WHERE number IN ({newest}) ORDER BY number DESC")

    def codes(self, moment: Moment) -> np.ndarray:
        def read() -> np.ndarray:
            rows = self._database.select("codes", "codes", "WHERE moment = ?", moment.number)
            if not rows:
                raise InputError("the oldest history was dropped while it was read; ask again")
            if not rows[0][0] or len(rows[0][0]) % (moment.rows * moment.columns):
                raise DamageError
            return np.frombuffer(rows[0][0], np.uint8).reshape(*moment.shape, -1)

        return self._database.guarded(read)

    def unusual(self, moment: Moment) -> np.ndarray:
        """The cells that lastingly differed from the reference."""
        rows = self._database.select("unusual", "moments", "WHERE number = ?", moment.number)
        return unpack_cells(rows[0][0] if rows else None, moment.shape)

    def steps(self, after: int = 0, up_to: int = 2**62) -> dict[int, bytes]:
        """By a moment's number, the packed cells that had changed since the one before."""
        rest = "WHERE number > ? AND number <= ? AND step NOT NULL"
        return dict(self._database.select("number, step", "moments", rest, after, up_to))

    def add(
        self,
        times: tuple[float, float | None, float],  # its date, `began`, and the seconds watched
        encoder: str,
        codes: np.ndarray,
        unusual: np.ndarray,
        step: np.ndarray,
    ) -> None:
        row = [*times, encoder, *unusual.shape, pack_cells(unusual), pack_cells(step)]
        self._database.write(
            [
                ("INSERT INTO moments VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row),
                ("INSERT INTO codes VALUES (last_insert_rowid(), ?)", [codes.tobytes()]),
            ]
        )

    def erase(self, hidden: dict[Moment, np.ndarray]) -> None:
        """Wipe these cells of these moments, in one transaction."""
        statements = []
        with self._database.lock:
            for moment, cells in hidden.items():
                number = moment.number
                rows = self._database.select("unusual, step", "moments", "WHERE number = ?", number)
                for row in rows:  # none, if retention has just taken it
                    grids = [pack_cells(unpack_cells(grid, moment.shape) & ~cells) for grid in row]
                    codes = (self.codes(moment) * ~cells[..., None]).tobytes()
                    statements += [
                        ("UPDATE moments SET unusual=?, step=? WHERE number=?", [*grids, number]),
                        ("UPDATE codes SET codes = ? WHERE moment = ?", [codes, number]),
                    ]
            self._database.transact(statements)

    def _select(self, rest: str) -> list[Moment]:
        return [Moment(*row) for row in self._database.select(COLUMNS, "moments", rest)]
