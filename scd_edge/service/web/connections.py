"""Keeping the page's connections few and brief, for they share open files with the cameras."""

import asyncio
import logging
import resource
import socket
import time
from collections import Counter
from functools import cache

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 128
CLIENT_WITHIN_S = 20.0  # to read one answer and send the next request


def connection_limit() -> int:
    return max(8, min(MAX_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 8))


class Connection(H11Protocol):
    """When there are too many, an old one makes way, so that idle ones lock nobody out."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()
        held = [c for c in self.connections if isinstance(c, Connection) and c._timer]
        if len(held) > connection_limit():
            _warn_once()
            idle = [each for each in held if not each._waits_for_us()]
            hosts = Counter(each._host for each in idle)
            min(idle, key=lambda each: (-hosts[each._host], each._since_s))._drop()

    def on_response_complete(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._start_timer()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    @property
    def _host(self) -> str | None:
        return self.client[0] if self.client else None

    def _waits_for_us(self) -> bool:
        """Its request is whole and has no answer yet. Erasing under a mask can take minutes."""
        cycle = self.cycle
        is_asking = cycle and not (cycle.more_body or cycle.response_started)
        return bool(is_asking) and not self.transport.get_write_buffer_size()

    def _start_timer(self) -> None:
        self._since_s = time.monotonic()
        self._timer: asyncio.TimerHandle | None = self.loop.call_later(
            CLIENT_WITHIN_S, lambda: self._start_timer() if self._waits_for_us() else self._drop()
        )

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _drop(self) -> None:
        self._stop_timer()
        self.transport.abort()


class QueueingServer(uvicorn.Server):
    """asyncio takes `backlog` both for the kernel's queue and for how many to accept at once.

    The second must be small, for each holds a file before it is counted. The first costs none.
    """

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self.config.backlog = max(1, connection_limit() // 16)
        await super().startup(sockets)
        for listener in sockets or []:
            listener.listen(socket.SOMAXCONN)


@cache
def _warn_once() -> None:
    log.warning("the page has over %d connections, and closes idle ones", connection_limit())
