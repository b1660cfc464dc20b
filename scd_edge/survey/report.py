"""A survey's results as a page, a CSV and GeoJSON."""

import math
from collections import Counter
from html import escape
from pathlib import Path

import numpy as np

from scd_edge.io.files import write_whole
from scd_edge.survey.folder import PAGE, PLACES, TABLE
from scd_edge.survey.page import Page, numbered_box
from scd_edge.survey.positions import EARTH_RADIUS_M
from scd_edge.survey.rows import (
    VERDICTS,
    Row,
    as_geojson,
    as_table,
    by_need,
    happening,
    share,
    title_of,
)

PLOT_WH, PLOT_MARGIN = (800, 320), 40
LEAST_PLOT_M = 50
MOST_BOXES = 200


def write_reports(out: Path, rows: list[Row], title: str, model: str, along_route: bool) -> None:
    page, urgent = Page(out), sorted(rows, key=by_need)
    rows = sorted(rows, key=lambda r: (not r.after, r.shot.time_s or 0)) if along_route else urgent
    numbers = {id(row): number for number, row in enumerate(rows)}
    # What most needs a look gets its pictures into the page first.
    sections = {id(row): _section(page, row, numbers[id(row)]) for row in urgent}
    counts = Counter(row.verdict for row in rows)
    summary = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])
    order = "They are in order along the route" if along_route else "The most changed come first"
    body = "\n".join(sections[id(row)] for row in rows)
    html = page.whole(title, f"{summary}. {order}.", model, _plot(rows), body)
    for name, content in ((TABLE, as_table(rows)), (PLACES, as_geojson(rows)), (PAGE, html)):
        write_whole(out / name, content)


def _section(page: Page, row: Row, number: int) -> str:
    if row.same_as:
        kind, words, pictures = "repeat", f"The same change as at {title_of(row.same_as)}", ""
    else:
        kind, words, pictures = _class_of(row.verdict), row.in_words(), _pictures(page, row)
    place = ""
    if row.result.position:
        north, east = (f"{degrees:.6f}" for degrees in row.result.position)
        link = f"https://www.openstreetmap.org/?mlat={north}&mlon={east}#map=18/{north}/{east}"
        place = (
            f'<p>{north}, {east} <a class="map" href="{escape(link)}" rel="noreferrer">Map</a></p>'
        )
    return (
        f'<section id="row{number}" class="{kind}"><div class="lead"><h2>{escape(row.title)}</h2>'
        f"<p>{escape(words)}</p>{place}{pictures}</div>{_close_ups(page, row)}</section>"
    )


def _pictures(page: Page, row: Row) -> str:
    result, shots = row.result, (row.before, row.after)
    captions = [
        ", ".join(filter(None, (f"{side}: {title_of(shot)}", date))) if shot else side
        for side, shot, date in zip(("Before", "After"), shots, result.dates, strict=True)
    ]
    if result.is_compared:
        regions = enumerate(result.regions[:MOST_BOXES], 1)
        boxes = "".join(numbered_box(region.box, number) for number, region in regions)
        return page.slider(result.pictures, captions, boxes)
    # A photo that was looked at alone is saved as "after", whichever it is.
    names = (result.pictures.get(key) for key in ("before" if row.after else "after", "after"))
    figures = (
        page.figure(name, side, caption)
        for name, side, caption, shot in zip(
            names, ("before", "after"), captions, shots, strict=True
        )
        if name and shot
    )
    return f'<div class="apart">{"".join(figures)}</div>'


def _close_ups(page: Page, row: Row) -> str:
    figures, notes, regions = [], [], [] if row.same_as else row.result.regions
    for index, region in enumerate(regions):
        if index in row.repeats:
            notes.append(f"Region {index + 1} is listed at {title_of(row.repeats[index])}.")
        elif name := row.result.pictures.get(str(index)):
            what = f"{index + 1}. {(happening(region) or 'change').capitalize()}"
            facts = f"{share(region.area)} of the picture, confidence {region.confidence:.2f}"
            figures.append(page.close_up(name, f"{what}: {facts}"))
    if rest := len(regions) - len(figures) - len(notes):
        notes.append(f"{rest} smaller regions are in the mask, and have no close-up.")
    return f'<div class="close-ups">{"".join(figures)}</div>' + f"<p>{' '.join(notes)}</p>" * bool(
        notes
    )


def _plot(rows: list[Row]) -> str:
    """The places, with north up and a scale. It needs no map, and so no network."""
    placed = {n: row.result.position for n, row in enumerate(rows) if row.result.position}
    if not placed:
        return ""
    north, east = np.radians(list(placed.values())).T
    east = (east - east[0] + math.pi) % math.tau  # the date line is no border
    metres = EARTH_RADIUS_M * np.column_stack([east * np.cos(north.mean()), -north])
    spans = np.maximum(np.ptp(metres, axis=0), LEAST_PLOT_M)
    scale = min((np.array(PLOT_WH) - 2 * PLOT_MARGIN) / spans)
    points = (metres - (metres.min(0) + metres.max(0)) / 2) * scale + np.array(PLOT_WH) / 2
    dots = [
        f'<a href="#row{n}"><circle class="{_class_of(rows[n].verdict)}" cx="{x:.1f}" cy="{y:.1f}" '
        f'r="6"><title>{escape(rows[n].title)}: {rows[n].verdict}</title></circle></a>'
        for n, (x, y) in zip(placed, points, strict=True)
    ]
    bar_m, (width, height) = 10 ** math.floor(math.log10(200 / scale)), PLOT_WH
    shown = {rows[n].verdict for n in placed}
    key = "".join(f'<span class="{_class_of(v)}">{v}</span>' for v in VERDICTS if v in shown)
    return (
        f'<figure class="plot"><svg viewBox="0 0 {width} {height}" aria-label="The places">'
        f'{"".join(dots[::-1])}<path d="M12 {height - 10}h{bar_m * scale:.1f}"/>'
        f'<text x="12" y="{height - 16}">{bar_m:,} m</text><text x="12" y="22">↑ North</text></svg>'
        f"<figcaption>{key}</figcaption></figure>"
    )


def _class_of(verdict: str) -> str:
    return verdict.replace(" ", "-")
