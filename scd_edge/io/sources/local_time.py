"""From what a recorder's clock showed to Unix time, across the nights when clocks change."""

from collections import defaultdict
from collections.abc import Callable
from datetime import date, datetime
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from scd_edge.io.files import modified_s, natural_order
from scd_edge.io.sources.dates import EPOCH, Stamp

DOUBLED = 1.5  # times the usual number of frames: both passes of the repeated hour are there


def unix_times(stamps: dict[Path, Stamp]) -> dict[Path, float]:
    """Files from a repeated hour that cannot be put in order are left out."""
    clocks = {path: stamp.clock for path, stamp in stamps.items() if stamp.clock}
    offsets = {path: s.offset_s for path, s in stamps.items() if s.offset_s is not None}
    if len(offsets) < 0.9 * len(stamps):  # then -0400 is a counter that has got that far
        offsets = {path: offset for path, offset in offsets.items() if offset >= 0}
    times = {path: _as_utc(clocks[path]) - offset for path, offset in offsets.items()}
    local = {path: clock for path, clock in clocks.items() if path not in times}
    passes = {path: (c.timestamp(), c.replace(fold=1).timestamp()) for path, c in local.items()}
    if any(first > second for first, second in passes.values()):
        # It showed a time that was skipped in spring, so this clock is never changed.
        start = min(local.values())
        return times | {
            p: start.timestamp() + (c - start).total_seconds() for p, c in local.items()
        }

    nights: dict[date, list[Path]] = defaultdict(list)
    for path, (first, second) in passes.items():
        if first == second:
            times[path] = first
        else:
            nights[local[path].date()].append(path)
    others = sorted(times.values())
    for paths in nights.values():
        later = _second_pass({path: passes[path] for path in paths}, stamps, others)
        if later is not None:
            times |= {path: passes[path][path in later] for path in paths}
    return times


def _second_pass(
    passes: dict[Path, tuple[float, float]], stamps: dict[Path, Stamp], others: list[float]
) -> set[Path] | None:
    """Which files of a repeated hour came after the clock went back. None if nothing tells."""
    steps = [later - earlier for earlier, later in pairwise(others)]
    orders: list[Callable[[Path], Any]] = [
        lambda path: "DST" not in path.name,  # as Reolink marks summer time
        modified_s,
        natural_order,  # a counter before the time, or with the time in EXIF
        lambda path: natural_order(stamps[path].after),  # a counter after it, or "(1)"
    ]
    for order in orders:
        paths = sorted(passes, key=lambda path: (order(path), passes[path]))
        backs = [
            index
            for index, (one, other) in enumerate(pairwise(paths), 1)
            if passes[other] < passes[one]
            # Where frames come one at a time, the same time twice is a step back too.
            or (passes[other] == passes[one] and all(steps) and order(other) != order(one))
        ]
        if len(backs) == 1:
            return set(paths[backs[0] :])

    first, second = min(passes.values())
    if steps and (usual_s := median(steps)) and len(passes) > 2:
        is_regular = sum(abs(step - usual_s) < usual_s / 4 for step in steps) > len(steps) / 2
        if is_regular and len(passes) * usual_s >= DOUBLED * (second - first):
            return None
    return set(passes) if others and others[0] > first else set()


def _as_utc(clock: datetime) -> float:
    return (clock - EPOCH).total_seconds()
