"""Events on stdout, a line each: JSON for programs, or words for people."""

import errno
import json
import sys
import threading
from datetime import datetime

from scd_edge.service.store.state import Line, State

VERBS = {"new": "CHANGE", "update": "grown"}
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_stdout_lock = threading.Lock()


class Printer:
    """Stdout has an outbox like any receiver, so a line that a kill cut off comes at next start."""

    def __init__(self, state: State, live: bool) -> None:
        self._outbox, self._live = state.add_receiver("stdout", threading.Event()), live

    def print_waiting(self) -> None:
        while line := self._outbox.first():
            text = _in_words(line, self._live) if sys.stdout.isatty() else json.dumps(line)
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


def _in_words(line: Line, live: bool) -> str:
    since = clock(line["since"], live)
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
    return f"{clock(line['time'], live)}  {line['camera']}: {news} [{line['id'][:6]}]"


def clock(time_s: float, live: bool) -> str:
    """The time of day for a live source, or the time into a recording."""
    if live:
        return datetime.fromtimestamp(time_s).strftime("%H:%M:%S")
    if time_s < 0:
        return "an earlier run"
    minutes, seconds = divmod(round(time_s, 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02}:{seconds:04.1f}" if hours else f"{minutes}:{seconds:04.1f}"
