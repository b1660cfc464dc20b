"""Every relative link in the Markdown files leads to a file, and to a heading that it has."""

import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

pytestmark = pytest.mark.quick

ROOT = Path(__file__).parents[1]
FOLDERS = ("calibration", "docs", "examples", "scd_edge")
PAGES = sorted([*ROOT.glob("*.md"), *(p for name in FOLDERS for p in ROOT.glob(f"{name}/**/*.md"))])


def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub names headings: in lower case, without punctuation, and numbered if repeated."""
    names = []
    for opening, heading in pairwise(blocks(page)):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children).lower()
            names.append(re.sub(r"[^\w -]", "", text).replace(" ", "-"))
    repeats = (names[:index].count(name) for index, name in enumerate(names))
    return {f"{name}-{n}" if n else name for name, n in zip(names, repeats, strict=True)}


def broken_links(page):
    parts = (part for block in blocks(page) for part in block.children or ())
    for link in filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts)):
        address = urlsplit(link)
        target = page.parent / unquote(address.path) if address.path else page
        if address.scheme:
            continue
        to_heading = address.fragment and target.suffix == ".md"
        if not target.exists() or (to_heading and unquote(address.fragment) not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert list(broken_links(page)) == []


def test_broken_links_are_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# `scd-run`, today\n# Twice\n# Twice\n```sh\n# comment\n```\n"
        "[a](a.md#scd-run-today) [b](#twice-1) [c](https://example.com) `[d](code.md)`\n"
        "[e](#comment) ![f](gone.png) [g](gone.md#twice)\n"
    )
    assert list(broken_links(page)) == ["#comment", "gone.png", "gone.md#twice"]
