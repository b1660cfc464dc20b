"""Real cameras and a server in the test's own process, and ways to use the page as people do."""

import io
import json
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import numpy as np
from media import BOX
from PIL import Image
from servers import Client, Yard

from scd_edge.io.sources.demo import DemoScene
from scd_edge.monitor import ChangeEvent
from scd_edge.monitor.jpeg import to_jpeg
from scd_edge.service.camera import Camera
from scd_edge.service.config import CameraSettings, Retention, Site
from scd_edge.service.store.database import Database
from scd_edge.service.store.state import State, StoredEvent
from scd_edge.service.web.server import Server

HOUR_S = 3600
SET_HIDDEN = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def pixel(page, x, y, of=".view"):
    place = page.locator(of).bounding_box()
    return place["x"] + x * place["width"], place["y"] + y * place["height"]


def drag(page, start, end, of=".view"):
    page.locator(of).scroll_into_view_if_needed()
    page.mouse.move(*pixel(page, *start, of))
    page.mouse.down()
    page.mouse.move(*pixel(page, *end, of), steps=3)
    page.mouse.up()


def is_card(element, x, y):
    """Whether the screen shows the brown box at this place in an element, and not grey paving."""
    shot = Image.open(io.BytesIO(element.screenshot()))
    red, _, blue, *_ = shot.getpixel((int(x * shot.width), int(y * shot.height)))
    return red - blue > 30


class Dated(DemoScene):
    dated, origin_s = True, 0


class Watched:
    """A camera on the drawn yard, whose clock starts an hour ago."""

    def __init__(self, name, database, detector, **settings):
        self.state, self.yard, self.time = State(database), Yard(), time.time() - HOUR_S
        settings = CameraSettings(source="demo", dwell=2, **settings)
        self.camera = Camera(Dated(name), settings, detector, self.state, Retention())
        self.camera.start()

    def see(self, frames=1, box=None):
        self.yard.box = self.yard.box if box is None else box
        for _ in range(frames):
            self.time += 1
            self.camera.see(self.time, self.yard.frame())

    def see_until(self, status, box=None):
        for _ in range(30):
            self.see(1, box)
            if self.camera.status().report.status == status:
                return
        raise AssertionError(f"it never became {status}")

    def remember(self, times, direction="appeared", zones=()):
        """Stores a change that began at each time and lasted a minute. Returns their ids."""
        name, picture, events = self.camera.name, to_jpeg(self.yard.frame()[::4, ::4]), []
        for since in times:
            id_, end, cells = f"{name}-{since:.0f}", since + 60, np.ones((1, 1), bool)
            event = ChangeEvent(
                "end", id_, name, since, end, BOX, 0.01, zones, "restored", cells, direction
            )
            events.append(StoredEvent(event.to_dict(), None, since, end))
        ids = [event.line["id"] for event in events]
        self.state.commit(events, dict.fromkeys(ids, (picture, picture)))
        return ids


class PageSite(ExitStack, Client):
    def __init__(self, folder, detector):
        super().__init__()
        self._folder, self._detector, self._port = folder, detector, 0
        self.watched, self._serving = {}, self.enter_context(ExitStack())

    def add(self, name, **settings):
        database = self.enter_context(closing(Database(self._folder / name)))
        self.watched[name] = Watched(name, database, self._detector, **settings)
        return self.watched[name]

    def serve(self, token=None):
        """After the first time this is a restart, at the same address."""
        self.stop()
        site = Site(name="shop", web={"listen": str(self._port), "token": token})
        server = Server(site, [each.camera for each in self.watched.values()], [])
        self.page, self._token = self._serving.enter_context(server).address, token
        self._port = urlsplit(self.page).port

    def stop(self):
        self._serving.close()

    def ask(self, path):
        status, content = self.request(path)
        assert status == 200, content
        return json.loads(content)
