"""The live page in real Chromium, and what guards it."""

import json
import os
import re
import resource
from pathlib import Path

import pytest
from commands import patched_run, refusal
from media import save_image
from page_site import SET_HIDDEN, drag, is_card, pixel
from playwright.sync_api import expect
from servers import story, wait_until

from scd_edge.io.sources.demo import DemoScene

TOKEN = "a token of some length"
MARKUP = "<img src=x onerror=alert(1)>"


def screenshot(page, name):
    if folder := os.environ.get("SCD_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def save_mask(page, agree=True):
    """Drag a privacy mask and save it. Returns the question that the page asked."""
    asked = []

    def answer(dialog):
        asked.append(dialog.message)
        dialog.accept() if agree else dialog.dismiss()

    page.get_by_label("Kind of area").select_option("privacy")
    drag(page, (0.1, 0.1), (0.3, 0.4))
    page.once("dialog", answer)
    page.get_by_role("button", name="Save").click()
    return asked[0]


@pytest.mark.slow
def test_a_change_is_seen_waiting_then_open_then_accepted_then_undone(page, watch_yard, peer):
    run, asked = watch_yard("--dwell", 3), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(run.page)
    expect(page.locator(".status")).to_have_text("No change")
    expect(page.locator(".pipeline")).to_contain_text("decoding MJPEG in software")
    peer.yard.box = True
    expect(page.locator(".view .mark")).to_have_text("must stay 3 s")
    expect(page.locator(".view .mark")).to_have_text("changed")
    expect(page.locator(".lane .change")).to_have_attribute("d", re.compile("^M[^M]+$"))
    expect(page.locator(".close-up img")).to_have_count(2)
    before, after = (is_card(each, 0.42, 0.5) for each in page.locator(".close-up").all())
    assert (before, after) == (False, True)
    screenshot(page, "desktop")

    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    screenshot(page, "phone")
    page.locator(".event").click()
    page.get_by_role("button", name="Accept").click()
    expect(page.locator(".pill")).to_have_text("Accepted")
    page.go_back()
    expect(page.locator(".status")).to_have_text("No change")
    page.get_by_role("button", name="Undo accept").click()
    expect(page.locator(".event .pill")).to_have_text("Open")
    assert all(url.removeprefix("blob:").startswith(run.page) for url in asked)
    run.stop()
    expect(page.locator(".status")).to_have_text("Unknown")


@pytest.mark.slow
def test_areas_are_drawn_with_the_mouse_and_names_stay_text(page, watch_yard, peer):
    run = watch_yard()
    page.goto(run.page)
    expect(page.locator(".status")).to_have_text("No change")
    page.get_by_role("button", name="Draw areas").click()
    for corner in [(0.5, 0.5), (0.8, 0.55), (0.85, 0.95), (0.45, 0.9)]:
        page.mouse.click(*pixel(page, *corner))
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".editor li")).to_contain_text(MARKUP)

    save_mask(page)
    expect(page.locator(".editor li")).to_have_count(2)
    (mask,) = run.cameras()["yard"]["drawn"]["privacy"]
    assert mask[0] + mask[2] == pytest.approx([0.1, 0.1, 0.3, 0.4], abs=0.01)

    peer.yard.box = True
    screenshot(page, "areas")
    page.get_by_role("button", name="Done").click()
    expect(page.locator(".event .place")).to_have_text(f"yard, {MARKUP}")
    assert page.locator("img:not([src^='blob:'])").count() == 0
    page.get_by_role("button", name="Draw areas").click()
    page.get_by_role("button", name="Remove").last.click()
    expect(page.locator(".editor li")).to_have_count(1)
    run.watch_for(20)
    assert run.story == ["new change"]


