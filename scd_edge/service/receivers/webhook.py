"""Each event as a JSON POST."""

import base64
import json
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import quote, unquote

from scd_edge.service.config import WebhookSettings
from scd_edge.service.receivers.alert import Alert, comparison
from scd_edge.service.receivers.delivery import DeliveryError, RefusalError

ANSWER_WITHIN_S = 10.0
# These speak of the request's body, which is all that differs from one event to the next.
REFUSALS = (400, 409, 413, 422)
# These speak of the token or of the server's load, whatever the event. So does any 3xx.
NEVER_THE_LINE = (401, 407, 408, 425, 429, 502, 503, 504)
# Any other answer may be either: a receiver that crashes on one kind of event answers 500.
SUSPECT_4XX_AFTER, SUSPECT_OTHERS_AFTER = 3, 6


class Webhook:
    """It follows no redirect, which would turn the POST into a GET and lose the event."""

    name = "webhook"

    def __init__(self, settings: WebhookSettings) -> None:
        self._url = url = settings.address()
        self._with_picture = settings.picture
        self._path = (
            quote(url._replace(scheme="", netloc="", fragment="").geturl(), "%/?&=:+,;") or "/"
        )
        self._headers = {"Content-Type": "application/json", "User-Agent": "scd-edge"}
        if settings.token:
            self._headers["Authorization"] = f"Bearer {settings.token.get_secret_value().strip()}"
        elif url.username:
            login = unquote(f"{url.username}:{url.password or ''}").encode()
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"

    def open(self) -> None:
        """Each event has a connection of its own."""

    def deliver(self, alert: Alert) -> None:
        line = alert.to_dict()
        if self._with_picture:
            picture = comparison(alert.camera, alert.line)
            line["picture"] = picture and base64.b64encode(picture).decode()
        status = self._post(json.dumps(line))
        if 200 <= status < 300:
            return
        text = f"it answered {status}"
        if status in REFUSALS:
            raise RefusalError(text)
        if status < 400 or status in NEVER_THE_LINE:
            raise DeliveryError(text)
        raise DeliveryError(text, SUSPECT_4XX_AFTER if status < 500 else SUSPECT_OTHERS_AFTER)

    def close(self) -> None:
        """There is nothing to close."""

    def _post(self, body: str) -> int:
        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        try:
            connection = kind(self._url.netloc.rpartition("@")[2], timeout=ANSWER_WITHIN_S)
            connection.connect()
        except (OSError, HTTPException, ValueError) as error:
            raise DeliveryError(_cause(error)) from None
        deadline_s = time.monotonic() + ANSWER_WITHIN_S
        try:
            with closing(connection), _cut_off(connection.sock, deadline_s):
                connection.request("POST", self._path, body, self._headers)
                return connection.getresponse().status
        except (OSError, HTTPException, ValueError) as error:
            is_late = time.monotonic() >= deadline_s
            cause = f"it gave no answer in {ANSWER_WITHIN_S:g} s" if is_late else _cause(error)
            raise DeliveryError(cause, SUSPECT_OTHERS_AFTER) from None


@contextmanager
def _cut_off(connected: socket.socket, deadline_s: float) -> Iterator[None]:
    """A socket's own timeout starts again with each byte, so it does not bound a request."""

    def shut() -> None:
        with suppress(OSError):
            twin.shutdown(socket.SHUT_RDWR)

    with socket.fromfd(connected.fileno(), connected.family, connected.type) as twin:
        timer = threading.Timer(deadline_s - time.monotonic(), shut)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or type(error).__name__
