"""Events on stdout, a line each: JSON for programs, or words for people."""

import errno
import json
import logging
import os
import select
import threading
from collections.abc import Callable

from scd_edge.service.receivers.alert import Alert
from scd_edge.service.receivers.delivery import ClosedError, DeliveryError
from scd_edge.service.store.outbox import LATE_AFTER_S, Line
from scd_edge.service.wording import elapsed

log = logging.getLogger(__name__)

VERBS = {"new": "CHANGE", "update": "update"}
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Printer:
    """It bypasses `sys.stdout`, whose lock a stalled write would hold while Python exits."""

    name = "stdout"

    def __init__(self, descriptor: int, on_closed: Callable[[], None] | None) -> None:
        self._descriptor, self._on_closed = descriptor, on_closed
        self._lock = threading.Lock()
        self._begun: Line | None = None  # a line that a full disk cut off
        self._unwritten = b""

    def open(self) -> None:
        """It is open already."""

    def deliver(self, alert: Alert) -> None:
        line = alert.line
        text = _in_words(line) if os.isatty(self._descriptor) else json.dumps(line)
        with self._lock:
            try:
                self._write_rest()
                if self._begun is not line:
                    self._begun, self._unwritten = line, f"{text}\n".encode(errors="replace")
                    self._write_rest()
                self._begun = None
            except OSError as error:
                if error.errno in DISK_FULL:
                    raise DeliveryError("its disk is full") from None
                if self._on_closed:
                    self._on_closed()
                raise ClosedError("it has been closed") from None

    def close(self) -> None:
        """It stays open."""

    def _write_rest(self) -> None:
        while self._unwritten:
            if not select.select([], [self._descriptor], [], LATE_AFTER_S)[1]:
                log.warning("stdout is not being read; its events wait")
                select.select([], [self._descriptor], [])
            self._unwritten = self._unwritten[os.write(self._descriptor, self._unwritten) :]


def _in_words(line: Line) -> str:
    since = _shown(line, "since")
    if line["kind"] == "camera":
        news = f"cannot see since {since}: {line['state']}"
        news = news if line["type"] == "new" else f"no longer {line['state']}"
    else:
        x0, y0, x1, y1 = line["box"]
        row = ("top", "middle", "bottom")[int(1.5 * (y0 + y1))]
        column = ("left", "centre", "right")[int(1.5 * (x0 + x1))]
        verb = "reminder" if line.get("reminder") else line.get("reason") or VERBS[line["type"]]
        zones = f" in {', '.join(map(repr, line['zones']))}" if line["zones"] else ""
        if line["type"] != "end" and line.get("label"):
            verb += f", {line['label']} {line['direction']}"
        news = f"{verb} at {row} {column}{zones}, {line['area']:.1%} of the view, since {since}"
    return f"{_shown(line, 'time')}  {line['camera']}: {news} [{line['id'][:6]}]"


def _shown(line: Line, key: str) -> str:
    """The date where it is known, or else the time into the recording."""
    date = line.get(f"{key}_iso")
    return date[:19].replace("T", " ") if date else elapsed(line[key])