def test_another_site_can_neither_read_the_page_nor_press_its_buttons(page, watch_yard, peer):
    run = watch_yard().shows("clear")
    page.goto(f"{peer.url}/snapshot.jpg")
    outcomes = page.evaluate(
        """async (page) => {
          const reset = `${page}api/cameras/yard/reset`;
          const picture = Object.assign(new Image(), { src: `${page}api/cameras/yard/frame.jpg` });
          const json = { "Content-Type": "application/json" };
          await fetch(reset, { method: "POST", mode: "no-cors", body: "{}" }).catch(() => {});
          const attempts = [
            fetch(`${page}api/cameras`),
            fetch(reset, { method: "POST", headers: json, body: "{}" }),
            picture.decode(),
          ];
          return (await Promise.allSettled(attempts)).map((attempt) => attempt.status);
        }""",
        run.page,
    )
    assert outcomes == ["rejected"] * 3
    assert run.cameras()["yard"]["undo"] is None
    assert run.request("api/cameras", Host="rebound.example")[0] == 403
    assert run.request("api/cameras/yard/reset", "POST", Content_Type="text/plain")[0] == 415


def test_beyond_loopback_it_needs_a_token(page, watch_yard, monkeypatch):
    assert "SCD_TOKEN" in refusal("scd-run", "--camera", "demo", "--listen", "0.0.0.0:0")
    monkeypatch.setenv("SCD_TOKEN", TOKEN)
    run = watch_yard(token=TOKEN).shows("clear")
    for path in ("api/cameras", "api/cameras/yard/frame.jpg", "metrics", "static/../metrics"):
        assert run.request(path, Authorization="Bearer another")[0] in (401, 404)
    page.goto(f"{run.page}camera/yard")
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Open").click()
    expect(page.locator(".status")).to_have_text("No change")
    assert TOKEN not in run.said


def test_bad_requests_get_a_reason_and_change_nothing(watch_yard):
    run = watch_yard().shows("clear")
    for path, method, body, status in [
        ("yard/undo", "POST", None, 400),
        ("yard/events/nothing/accept", "POST", None, 400),
        ("yard/areas", "PUT", {"ignore": [[[0, 0], [2, 0], [1, 1]]]}, 400),
        ("yard/areas", "PUT", {"zone": {}}, 400),
        ("yard/areas", "PUT", [1], 400),
        ("yard/refused/resend", "POST", {"id": "nothing"}, 400),
        ("shed/reset", "POST", None, 404),
        ("yard/events/nothing/line.jpg", "GET", None, 404),
    ]:
        found, content = run.request(f"api/cameras/{path}", method, body)
        assert (found, "; " in json.loads(content)["error"]) == (status, True), path
    assert run.request("api/cameras/yard/areas", "PUT", Content_Length="2000000")[0] == 413
    assert run.cameras()["yard"]["status"] == "clear"


def test_by_default_each_live_run_gets_a_page_of_its_own_on_loopback(start, peer):
    pages = {start("--camera", f"{name}={peer.url}/mjpeg").page for name in "ab"}
    assert len(pages) == 2
    assert all(page.startswith("http://127.0.0.1:") for page in pages)


# The brightest pixel in the middle of each picture that the page has a place for.
BRIGHTEST = """() => [...document.querySelectorAll(".view, .close-up")].map((frame) => {
  const [context, it] = [new OffscreenCanvas(20, 20).getContext("2d"), frame.querySelector("img")];
  // A list's two close-ups are the halves of one picture.
  const [left, width] = frame.matches(".view") ? [0, 20] : [frame.previousSibling ? -20 : 0, 40];
  if (it?.naturalWidth) context.drawImage(it, left, 0, width, 20);
  const values = [...context.getImageData(8, 8, 4, 4).data];
  return values[3] ? Math.max(...values.filter((_, index) => index % 4 < 3)) : null;
})"""


