"""Delivering each camera's lines to a receiver, at least once and in order."""

import logging
import threading
from collections.abc import Sequence
from typing import Protocol

from scd_edge.service.protocol import CameraHandle
from scd_edge.service.store.outbox import Line

log = logging.getLogger(__name__)

FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 15.0
FINISH_WITHIN_S = 5.0


class DeliveryError(Exception):
    """Its text never holds an address, which may hold a password."""


class Receiver(Protocol):
    name: str

    def open(self) -> None: ...

    def deliver(self, line: Line) -> None:
        """Return only when the other side has it."""

    def close(self) -> None: ...


class Dispatcher(threading.Thread):
    def __init__(self, receiver: Receiver, cameras: Sequence[CameraHandle]) -> None:
        super().__init__(name=receiver.name, daemon=True)
        self._receiver = receiver
        self._wake, self._finishing = threading.Event(), threading.Event()
        self._outboxes = [camera.subscribe(receiver.name, self._wake) for camera in cameras]

    def run(self) -> None:
        self._receiver.open()
        wait_s, complaint = FIRST_RETRY_S, None
        while True:
            self._wake.clear()
            is_last = self._finishing.is_set()
            try:
                self._deliver_waiting()
            except DeliveryError as error:
                if complaint != str(error):
                    log.warning("%s: %s; its events wait", self.name, error)
                complaint, wait_s = str(error), min(2 * wait_s, LONGEST_RETRY_S)
                self._finishing.wait(wait_s)
            else:
                if complaint:
                    log.info("%s: the waiting events were delivered", self.name)
                wait_s, complaint = FIRST_RETRY_S, None
                if not is_last:
                    self._wake.wait()
            if is_last:
                return

    def finish(self) -> None:
        """One last try. What is left stays in the store, if there is one."""
        self._finishing.set()
        self._wake.set()
        waiting = None
        while self.is_alive() and waiting != (waiting := self._waiting()):
            self.join(FINISH_WITHIN_S)
        self._receiver.close()
        if waiting := self._waiting():
            log.warning("%s: %d events were not delivered", self.name, waiting)

    def _waiting(self) -> int:
        return sum(map(len, self._outboxes))

    def _deliver_waiting(self) -> None:
        while lines := [(line, box) for box in self._outboxes if (line := box.first())]:
            line, outbox = min(lines, key=lambda pair: pair[0]["time"])
            self._receiver.deliver(line)
            outbox.delivered()
