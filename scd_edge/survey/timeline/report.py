"""A timeline's results: a line for each change, a page, two tables and the masks."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from pathlib import Path

import cv2
import numpy as np

from scd_edge.io.files import write_whole
from scd_edge.io.images import encoded, size_of
from scd_edge.io.spreadsheet import as_csv_file
from scd_edge.monitor.cells import box_around
from scd_edge.survey.folder import CURVE, MASKS, PAGE, TABLE, sweep
from scd_edge.survey.page import Page, numbered_box
from scd_edge.survey.pictures import SMALL_SIDE, shrunk
from scd_edge.survey.progress import SavedWork
from scd_edge.survey.rows import Line, share
from scd_edge.survey.timeline.series import NEVER, Series, Story, mask_at

COLUMNS = (
    *("number", "direction", "label", "confidence", "area"),
    *("came_after", "came_by", "grew_until", "went_after", "went_by", "frames"),
)
CURVE_WH, CURVE_MARGIN = (800, 180), 24
COLOURS = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], cv2.COLORMAP_PLASMA)[0, :, ::-1]


@dataclass(frozen=True)
class Timeline:
    series: Series
    stories: list[Story]
    when: Callable[[float], str]  # a frame's time in words

    def lines(self) -> list[Line]:
        return [self._line(number, story) for number, story in enumerate(self.stories, 1)]

    def write(self, out: Path, title: str, model: str, warnings: list[str]) -> None:
        page, lines, shares = Page(out), self.lines(), self._shares()
        files = [out / name for story in self.stories for name in story.pictures.values()]
        for line, story in zip(lines, self.stories, strict=True):
            files.append(out / MASKS / f"{line['number']}.png")
            SavedWork(out, files[-1].stem, [], None).write(b"")  # which marks the mask as ours
            write_whole(files[-1], encoded(mask_at(story.cells, self.series.size_wh), ".png"))
        first_changes = self.series.album.save("map", self._first_changes())
        overview = self._notices(warnings) + self._map(page, first_changes) + self._curve(shares)
        sections = "\n".join(
            self._section(page, *each) for each in zip(lines, self.stories, strict=True)
        )
        moments = self.series.moments
        summary = (
            f"{len(lines)} change{'s' * (len(lines) != 1)} in {len(moments)} frames, "
            f"from {self.when(moments[0].time_s)} to {self.when(moments[-1].time_s)}."
        )
        changes = ([*(line[key] for key in COLUMNS), *line["box"]] for line in lines)
        frames = ((self.when(m.time_s), shares.get(m.time_s), m.fault) for m in moments)
        write_whole(out / TABLE, as_csv_file([*COLUMNS, "x0", "y0", "x1", "y1"], changes))
        write_whole(out / CURVE, as_csv_file(["time", "changed", "not_compared"], frames))
        write_whole(out / PAGE, page.whole(title, summary, model, overview, sections))
        sweep(out, [*files, out / first_changes])

    def _at(self, turn: int) -> str:
        turns = self.series.turns
        return self.when(turns[min(turn, len(turns) - 1)].time_s)

    def _seen_before(self, turn: int) -> str:
        turns = self.series.turns
        return self._at(
            next((t for t in range(min(turn, len(turns)))[::-1] if not turns[t].fault), 0)
        )

    def _line(self, number: int, story: Story) -> Line:
        event, came, grown, gone = story.event, story.came_turn, story.grown_turn, story.gone_turn
        return {
            "number": number,
            "box": [round(edge, 4) for edge in box_around(story.cells)],
            "area": round(float(story.cells.mean()), 5),
            "direction": event.direction,
            "label": event.label,
            "confidence": event.confidence and round(event.confidence, 3),
            "came_after": self._seen_before(came),
            "came_by": self._at(came),
            "grew_until": self._at(grown) if grown > came else None,
            "went_after": None if gone == NEVER else self._seen_before(gone),
            "went_by": None if gone == NEVER else self._at(gone),
            "frames": sum(not moment.fault for moment in self.series.turns[came:gone]),
        }

    def _shares(self) -> dict[float, float]:
        """How much of the view stood changed, by the time of each frame that was compared."""
        turns = np.arange(len(self.series.turns))
        total = np.zeros(len(turns))
        for story in self.stories:
            counts = np.searchsorted(np.sort(story.first_turns.ravel()), turns, "right")
            total += counts * (turns < story.gone_turn) / story.first_turns.size
        pairs = zip(self.series.turns, total.round(5).tolist(), strict=True)
        return {moment.time_s: changed for moment, changed in pairs if not moment.fault}

    def _elapsed(self, times_s: np.ndarray) -> np.ndarray:
        """From 0 at the first frame to 1 at the last."""
        first, last = self.series.moments[0].time_s, self.series.moments[-1].time_s
        return (times_s - first) / ((last - first) or 1)

    def _first_changes(self) -> np.ndarray:
        """The last frame in grey, coloured by when each place first changed."""
        assert self.series.last_picture is not None
        picture = shrunk(self.series.last_picture, self.series.size_wh, SMALL_SIDE)
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2)
        if not self.stories:
            return grey
        turns = np.min([story.first_turns for story in self.stories], axis=0)
        turns = cv2.resize(turns, size_of(picture), interpolation=cv2.INTER_NEAREST)
        shades = 255 * self._elapsed(np.array([moment.time_s for moment in self.series.turns]))
        colours = COLOURS[shades.astype(int).take(turns, mode="clip")]
        return np.where(turns[..., None] < NEVER, 0.85 * colours + 0.15 * grey, grey).astype(
            np.uint8
        )

    def _notices(self, warnings: list[str]) -> str:
        faults = Counter(moment.fault for moment in self.series.moments if moment.fault)
        counts = ", ".join(f"{fault} ({count})" for fault, count in faults.items())
        texts = [f"Some frames were not compared: {counts}. {CURVE} lists them."] * bool(faults)
        texts += [f"Of the series, {warning}" for warning in warnings]
        return "".join(f'<p class="notice">{escape(text)}</p>' for text in texts)

    def _ends(self) -> str:
        first, last = (self.when(self.series.moments[index].time_s) for index in (0, -1))
        return f'<div class="ends aside"><span>{first}</span><span>{last}</span></div>'

    def _map(self, page: Page, name: str) -> str:
        width, height = self.series.size_wh
        stops = ",".join("rgb({},{},{})".format(*colour) for colour in COLOURS[::17])
        boxes = "".join(numbered_box(line["box"], line["number"]) for line in self.lines())
        return (
            f'<figure class="map-of-changes" style="--shape:{width / height:.4f}">'
            f"<figcaption>When each place first changed</figcaption>"
            f'<div>{page.image(name, "map")}<div class="marks">{boxes}</div></div>'
            f'<div class="scale" style="background:linear-gradient(to right,{stops})"></div>'
            f"{self._ends()}</figure>"
        )

    def _curve(self, shares: dict[float, float]) -> str:
        (width, height), top = CURVE_WH, max(*shares.values(), 0.01)
        xs = width * self._elapsed(np.array(list(shares)))
        ys = height - 2 - (height - CURVE_MARGIN) * np.array(list(shares.values())) / top
        points = " ".join(f"{x:.1f} {y:.1f}" for x, y in zip(xs, ys, strict=True))
        return (
            '<figure class="plot"><figcaption>How much of the view stands changed</figcaption>'
            f'<svg viewBox="0 0 {width} {height}"><path class="curve" d="M{points}"/>'
            f'<path d="M0 {CURVE_MARGIN - 2}h8"/>'
            f'<text x="12" y="{CURVE_MARGIN + 2}">{top:.1%}</text>'
            f"</svg>{self._ends()}</figure>"
        )

    def _section(self, page: Page, line: Line, story: Story) -> str:
        captions = "Before", f"After: {self._at(story.pictured_turn)}"
        slider = page.slider(story.pictures, captions, numbered_box(line["box"], line["number"]))
        close_up = page.close_up(story.pictures["close-up"], "")
        heading, _, words = in_words(line).partition(": ")
        return (
            f'<section class="changed"><div class="lead"><h2>{heading}</h2><p>{words}</p>'
            f'{slider}</div><div class="close-ups">{close_up}</div></section>'
        )


def in_words(line: Line) -> str:
    what = f"{line['label']} {line['direction']}" if line["direction"] else "change"
    words = f"{line['number']}. {what.capitalize()}: {share(line['area'])} of the view, "
    words += f"between {line['came_after']} and {line['came_by']}."
    if line["grew_until"]:
        words += f" It grew until {line['grew_until']}."
    if line["went_by"]:
        return f"{words} It was as before again between {line['went_after']} and {line['went_by']}."
    if line["frames"] == 1:
        return f"{words} Only the last frame shows it."
    return f"{words} The last frame still shows it."
