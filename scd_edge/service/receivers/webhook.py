"""Each event as a JSON POST."""

import base64
import json
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import quote, unquote

from scd_edge.service.config import WebhookSettings
from scd_edge.service.receivers.delivery import DeliveryError
from scd_edge.service.store.outbox import Line

TIMEOUT_S = 10


class Webhook:
    """It follows no redirect, which would turn the POST into a GET and lose the event."""

    name = "webhook"

    def __init__(self, settings: WebhookSettings) -> None:
        self._url = url = settings.address()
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

    def deliver(self, line: Line) -> None:
        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        try:
            connection = kind(self._url.netloc.rpartition("@")[2], timeout=TIMEOUT_S)
            try:
                connection.request("POST", self._path, json.dumps(line), self._headers)
                status = connection.getresponse().status
            finally:
                connection.close()
        except (OSError, HTTPException, ValueError) as error:
            raise DeliveryError(getattr(error, "strerror", None) or type(error).__name__) from None
        if not 200 <= status < 300:
            raise DeliveryError(f"it answered {status}")

    def close(self) -> None:
        """There is nothing to close."""
