"""Finding events on the page, and each kind of fault that it must not have, in real Chromium."""

import json
import re
import time
from datetime import datetime, timedelta
from urllib.parse import urlsplit

import pytest
from page_site import HOUR_S, SET_HIDDEN, PageSite, drag, is_card, pixel
from playwright.sync_api import expect
from servers import wait_until

from scd_edge.monitor.settings import Areas

NOON = datetime.now().replace(hour=12, minute=0, second=0, microsecond=0)
MAT = [(0.5, 0.55), (0.8, 0.55), (0.8, 0.9), (0.5, 0.9)]
MASKS = [[(x, 0.1), (x + 0.1, 0.1), (x + 0.1, 0.3)] for x in (0.1, 0.3, 0.5)]
ON_THE_BOX = 0.6, 0.72
# The page's own timer makes the second click, so that a busy machine cannot delay it.
CLICK_TWICE = """async (button) => {
  const { x, y, width, height } = button.getBoundingClientRect();
  button.click();
  await new Promise((resolve) => setTimeout(resolve, 400));
  document.elementFromPoint(x + width / 2, y + height / 2).click();
}"""
FIRST_MARK = """(path) => path.getAttribute("d").match(/(?<=M)[^ ]+/g)
  ?.map(Number).find((left) => left > 0.1 && left < 1)"""


def days_ago(days):
    return (NOON - timedelta(days=days)).timestamp()


@pytest.fixture(scope="module")
def site(tmp_path_factory, detector):
    """The drive has seen a box come and go. The porch has 240 events from twelve days."""
    with PageSite(tmp_path_factory.mktemp("state"), detector) as site:
        site.add("yard").see_until("clear")
        drive = site.add("drive")
        for status, box in (("clear", False), ("changed", True), ("clear", False)):
            drive.see_until(status, box)
            drive.see(3)
        porch = site.add(
            "porch", title="Front door", zones={"mat": {"points": MAT, "title": "Mat"}}
        )
        porch.see_until("clear")
        for day in range(1, 13):
            times = [days_ago(day) + 600 * n for n in range(20)]
            porch.remember(times[:-1])
            porch.remember(times[-1:], "removed", ("mat",))
        for number in range(5):
            site.add(f"shed{number}")
        site.serve()
        yield site


@pytest.fixture
def yard(site):
    """The camera that tests alter."""
    yield (yard := site.watched["yard"])
    yard.camera.set_areas(Areas())
    yard.camera.reset()
    yard.see_until("clear", box=False)


@pytest.fixture
def restart(site):
    yield site.serve
    site.serve()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def edit_areas(page, site):
    page.goto(f"{site.page}camera/yard")
    expect(page.locator(".view img")).to_be_visible()
    button(page, "Draw areas").click()


def drawn(yard):
    return yard.camera.status().drawn


def wait_for_commands(page):
    expect(page.locator("button[aria-disabled]")).to_have_count(0)


def test_an_old_event_is_found_by_filters_that_stay_in_the_address(page, site):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(site.page)
    expect(page.locator(".tile")).to_have_count(8)
    assert page.locator(".events").bounding_box()["y"] < 740
    page.get_by_label("Camera", exact=True).select_option(label="Front door")
    expect(page.locator(".total")).to_have_text("240 events")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for end in ("From", "To"):
        page.get_by_label(end, exact=True).fill(f"{NOON - timedelta(days=12):%Y-%m-%d}")
    expect(page.locator(".total")).to_have_text("20 events")
    page.get_by_role("link", name="Older").click()
    oldest = f"/camera/porch/event/porch-{days_ago(12):.0f}"
    expect(page.locator(".event").last).to_have_attribute("href", oldest)
    page.get_by_label("Zone").select_option(label="Mat")
    page.reload()
    expect(page.locator(".event .place")).to_have_text(["Front door, Mat"])
    page.locator(".event").click()
    expect(page.locator("h2").first).to_have_text("Something disappeared")
    page.go_back()
    page.get_by_label("Direction").select_option("appeared")
    expect(page.locator(".events")).to_contain_text("No events match.")

    for path, said in [
        ("camera/cellar", "no such camera"),
        ("camera/yard/event/0", "no such event"),
    ]:
        page.goto(site.page + path)
        expect(page.locator("main")).to_contain_text(said)


