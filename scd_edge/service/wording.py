"""Times, as programs and people are given them."""

from datetime import datetime

from scd_edge.io.sources import Source


def iso_date(unix_time: float) -> str:
    """In local time, with its offset."""
    return datetime.fromtimestamp(unix_time).astimezone().isoformat(timespec="seconds")


def clock(time_s: float, source: Source) -> str:
    """One of a source's times: the date where that is known, or else how far into it."""
    if source.dated:
        return f"{datetime.fromtimestamp(time_s + source.origin_s):%Y-%m-%d %H:%M:%S}"
    return elapsed(time_s)


def elapsed(time_s: float) -> str:
    if time_s < 0:
        return "an earlier run"
    minutes, seconds = divmod(round(time_s, 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02}:{seconds:04.1f}" if hours else f"{minutes}:{seconds:04.1f}"
