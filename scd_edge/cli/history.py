"""`scd history`"""

import json
import sys
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from scd_edge.errors import InputError
from scd_edge.inference.catalogue import state_folder
from scd_edge.io.spreadsheet import as_csv

if TYPE_CHECKING:
    from scd_edge.detection.regions import Box

Row = dict[str, Any]
EDGES = ("x0", "y0", "x1", "y1")
WORDS = ("direction", "label", "confidence")
FORMATS = ("table", "json", "csv")


def history(
    camera: Annotated[str | None, Argument(help="Its name, if the state holds several.")] = None,
    region: Annotated[
        str | None, Option(help="X0,Y0,X1,Y1 in 0..1.", show_default="the whole view")
    ] = None,
    between: Annotated[
        tuple[str, str] | None, Option(help="What differs between two dates, or a date and `now`.")
    ] = None,
    like: Annotated[Path | None, Option(help="The moments most like this picture.")] = None,
    top: Annotated[int, Option(min=1, help="How many moments --like gives.")] = 10,
    events: Annotated[bool, Option("--events", help="The events that were announced.")] = False,
    state: Annotated[
        Path | None,
        Option(help="The folder that scd-run kept.", show_default="that of live sources"),
    ] = None,
    output: Annotated[
        str | None,
        Option("--format", help="table, json or csv.", show_default="table, or json in a pipe"),
    ] = None,
) -> None:
    """Tell when a region changed, what differs between dates, or when it looked like a picture."""
    from scd_edge.service.history.queries import History
    from scd_edge.service.store.database import Database
    from scd_edge.service.store.folders import find_store

    output = output or ("table" if sys.stdout.isatty() else "json")
    if output not in FORMATS:
        raise InputError(f"--format cannot be {output!r}; choose from {', '.join(FORMATS)}")
    if sum(map(bool, (between, like, events))) > 1:
        raise InputError("--between, --like and --events are separate questions; ask one")
    box = _box(region or "0,0,1,1")
    database = Database(find_store((state or state_folder()).expanduser(), camera), writer=False)
    past, rows = History(database), list[Row]()
    if events:
        from scd_edge.service.store.state import State

        columns = ["id", "kind", "since", "ended", "outcome", "zones", *EDGES, *WORDS]
        for event in reversed(State(database).latest(-1)):
            line = event.line
            if "box" not in line or _overlap(line["box"], box):
                outcome = line.get("state") or line.get("reason") or "open"
                values = [line["id"], line["kind"], _date(event.since), _date(event.ended), outcome]
                values += [", ".join(line.get("zones", [])), *line.get("box", [None] * 4)]
                values += [line.get(word) for word in WORDS]
                rows.append(dict(zip(columns, values, strict=True)))
        rows.sort(key=lambda row: row["since"])
    elif like:
        from scd_edge.io.images import read_rgb

        columns = ["time", "distance"]
        for moment, distance in past.most_like(read_rgb(like), box, top):
            rows.append({"time": _date(moment.time), "distance": round(distance, 4)})
    elif between:
        columns = ["before", "after", *EDGES, "area"]
        first, last, change = past.difference(*map(_unix_time, between))
        dates = {"before": _date(first.time), "after": _date(last.time)}
        print("comparing {before} with {after}".format(**dates), file=sys.stderr)
        for found in (found for found in change.regions if _overlap(found.box, box)):
            rows.append(dates | _edges(found.box) | {"area": round(found.area, 5)})
    else:
        columns = ["last_unchanged", "first_changed", *EDGES, "share"]
        for step in past.steps(box):
            dates = {key: _date(getattr(step, key)) for key in columns[:2]}
            rows.append(dates | _edges(step.box) | {"share": round(step.share, 3)})
    _print(columns, rows, output)


def _box(text: str) -> "Box":
    try:
        x0, y0, x1, y1 = map(float, text.split(","))
        if 0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1:
            return x0, y0, x1, y1
    except ValueError:
        pass
    raise InputError(f"--region cannot be {text!r}; give left,top,right,bottom in 0..1")


def _overlap(one: "Box", other: "Box") -> bool:
    return all(max(one[i], other[i]) < min(one[i + 2], other[i + 2]) for i in (0, 1))


def _edges(box: "Box") -> Row:
    return {name: round(edge, 4) for name, edge in zip(EDGES, box, strict=True)}


def _unix_time(text: str) -> float:
    """A day alone means its end. Dates are shown to the second, so a second means its end too."""
    if text == "now":
        return float("inf")
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
        return (moment + timedelta(days=len(text) <= 10, seconds=len(text) > 10)).timestamp() - 1e-3
    except (ValueError, OverflowError):
        raise InputError(
            f"{text!r} is not a date; write 2026-03-01, 2026-03-01T14:30 or now"
        ) from None


def _date(unix_time: float | None) -> str | None:
    from scd_edge.service.wording import iso_date

    return None if unix_time is None else iso_date(unix_time)


def _print(columns: list[str], rows: list[Row], output: str) -> None:
    if output == "json":
        sys.stdout.writelines(f"{json.dumps(row)}\n" for row in rows)
    elif output == "csv":
        sys.stdout.write(as_csv(columns, (row.values() for row in rows)))
    elif not rows:
        print("nothing found")
    else:
        table = [
            columns,
            *([repr(v).strip("'") if v is not None else "-" for v in r.values()] for r in rows),
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for cells in table:
            print("  ".join(map(str.ljust, cells, widths)).rstrip())
