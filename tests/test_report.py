"""The survey's page, in Chromium and in print."""

import io
import re
import shutil
from datetime import date

import numpy as np
import pytest
from commands import succeed
from media import at, drawn_place, save_image
from PIL import Image
from playwright.sync_api import expect

from scd_edge.cli.compare import compare

PORTRAIT, THING = (400, 800), np.s_[500:620, 140:260]
NAME = "<img src=x onerror=alert(1)> café"


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """Something magenta arrives in one portrait view. One view stays, and one is not revisited."""
    folder = tmp_path_factory.mktemp("survey")
    for seed, name in enumerate((NAME, "gate", "shed")):
        view = drawn_place(seed, PORTRAIT)
        save_image(view, folder / f"old/{name}.jpg", exif=at(33.5 + seed / 1000))
        if name == NAME:
            view[THING] = 255, 0, 255
        if name != "shed":
            save_image(view, folder / f"new/{name}.jpg")
    succeed("scd", "compare", folder / "old", folder / "new", "--out", folder / "out")
    return folder


@pytest.fixture
def report(survey, page, tmp_path):
    """Away from its folder, and with no network."""
    page.context.set_offline(True)
    page.goto(shutil.copy(survey / "out/report.html", tmp_path / "alone.html").as_uri())
    return page


def magenta_share(locator):
    shot = np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), int)
    return (np.abs(shot - (255, 0, 255)).max(2) < 40).mean()


def are_all_shown(page):
    return page.evaluate(
        """async () => (await Promise.allSettled([...document.images].map((image) => {
            image.loading = "eager";
            return image.decode();
        }))).every(({ status }) => status === "fulfilled")"""
    )


def test_the_line_is_dragged_between_labelled_pictures(report):
    slider = report.locator(".slider").first
    report.get_by_label("Mark the changes").uncheck()
    slider.scroll_into_view_if_needed()
    box = slider.bounding_box()
    assert box["height"] < 0.8 * report.viewport_size["height"]
    assert box["width"] / box["height"] == pytest.approx(0.5, abs=0.01)
    expect(slider.locator(".before figcaption")).to_have_text(f"Before: {NAME}, 2026-03-01 09:30")
    for share, shown, has_thing in ((0.99, "Before", False), (0.01, "After", True)):
        report.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 3)
        report.mouse.down()
        report.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 3)
        report.mouse.up()
        assert (magenta_share(slider) > 0.03) == has_thing
        on_top = report.evaluate(
            "(xy) => document.elementsFromPoint(...xy).find((e) => e.matches('figure')).innerText",
            [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2],
        )
        assert shown in on_top


def test_it_shows_the_mask_a_close_up_and_the_places(report):
    section = report.locator("section").first
    assert are_all_shown(report)
    section.locator("input").fill("0")
    assert magenta_share(section.locator(".slider")) < 0.005  # for the mask tints it
    assert magenta_share(section.locator(".close-up img")) > 0.1
    expect(section.locator(".close-up")).to_contain_text("1. Object appeared")
    expect(section).to_contain_text("-33.500000, -70.000000")
    assert "mlat=-33.500000&mlon=-70.000000" in section.get_by_text("Map").get_attribute("href")
    north, middle, south = (
        report.locator(f"circle.{kind}").bounding_box()["y"]
        for kind in ("changed", "no-change", "not-revisited")
    )
    assert north < middle < south
    assert 0 <= (date.today() - date.fromisoformat(report.locator("time").inner_text())).days <= 1


def test_it_can_be_searched_and_filtered(report):
    headings = report.locator("h2:visible")
    expect(headings).to_have_text([NAME, "shed", "gate"])
    for words, found in (("CAFE", NAME), ("not revisited", "shed")):
        report.get_by_label("Search").fill(words)
        expect(headings).to_have_text([found])
    report.get_by_label("Search").fill("")
    report.get_by_label("Changed only").check()
    expect(headings).to_have_text([NAME])
    expect(report.get_by_role("status")).to_have_text("1 of 3 are shown.")
    report.locator("circle.no-change").click()
    expect(report.get_by_role("heading", name="gate")).to_be_in_viewport()


def test_in_print_both_pictures_are_whole_and_under_their_name(report):
    report.emulate_media(media="print")
    lead = report.locator(".lead").first
    name, before, after = (
        lead.locator(part).bounding_box() for part in ("h2", ".before", ".after")
    )
    assert name["y"] < before["y"] == after["y"] and before["x"] + before["width"] <= after["x"]
    expect(report.locator("nav")).to_be_hidden()
    # On pages that hold one pair each, a name that is parted from its pictures would be left alone.
    report.evaluate("() => document.querySelector('.plot').remove()")
    pages = report.pdf(width="21cm", height="14cm").split(b"/Type /Page\n")[1:]
    pictured = [bool(re.search(rb"/XObject", page.split(b"endobj")[0])) for page in pages]
    assert len(pictured) >= 4 and all(pictured[1:])


def test_a_full_page_says_so_and_shows_the_rest_from_files(survey, page, tmp_path, monkeypatch):
    monkeypatch.setattr("scd_edge.survey.page.MOST_EMBEDDED_BYTES", 100_000)
    out = shutil.copytree(survey / "out", tmp_path / "out")
    compare(survey / "old", survey / "new", out, backend="onnxruntime")
    page.goto((out / "report.html").as_uri())
    linked = page.locator("img:not([src^='data:'])").count()
    assert 0 < linked < page.locator("img").count()
    expect(page.locator(".notice")).to_contain_text(f"{linked} of its pictures")
    assert are_all_shown(page)
