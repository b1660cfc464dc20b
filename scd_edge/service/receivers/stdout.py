"""Events on stdout, a line each: JSON for programs, or words for people."""

import errno
import json
import sys
import threading

from scd_edge.service.protocol import CameraHandle
from scd_edge.service.store.outbox import Line
from scd_edge.service.wording import elapsed

VERBS = {"new": "CHANGE", "update": "grown"}
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_stdout_lock = threading.Lock()


class Printer:
    """Stdout has an outbox like any receiver, so a line that a kill cut off comes at next start."""

    def __init__(self, camera: CameraHandle) -> None:
        self._outbox = camera.subscribe("stdout", threading.Event())

    def print_waiting(self) -> None:
        while line := self._outbox.first():
            text = _in_words(line) if sys.stdout.isatty() else json.dumps(line)
            try:
                with _stdout_lock:
                    sys.stdout.flush()  # fails again while a line is stuck in the buffer
                    sys.stdout.write(f"{text}\n")
                    sys.stdout.flush()
            except OSError as error:
                if error.errno in DISK_FULL:
                    return
                raise
            self._outbox.delivered()


def _in_words(line: Line) -> str:
    since = _shown(line, "since")
    if line["kind"] == "camera":
        news = f"cannot see since {since}: {line['state']}"
        news = news if line["type"] == "new" else f"no longer {line['state']}"
    else:
        x0, y0, x1, y1 = line["box"]
        row = ("top", "middle", "bottom")[int(1.5 * (y0 + y1))]
        column = ("left", "centre", "right")[int(1.5 * (x0 + x1))]
        verb = line.get("reason") or VERBS[line["type"]]
        zones = f" in {', '.join(map(repr, line['zones']))}" if line["zones"] else ""
        news = f"{verb} at {row} {column}{zones}, {line['area']:.1%} of the view, since {since}"
    return f"{_shown(line, 'time')}  {line['camera']}: {news} [{line['id'][:6]}]"


def _shown(line: Line, key: str) -> str:
    """The date where it is known, or else the time into the recording."""
    date = line.get(f"{key}_iso")
    return date[:19].replace("T", " ") if date else elapsed(line[key])
