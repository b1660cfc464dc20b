"""Which of a folder's files are watched, and how they get their times."""

from typing import Literal

from pydantic import PositiveFloat

from scd_edge.io.settings import Settings

DateOrder = Literal["ymd", "dmy", "mdy"]


class FolderSettings(Settings):
    interval: PositiveFloat | None = None  # seconds between frames that have no date, or else 1
    date_order: DateOrder | None = None  # for names that can be read in more than one way
    files: str | None = None  # a pattern such as */porch/*, for the paths below the folder
