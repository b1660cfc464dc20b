"""A folder of frames, timed by their names, their EXIF dates or a set interval."""

import logging
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from pathlib import Path

from PIL import ExifTags

from scd_edge.errors import InputError
from scd_edge.io.images import list_images, read_exif, read_photo
from scd_edge.io.sources.base import Frame, Source
from scd_edge.io.sources.dates import find_day, find_moment
from scd_edge.io.sources.folder_settings import FolderSettings

log = logging.getLogger(__name__)


def open_folder(folder: Path, settings: FolderSettings, name: str = "") -> Source:
    return FrameFolder(folder, settings.interval, name)


class FrameFolder(Source):
    def __init__(self, folder: Path, interval_s: float, name: str = "") -> None:
        super().__init__(name or folder.resolve().name)
        self._interval_s, self._is_dated = interval_s, False
        self._paths = list_images(folder)
        if len(self._paths) < 2:
            raise InputError(
                f"{folder} holds {len(self._paths)} image{'s' * (not self._paths)}; "
                "give a folder of frames, such as JPEG or PNG files"
            )
        self._timed = self._timed_paths()

    def frames(self) -> Iterator[Frame]:
        for time_s, path in self._timed:
            try:
                rgb = read_photo(path, self.needed_side).rgb
            except InputError as error:
                self.skip(error)
            else:
                yield Frame(time_s, rgb.view)

    def resume_after(self, date: float) -> None:
        if not self._is_dated:
            super().resume_after(date)
            return
        unseen = [item for item in self._timed if item[0] + self._origin_s > date]
        if seen := len(self._timed) - len(unseen):
            log.info("%d frames are no newer than the state, and are passed over", seen)
        self._timed = unseen

    def _timed_paths(self) -> list[tuple[float, Path]]:
        for origin, read_date in _DATE_READERS:
            try:
                dates = {path: date for path in self._paths if (date := read_date(path))}
            except ValueError:
                continue  # 61 seconds past the minute: those digits were a counter
            distinct = len(set(dates.values()))
            # A few odd files must not cost all the others their times.
            most_are_dated = len(dates) > len(self._paths) / 2 and distinct > 1
            if most_are_dated and (distinct == len(dates) or read_date is not _day_in_name):
                log.info("frame times come from their %s", origin)
                for path in sorted(set(self._paths) - set(dates)):
                    self.skip(
                        f"{path} has no readable date, unlike the others; check it, or rename it"
                    )
                self._origin_s, self._is_dated = min(dates.values()).timestamp(), True
                return _seconds_from_first(dates)
        log.info("frames are taken to be %g s apart (--interval)", self._interval_s)
        return [(index * self._interval_s, path) for index, path in enumerate(self._paths)]


def _seconds_from_first(dates: dict[Path, datetime]) -> list[tuple[float, Path]]:
    first, timed = min(dates.values()), []
    for date, group in groupby(sorted(dates, key=dates.__getitem__), dates.__getitem__):
        paths = list(group)  # frames that share a second are spread over it
        start_s = (date - first).total_seconds()
        timed += [(start_s + index / len(paths), path) for index, path in enumerate(paths)]
    return timed


def _time_in_name(path: Path) -> datetime | None:
    return find_moment(path.stem)


def _day_in_name(path: Path) -> datetime | None:
    return find_day(path.stem)


def _date_in_exif(path: Path) -> datetime | None:
    try:
        exif = read_exif(path, ExifTags.IFD.Exif)
    except InputError:
        return None
    return find_moment(str(exif.get(ExifTags.Base.DateTimeOriginal, "")))


_DATE_READERS = [("names", _time_in_name), ("EXIF dates", _date_in_exif), ("names", _day_in_name)]
