"""The parts that the reports share: a page in one file, and its before and after pictures."""

import base64
import mimetypes
from collections.abc import Iterable
from datetime import date
from html import escape
from pathlib import Path
from string import Template

from scd_edge.detection.regions import Box
from scd_edge.io.images import open_image
from scd_edge.survey.folder import PICTURES

STATIC = Path(__file__).with_name("static")
MOST_EMBEDDED_BYTES = 14_000_000  # in base64, the page then still fits in an email


class Page:
    """Pictures go into the page until it is full. The rest are shown from their files."""

    def __init__(self, out: Path) -> None:
        self._out, self._embedded_bytes, self._linked = out, 0, 0

    def image(self, name: str, alt: str) -> str:
        path = self._out / name
        self._embedded_bytes += path.stat().st_size
        if self._embedded_bytes > MOST_EMBEDDED_BYTES:
            self._linked += 1
            return f'<img alt="{alt}" src="{name}" loading="lazy">'
        content = base64.b64encode(path.read_bytes()).decode()
        return f'<img alt="{alt}" src="data:{mimetypes.guess_type(name)[0]};base64,{content}">'

    def figure(self, name: str, side: str, caption: str, marks: str = "") -> str:
        return (
            f'<figure class="{side}"><div>{self.image(name, side)}{marks}</div>'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )

    def slider(self, pictures: dict[str, str], captions: Iterable[str], marks: str = "") -> str:
        """Two pictures that are in line, with a line to drag between them."""
        with open_image(self._out / pictures["after"]) as image:
            shape = image.width / image.height
        if "mask" in pictures:
            marks = self.image(pictures["mask"], "mask") + marks
        marks = f'<div class="marks">{marks}</div>'
        figures = (
            self.figure(pictures[side], side, caption, marks)
            for side, caption in zip(("before", "after"), captions, strict=True)
        )
        return (
            f'<div class="slider" style="--shape:{shape:.4f}">{"".join(figures)}<input '
            'type="range" step="0.1" aria-label="The line between before and after"></div>'
        )

    def close_up(self, name: str, caption: str) -> str:
        return (
            f'<figure class="close-up"><figcaption>{escape(caption)}</figcaption>'
            f"{self.image(name, 'close-up')}<span>Before</span><span>After</span></figure>"
        )

    def whole(self, title: str, summary: str, model: str, overview: str, sections: str) -> bytes:
        notice = (
            f'<p class="notice">This page is full, so {self._linked} of its pictures are shown '
            f"from the folder <code>{PICTURES}</code>. Send that folder along with it.</p>"
        )
        style, script, frame = (
            (STATIC / f"report.{kind}").read_text("utf-8") for kind in ("css", "js", "html")
        )
        page = Template(frame).substitute(
            style=style,
            script=script,
            title=escape(title),
            summary=escape(summary),
            date=date.today().isoformat(),
            model=escape(model),
            overview=notice * bool(self._linked) + overview,
            sections=sections,
        )
        return page.encode(errors="replace")


def numbered_box(box: Box, number: int) -> str:
    x0, y0, x1, y1 = box
    # The number stands beside its box, where the picture has room for it.
    inside = ' class="inside"' * (x1 > 0.95 or y0 < 0.02)
    edges = f"{y0:.2%} {1 - x1:.2%} {1 - y1:.2%} {x0:.2%}"
    return f'<i{inside} style="inset:{edges}"><b>{number}</b></i>'
