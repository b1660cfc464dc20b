"""A folder of pictures or of video clips, played as one recording."""

import json
import logging
import math
from abc import abstractmethod
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags

from scd_edge.errors import InputError
from scd_edge.io.images import read_exif, read_unscaled
from scd_edge.io.sources.base import Frame, Source
from scd_edge.io.sources.dates import DAY_S
from scd_edge.io.sources.folder_settings import FolderSettings
from scd_edge.io.sources.frame_times import (
    Timed,
    believed_times,
    in_words,
    is_in_the_future,
    require_one_camera,
    spread_out,
)
from scd_edge.io.sources.listing import Listing, list_recordings
from scd_edge.io.sources.readings import Reading, choose_reading

log = logging.getLogger(__name__)

ROUNDING_S = 1e-3
SAME_FRAME_S = 60  # a frame's time can move this much when others come to share its minute


class Stock(NamedTuple):
    """What a state remembers of a folder. Days are counted from 1970, and written as text."""

    files: Counter[str]  # how many each day had
    unseen: list[str]  # the days with files that came too late to be watched

    @classmethod
    def read(cls, text: str | None) -> "Stock":
        try:
            files, unseen = json.loads(text or "")
            counts = {str(int(day)): int(count) for day, count in dict(files).items()}
            return cls(Counter(counts), [str(int(day)) for day in unseen])
        except (ValueError, TypeError):  # none yet, or a damaged one
            return cls(Counter(), [])


def open_folder(folder: Path, settings: FolderSettings, name: str = "") -> "Folder":
    listing = list_recordings(folder, settings.files)
    if listing.are_clips:
        from scd_edge.io.sources.clips import ClipFolder

        return ClipFolder(folder, listing, settings, name)
    return PictureFolder(folder, listing, settings, name)


class Folder(Source):
    """Files with their times. A state that has seen some of them goes on after those."""

    OWN_DATES: str  # what the dates inside its files are called
    LONGEST_FILE_S = SAME_FRAME_S

    def __init__(self, folder: Path, listing: Listing, settings: FolderSettings, name: str) -> None:
        super().__init__(name or folder.resolve().name)
        self._folder, self._settings, paths = folder, settings, listing.paths
        self._resumed_s, self._has_rewound = -math.inf, False
        reading = choose_reading(folder, paths, settings, self._own_date, self.OWN_DATES)
        problems, timed = list(listing.problems), [(0.0, path) for path in paths]
        if reading:
            timed = believed_times(reading, paths, problems.append)
            if not settings.files:
                require_one_camera(timed, reading.stamps, by_letters=listing.are_clips)
            log.info("frame times come from their %s", reading.basis)
        for problem in problems:
            self.skip(problem)
        timed, self.dated = self._placed(timed, reading)
        if self.dated:
            self._origin_s = timed[0][0]
        self._timed = [(time_s - timed[0][0], path) for time_s, path in timed]

    def resume_after(self, date: float) -> None:
        if not self.dated:
            super().resume_after(date)
        elif is_in_the_future(date) and date > self._origin_s + self._timed[-1][0] + DAY_S:
            log.warning(
                "the state's last date, %s, is in the future; it is ignored", in_words(date)
            )
        else:
            self._resumed_s = date - self._origin_s + ROUNDING_S

    def rewind(self, stock: str | None) -> None:
        if not (passed := self._passed_count()):
            return
        earlier = Stock.read(stock)
        if unseen := [*earlier.unseen, *self._late_files(earlier)]:
            day_s = min(map(int, unseen)) * DAY_S - self._origin_s
            self._resumed_s = min(self._resumed_s, day_s - ROUNDING_S)
        elif self._timed[passed - 1][0] < self._resumed_s - self.LONGEST_FILE_S:
            self._resumed_s = -math.inf  # the state stopped at a frame that is not this folder's
        self._has_rewound = True

    def take_stock(self, earlier: str | None) -> str | None:
        if not self.dated:
            return earlier
        stock, days = Stock.read(earlier), self._days()
        if late := self._late_files(stock):
            example = self._timed[days.index(min(late, key=int))][1]
            self._report_unseen(f"{late.total()} new files, from the same day as {example} on,")
        unseen = [] if self._has_rewound else sorted({*stock.unseen, *late})
        return json.dumps(Stock(stock.files | Counter(days), unseen))

    @property
    def start_s(self) -> float:
        return max(0, self._resumed_s - ROUNDING_S)

    def _days(self) -> list[str]:
        return [str(int((self._origin_s + time_s) // DAY_S)) for time_s, _ in self._timed]

    def _late_files(self, stock: Stock) -> Counter[str]:
        """By day, the new files that are older than the state's last frame."""
        passed = Counter(self._days()[: self._passed_count()])
        return passed - stock.files if stock.files else Counter()

    def _passed_count(self) -> int:
        return bisect_right(self._timed, self._resumed_s, key=lambda item: item[0])

    def _report_unseen(self, files: str) -> None:
        self.skip(
            f"{files} were passed over, for the state has been watched up to "
            f"{in_words(self._origin_s + self._resumed_s)}; "
            "to watch them, use --reset or another --state"
        )

    def _check_resumption(self, reached_s: float) -> None:
        """A folder that the state has seen holds the frame at which it stopped."""
        if reached_s < self._resumed_s - SAME_FRAME_S and not self._has_rewound:
            self._report_unseen(f"{self._passed_count()} files in {self._folder}")

    @staticmethod
    @abstractmethod
    def _own_date(path: Path) -> str:
        """The date that the file holds, as text, or nothing."""

    @abstractmethod
    def _placed(self, timed: Timed, reading: Reading | None) -> tuple[Timed, bool]:
        """The times at which the files are played, and whether those are true dates."""


class PictureFolder(Folder):
    OWN_DATES = "EXIF dates"

    def frames(self) -> Iterator[Frame]:
        if passed := self._passed_count():
            log.info("%d frames are no newer than the state, and are passed over", passed)
            self._check_resumption(self._timed[passed - 1][0])
        for time_s, path in self._timed[passed:]:
            try:
                pixels = read_unscaled(path, self.needed_side).rgb
            except InputError as error:
                self.skip(error)
            else:
                yield Frame(time_s, pixels.view)

    @staticmethod
    def _own_date(path: Path) -> str:
        try:
            exif, tags = read_exif(path, ExifTags.IFD.Exif), ExifTags.Base
        except InputError:
            return ""
        taken = exif.get(tags.DateTimeOriginal) or exif.get(tags.DateTimeDigitized, "")
        return f"{taken}{exif.get(tags.OffsetTimeOriginal, '')}"

    def _placed(self, timed: Timed, reading: Reading | None) -> tuple[Timed, bool]:
        interval_s = self._settings.interval
        if reading:
            are_days = all(stamp.span_s == DAY_S for stamp in reading.stamps.values())
            if not (interval_s and are_days and len(dict(timed)) < len(timed)):
                return spread_out(timed, reading.stamps, interval_s or 1), reading.has_dates
        log.info("frames are taken to be %g s apart (--interval)", interval_s or 1)
        return [(index * (interval_s or 1), path) for index, (_, path) in enumerate(timed)], False