def test_a_dragged_box_tells_when_it_changed_and_leads_to_the_slider_and_clips(page, site):
    page.goto(f"{site.page}camera/drive")
    expect(page.locator(".view img")).to_be_visible()
    drag(page, (0.1, 0.1), (0.3, 0.4))
    expect(page.locator(".history .total")).to_have_text("The history has no change here.")
    drag(page, (0.55, 0.6), (0.72, 0.85))
    expect(page.locator(".steps .event h3")).to_have_text(
        ["An object went away", "An object appeared"]
    )
    expect(page.locator(".steps img")).to_have_count(4)
    shown = [is_card(each, 0.42, 0.5) for each in page.locator(".steps .close-up").all()]
    assert shown == [True, False, False, True]

    page.locator(".event").last.click()
    expect(page.locator(".view img")).to_have_count(2)
    for divider, shows_box in ((0.2, True), (0.9, False)):
        drag(page, (0.5, 0.5), (divider, 0.5))
        expect(page.get_by_role("slider", name="Before and after")).to_have_value(
            f"{100 * divider:.0f}"
        )
        assert is_card(page.locator(".view"), *ON_THE_BOX) == shows_box
    expect(page.locator("video")).to_have_count(2)
    for video in page.locator("video").all():
        assert video.evaluate("async (it) => (await it.play(), it.videoWidth)") > 300


def test_the_timeline_moves_zooms_and_shows_when_nothing_watched(page, site):
    def gap():
        return page.locator(".lane .unwatched").first.get_attribute("style")

    page.goto(f"{site.page}camera/porch")
    expect(page.locator(".lane .unwatched")).to_have_count(1)
    assert float(re.search(r"width: (.+)%", gap())[1]) > 99  # it has watched for some seconds
    expect(page.locator(".axis")).to_contain_text(re.compile(r"\d:00\s[AP]M"))
    button(page, "Zoom out").click()
    expect(page.locator(".axis")).to_contain_text(
        f"{(day := NOON - timedelta(days=3)):%b} {day.day}"
    )
    drag(page, (0.1, 0.5), (0.6, 0.5), ".lane")
    expect(page.locator(".axis")).to_contain_text(
        f"{(day := NOON - timedelta(days=9)):%b} {day.day}"
    )

    # A mark of several events is zoomed in on, and one of a single event is opened.
    while "/event/" not in page.url:
        period = page.locator(".period").inner_text()
        left = wait_until(lambda: page.locator(".lane .change").evaluate(FIRST_MARK))
        page.mouse.click(*pixel(page, left + 0.003, 0.5, ".lane"))
        expect(page.locator(".period", has_text=period)).to_have_count(0)
    assert "/camera/porch/event/porch-" in page.url


def test_any_token_can_be_typed_and_signed_out_of(page, site, restart):
    restart(token := "Schlüssel – ключ")  # noqa: RUF001
    page.goto(f"{site.page}camera/porch/event/porch-{days_ago(1):.0f}")
    page.get_by_label("Token").fill("ещё один – не тот")  # noqa: RUF001
    button(page, "Open").click()
    expect(page.get_by_role("alert")).to_have_text("That token is wrong.")
    page.reload()
    page.get_by_label("Token").fill(token)
    button(page, "Open").click()
    expect(page.locator(".view img")).to_have_count(2)
    page.reload()
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert (page.locator("img").count(), page.evaluate("localStorage.length")) == (0, 0)


@pytest.mark.slow
def test_a_second_click_does_not_take_what_has_moved_under_it(page, site, yard):
    yard.see_until("changed", box=True)
    (change,) = yard.camera.status().report.open
    page.goto(f"{site.page}camera/yard/event/{change.id}")
    for name, outcome in (("Accept", "Accepted"), ("False alarm", "False alarm")):
        button(page, name).evaluate(CLICK_TWICE)
        wait_for_commands(page)
        expect(page.locator(".pill")).to_have_text(outcome)
        undos = len(yard.state.undos)
        button(page, f"Undo {name.lower()}").evaluate(CLICK_TWICE)
        wait_for_commands(page)
        expect(page.locator(".pill")).to_have_text("Open")
        assert len(yard.state.undos) == undos - 1

    yard.camera.set_areas(Areas(privacy=MASKS))
    edit_areas(page, site)
    expect(page.locator(".editor li h3")).to_have_text([f"Privacy mask {n}" for n in (1, 2, 3)])
    expect(page.locator(".view .mark", has_text="Privacy mask")).to_have_count(3)
    button(page, "Remove Privacy mask 1").evaluate(CLICK_TWICE)
    wait_for_commands(page)
    assert drawn(yard).privacy == MASKS[1:]


