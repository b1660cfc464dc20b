"""What the commands share in talking to a person on stderr."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

log = logging.getLogger(__name__)

LOG_PROGRESS_EVERY_S = 30


class _Stderr(logging.Handler):
    """Looks up sys.stderr for each line, because a progress bar replaces it while it runs."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a log on a full disk must not stop the work
            print(self.format(record), file=sys.stderr, flush=True)


def show_log() -> None:
    logger = logging.getLogger("scd_edge")
    logger.handlers = [_Stderr()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def report_error(message: object) -> None:
    log.error("error: %s", " ".join(str(message).splitlines()))


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int, str], None]]:
    """Yield report(done, note). A terminal gets a bar, and a log file a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(
            console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
        ) as bar:
            task = bar.add_task(escape(title), total=total)
            yield lambda done, note: bar.update(
                task, completed=done, description=escape(f"{title} {done}/{total} {note}")
            )
        return

    logged_at = time.monotonic()

    def report(done: int, note: str) -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at > LOG_PROGRESS_EVERY_S:
            logged_at = time.monotonic()
            log.info("%s %d/%d %s", title, done, total, note)

    yield report
