"""Choosing the one way in which a folder's names, or its files' own dates, are to be read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import get_args

from scd_edge.errors import InputError
from scd_edge.io.files import modified_s
from scd_edge.io.sources.dates import DAY_S, EPOCH, Form, Stamp, looks_timed, read_stamp
from scd_edge.io.sources.folder_settings import DateOrder, FolderSettings

Stamps = dict[Path, Stamp]
OwnDate = Callable[[Path], str]
PARENTS = 4  # a date may be this many folders above the one that is watched
SAMPLE = 40  # files on which a form is tried before all are read
EARLIEST_LIKELY = datetime(2010, 1, 1)
LONGEST_PAUSE = timedelta(hours=6)  # of a recording that runs on through midnight


@dataclass(frozen=True)
class Reading:
    stamps: Stamps  # of most of the files
    basis: str = "names"
    has_dates: bool = True


class AmbiguousError(InputError):
    """Names that can be read in more than one way."""


def choose_reading(
    folder: Path, paths: list[Path], settings: FolderSettings, own_date: OwnDate, basis: str
) -> Reading | None:
    """None if the files have no times. `own_date` gives the date inside a file, as text."""
    names, doubt = _Names(folder, paths, settings), None
    try:
        if stamps := names.read("full"):
            return Reading(stamps)
    except AmbiguousError as error:
        doubt = error
    if stamps := _usable(
        _of_most(paths, lambda p: read_stamp([own_date(p)], "full", "ymd")), paths
    ):
        return Reading(stamps, basis)
    if doubt:
        raise doubt
    if stamps := names.read("short year"):
        return Reading(stamps)
    if stamps := _zoneminder_times(names):
        return Reading(stamps, "modification times")
    if settings.interval:  # which outranks digits that may be no time at all
        stamps = names.read("day")
        return Reading(stamps) if stamps else None
    if stamps := names.read("bare clock") or names.read("day"):
        return Reading(stamps)
    if reading := _clocks_or_days(names):
        return reading
    if len(timed := [path for path in paths if looks_timed(path.stem)]) > len(paths) / 2:
        raise InputError(
            f"the time in {timed[0]} cannot be read; name the files like 20260301_143000, "
            "or give the seconds between them with --interval"
        )
    return None


class _Names:
    def __init__(self, folder: Path, paths: list[Path], settings: FolderSettings) -> None:
        self.paths, self.order = paths, settings.date_order
        self._above, self._depth = folder.resolve().parts[1:][-PARENTS - 1 :], len(folder.parts)

    def stamp(self, path: Path, form: Form, order: DateOrder = "ymd") -> Stamp | None:
        return read_stamp((*self._above, *path.parts[self._depth : -1], path.stem), form, order)

    def read(self, form: Form) -> Stamps:
        readings = self.by_order(form)
        if len(readings) > 1:
            path = next(iter(next(iter(readings.values()))))
            days = (f"{s[path].clock:%d %B %Y}".lstrip("0") for s in readings.values() if path in s)
            raise AmbiguousError(
                f"{path} may be from {' or '.join(days)}; "
                f"give --date-order {' or '.join(readings)} (date_order in a config file)"
            )
        stamps = next(iter(readings.values()), {})
        if form == "bare clock" and _may_count_minutes(stamps):
            raise AmbiguousError(
                f"the number in {next(iter(stamps))} may be a time or a counter; give the seconds "
                "between frames with --interval, which is 60 if it is a time"
            )
        return stamps

    def by_order(self, form: Form) -> dict[DateOrder, Stamps]:
        """The different readings that nothing speaks against."""
        readings: dict[DateOrder, Stamps] = {}
        for order in [self.order] if self.order else get_args(DateOrder):
            if stamps := self._in_order(form, order, list(readings.values())):
                readings[order] = stamps
        most = max(map(len, readings.values()), default=0)
        for holds in (lambda stamps: len(stamps) == most, _is_recent, _runs_on):
            if len(readings) > 1:
                readings = {
                    o: stamps for o, stamps in readings.items() if holds(stamps)
                } or readings
        return readings

    def _in_order(self, form: Form, order: DateOrder, known: list[Stamps]) -> Stamps:
        def read(path: Path) -> Stamp | None:
            return self.stamp(path, form, order)

        sample = {path: s for path in _sample(self.paths) if (s := read(path)) and s.clock}
        if any(sample.items() <= stamps.items() for stamps in known):
            return {}
        found = _of_most(self.paths, read)
        return {} if _is_counter(found, form) else _usable(found, self.paths)


def _sample(paths: list[Path]) -> list[Path]:
    return [*paths[:: len(paths) // SAMPLE + 1], paths[-1]]


def _of_most(paths: list[Path], read: Callable[[Path], Stamp | None]) -> Stamps:
    sample = _sample(paths)
    if sum(read(path) is not None for path in sample) < len(sample) / 4:
        return {}
    return {path: stamp for path in paths if (stamp := read(path))}


def _usable(found: Stamps, paths: list[Path]) -> Stamps:
    """A few odd files must not cost all the others their times."""
    stamps = {path: stamp for path, stamp in found.items() if stamp.clock}
    differ = len({stamp[:2] for stamp in stamps.values()}) > 1 or len(paths) == 1
    return stamps if differ and len(stamps) > len(paths) / 2 else {}


def _is_counter(found: Stamps, form: Form) -> bool:
    bare = [stamp for stamp in found.values() if stamp.bare is not None]
    numbers = sorted({stamp.bare or 0 for stamp in bare})
    if len(numbers) < 2:
        return False
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    if impossible := sum(n % 100 > 59 or n // 100 % 100 > 59 for n in numbers):
        return median(steps) == 1 or impossible > max(1, len(numbers) / 10)
    within_first_hour = numbers[-1] < (100 if bare[0].span_s == 60 else 10_000)
    if form in ("bare clock", "clock") and within_first_hour:
        return True
    return numbers[0] <= 1 and max(steps) == 1


def _may_count_minutes(stamps: Stamps) -> bool:
    numbers = sorted({stamp.bare or 0 for stamp in stamps.values() if stamp.span_s == 60})
    return len(numbers) > 1 and numbers[-1] - numbers[0] == len(numbers) - 1


def _clocks(stamps: Stamps) -> list[datetime]:
    return sorted(stamp.clock for stamp in stamps.values() if stamp.clock)


def _is_recent(stamps: Stamps) -> bool:
    clocks = _clocks(stamps)
    return EARLIEST_LIKELY <= clocks[len(clocks) // 2] <= datetime.now() + timedelta(days=1)


def _runs_on(stamps: Stamps) -> bool:
    return all(later - earlier <= LONGEST_PAUSE for earlier, later in pairwise(_clocks(stamps)))


def _zoneminder_times(names: _Names) -> Stamps:
    """Its frames are only numbered, so it is their files' dates that tell, if those were kept."""

    def read(path: Path) -> Stamp | None:
        if not re.fullmatch(r"\d+-capture", path.stem):
            return None
        day, time_s = names.stamp(path, "day"), modified_s(path)
        # An event that runs past midnight stays in the folder of its first day.
        if day and day.clock and 0 <= time_s - day.clock.timestamp() < DAY_S + 3600:
            return day._replace(clock=EPOCH + timedelta(seconds=time_s), offset_s=0, span_s=1)
        return None

    return _usable(_of_most(names.paths, read), names.paths)


