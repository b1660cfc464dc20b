"""When each file of a folder was recorded, and which of them cannot be believed."""

import logging
import re
import time
from collections.abc import Callable
from itertools import groupby, pairwise
from pathlib import Path
from statistics import median_low

from scd_edge.errors import InputError
from scd_edge.io.sources.dates import DAY_S
from scd_edge.io.sources.local_time import unix_times
from scd_edge.io.sources.readings import Reading, Stamps

log = logging.getLogger(__name__)

Timed = list[tuple[float, Path]]
FEW = 5
FAR_S, FAR_STEPS = 180 * DAY_S, 20  # both must part a few files from the rest
RESET_BEFORE_S = 978_307_200  # 2001. A clock that lost its power starts at 1970, 1980 or 2000.


def believed_times(reading: Reading, paths: list[Path], skip: Callable[[str], None]) -> Timed:
    """Unix times, in order. Each file that is left out is passed to `skip`, with the reason."""
    times = unix_times(reading.stamps)
    for path in paths:
        if path in times:
            continue
        if path in reading.stamps:
            skip(
                f"{path} is from the hour that came twice when the clocks went back, and nothing "
                "tells which time; copy the files with their dates kept, or record in UTC"
            )
        elif not path.is_symlink():  # a link of another name points at the newest frame
            skip(f"{path} has no readable date, unlike the others; check it, or rename it")
    timed = sorted(((times[path], path) for path in paths if path in times), key=lambda t: t[0])
    wild = _wild([time_s for time_s, _ in timed]) if reading.has_dates else set()
    for time_s, path in timed:
        if time_s in wild:
            skip(
                f"{path} is dated {in_words(time_s)}, far from the others; "
                "check the recorder's clock, and rename or remove the file"
            )
    return [item for item in timed if item[0] not in wild]


def spread_out(timed: Timed, stamps: Stamps, interval_s: float) -> Timed:
    """Give pictures that share a time each its own, in the order of their names."""
    groups = [(s, [path for _, path in group]) for s, group in groupby(timed, lambda t: t[0])]
    ends_s = [*(start_s for start_s, _ in groups[1:]), float("inf")]
    spread, is_guessed = [], False
    for (start_s, paths), end_s in zip(groups, ends_s, strict=True):
        stamp = stamps[paths[0]]
        step_s = stamp.span_s / len(paths)
        if stamp.span_s == DAY_S or "/" in stamp.after:  # it tells only when they began
            step_s, is_guessed = interval_s, is_guessed or len(paths) > 1
        step_s = min(step_s, (end_s - start_s) / len(paths))
        spread += [(start_s + index * step_s, path) for index, path in enumerate(paths)]
    if is_guessed:
        log.warning("frames that share a date are taken to be %g s apart (--interval)", interval_s)
    return spread


def require_one_camera(timed: Timed, stamps: Stamps, by_letters: bool) -> None:
    """Refuse series of files that run side by side. One series may well follow another.

    Folders and the numbers before a date tell cameras apart. So do letters, if `by_letters`.
    """

    def series(path: Path) -> tuple[str, str]:
        folders, _, name = stamps[path].before.rpartition("/")
        return folders, name if by_letters else re.sub(r"\D", "", name)

    runs = [(key, next(group)[1]) for key, group in groupby(timed, lambda item: series(item[1]))]
    if len(runs) >= 2 * len({key for key, _ in runs}) > 2:
        raise InputError(
            f"{runs[0][1]} and {runs[1][1]} seem to be from two cameras; give one camera's "
            "folder, or choose its files, as in: --files '*porch*'"
        )


def is_in_the_future(time_s: float) -> bool:
    """By more than time zones can explain."""
    return time_s > time.time() + DAY_S


def in_words(time_s: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time_s))


def _wild(times: list[float]) -> set[float]:
    if len(times) < 2:
        return set()
    usual_s = median_low(later - earlier for earlier, later in pairwise(times))
    stretches = [[times[0]]]
    for earlier, later in pairwise(times):
        # Frames that run on steadily into the future tell that our own clock is behind.
        leaps = is_in_the_future(later) and not is_in_the_future(earlier)
        if later - earlier > (
            max(DAY_S, 2 * usual_s) if leaps else max(FAR_S, FAR_STEPS * usual_s)
        ):
            stretches.append([])
        stretches[-1].append(later)
    possible = [s for s in stretches if s[-1] > RESET_BEFORE_S and not is_in_the_future(s[0])]
    kept = possible or stretches
    large = [stretch for stretch in kept if len(stretch) > FEW] or [max(kept, key=len)]
    body = [s for s in kept if large[0][0] <= s[0] <= large[-1][0]]
    if sum(map(len, body)) >= 0.75 * sum(map(len, kept)):
        kept = body
    return set(times).difference(*kept)
