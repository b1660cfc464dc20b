"""Delivering each camera's lines to each receiver, at least once and in order."""

import logging
import threading
import time
from collections.abc import Sequence
from typing import Protocol

from scd_edge.service.protocol import CameraHandle
from scd_edge.service.receivers.alert import Alert
from scd_edge.service.store.outbox import Entry

log = logging.getLogger(__name__)

FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 15.0
LONGEST_RESEND_S = 3600.0
FINISH_WITHIN_S = 5.0
LAST_TRIES = 4  # as a run ends


class DeliveryError(Exception):
    """A failure that may pass. Its text never holds an address, which may hold a password.

    After `suspect_after` of them in a row, the fault may lie in the line and not in the receiver.
    """

    def __init__(self, text: str, suspect_after: int | None = None) -> None:
        super().__init__(text)
        self.suspect_after = suspect_after


class RefusalError(DeliveryError):
    """The receiver works, and does not want this line."""


class ClosedError(DeliveryError):
    """The receiver will take nothing more in this run."""


class Receiver(Protocol):
    name: str

    def open(self) -> None: ...

    def deliver(self, alert: Alert) -> None:
        """Return only when the other side has it. Each camera calls from a thread of its own."""

    def close(self) -> None: ...


class Dispatcher:
    """A thread for each pair of camera and receiver, so that no pair waits for another."""

    def __init__(
        self,
        receivers: Sequence[Receiver],
        cameras: Sequence[CameraHandle],
        page: str | None = None,
    ) -> None:
        """`page` is the address with which links begin."""
        self._receivers = receivers
        self._senders = [_Sender(each, camera, page) for each in receivers for camera in cameras]
        self.has_failed = False

    def start(self) -> None:
        for receiver in self._receivers:
            receiver.open()
        for sender in self._senders:
            sender.start()

    def drain(self, stop: threading.Event) -> None:
        """Wait for receivers that are slow, however long, but not for those that fail."""
        for sender in self._senders:
            sender.finish()
        for sender in self._senders:
            while sender.is_alive() and not stop.is_set():
                sender.join(0.2)

    def close(self) -> None:
        """A few more seconds. What is left stays in the store, if there is one."""
        deadline_s = time.monotonic() + FINISH_WITHIN_S
        for sender in self._senders:
            sender.finish()
        for sender in self._senders:
            sender.join(max(0, deadline_s - time.monotonic()))
        for sender in self._senders:
            self.has_failed |= not sender.close()
        for receiver in self._receivers:
            receiver.close()


class _Sender(threading.Thread):
    def __init__(self, receiver: Receiver, camera: CameraHandle, page: str | None) -> None:
        super().__init__(name=f"{receiver.name} for {camera.name}", daemon=True)
        self._receiver, self._camera, self._page = receiver, camera, page
        self._wake, self._finishing = threading.Event(), threading.Event()
        self._outbox = camera.subscribe(receiver.name, self._wake)
        self._is_closed = self._receiver_has_closed = False
        self._probes = 0  # other events' lines that were tried ahead of the first
        # Failures that have proved to be one line's, and the events that were set aside for them.
        self._line_faults, self._suspects = set[str](), set[str]()
        self._resend_after_s, self._resend_at_s = LONGEST_RESEND_S, time.monotonic()

    def run(self) -> None:
        while not self._is_closed:
            self._wake.clear()
            is_last = self._finishing.is_set()
            if time.monotonic() >= self._resend_at_s and not is_last:
                self._resend_suspects()
            if self._outbox.first():
                if not self._send_first():
                    return
            elif is_last:
                return
            else:
                self._wake.wait(self._resend_at_s - time.monotonic())

    def finish(self) -> None:
        self._finishing.set()
        self._wake.set()

    def close(self) -> bool:
        """Say what was not delivered. False if any of it is lost."""
        self._is_closed, outbox = True, self._outbox
        if outbox.dropped:
            log.error("error: %s: its outbox dropped %d lines", self.name, outbox.dropped)
        if left := len(outbox) + len(outbox.refused()):
            fate = "they stay in the store" if outbox.is_stored else "with no --state they are lost"
            log.warning("%s: %d events were not delivered; %s", self.name, left, fate)
        return not (self._receiver_has_closed or outbox.dropped or (left and not outbox.is_stored))

    def _send_first(self) -> bool:
        """Try until the first line is out of the way. False if the run must end without it."""
        tries, last_tries, wait_s = 0, 0, FIRST_RETRY_S
        self._probes = 0
        while entry := self._outbox.first():
            tries, last_tries = tries + 1, last_tries + self._finishing.is_set()
            error, is_final = self._try(entry), last_tries == LAST_TRIES
            if error and error.suspect_after is not None:
                is_due = is_final or tries >= error.suspect_after or str(error) in self._line_faults
                error = self._try_beside_another(entry, error) if is_due else error
            if self._is_closed:
                return False
            if error is None or isinstance(error, RefusalError):
                self._settle(entry, error)
                break
            if self._outbox.trouble != str(error):
                log.warning("%s: %s; its events wait", self.name, error)
            self._outbox.trouble = str(error)
            self._receiver_has_closed = isinstance(error, ClosedError)
            is_for_next_run = last_tries and self._outbox.is_stored and error.suspect_after is None
            if is_final or is_for_next_run or self._receiver_has_closed:
                return False
            if last_tries:
                time.sleep(FIRST_RETRY_S * last_tries)
            else:
                self._finishing.wait(wait_s)
            wait_s = min(2 * wait_s, LONGEST_RETRY_S)
        return True

    def _try(self, entry: Entry) -> DeliveryError | None:
        try:
            self._receiver.deliver(Alert(entry.line, self._camera, self._page))
        except DeliveryError as error:
            return error
        return None

    def _try_beside_another(self, entry: Entry, error: DeliveryError) -> DeliveryError | None:
        """The fault is the line's if it fails just before and just after another is taken."""
        if entry.refusal == str(error):  # that has been shown before
            self._suspects.add(entry.event)
            return RefusalError(str(error))
        others = [e for e in self._outbox.first_of_each_event() if e.event != entry.event]
        if not others:
            return error
        other = others[self._probes % len(others)]  # the next in line first, to keep the order
        self._probes += 1
        if self._try(other):
            return error
        again = self._try(entry)
        if str(again) != str(error) or self._is_closed:
            return again  # the other line went out of turn, so it comes again in its turn
        self._outbox.delivered(other)
        self._line_faults.add(str(error))
        self._suspects.add(entry.event)
        self._resend_after_s = LONGEST_RETRY_S
        self._resend_at_s = min(self._resend_at_s, time.monotonic() + self._resend_after_s)
        return RefusalError(str(error))

    def _settle(self, entry: Entry, refusal: DeliveryError | None) -> None:
        if self._outbox.trouble:
            log.info("%s: it takes events again", self.name)
        self._outbox.trouble = None
        if refusal is None:
            self._outbox.delivered(entry)
            return
        if entry.refusal is None:
            log.warning(
                "%s: %s, so the %r line of event %s is set aside; the page can send it again",
                self.name,
                refusal,
                entry.line["type"],
                entry.event,
            )
        self._outbox.set_aside(entry, str(refusal))

    def _resend_suspects(self) -> None:
        """The receiver never said that it does not want them, so they are tried ever less often."""
        suspects, self._suspects = self._suspects, set()
        self._outbox.resend(suspects)
        self._resend_after_s = min(2 * self._resend_after_s, LONGEST_RESEND_S)
        self._resend_at_s = time.monotonic() + self._resend_after_s