def test_a_drawing_is_never_lost_or_put_in_anothers_place(page, site, yard):
    def touch(kind, *points):
        points = [{"x": x, "y": y} for x, y in points]
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    yard.camera.set_areas(Areas(zones={"mat": {"points": MAT, "dwell": 7, "labels": "object"}}))
    page.set_viewport_size({"width": 360, "height": 740})
    edit_areas(page, site)
    finger = page.context.new_cdp_session(page)
    for slip_px, corner in [(5, (0.1, 0.1)), (5, (0.35, 0.1)), (5, (0.35, 0.4)), (30, (0.1, 0.4))]:
        x, y = pixel(page, *corner)
        touch("touchStart", (x, y))
        touch("touchMove", (x + slip_px, y))
        touch("touchEnd")
    expect(page.locator(".view .corner")).to_have_count(4)
    questions = []
    page.once("dialog", lambda dialog: questions.append(dialog.message) or dialog.dismiss())
    button(page, "Done").click()
    assert "not saved" in questions[0]
    page.get_by_label("Name").fill("mat")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("there is a zone named “mat” already")
    expect(page.locator(".view .corner")).to_have_count(4)
    assert drawn(yard).zones["mat"].points == MAT

    button(page, "Close").click()
    button(page, "Clear").click()
    drag(page, MAT[2], (0.95, 0.95))
    button(page, "Save").click()
    expect(button(page, "Clear")).to_be_disabled()
    mat = drawn(yard).zones["mat"]
    assert mat.points[2] == pytest.approx((0.95, 0.95), abs=0.01)
    assert (mat.points[:2], mat.dwell, mat.labels) == (MAT[:2], 7, ("object",))


def test_a_zone_shows_its_own_dwell_and_says_if_it_cannot_report(page, site, yard):
    yard.camera.set_areas(Areas(zones={"mat": {"points": MAT, "dwell": 4}}))
    yard.see(3, box=True)
    edit_areas(page, site)
    expect(page.locator(".changes")).to_have_text("must stay 4 s")
    expect(page.locator(".editor li")).to_contain_text("dwell 4 s")
    yard.see_until("changed")
    yard.camera.set_areas(Areas(zones={"speck": [(0.1, 0.1), (0.105, 0.1), (0.105, 0.105)]}))
    yard.see()
    expect(page.locator(".status")).to_have_attribute("data-tone", "amber")
    expect(page.locator(".warnings")).to_contain_text("the zone “speck” can report nothing")
    button(page, "Done").click()
    expect(page.locator(".event", has_text="No longer watched")).to_have_count(1)


def test_arming_and_failures_in_plain_words(page, site, yard, restart):
    page.goto(f"{site.page}camera/yard")
    button(page, "Disarm").click()
    expect(page.locator(".pills")).to_contain_text("Disarmed")
    assert not yard.camera.status().armed
    button(page, "Arm").click()
    expect(page.locator(".pills")).not_to_contain_text("Disarmed")
    button(page, "Draw areas").click()
    _, y = pixel(page, 0, 0.5)
    for x in (200, 300, 400):
        page.mouse.click(x, y)
    page.get_by_label("Name").fill("flat")
    button(page, "Save").click()
    said = (
        "The command failed: zone 'flat' cannot be saved; its points must not all lie on one line."
    )
    expect(page.get_by_role("alert")).to_contain_text(said)
    site.stop()
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("failed: scd-run is not answering.")


def test_days_and_ages_go_on_while_the_page_is_open(page, site):
    page.clock.set_fixed_time(days_ago(1) + HOUR_S)
    page.goto(f"{site.page}camera/porch")
    expect(page.locator(".when").first).to_contain_text("Today")
    page.clock.set_fixed_time(days_ago(1) + 13 * HOUR_S)
    expect(page.locator(".when").first).to_contain_text("Yesterday")

    page.goto(f"{site.page}camera/shed2")
    shed = site.watched["shed2"]
    shed.see()
    expect(page.locator(".age")).to_have_text(re.compile(r"\d+ minutes old"))

    def is_fresh_after_a_frame():
        shed.time = time.time()
        shed.see()
        page.wait_for_timeout(300)
        return page.locator(".view img").count() and not page.locator(".age").count()

    wait_until(is_fresh_after_a_frame)


