"""Dates as cameras write them into names and EXIF. They are local unless they say otherwise.

Impossible ones raise ValueError.
"""

import re
from datetime import datetime, timedelta, timezone

_DAY = r"(?<!\d)(?P<year>(?:19|20)\d\d)\D?(?P<month>\d\d)\D?(?P<day>\d\d)"
# Four bare digits after a date are more often a counter than a time, so 1430 is not 14:30.
_CLOCK = (
    r"(?P<hour>\d\d|(?<!\d)\d(?=\D))(?P<mark>\D|(?=\d{4}))(?P<minute>\d\d)"
    r"(?:(?:(?P=mark)|(?<=h\d\d)m)(?P<second>\d\d))?(?:\.\d+)?"
)
_SUFFIX = (
    r"(?:[ _\u202f]?(?P<half>[ap])m(?![a-z]))?(?:\+(?P<east>\d\d):?(?P<east_minutes>[034][05]))?"
)
_MOMENT = re.compile(rf"{_DAY}\D{{0,4}}{_CLOCK}{_SUFFIX}", re.IGNORECASE | re.ASCII)
_UNIX_TIME = re.compile(r"(?<!\d)(1[2-9]\d{8})\.?(\d{3})?(?!\d)", re.ASCII)


def find_moment(text: str) -> datetime | None:
    """20260301_143000, 2026-03-01T14-30, "2026-03-01 at 2.30.00 PM", a Unix time and the like."""
    if found := _MOMENT.search(text):
        hour = int(found["hour"])
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].lower() == "p")
        moment = _day(found).replace(
            hour=hour, minute=int(found["minute"]), second=int(found["second"] or 0)
        )
        if not found["east"]:
            return moment.astimezone()
        east = timedelta(hours=int(found["east"]), minutes=int(found["east_minutes"]))
        return moment.replace(tzinfo=timezone(east))
    if found := _UNIX_TIME.search(text):
        return datetime.fromtimestamp(float(f"{found[1]}.{found[2] or 0}"), timezone.utc)
    return None


def find_day(text: str) -> datetime | None:
    found = re.search(_DAY, text, re.ASCII)
    return _day(found).astimezone() if found else None


def _day(found: re.Match[str]) -> datetime:
    return datetime(int(found["year"]), int(found["month"]), int(found["day"]))
