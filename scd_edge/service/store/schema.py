"""The tables of store format 2, and what a sound value of each column is.

Format 2 only adds to format 1: tables, facts and a kind of memory.
"""

import json
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    TypeAdapter,
)

from scd_edge.monitor.events import Blindness
from scd_edge.monitor.packing import unpack_arrays, unpack_background, unpack_cells
from scd_edge.monitor.settings import Areas

FORMAT_VERSION = 2
STORE_FILE = "store.sqlite"

# `watched_s` counts the seconds that this store has seen watched. Unlike the date, it cannot jump.
# A moment with no `began` is a copy of its neighbour in an earlier encoder's codes.
FORMAT_1 = """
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
"""
# `watched` holds spans of Unix time. The end of the last lags by minutes while its run goes on.
# In format 1, one run's moments are those whose date and `watched_s` are equally far apart.
UPGRADE = f"""
CREATE INDEX IF NOT EXISTS events_by_date ON events (since);
CREATE TABLE IF NOT EXISTS end_pictures (
    event TEXT PRIMARY KEY REFERENCES events (id) ON DELETE CASCADE, picture BLOB
);
CREATE TABLE IF NOT EXISTS clips (
    event TEXT REFERENCES events (id) ON DELETE CASCADE, which TEXT, clip BLOB,
    PRIMARY KEY (event, which)
);
CREATE TABLE IF NOT EXISTS watched (number INTEGER PRIMARY KEY, began REAL, ended REAL);
INSERT INTO watched (began, ended) SELECT min(time), max(time) FROM moments
    GROUP BY round((time - watched_s) / 60) ORDER BY 1;
PRAGMA user_version = {FORMAT_VERSION};
"""
SCHEMA = f"PRAGMA auto_vacuum = FULL; BEGIN; {FORMAT_1} {UPGRADE} COMMIT;"


class _Line(BaseModel):
    type: Literal["new", "update", "end"]
    id: str
    camera: Any
    since: FiniteFloat
    time: FiniteFloat


class _ChangeLine(_Line):
    kind: Literal["change"]
    box: tuple[float, float, float, float]
    area: float
    zones: list[Any]


class _CameraLine(_Line):
    kind: Literal["camera"]
    state: Blindness


def _readable_by(read: Callable[[Any], Any]) -> AfterValidator:
    def checked(value: Any) -> Any:
        if value is not None:
            read(value)
        return value

    return AfterValidator(checked)


# Not pydantic's own JSON, which refuses the escapes that stand for a file name's odd bytes.
_FROM_JSON = BeforeValidator(json.loads)
_Text = Annotated[str, Field(strict=True)]
_Blob = Annotated[bytes, Field(strict=True)]
_AnyLine = _ChangeLine | _CameraLine
_Date = Annotated[float, Field(gt=-1e10, lt=2e11)]
_Side = Annotated[int, Field(gt=0, le=4096)]
_Cells = Annotated[_Blob | None, _readable_by(unpack_cells)]
_HexCells = Annotated[str, _readable_by(lambda text: unpack_cells(bytes.fromhex(text) or None))]

_StoredAreas = Annotated[Areas, BeforeValidator(lambda v: json.loads(v) if type(v) is str else v)]


class Facts(BaseModel):
    """The rows of the table `facts`."""

    model_config = ConfigDict(extra="forbid")
    watched_s: FiniteFloat = 0
    watched_until: _Date | None = None  # the last frame's date
    armed: bool = True
    stock: str | None = None  # what a folder's source remembers of its files
    # Waiting changes, as `Monitor.pack_timers` gives them.
    timers: Annotated[_Blob | None, _readable_by(unpack_arrays)] = None
    areas: _StoredAreas = Areas()  # those that were drawn on the page
    erased: _StoredAreas = Areas()  # the privacy masks under which nothing is stored any more


COLUMNS: dict[str, dict[str, Any]] = {
    "facts": {"name": _Text, "value": Any},
    "memories": {
        "number": int,
        "kind": Literal["now", "accept", "dismiss", "reset"],
        "events": Annotated[list[tuple[_AnyLine, _HexCells, _Date]], _FROM_JSON],
        "content": Annotated[_Blob | None, _readable_by(unpack_background)],
    },
    "events": {
        "number": int,
        "id": _Text,
        "line": Annotated[_AnyLine, _FROM_JSON],
        "cells": _Cells,
        "since": _Date,
        "ended": _Date | None,
        "watched_s": FiniteFloat,
    },
    "pictures": {"event": _Text, "before": _Blob, "after": _Blob},
    "end_pictures": {"event": _Text, "picture": _Blob},
    "clips": {"event": _Text, "which": Literal["begin", "end"], "clip": _Blob},
    "watched": {"number": int, "began": _Date, "ended": _Date},
    "outbox": {
        "number": int,
        "id": _Text,
        "receiver": _Text,
        "line": Annotated[_AnyLine, _FROM_JSON],
    },
    "moments": {
        "number": int,
        "time": _Date,
        "began": _Date | None,
        "watched_s": FiniteFloat,
        "encoder": Annotated[str, Field(pattern=r"^[\w-]+$")],
        "rows": _Side,
        "columns": _Side,
        "unusual": _Cells,
        "step": _Cells,
    },
    "codes": {"moment": int, "codes": _Blob},
}


def are_sound(table: str, columns: str, rows: list[Any]) -> bool:
    """SQLite has no checksums, so a flipped bit in a value is found only by reading the value."""
    try:
        _adapter(table, columns).validate_python(rows)
        if table == "facts":
            Facts.model_validate(dict(rows))
    except (ValueError, TypeError):
        return False
    return True


@cache
def _adapter(table: str, columns: str) -> TypeAdapter[Any]:
    types = tuple(COLUMNS[table][name] for name in columns.split(", "))
    return TypeAdapter(list[tuple[types]])  # type: ignore[valid-type]
