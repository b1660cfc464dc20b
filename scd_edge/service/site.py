"""All the cameras of one `scd-run`, with the receivers and the page that they share."""

import logging
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from scd_edge.detection.detector import Detector
from scd_edge.errors import InputError, ScdError, StoreError
from scd_edge.inference.catalogue import state_folder
from scd_edge.io.sources import Source, is_path
from scd_edge.io.sources.live import LiveSource
from scd_edge.service import systemd
from scd_edge.service.camera import Camera
from scd_edge.service.config import CameraSettings, Site
from scd_edge.service.heap import Heap
from scd_edge.service.loop import Loop
from scd_edge.service.receivers.delivery import Dispatcher, Receiver
from scd_edge.service.receivers.stdout import Printer
from scd_edge.service.store.database import Database
from scd_edge.service.store.folders import Owner, camera_folder, claim
from scd_edge.service.store.state import State

log = logging.getLogger(__name__)

STOP_WITHIN_S = 10.0
READERS_STOP_WITHIN_S = 0.5  # one whose camera is silent cannot be hurried


@dataclass(frozen=True)
class CameraSpec:
    source: Source
    settings: CameraSettings
    is_named: bool  # by its user, who thereby says which state is its own

    @property
    def owner(self) -> Owner:
        text = self.settings.source.get_secret_value()
        by_path = not (self.is_named or self.source.live) and is_path(text)
        return Owner(self.source.name, str(Path(text).resolve()) if by_path else None)


def check_site(site: Site, sources: list[Source]) -> None:
    """Refuse what cannot work, before anything is started."""
    names = Counter(source.name.casefold() for source in sources)
    if twins := [name for name, count in names.items() if count > 1]:
        raise InputError(f"two cameras are named {twins[0]}; name them: --camera NAME=SOURCE")
    if site.state and site.state.expanduser().is_file():
        raise InputError(f"{site.state} is a file; give a folder for the state")
    if site.notify:
        from scd_edge.service.receivers.notify import notifiers

        notifiers(site.notify)
    if site.webhook:
        site.webhook.address()
    if site.mqtt:
        site.mqtt.address()
    if site.web.listen not in (None, "off"):
        from scd_edge.service.web.server import listening_address

        listening_address(site.web)


class Service(ExitStack):
    """`prepare` takes the stores and the port, or says why it cannot. `run` does the rest.

    A camera that fails stops no other. The run ends with an error when all of them have failed.
    """

    def __init__(self, site: Site, stop: threading.Event) -> None:
        super().__init__()
        self._site, self._stop, self._heap = site, stop, Heap()
        self.loops: list[Loop] = []
        self._failed: set[str] = set()
        self._databases: list[Database] = []
        self._dispatcher = Dispatcher([], [])
        self._page_address: str | None = None

    @property
    def has_failed(self) -> bool:
        return bool(self._failed) or self._dispatcher.has_failed

    def prepare(
        self,
        specs: list[CameraSpec],
        detector: Detector,
        save_video: Path | None,
        reset: bool,
    ) -> None:
        listen = self._site.web.listen
        has_page = listen != "off" and (listen or any(spec.source.live for spec in specs))
        for spec in specs:
            source, settings = spec.source, spec.settings
            try:
                state = self._state(source, spec.owner)
            except StoreError as error:
                if len(self._failed) + 1 == len(specs):
                    raise
                self._note_failure(source.name, error)
                continue
            if not (state.database.folder or has_page):  # nobody could ever see them
                settings = settings.model_copy(update={"clips": False})
            camera, video = Camera(source, settings, detector, state, self._site.retention), None
            if save_video:
                from scd_edge.service.annotated_video import AnnotatedVideo

                video = self.enter_context(closing(AnnotatedVideo(save_video, source)))
            else:
                source.needed_side = camera.monitor.models.working_side
                source.keep_pace(camera.pace)
            paced = bool(has_page) and settings.source.get_secret_value() == "demo"
            self.loops.append(Loop(camera, self._stop, video, paced, reset))
        cameras = [loop.camera for loop in self.loops]
        if has_page:
            from scd_edge.service.web.server import Server

            server = Server(self._site, cameras, unwatched=sorted(self._failed))
            self._page_address = self.enter_context(server).address
        self._add_receivers(cameras)

    def run(self) -> None:
        """Until every source has ended or `stop` is set. A page outlives its recordings."""
        self._dispatcher.start()
        for loop in self.loops:
            loop.start()
        if self._page_address:
            log.info("live page: %s", self._page_address)
        systemd.notify("READY=1")
        cameras = [loop.camera for loop in self.loops]
        while not (self._stop.is_set() or all(camera.failure for camera in cameras)):
            running = [loop for loop in self.loops if loop.is_alive()]
            if not (running or self._page_address):
                break
            self._note_failures()
            self._heap.trim_when_due()
            if not any(camera.stalled for camera in cameras):
                systemd.notify("WATCHDOG=1")
            if running:
                running[0].join(0.5)
            else:
                time.sleep(0.5)
        if not any(camera.source.live for camera in cameras):
            self._dispatcher.drain(self._stop)
        self._finish()

    def _state(self, source: Source, owner: Owner) -> State:
        state = self._site.state or (state_folder() if source.live else None)
        if not state:
            return State(self.enter_context(closing(Database(None))))
        try:
            folder = camera_folder(state.expanduser(), owner)
            self._databases.append(database := self.enter_context(closing(Database(folder))))
            claim(folder, owner)
        except OSError as error:
            raise StoreError(
                f"cannot use {error.filename or state}: {error.strerror}; "
                "check the path, rights and space"
            ) from None
        return State(database)

    def _add_receivers(self, cameras: list[Camera]) -> None:
        receivers: list[Receiver] = []
        if self._site.notify:
            from scd_edge.service.receivers.notify import notifiers

            receivers += notifiers(self._site.notify)
        if self._site.webhook:
            from scd_edge.service.receivers.webhook import Webhook

            receivers.append(Webhook(self._site.webhook))
        if self._site.mqtt:
            from scd_edge.service.receivers.mqtt import Mqtt

            receivers.append(Mqtt(self._site.mqtt, self._site, cameras, sorted(self._failed)))
        if sys.stdout:  # a closed pipe ends a run that has nobody else to tell
            receivers.append(Printer(sys.stdout.fileno(), None if receivers else self._stop.set))
        page = self._page_address and (self._site.web.url or self._page_address)
        self._dispatcher = Dispatcher(receivers, cameras, page)

    def _note_failures(self) -> None:
        for camera in (loop.camera for loop in self.loops):
            if isinstance(camera.failure, ScdError):
                self._note_failure(camera.name, camera.failure)

    def _note_failure(self, name: str, error: ScdError) -> None:
        if name not in self._failed:
            log.error("error: %s is not being watched: %s", name, error)
        self._failed.add(name)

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
        self._dispatcher.close()
        for source in live:
            source.wait_until_closed(readers_deadline_s)
        failures = [loop.camera.failure for loop in self.loops if loop.camera.failure]
        for failure in failures:
            if len(failures) == len(self.loops) or not isinstance(failure, ScdError):
                raise failure
        self._note_failures()
        for database in self._databases:
            database.flush(now=True)
        if lossy := [database for database in self._databases if database.unstored]:
            raise StoreError(
                f"{sum(database.unstored for database in lossy)} writes to {lossy[0].folder} "
                "could not be stored, and are lost; make room on its disk"
            )
