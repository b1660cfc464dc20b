"""All the cameras of one `scd-run`, with the receivers and the page that they share."""

import logging
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from scd_edge.errors import InputError
from scd_edge.inference.catalogue import state_folder
from scd_edge.io.sources import Source
from scd_edge.io.sources.live import LiveSource
from scd_edge.service import systemd
from scd_edge.service.camera import Camera
from scd_edge.service.config import CameraSettings, Site
from scd_edge.service.loop import Loop
from scd_edge.service.models import Models
from scd_edge.service.receivers.delivery import Courier, Receiver
from scd_edge.service.receivers.stdout import Printer
from scd_edge.service.store.database import Database, camera_folder
from scd_edge.service.store.state import State

log = logging.getLogger(__name__)

STOP_WITHIN_S = 10.0
READERS_STOP_WITHIN_S = 0.5  # one whose camera is silent cannot be hurried


def check_site(site: Site, sources: list[Source]) -> None:
    """Refuse what cannot work, before anything is started."""
    names = Counter(source.name.casefold() for source in sources)
    if twins := [name for name, count in names.items() if count > 1]:
        raise InputError(f"two cameras are named {twins[0]}; name them: --camera NAME=SOURCE")
    if site.state and site.state.expanduser().is_file():
        raise InputError(f"{site.state} is a file; give a folder for the state")
    if site.webhook:
        site.webhook.address()
    if site.mqtt:
        site.mqtt.address()
    if site.web.listen not in (None, "off"):
        from scd_edge.service.web.server import listening_address

        listening_address(site.web)


class Watch(ExitStack):
    """`prepare` takes the stores and the port, or says why it cannot. `run` does the rest."""

    def __init__(self, site: Site, stop: threading.Event) -> None:
        super().__init__()
        self._site, self._stop = site, stop
        self.loops: list[Loop] = []
        self._couriers: list[Courier] = []
        self._page_address: str | None = None

    def prepare(
        self, sources: list[tuple[Source, CameraSettings]], models: Models, save_video: Path | None
    ) -> None:
        listen = self._site.web.listen
        has_page = listen != "off" and (listen or any(source.live for source, _ in sources))
        for source, settings in sources:
            camera = Camera(source, settings, models, self._state(source), self._site.retention)
            video = None
            if save_video:
                from scd_edge.service.annotated_video import AnnotatedVideo

                video = self.enter_context(closing(AnnotatedVideo(save_video, source)))
            else:
                source.needed_side, source.needed_fps = models.working_side, settings.fps
            is_demo = settings.source.get_secret_value() == "demo"
            self.loops.append(Loop(camera, self._stop, video, paced=bool(has_page) and is_demo))
        self._add_receivers([loop.camera for loop in self.loops])
        if has_page:
            from scd_edge.service.web.server import Server

            self._page_address = self.enter_context(Server(self._site, self.loops)).address

    def run(self, reset: bool) -> None:
        """Until every source has ended or `stop` is set. A page outlives its recordings."""
        for loop in self.loops:
            loop.camera.start(reset)
        for thread in (*self._couriers, *self.loops):
            thread.start()
        if self._page_address:
            log.info("live page: %s", self._page_address)
        systemd.notify("READY=1")
        while not self._stop.is_set():
            running = [loop for loop in self.loops if loop.is_alive()]
            if not (running or self._page_address):
                break
            if not any(loop.stalled for loop in running):
                systemd.notify("WATCHDOG=1")
            if running:
                running[0].join(0.5)
            else:
                time.sleep(0.5)
        self._finish()

    def _state(self, source: Source) -> State:
        state = self._site.state or (state_folder() if source.live else None)
        folder = camera_folder(state.expanduser(), source.name) if state else None
        return State(self.enter_context(closing(Database(folder))))

    def _add_receivers(self, cameras: list[Camera]) -> None:
        receivers: list[Receiver] = []
        if self._site.webhook:
            from scd_edge.service.receivers.webhook import Webhook

            receivers.append(Webhook(self._site.webhook))
        if self._site.mqtt:
            from scd_edge.service.receivers.mqtt import Mqtt

            receivers.append(Mqtt(self._site.mqtt, self._site, cameras))
        self._couriers = [Courier(receiver, [c.state for c in cameras]) for receiver in receivers]
        for camera in cameras:
            camera.on_news = Printer(camera.state, camera.source.live).print_waiting

    def _finish(self) -> None:
        systemd.notify("STOPPING=1")
        self._stop.set()
        sources = (loop.camera.source for loop in self.loops)
        live = [source for source in sources if isinstance(source, LiveSource)]
        for source in live:
            source.close()
        readers_deadline_s = time.monotonic() + READERS_STOP_WITHIN_S
        deadline_s = time.monotonic() + STOP_WITHIN_S
        for loop in self.loops:
            loop.join(max(0, deadline_s - time.monotonic()))
        for courier in self._couriers:
            courier.finish()
        for source in live:
            source.wait_until_closed(readers_deadline_s)
        for loop in self.loops:
            if loop.failure:
                raise loop.failure
