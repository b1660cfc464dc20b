"""How long the page's views take with 16 cameras and 10,000 events. It needs Chromium.

    python benchmarks/page_speed.py

The events are spread over 100 days, and one camera has a year of history. The cameras stand idle.
"""

import random
import shutil
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from scd_edge.io.sources.demo import DemoScene
from scd_edge.monitor import ChangeEvent
from scd_edge.monitor.jpeg import to_jpeg
from scd_edge.monitor.models import open_detector
from scd_edge.service.camera import Camera
from scd_edge.service.config import CameraSettings, Retention, Site
from scd_edge.service.store.database import Database
from scd_edge.service.store.moments import Moments
from scd_edge.service.store.state import State, StoredEvent
from scd_edge.service.web.server import Server

CAMERAS, EVENTS, REPEATS = 16, 10_000, 5
HOUR_S, DAY_S, NOW = 3600, 86400, time.time()
BOX, WITH_PICTURES = (0.58, 0.65, 0.69, 0.8), 40  # only the newest events are looked at
# A view's address, the elements that it has when it has answered, and its number of pictures.
VIEWS = {
    "All cameras": ("", {".tile": 16, ".event": 10, ".lane .unwatched": 16}, 36),
    "All cameras, filtered": ("?zone=mat&direction=removed", {".event": 10}, 36),
    "One camera": ("camera/c0", {".event": 10, ".lane .unwatched": 1}, 21),
    "One event": ("camera/c0/event/c0-0", {"dl": 1}, 5),
    "When did this change?": ("camera/c0?region=0.5,0.6,0.8,0.9", {".steps li": 6}, 13),
}
QUESTIONS = {
    "The last of 1,000 pages": "api/events?per_page=10&page=1000",
    "A year's timeline": f"api/timeline?start={NOW - 365 * DAY_S}&end={NOW}",
}
# The seconds from `started` until these elements are there.
WAIT = """async ([wanted, started]) => {
  const has = ([selector, count]) => document.querySelectorAll(selector).length >= count;
  while (!Object.entries(wanted).every(has)) await new Promise(requestAnimationFrame);
  return (performance.now() - started) / 1000;
}"""
# As the Back button does, or a link.
MOVE = """(address) => {
  history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
  return performance.now();
}"""


class Yard(DemoScene):
    dated, origin_s = True, NOW - 10


def filled_camera(name, database, detector):
    database.rows("PRAGMA synchronous = OFF")
    state, scene, rng = State(database), Yard(name), random.Random(name)
    camera = Camera(scene, CameraSettings(source="demo"), detector, state, Retention())
    camera.start()
    for time_s in range(5):
        camera.see(time_s, scene.draw(0))
    events = []
    times = sorted(NOW - HOUR_S - rng.uniform(0, 100 * DAY_S) for _ in range(EVENTS // CAMERAS))
    for number, since in enumerate(reversed(times)):
        zones, direction = rng.choice([("mat",), ("door",)]), rng.choice(["appeared", "removed"])
        head = "end", f"{name}-{number}", name, since, since + 600
        event = ChangeEvent(*head, BOX, 0.01, zones, "restored", None, direction, "object", 0.9)
        events.append(StoredEvent(event.to_dict(), None, since, since + 600))
    before, after = (to_jpeg(cv2.resize(scene.draw(t), (1280, 720))) for t in (0, 11))
    ids = [event.line["id"] for event in events[:WITH_PICTURES]]
    state.commit(
        events, dict.fromkeys(ids, (before, after)), None, None, dict.fromkeys(ids, before)
    )
    return camera, events


def add_history(database, events):
    """A moment each hour, and a step at each event's ends. No question here reads their codes."""
    still, step = np.zeros((2, 40, 70), bool)
    step[26:32, 40:48] = True
    moments = [(NOW - hour * HOUR_S, still) for hour in range(1, 365 * 24)]
    moments += [(date, step) for event in events for date in (event.since, event.ended)]
    for date, cells in sorted(moments, key=lambda moment: moment[0]):
        Moments(database).add((date, date, 0), "none", np.zeros(1, np.uint8), still, cells)


def server_cpu_s():
    return time.process_time() - time.thread_time()  # this thread drives the browser


def report(label, measure):
    columns = zip(*(measure() for _ in range(REPEATS)), strict=True)
    print(f"| {label} |", *(f"{median(column):.2f} |" for column in columns), flush=True)


def time_views(page, address):
    def view(path, wanted, pictures, is_loaded):
        page.goto(f"{address}camera/none")
        page.wait_for_selector("main")
        browser = [each for each in psutil.Process().children(True) if "chrom" in each.name()]

        def cpu_s():
            return np.array([server_cpu_s(), sum(sum(each.cpu_times()[:2]) for each in browser)])

        cpu_before_s, started, figures = cpu_s(), 0, []
        if is_loaded:
            started = page.evaluate(MOVE, address + path)
        else:
            page.goto(address + path, wait_until="commit")
        for elements in (wanted, {"img": pictures}):
            figures += [page.evaluate(WAIT, [elements, started]), *(cpu_s() - cpu_before_s)]
        return figures

    def question(path):
        cpu_before_s, started_s = server_cpu_s(), time.perf_counter()
        assert page.evaluate("async (url) => (await fetch(url)).ok", address + path)
        return time.perf_counter() - started_s, server_cpu_s() - cpu_before_s

    for is_loaded, title in ((True, "From another view"), (False, "Loaded afresh")):
        cpu = "Server's CPU | Browser's CPU"
        print(f"\n| {title} | Answer, s | {cpu} | With all pictures, s | {cpu} |")
        for label, wanted in VIEWS.items():
            report(label, lambda: view(*wanted, is_loaded))  # noqa: B023
    print("\n| Request | Answer, s | Server's CPU |")
    for label, path in QUESTIONS.items():
        report(label, lambda: question(path))  # noqa: B023


def main(stack):
    folder = Path(stack.enter_context(TemporaryDirectory()))
    detector, cameras = open_detector(backend="onnxruntime"), []
    for name in (f"c{number}" for number in range(CAMERAS)):
        database = stack.enter_context(closing(Database(folder / name)))
        camera, events = filled_camera(name, database, detector)
        if not cameras:
            add_history(database, events)
        cameras.append(camera)
    server = stack.enter_context(Server(Site(web={"listen": "0"}), cameras, []))
    chromium = stack.enter_context(sync_playwright()).chromium
    browser = chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
    time_views(browser.new_page(), server.address)


if __name__ == "__main__":
    with ExitStack() as resources:
        main(resources)
