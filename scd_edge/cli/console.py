"""What the commands share in talking to a person on stderr."""

import logging
import os
import select
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

log = logging.getLogger(__name__)

LOG_PROGRESS_EVERY_S = 30
MAX_WAITING_LOG_LINES = 1000
FLUSH_LOG_WITHIN_S = 2.0


class _Stderr(logging.Handler):
    """Looks up sys.stderr for each line, because a progress bar replaces it while it runs."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a log on a full disk must not stop the work
            print(self.format(record), file=sys.stderr, flush=True)


class _BackgroundStderr(logging.Handler):
    """Writes from its own thread. It bypasses `sys.stderr`, whose lock an exit would wait for."""

    def __init__(self) -> None:
        super().__init__()
        self._lines, self._dropped = deque[str](), 0
        self._changed = threading.Condition()
        threading.Thread(target=self._write_lines, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        with self._changed:
            if len(self._lines) >= MAX_WAITING_LOG_LINES:
                del self._lines[1]  # the first is being written
                self._dropped += 1
            self._lines.append(text)
            self._changed.notify_all()

    def flush(self) -> None:
        """`logging` calls this at exit."""
        with self._changed:
            self._changed.wait_for(lambda: not self._lines, FLUSH_LOG_WITHIN_S)

    def _write_lines(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._lines)
                text, dropped, self._dropped = self._lines[0], self._dropped, 0
            gap = f"{dropped} lines of this log were dropped, unread\n" if dropped else ""
            content = f"{gap}{text}\n".encode(errors="backslashreplace")
            with suppress(OSError):  # a log on a full disk must not stop the work
                while content:
                    select.select([], [2], [])
                    content = content[os.write(2, content) :]
            with self._changed:
                self._lines.popleft()
                self._changed.notify_all()


def log_in_background() -> None:
    """From now on nothing waits for stderr's reader: not our log, a library's, or a warning."""
    if sys.stderr:
        logging.getLogger("scd_edge").handlers = logging.root.handlers = [_BackgroundStderr()]
        logging.captureWarnings(True)


def show_log() -> None:
    logger = logging.getLogger("scd_edge")
    logger.handlers = [_Stderr()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def report_error(message: object) -> None:
    log.error("error: %s", " ".join(str(message).splitlines()))


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Callable[[int, str], None]]:
    """Yield report(done, note). A terminal gets a bar, and a log file a line now and then."""
    out_of = "" if total is None else f"/{total}"
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(
            console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
        ) as bar:
            task = bar.add_task(escape(title), total=total)
            yield lambda done, note: bar.update(
                task, completed=done, description=escape(f"{title} {done}{out_of} {note}")
            )
        return

    logged_at = time.monotonic()

    def report(done: int, note: str) -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at > LOG_PROGRESS_EVERY_S:
            logged_at = time.monotonic()
            log.info("%s %d%s %s", title, done, out_of, note)

    yield report
