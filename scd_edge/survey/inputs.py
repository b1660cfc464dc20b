"""The photos of a survey: given, found in two folders, or taken from two videos."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from scd_edge.errors import InputError
from scd_edge.io.files import VIDEO_SUFFIXES, visible_in, write_whole
from scd_edge.io.images import encoded, list_images, unread_photos
from scd_edge.io.pairs import match_by_name
from scd_edge.survey.progress import FOLDER, SavedWork

log = logging.getLogger(__name__)

MASKS, OVERLAYS, FRAMES = "masks", "overlays", "frames"
REPORTS = ("report.html", "report.csv", "report.geojson")
# The earlier video is sampled more finely, so that each later frame has one from near its spot.
FINER = 4
PairedBy = Literal["name", "appearance", "likeness"]


@dataclass(frozen=True)
class PhotoPair:
    before: Path | None  # None where nothing is like `after`
    after: Path
    paired_by: PairedBy = "name"


@dataclass
class Inputs:
    """Pairs, or two lists of photos that are still to be paired by their looks."""

    pairs: list[PhotoPair] = field(default_factory=list)
    before: list[Path] = field(default_factory=list)
    after: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def find_inputs(before: Path, after: Path, out: Path, pair_by: str, every_s: float) -> Inputs:
    kinds = [_kind(path, out) for path in (before, after)]
    if kinds[0] != kinds[1]:
        raise InputError(
            f"{before} is {kinds[0]} but {after} is {kinds[1]}; "
            "give two images, two folders or two videos"
        )
    _claim(out)
    if kinds[0] == "an image":
        return Inputs([PhotoPair(before, after)])
    if kinds[0] == "a video":
        inputs = Inputs()
        inputs.before = _frames(before, out, "before", every_s / FINER, inputs.problems)
        inputs.after = _frames(after, out, "after", every_s, inputs.problems)
        return inputs

    matched, problems = match_by_name([before, after])
    unread = [problem for side in (before, after) for problem in unread_photos(visible_in(side)[0])]
    for folder in visible_in(after)[1]:
        if (before / folder.name).is_dir() and list_images(folder):
            log.warning("%s is left out; compare it by itself", folder)
    earlier, later = list_images(before), list_images(after)
    # Two cameras' counters may well share a few names by chance.
    if pair_by == "name" or (
        pair_by == "auto" and 2 * len(matched) >= min(len(earlier), len(later))
    ):
        if not matched:
            raise InputError(
                f"no image in {before} has one namesake in {after}; drop --pair-by name"
            )
        pairs = [PhotoPair(old, new) for old, new in matched.values()]
        return Inputs(pairs, problems=unread + problems)
    unique, problems = match_by_name([after])
    return Inputs([], earlier, [path for (path,) in unique.values()], unread + problems)


def _kind(path: Path, out: Path) -> str:
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    folder = (path if path.is_dir() else path.parent).resolve()
    if folder in ((out / MASKS).resolve(), (out / OVERLAYS).resolve()):
        raise InputError(f"the results would overwrite files in {folder}; choose another --out")
    if path.is_dir():
        return "a folder"
    return "a video" if path.suffix.lower() in VIDEO_SUFFIXES else "an image"


def _claim(out: Path) -> None:
    """Results replace only earlier results, and never a user's own masks."""
    if (out / FOLDER).is_dir():
        return
    patterns = (*(f"{folder}/[!.]*" for folder in (MASKS, OVERLAYS, FRAMES)), *REPORTS)
    if theirs := next((path for pattern in patterns for path in out.glob(pattern)), None):
        raise InputError(f"{theirs} is no result of this scd compare's; choose another --out")
    (out / FOLDER).mkdir(parents=True)


def _frames(path: Path, out: Path, side: str, every_s: float, problems: list[str]) -> list[Path]:
    """Each is saved under its time in the video."""
    from scd_edge.io.sources.video import VideoFile

    folder, work = out / FRAMES / side, SavedWork(out, f"frames of {side}", [path], every_s)
    kept = [folder / name for name in (work.read() or b"").decode().split()]
    if kept and all(frame.is_file() for frame in kept):
        return kept
    log.info("taking frames from %s", path)
    video, saved = VideoFile(path), []
    for frame in video.sampled(every_s):
        suffix = ".jpg" if frame.rgb.itemsize == 1 else ".png"  # which keeps 16 bits
        saved.append(folder / f"{frame.time_s:09.3f}s{suffix}")
        write_whole(saved[-1], encoded(frame.rgb, suffix))
    if video.counts["skipped"]:
        problems.append(f"{path} was compared only where it could be read; copy it again")
    else:
        work.write(" ".join(frame.name for frame in saved).encode())
    return saved
