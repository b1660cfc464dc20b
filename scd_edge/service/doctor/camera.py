"""The check that a camera opens and gives pictures."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from logging.handlers import BufferingHandler

from scd_edge.errors import InputError
from scd_edge.io.images import size_of
from scd_edge.io.sources import Frame, Source, open_source
from scd_edge.io.sources.live import READ_TIMEOUT_S, LiveSource
from scd_edge.service.doctor.checks import Checks, DegradedError

FRAMES_WANTED = 5
NAME = "camera"  # a source would otherwise take its name from its host


def camera_checks(camera: str) -> Checks:
    return {NAME: partial(_try_out, camera)}


def _try_out(camera: str) -> str:
    source = open_source(camera, name=NAME)
    with _complaints() as complaints:
        sizes = _picture_sizes(source)
    if not sizes:
        cause = complaints[-1].getMessage() if complaints else "it did not answer"
        cause = cause.removeprefix(f"{NAME}: ").removesuffix("; trying again")
        raise InputError(f"no picture came: {cause}")
    result = "{} pictures of {}x{}".format(len(sizes), *sizes[-1])
    if source.decoder:
        result += f", decoding {source.decoder}"
    if source.counts["damaged"] or source.counts["reconnects"]:
        counts = "{damaged} damaged frames and {reconnects} reconnections".format_map(source.counts)
        raise DegradedError(f"{result}, but with {counts}; check its cable or signal")
    return result


def _picture_sizes(source: Source) -> list[tuple[int, int]]:
    """Of the first few pictures, or of those that came before an outage."""
    sizes = []
    try:
        for frame in source.frames():
            if not isinstance(frame, Frame):
                break
            sizes.append(size_of(frame.rgb))
            if len(sizes) == FRAMES_WANTED:
                break
    finally:
        if isinstance(source, LiveSource):
            source.close()
            source.wait_until_closed(time.monotonic() + READ_TIMEOUT_S)
    return sizes


@contextmanager
def _complaints() -> Iterator[list[logging.LogRecord]]:
    """A live source never raises. It logs what went wrong, and tries again."""
    logger, handler = logging.getLogger("scd_edge.io.sources"), BufferingHandler(capacity=1000)
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
