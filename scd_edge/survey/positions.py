"""Where and when a photo was taken, from its EXIF."""

import math
import re
from pathlib import Path

import numpy as np
from PIL import ExifTags

from scd_edge.io.images import read_exif

Position = tuple[float, float]  # degrees north, and east
EARTH_RADIUS_M = 6_371_000


def read_position(path: Path) -> Position | None:
    tags, gps = read_exif(path, ExifTags.IFD.GPSInfo), ExifTags.GPS
    try:
        north = _degrees(tags[gps.GPSLatitude], tags.get(gps.GPSLatitudeRef) in ("S", "s"))
        east = _degrees(tags[gps.GPSLongitude], tags.get(gps.GPSLongitudeRef) in ("W", "w"))
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None
    # A camera with no fix writes zeros, or 0/0.
    return (north, east) if abs(north) <= 90 and abs(east) <= 180 and (north or east) else None


def read_date(path: Path) -> str | None:
    """As 2026-03-01 14:05, by the camera's own clock."""
    taken = read_exif(path, ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    found = re.match(r"([1-9]\d{3}):(\d\d):(\d\d) (\d\d:\d\d)", str(taken))
    return "{}-{}-{} {}".format(*found.groups()) if found else None


def in_space(positions: list[Position | None]) -> np.ndarray:
    """(count, 3), in metres from the middle of the Earth. NaN where there is no position."""
    north, east = np.radians([position or (math.nan,) * 2 for position in positions]).T
    axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return EARTH_RADIUS_M * np.column_stack(axes)


def _degrees(parts: tuple[float, float, float], is_negative: bool) -> float:
    whole, minutes, seconds = map(float, parts)
    return (whole + minutes / 60 + (0 if math.isnan(seconds) else seconds) / 3600) * (
        -1 if is_negative else 1
    )
