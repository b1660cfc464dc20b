"""Alerts for people, through Apprise: ntfy, Telegram, email, Slack and many more."""

import logging
import re
import threading
from collections import Counter
from collections.abc import Sequence

from apprise import Apprise, AppriseAsset, AppriseResult, NotifyBase, NotifyFormat
from apprise.attachment.memory import AttachMemory
from pydantic import SecretStr

from scd_edge.errors import InputError
from scd_edge.io.sources import demo
from scd_edge.monitor.jpeg import to_jpeg
from scd_edge.service.pictures.comparison import before_and_after
from scd_edge.service.receivers.alert import Alert, comparison
from scd_edge.service.receivers.delivery import DeliveryError

log = logging.getLogger(__name__)

SUSPECT_AFTER = 6
# These speak of the server's load, whatever the message.
BUSY = (408, 429, 500, 502, 503, 504)


class Notifier:
    """One address. Each has its own outbox, so that one that is down repeats nothing at another."""

    def __init__(self, name: str, service: NotifyBase) -> None:
        self.name, self._service = name, service
        self._apprise, self._lock = Apprise(service, asset=service.asset), threading.Lock()
        self._has_complained = False

    def open(self) -> None:
        """Each alert has a connection of its own."""

    def deliver(self, alert: Alert) -> None:
        if alert.is_news:
            with self._lock:  # first, so that a picture does not wait while a mask is added
                picture = self._service.attachment_support and comparison(alert.camera, alert.line)
                text = "\n".join(filter(None, [alert.text, alert.url]))
                self._send_somehow(alert.camera.status().title, text, picture or None)

    def close(self) -> None:
        """There is nothing to close."""

    def send_test(self, box: str) -> None:
        scene, (x, y, width, height) = demo.DemoScene(), demo.BOX_XYWH
        place = (
            x / demo.WIDTH,
            y / demo.HEIGHT,
            (x + width) / demo.WIDTH,
            (y + height) / demo.HEIGHT,
        )
        picture = to_jpeg(before_and_after(scene.draw(0), scene.draw(11), place))
        self._send_somehow(box, f"{box}: this is a test of scd-edge's alerts.", picture)

    def _send_somehow(self, title: str, text: str, picture: bytes | None) -> None:
        """A server that takes no pictures still gets the words."""
        try:
            self._send(title, text, picture)
        except DeliveryError as error:
            if not picture or error.suspect_after is None:
                raise
            self._send(title, text, None)
            if not self._has_complained:
                log.warning("%s: it took an alert only without its picture (%s)", self.name, error)
            self._has_complained = True

    def _send(self, title: str, text: str, picture: bytes | None) -> None:
        with self._apprise.notify(
            text,
            title if self._service.title_maxlen else "",
            body_format=NotifyFormat.TEXT,
            attach=picture and AttachMemory(picture, "change.jpg", "image/jpeg"),
        ) as result:
            if not result:
                raise _failure(result)


def notifiers(addresses: Sequence[SecretStr]) -> list[Notifier]:
    """They are named by their schemes, so an address that is mended still gets what waited."""
    for library in map(logging.getLogger, ("apprise", "urllib3")):  # they quote addresses
        library.handlers, library.propagate = [logging.NullHandler()], False
    asset = AppriseAsset(
        app_id="scd-edge", app_desc="scd-edge", image_url_mask="", image_url_logo=""
    )
    made, counts = [], Counter[str]()
    for number, address in enumerate(addresses, 1):
        url = address.get_secret_value().strip()
        if (service := Apprise.instantiate(url, asset)) is None:
            raise InputError(
                f"notify address {number} is not one that Apprise can use; "
                "see appriseit.com for its service's form, such as ntfys://HOST/TOPIC"
            )
        name = f"notify-{url.partition(':')[0].lower()}"
        counts[name] += 1
        made.append(Notifier(name if counts[name] == 1 else f"{name}-{counts[name]}", service))
    return made


def send_tests(addresses: Sequence[SecretStr], box: str) -> bool:
    """Whether all of them took it."""
    if not addresses:
        raise InputError("there is nobody to send a test to; give --notify, or `notify:` in a file")
    are_well = True
    for notifier in notifiers(addresses):
        try:
            notifier.send_test(box)
            log.info("%s: it took the test", notifier.name)
        except DeliveryError as error:
            log.error("error: %s: %s; check its address and its server", notifier.name, error)
            are_well = False
    return are_well


def _failure(result: AppriseResult) -> DeliveryError:
    """Apprise gives causes only in its log, of which no more than a number may be repeated."""
    said = " ".join(entry.message for entry in result.logs())
    if code := re.search(r"error=([1-5]\d\d)", said):  # ntfy adds two digits to the status
        status = int(code[1])
        return DeliveryError(f"it answered {status}", None if status in BUSY else SUSPECT_AFTER)
    if result.timeout_count or "connection error" in said.lower():
        return DeliveryError("it cannot be reached")
    return DeliveryError("it did not take the alert", SUSPECT_AFTER)
