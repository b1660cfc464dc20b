"""Where the page listens, and the thread that serves it."""

import ipaddress
import re
import socket
import threading
from collections.abc import Sequence

import uvicorn

from scd_edge.errors import InputError
from scd_edge.service.config import Site, WebSettings
from scd_edge.service.protocol import CameraHandle
from scd_edge.service.web.api import create_app
from scd_edge.service.web.connections import Connection, QueueingServer
from scd_edge.service.web.guard import Guard

LOOPBACK, USUAL_PORT = "127.0.0.1", 8654
PORTS_TRIED = 32


def listening_address(settings: WebSettings) -> tuple[str, int | None]:
    """The host, and the port if one was asked for."""
    if settings.listen is None:
        return LOOPBACK, None
    found = re.fullmatch(r"(?:\[(.+)\]:|([^:]*):)?([0-9]{1,5})", settings.listen)
    if not found or int(found[3]) > 65535:
        raise InputError("the page's address cannot be read; give HOST:PORT, PORT or off")
    host = found[1] or found[2] or LOOPBACK
    if not (settings.token or _is_loopback(host)):
        raise InputError(
            f"a page on {host} can be reached by others, and needs a token; "
            "set SCD_TOKEN to a secret of 12 or more characters"
        )
    return host, int(found[3])


class Server:
    def __init__(
        self, site: Site, cameras: Sequence[CameraHandle], unwatched: Sequence[str]
    ) -> None:
        host, port = listening_address(site.web)
        listener = _listen(host, port)
        shown = socket.gethostname() if host in ("0.0.0.0", "::") else host
        shown = f"[{shown}]" if ":" in shown else shown
        self.address = f"http://{shown}:{listener.getsockname()[1]}/"
        token = site.web.token.get_secret_value() if site.web.token else None
        config = uvicorn.Config(
            Guard(create_app(site.name, cameras, unwatched), token, host),
            http=Connection,
            log_config=None,
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        self._server = QueueingServer(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)

    def __enter__(self) -> "Server":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join(5)


def _listen(host: str, port: int | None) -> socket.socket:
    """With no port asked for, several scd-runs on one machine each take the next that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    ports = [*range(USUAL_PORT, USUAL_PORT + PORTS_TRIED), 0] if port is None else [port]
    for candidate in ports:
        try:
            return socket.create_server((host, candidate), family=family)
        except OSError as error:
            cause = (error.strerror or "").split(" (")[0]
    raise InputError(f"the page cannot listen on {host}:{port} ({cause}); choose another --listen")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
