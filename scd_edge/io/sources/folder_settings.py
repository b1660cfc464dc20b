"""How the frames of a folder get their times."""

from typing import Literal

from pydantic import PositiveFloat

from scd_edge.io.settings import Settings

DateOrder = Literal["ymd", "dmy", "mdy"]


class FolderSettings(Settings):
    interval: PositiveFloat = 1  # seconds between frames that have no date
    date_order: DateOrder | None = None  # for names that can be read in more than one way