@pytest.mark.slow
def test_a_privacy_mask_is_asked_about_and_reaches_every_tab(page, watch_yard, peer):
    def shows(tab, condition):
        wait_until(lambda: all(map(condition, levels := tab.evaluate(BRIGHTEST))) and levels[2:])

    run, caching = watch_yard().shows("clear"), set()
    peer.yard.box = True
    run.told("new change")
    background = page.context.new_page()
    page.on("response", lambda r: "/api/" in r.url and caching.add(r.headers["cache-control"]))
    for tab in (background, page):
        tab.goto(run.page)
        shows(tab, lambda level: level and level > 80)
    background.evaluate(SET_HIDDEN, True)  # Playwright keeps every tab visible
    shows(background, lambda level: level is None)
    peer.stop()  # so that no newer frame replaces the one on the page
    run.shows("offline")

    page.get_by_role("button", name="Draw areas").click()
    assert "cannot be undone" in save_mask(page, agree=False)
    assert run.cameras()["yard"]["drawn"]["privacy"] == []
    page.get_by_role("button", name="Clear").click()
    page.get_by_role("button", name="Done").click()
    run.press("yard/areas", "PUT", {"privacy": [[[0.1, 0.1], [1, 0.1], [1, 1], [0.1, 1]]]})
    background.evaluate(SET_HIDDEN, False)
    for tab in (page, background):
        shows(tab, lambda level: level is not None and level < 10)
    assert caching == {"no-store"}
    run.kill()  # it may come back with another mask
    shows(page, lambda level: level is None)


@pytest.mark.slow
def test_refused_events_warnings_and_failed_commands_are_shown(page, watch_yard, peer):
    peer.hook_status = 422
    run = watch_yard("--webhook", f"{peer.url}/hook").shows("clear")
    page.goto(run.page)
    peer.yard.box = True
    page.get_by_text("1 event refused and set aside").click()
    expect(page.locator(".refused li")).to_contain_text('webhook: it answered 422 to "new change"')
    assert (run.metric("events_refused"), "is set aside" in run.said) == (1, True)
    peer.hook_status = 503
    page.get_by_role("button", name="Send again").click()
    expect(page.locator(".warnings")).to_contain_text("waiting for webhook: it answered 503")
    peer.hook_status = 200
    expect(page.locator(".warnings")).to_be_hidden()
    assert (story(peer.posts), run.metric("events_refused")) == (["new change"], 0)

    peer.hook_status = 400
    limit = resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE)[1]
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (0, limit))
    page.locator(".event").click()
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("failed.*could not be stored"))
    page.go_back()
    page.get_by_text("1 event refused and set aside").click()
    expect(page.locator(".warnings")).to_contain_text("its state cannot be written")
    expect(page.locator(".refused li")).to_contain_text("end change")
    screenshot(page, "warnings")
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (limit, limit))
    expect(page.locator(".warnings")).to_be_hidden()
    expect(page.locator(".event .pill")).to_have_text("Accepted")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Discard").click()
    expect(page.locator(".refused")).to_be_hidden()
    assert run.request("api/cameras/yard/refused") == (200, b"[]")


def test_a_gpu_that_is_passed_over_and_a_damaged_store_are_shown(page, watch_yard):
    Path("state/yard").mkdir(parents=True)
    Path("state/yard/store.sqlite").write_bytes(b"not SQLite" * 99)
    with_gpu = "from scd_edge.inference.backends import nvidia; nvidia.is_present = lambda: True"
    run = watch_yard("--state", "state", command=patched_run(with_gpu))
    page.goto(run.page)
    expect(page.locator(".warnings li")).to_contain_text(["the store was damaged", "GPU"])
    assert run.metric("warnings") == 2


def test_a_dated_folder_shows_dates_and_another_its_own_time(page, start, empty_yard):
    with_box = DemoScene().draw(11)
    for folder, name in (("dated", "202403{:02}_120000.png"), ("plain", "{}.png")):
        Path(folder).mkdir()
        for day in range(1, 10):
            save_image(empty_yard if day < 6 else with_box, Path(folder, name.format(day)))
    run = start("--camera", "dated", "--camera", "plain", "--dwell", 1, "--listen", 0)
    page.goto(run.page)
    expect(page.locator(".event .when")).to_have_text(["0:05", re.compile("Mar 6, 2024")])
    for camera, clock in (("dated", re.compile("Mar 9, 2024")), ("plain", "0:08")):
        page.goto(f"{run.page}camera/{camera}?region=0,0,1,1")
        expect(page.locator(".clock")).to_have_text(clock)
    expect(page.locator(".history")).to_contain_text("no history is kept of this recording")
    assert run.cameras()["dated"]["time_iso"].startswith("2024-03-09T12:00:00")
