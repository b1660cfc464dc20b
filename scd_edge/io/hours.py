"""Hours of the week, written as "18:00-08:00", "sat,sun" or "mon-fri 09:00-17:30"."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY_MIN, WEEK_MIN = 1440, 7 * 1440
_TIME = r"(\d\d?)[:.]([0-5]\d)"
_PERIOD = re.compile(rf"([a-z,\- ]*?) ?(?:{_TIME}-{_TIME})?")
_FORM = "write hours as 18:00-08:00, sat-sun or mon-fri 09:00-17:30"


def is_within(periods: Sequence[str], date: datetime) -> bool:
    minute = date.weekday() * DAY_MIN + date.hour * 60 + date.minute
    spans = (span for period in periods for span in spans_of(period))
    return any((minute - start) % WEEK_MIN < length for start, length in spans)


@lru_cache(maxsize=1024)
def spans_of(period: str) -> tuple[tuple[int, int], ...]:
    """Starts and lengths, in minutes from Monday. One that passes midnight is its first day's."""
    text = re.sub(r" ?[-\N{EN DASH}] ?", "-", " ".join(period.lower().split()))
    if not (text and (found := _PERIOD.fullmatch(text))):
        raise ValueError(_FORM)
    h0, m0, h1, m1 = map(int, found.groups()[1:]) if found[2] else (0, 0, 24, 0)
    start, end = 60 * h0 + m0, 60 * h1 + m1
    if start >= DAY_MIN or end > DAY_MIN or start == end:
        raise ValueError("give two different times, from 00:00 to 24:00")
    length = (end - start) % DAY_MIN or DAY_MIN
    return tuple((day * DAY_MIN + start, length) for day in _days(found[1] or "mon-sun"))


def _days(text: str) -> list[int]:
    days = []
    for part in text.split(","):
        first, is_range, last = part.strip().partition("-")
        start, end = _day(first), _day(last if is_range else first)
        days += [(start + step) % 7 for step in range((end - start) % 7 + 1)]
    return days


def _day(name: str) -> int:
    for number, day in enumerate(DAYS):
        if len(name) >= 3 and day.startswith(name):
            return number
    raise ValueError(_FORM)
