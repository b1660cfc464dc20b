"""A survey's results, most changed first: a page that stands alone, CSV and GeoJSON."""

import heapq
import json
from collections import Counter
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from scd_edge.io.files import write_whole
from scd_edge.io.spreadsheet import as_csv
from scd_edge.survey.comparing import PairResult
from scd_edge.survey.inputs import REPORTS, PhotoPair

PAGE = Path(__file__).with_name("report.html")
# With more, the page is too large to send, and a browser labours.
MOST_PICTURED = 200
MOST_BOXES = 50
COLUMNS = (
    "name",
    "verdict",
    "area",
    "regions",
    "before",
    "after",
    "paired_by",
    "aligned",
    "overlap",
)

Line = dict[str, Any]


def line_of(pair: PhotoPair, result: PairResult) -> Line:
    # A guess that the pictures do not bear out is no partner.
    has_partner = pair.before and (pair.paired_by == "name" or result.verdict != "no match")
    regions = [
        {
            "box": [round(edge, 4) for edge in region.box],
            "area": round(region.area, 5),
            "confidence": round(region.confidence, 3),
            "direction": region.direction,
            "label": region.label,
        }
        for region in result.regions
    ]
    return {
        "name": pair.after.stem,
        "before": str(pair.before) if has_partner else None,
        "after": str(pair.after),
        "verdict": result.verdict,
        "area": None if result.area is None else round(result.area, 5),
        "regions": regions,
        "paired_by": pair.paired_by if has_partner else None,
        "aligned": result.aligned,
        "overlap": round(result.overlap, 3),
        "position": result.position and [round(degrees, 7) for degrees in result.position],
    }


def in_words(line: Line) -> str:
    count = len(line["regions"])
    area = f"{line['area']:.1%}" if count and line["area"] >= 0.0005 else "under 0.1%"
    words = f"{area} changed, in {count} region{'s' * (count > 1)}" if count else line["verdict"]
    if happenings := Counter(filter(None, map(_happening, line["regions"]))):
        words += ": " + ", ".join(
            f"{what} ({n})" if n > 1 else what for what, n in happenings.items()
        )
    if line["aligned"] or (line["overlap"] < 1 and line["area"] is not None):
        words += f" ({'aligned; ' * line['aligned']}{line['overlap']:.0%} of it compared)"
    if line["paired_by"] in ("appearance", "likeness"):
        doubt = ", the likeliest partner" * (line["paired_by"] == "likeness")
        words += f", against {Path(line['before']).name}{doubt}"
    return words


def _happening(region: dict[str, Any]) -> str:
    return f"{region['label']} {region['direction']}" if region["direction"] else ""


class ReportWriter:
    """Gathers the pairs' lines, and writes them as HTML, CSV and GeoJSON."""

    def __init__(self, title: str, model: str) -> None:
        self._title, self._model = title, model
        self._lines: list[Line] = []
        self._pictured: list[tuple[float, int, list[str]]] = []

    def add(self, line: Line, previews: list[str]) -> None:
        if previews and line["before"]:
            keep = heapq.heappush if len(self._pictured) < MOST_PICTURED else heapq.heappushpop
            keep(self._pictured, (_weight(line), -len(self._lines), previews))
        self._lines.append(line)

    def write(self, out: Path, problems: list[str]) -> None:
        order = sorted(range(len(self._lines)), key=lambda index: -_weight(self._lines[index]))
        lines, previews = [self._lines[i] for i in order], {-i: p for _, i, p in self._pictured}
        counts = Counter(line["verdict"] for line in lines)
        page = Template(PAGE.read_text("utf-8")).substitute(
            title=escape(self._title),
            model=escape(self._model),
            summary=", ".join(f"{count} {verdict}" for verdict, count in counts.items()),
            problems="".join(f"<li>Not compared: {escape(problem)}</li>" for problem in problems),
            pairs="\n".join(_section(self._lines[i], previews.get(i)) for i in order),
        )
        for name, text in zip(REPORTS, (page, _csv(lines), _geojson(lines)), strict=True):
            write_whole(out / name, text.encode(errors="replace"))


def _weight(line: Line) -> float:
    """A pair with no match needs a look more than one with no change does."""
    return 0 if line["area"] is None else line["area"] if line["regions"] else -1


def _section(line: Line, previews: list[str] | None) -> str:
    heading = f"<h2>{escape(line['name'])}</h2><p>{escape(in_words(line))}</p>"
    if not previews:
        return f"<section>{heading}</section>"
    before, after = (f"data:image/jpeg;base64,{jpeg}" for jpeg in previews)
    boxes = "".join(
        f'<i style="inset:{y0:.2%} {1 - x1:.2%} {1 - y1:.2%} {x0:.2%}"></i>'
        for x0, y0, x1, y1 in (region["box"] for region in line["regions"][:MOST_BOXES])
    )
    return (
        f'<section>{heading}<figure><img alt="after" src="{after}" loading="lazy">'
        f'<img alt="before" src="{before}" loading="lazy">{boxes}</figure>'
        '<label>before <input type="range" value="50" aria-label="How much of before to show">'
        " after</label></section>"
    )


def _flat(line: Line) -> Line:
    return {column: line[column] for column in COLUMNS} | {"regions": len(line["regions"])}


def _csv(lines: list[Line]) -> str:
    rows = ([*_flat(line).values(), *(line["position"] or (None, None))] for line in lines)
    return as_csv([*COLUMNS, "latitude", "longitude"], rows)


def _geojson(lines: list[Line]) -> str:
    features = [
        {
            "type": "Feature",
            "geometry": line["position"]
            and {"type": "Point", "coordinates": line["position"][::-1]},
            "properties": _flat(line),
        }
        for line in lines
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, indent=1)
