"""Telling systemd how the service is doing, where there is a systemd to tell."""

import os
import socket
from contextlib import suppress


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
            connection.setblocking(False)
            # An @ stands for the NUL that starts an abstract socket's name.
            connection.sendto(
                message.encode(), "\0" + address[1:] if address[0] == "@" else address
            )