def test_the_page_works_under_a_proxys_path(page, site):
    def forward(route):
        url = route.request.url
        route.continue_(url=url.replace("/cctv/", "/")) if "/cctv/" in url else route.abort()

    page.route(f"{site.page}**", forward)
    page.goto(f"{site.page}cctv/camera/porch/event/porch-{days_ago(1):.0f}")
    expect(page.locator(".view img")).to_have_count(2)
    expect(page.locator("dd a")).to_have_attribute("href", "/cctv/camera/porch")


def test_a_restart_and_a_failed_picture_are_caught_up_with(page, site, restart):
    def fail_once(route):
        path = urlsplit(route.request.url).path
        route.continue_() if path in failed else route.abort()
        failed.add(path)

    shed, failed = site.watched["shed0"], set()
    shed.remember([days_ago(20)])
    page.route("**/close-ups.jpg*", fail_once)
    page.goto(f"{site.page}camera/shed0")
    expect(page.locator(".event img")).to_have_count(2)
    assert len(failed) == 1

    page.evaluate(SET_HIDDEN, True)
    revision = shed.state.revision
    shed.remember([days_ago(21)])
    shed.state.revision = revision  # a new run counts from 0, and may come to the same number
    restart()
    page.evaluate(SET_HIDDEN, False)
    expect(page.locator(".event")).to_have_count(2)


def test_pages_of_events_have_each_event_once_and_in_order(site):
    pages = [site.ask(f"api/events?per_page=70&page={page}") for page in range(1, 6)]
    events = [event for page in pages for event in page["events"]]
    assert len({event["id"] for event in events}) == len(events) == pages[0]["total"] > 240
    assert events == sorted(events, key=lambda event: -event["since"])
    assert len(site.ask("api/cameras/porch/events")) == 200
    lanes = site.ask(f"api/timeline?start={days_ago(365)}&end={days_ago(0)}&camera=porch")
    marks = lanes["porch"]["marks"]
    assert (sum(mark["count"] for mark in marks), len(marks) < 10) == (240, True)


def test_an_open_event_comes_first_even_if_it_could_not_be_stored(site, yard):
    yard.see_until("changed", box=True)
    (change,) = yard.camera.status().report.open
    yard.remember([yard.time + 100])
    yard.state.database.transact([("DELETE FROM events WHERE id = ?", [change.id])])
    assert site.ask("api/events?direction=appeared")["events"][0]["id"] == change.id
    assert site.ask("api/events?direction=removed&camera=yard")["total"] == 0
    assert site.ask(f"api/cameras/yard/events/{change.id}")["ended"] is None


def test_the_timeline_has_a_gap_where_a_camera_was_not_watched(site):
    shed = site.watched["shed1"]
    shed.time = first = days_ago(9)
    shed.see(3)
    shed.time = again = days_ago(5)
    shed.see(3)  # these are not stored yet
    lanes = site.ask(f"api/timeline?start={first - 100}&end={again + 100}")
    gaps = [[first - 100, first + 1], [first + 3, again + 1], [again + 3, again + 100]]
    assert lanes["shed1"]["unwatched"] == gaps


@pytest.mark.parametrize(
    ("path", "status"),
    [
        *((f"events?{query}", 400) for query in ("page=0", "start=nan", "direction=up", "zoen=a")),
        ("events?camera=cellar", 404),
        ("timeline?start=5&end=5", 400),
        ("timeline", 400),
        ("cameras/yard/history?region=0.5,0,0.4,1", 400),
        ("cameras/yard/history?region=1,2", 400),
        ("cameras/yard/events/0", 404),
        ("cameras/yard/events/0/begin.mp4", 404),
    ],
)
def test_a_wrong_question_gets_a_reason(site, path, status):
    found, content = site.request(f"api/{path}")
    assert (found, "; " in json.loads(content)["error"]) == (status, True)