def _clocks_or_days(names: _Names) -> Reading | None:
    """Names such as 14-30-05, or 26-03-01, with nothing more to go by."""
    clocks = names.by_order("clock")
    times = next(iter(clocks.values()), {})
    days = [stamps for stamps in names.by_order("short day").values() if len(stamps) >= len(times)]
    if days and (names.order or len(days[0]) > len(times)):
        return Reading(names.read("short day"))
    if any(map(_is_recent, days)):
        raise AmbiguousError(
            f"{next(iter(times))} may hold a date or a time of day; for a date give --date-order, "
            "and for a time put the date in the folder's name"
        )
    return Reading(_through_midnight(times), has_dates=False) if times else None


def _through_midnight(stamps: Stamps) -> Stamps:
    """23-55 comes before 00-05, unless the frames in between are there too."""
    clocks, day = _clocks(stamps), timedelta(days=1)
    pause, start = max(
        (later - earlier, later) for earlier, later in pairwise([clocks[0], *clocks])
    )
    if pause < LONGEST_PAUSE or clocks[0] + day - clocks[-1] > pause / 4:
        start = clocks[0]
    return {
        path: stamp._replace(clock=stamp.clock + day * (stamp.clock < start), offset_s=0)
        for path, stamp in stamps.items()
        if stamp.clock
    }
