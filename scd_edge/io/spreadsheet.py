"""CSV in which text stays text."""

import csv
import io
from collections.abc import Iterable

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_csv(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *(map(_inert, row) for row in rows)])
    return text.getvalue()


def as_csv_file(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    """With the byte order mark without which Excel garbles accents."""
    return as_csv(columns, rows).encode("utf-8-sig", "replace")


def _inert(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
