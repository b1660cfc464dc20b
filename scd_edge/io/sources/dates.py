"""Dates and times as recorders write them into the names of files and folders."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Literal, NamedTuple

from scd_edge.io.sources.folder_settings import DateOrder

# What is looked for. The later ones are more easily mistaken for something else.
Form = Literal["full", "short year", "bare clock", "day", "clock", "short day"]
DAY_S = 86400
EPOCH = datetime(1970, 1, 1)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_HALF = r"[ap]\.?m(?![a-z])"
_ZONE = (
    rf"(?:[ _\u202f-]?(?P<half>{_HALF}))?(?:[ _]?(?:(?:utc|gmt)?(?P<sign>[-+])"
    r"(?P<zone_hours>0\d|1[0-4])(?:[:_-]?(?P<zone_minutes>00|30|45)|(?<=\+\d\d))(?!\d)"
    r"|(?P<utc>z|utc)(?![a-z0-9])))?"
)
_HOUR_MINUTE = r"(?<!\d)(?P<hour>\d\d?)(?P<mark>\D)(?P<minute>\d\d)"
_FRACTION = r"(?:[.,]\d+|[-_]\d{3}(?=z))?"
_MARKED = rf"{_HOUR_MINUTE}(?:(?P=mark)|(?<=h\d\d)m)(?P<second>\d\d)s?{_FRACTION}{_ZONE}"
_MARKED_MINUTES = rf"{_HOUR_MINUTE}(?!\d){_ZONE}"
_BARE = rf"(?P<bare>(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)){_FRACTION}{_ZONE}"
_BARE_ALONE = rf"(?<!\d)(?=\d{{6}}(?:\d{{3}})?(?!\d)){_BARE}"
_BARE_MINUTES = rf"(?P<bare>(?P<hour>\d\d)(?P<minute>\d\d))(?!\d){_ZONE}"
_NEXT = rf"(?:[ _-](?P<half_first>{_HALF})[ _-]?|\D{{0,4}})"
_LATER = r"(?!\d).*?(?=[^/]*$)"  # anywhere after the date, in the file's own name
_RECORDERS = (
    # Frigate: 2026-03-01/14/porch/30.05
    rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)/(?P<hour>\d\d)/(?P<utc>[^/]+)/"
    r"(?P<minute>\d\d)\.(?P<second>\d\d)(?:_\w+)?$",
    # Pixel phones
    rf"(?P<utc>PXL)_{_YEAR}(?P<month>\d\d)(?P<day>\d\d)_"
    r"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)",
    # ZoneMinder's deep storage: 26/03/01/14/30/05/00001-capture
    r"(?<!\d)(?P<year>\d\d)/(?P<month>\d\d)/(?P<day>\d\d)/"
    r"(?P<hour>\d\d)/(?P<minute>\d\d)/(?P<second>\d\d)/\d+-(?:capture|video)",
)
# Dahua's 001/jpg/14/30/05[M] and 001/jpg/14/30.05[M], and others with a folder for each hour.
_BY_HOUR = r"/(?:[^/]+/)*?(?P<hour>\d\d)/(?:[^/]+/)??(?P<minute>\d\d)\D(?P<second>\d\d)(?!\d)[^/]*$"
# In seconds, milliseconds, microseconds or nanoseconds.
_UNIX_TIME = r"(?<!\d)(?P<unix>1[2-9]\d{8})(?P<fraction>\.\d+|(?:\d{3}){0,3})(?!\d)"
_FIELDS = ("year", "month", "day", "hour", "minute", "second", "unix", "fraction")


class Stamp(NamedTuple):
    """What one name says."""

    clock: datetime | None  # as written, with no zone; None if there is no such date or time
    offset_s: int | None = None  # east of UTC; None is local time
    span_s: float = 1  # how much later the frame may be: a second, a minute or a day
    bare: int | None = None  # the time as one number, if it could as well be a counter
    before: str = ""  # the rest of the path up to the time's end, which tells cameras apart
    after: str = ""


def read_stamp(parts: Sequence[str], form: Form, order: DateOrder) -> Stamp | None:
    """Read a path's parts, less its suffix. The date nearest the file's own name wins."""
    patterns = _patterns(form, order)
    for count in range(1, 2 if form in ("clock", "short day") else len(parts) + 1):
        text = "/".join(parts[-count:])
        for pattern in patterns:
            if found := pattern.search(text):
                return _stamp(found, "".join(f"{part}/" for part in parts[:-count]))
    return None


def looks_timed(name: str) -> bool:
    """Whether a person would say that this name holds a date or a time, in whatever form."""
    return bool(re.search(r"(?<!\d)(\d\d?([-.:])\d\d\2\d\d|[1-9]\d{11,})(?!\d)", name))


@cache
def _patterns(form: Form, order: DateOrder) -> list[re.Pattern[str]]:
    def joined(dates: list[str], *endings: str) -> list[str]:
        return [date + ending for ending in endings for date in dates]

    dates, short = _dates(order), _short_dates(order)
    beside = _NEXT + _MARKED, rf"{_NEXT}(?!(?<=/)\d{{8}}(?!\d)){_BARE}"
    apart = _LATER + r"(?<![\d.])" + _MARKED, _BY_HOUR, _NEXT + _MARKED_MINUTES
    texts = {
        "full": [
            *_RECORDERS,
            *joined(dates, *beside, *apart),
            *(rf"{_MARKED}[ _-]{date}(?!\d)" for date in dates),
            _UNIX_TIME,
        ],
        "short year": joined(short, *beside, *apart),
        "bare clock": [
            *joined(dates, _LATER + _BARE_ALONE, rf"[-_ T./]?{_BARE_MINUTES}"),
            *(rf"{_BARE_ALONE}[ _-]{date}(?!\d)" for date in dates),
            *joined(short, rf"[-_ T]{_BARE_MINUTES}"),
        ],
        "day": dates if order == "ymd" else joined(dates, r"(?!\d)"),
        "clock": [_MARKED + r"(?!\d)", _BARE_ALONE, rf"(?=\d\d[-.:h]\d\d$){_MARKED_MINUTES}"],
        "short day": joined(short[:1], r"(?!\d)"),
    }
    return [re.compile(text, re.IGNORECASE | re.ASCII) for text in texts[form]]


def _dates(order: DateOrder) -> list[str]:
    """Those with a year of four digits, which may come first whatever the order."""
    named, day = rf"(?P<month>{'|'.join(MONTHS)})[a-z]{{0,6}}", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
    dates = [
        rf"(?<!\d){_YEAR}\D?(?P<month>\d\d)\D?(?P<day>\d\d)",
        rf"(?<!\d){_YEAR}(?P<sep>[-._/])(?P<month>\d\d?)(?P=sep)(?P<day>\d\d?)(?!\d)",
        rf"(?<!\d){_YEAR}\D?{named}\D?{day}(?!\d)",
        rf"(?<!\d){day}\D?{named}\D?{_YEAR}",
        rf"(?<![a-z]){named}\D?{day}\D{{1,2}}{_YEAR}",
    ]
    if order == "ymd":
        return dates
    first, second = ("day", "month") if order == "dmy" else ("month", "day")
    return [
        rf"(?<!\d)(?P<{first}>\d\d?)(?P<sep>[-._ /])(?P<{second}>\d\d?)(?P=sep){_YEAR}",
        rf"(?<!\d)(?P<{first}>\d\d)(?P<{second}>\d\d){_YEAR}",
        *dates,
    ]


def _short_dates(order: DateOrder) -> list[str]:
    names = {"y": "year", "m": "month", "d": "day"}
    one, two, three = (rf"(?P<{names[letter]}>\d\d)" for letter in order)
    return [rf"(?<!\d){one}(?P<sep>[-._]){two}(?P=sep){three}", rf"(?<!\d){one}{two}{three}"]


def _stamp(found: re.Match[str], folders: str) -> Stamp:
    fields, text = found.groupdict(), found.string
    spans = sorted(found.span(name) for name in _FIELDS if fields.get(name))
    starts = [0, *(end for _, end in spans)]
    before = folders + "".join(text[at:to] for at, (to, _) in zip(starts, spans, strict=False))
    after = text[starts[-1] :]
    if fields.get("unix"):
        seconds = float(f"{fields['unix']}.{fields['fraction'].lstrip('.')}")
        return Stamp(EPOCH + timedelta(seconds=seconds), 0, 1, None, before, after)
    span_s = 1 if fields.get("second") else 60 if fields.get("minute") else DAY_S
    bare = int(fields["bare"]) if fields.get("bare") else None
    return Stamp(_clock(fields), _offset_s(fields), span_s, bare, before, after)


def _clock(fields: dict[str, str]) -> datetime | None:
    hour, minute, second = (int(fields.get(name) or 0) for name in ("hour", "minute", "second"))
    if (half := fields.get("half") or fields.get("half_first")) and hour <= 12:
        hour = hour % 12 + 12 * (half[0] in "pP")
    year, month, day = int(fields.get("year", 1970)), fields.get("month", "1"), fields.get("day", 1)
    number = int(month) if month.isdigit() else MONTHS.index(month.lower()) + 1
    try:
        return datetime(year + 2000 * (year < 100), number, int(day), hour, minute, second)
    except ValueError:
        return None


def _offset_s(fields: dict[str, str]) -> int | None:
    if not fields.get("sign"):
        return 0 if fields.get("utc") else None
    seconds = 3600 * int(fields["zone_hours"]) + 60 * int(fields["zone_minutes"] or 0)
    return seconds if fields["sign"] == "+" else -seconds or None  # -0000 is a counter
