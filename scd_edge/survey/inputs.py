"""The photos of a survey: given, found in two folders, or taken from two videos."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from scd_edge.errors import InputError
from scd_edge.io.files import VIDEO_SUFFIXES, visible_in, write_whole
from scd_edge.io.images import IMAGE_SUFFIX, encoded, unread_photos
from scd_edge.survey.folder import FRAMES, RESULTS, claim, require_apart
from scd_edge.survey.progress import FOLDER, SavedWork

log = logging.getLogger(__name__)

# The earlier video is sampled more finely, so that each later frame has one from near its spot.
FINER = 4
PairedBy = Literal["name", "appearance", "likeness"]


@dataclass(frozen=True)
class Shot:
    """A photo, or a frame that was saved from a video."""

    path: Path
    name: str  # its path below the folder that was given, without the extension
    time_s: float | None = None  # in its video


@dataclass(frozen=True)
class PhotoPair:
    before: Shot | None  # None where nothing is like `after`
    after: Shot
    paired_by: PairedBy = "name"


@dataclass
class Visit:
    shots: list[Shot] = field(default_factory=list)
    faults: dict[Shot, str] = field(default_factory=dict)  # what cannot be compared, and why


@dataclass
class Inputs:
    before: Visit
    after: Visit
    namesakes: list[PhotoPair] = field(default_factory=list)
    by_name_alone: bool = False

    @property
    def are_videos(self) -> bool:
        return any(shot.time_s is not None for shot in self.after.shots)


def find_inputs(before: Path, after: Path, out: Path, pair_by: str, every_s: float) -> Inputs:
    kind, other_kind = (_kind(path, out) for path in (before, after))
    if kind != other_kind:
        raise InputError(
            f"{before} is {kind} but {after} is {other_kind}; "
            "give two images, two folders or two videos"
        )
    claim(out)
    if kind == "an image":
        old, new = (Shot(path, path.stem) for path in (before, after))
        return Inputs(Visit([old]), Visit([new]), [PhotoPair(old, new)], by_name_alone=True)
    if kind == "a video":
        earlier = _frames(before, out, "before", every_s / FINER)
        return Inputs(earlier, _frames(after, out, "after", every_s))

    earlier, later = _photos(before, after), _photos(after, before)
    olds, news = _by_name(earlier), _by_name(later)
    # Each later photo needs a name of its own, for its mask.
    for visit, names in [(later, news), *[(earlier, olds)] * (pair_by == "name")]:
        for one, other, *more in (twins for twins in names.values() if len(twins) > 1):
            fault = f"{one.path} and {other.path.name} share a name; rename or remove one"
            visit.faults |= dict.fromkeys([one, other, *more], fault)
        visit.shots = [shot for shot in visit.shots if shot not in visit.faults]
    pairs = [
        PhotoPair(olds[name][0], twins[0])
        for name, twins in news.items()
        if len(twins) == len(olds.get(name, ())) == 1
    ]
    if pair_by == "name":
        if not pairs:
            raise InputError(
                f"no image in {before} has one namesake in {after}; drop --pair-by name"
            )
        paired = {shot for pair in pairs for shot in (pair.before, pair.after)}
        for visit, folder in ((earlier, after), (later, before)):
            for shot in (shot for shot in visit.shots if shot not in paired):
                visit.faults[shot] = f"{shot.path} has no partner in {folder}; add one"
        return Inputs(earlier, later, pairs, by_name_alone=True)
    # Two cameras' counters may well share a few names by chance.
    is_named = pair_by == "auto" and 2 * len(pairs) >= min(len(olds), len(news))
    return Inputs(earlier, later, pairs if is_named else [])


def _kind(path: Path, out: Path) -> str:
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    require_apart(path, out)
    if path.is_dir():
        return "a folder"
    return "a video" if path.suffix.lower() in VIDEO_SUFFIXES else "an image"


def _photos(folder: Path, other: Path) -> Visit:
    """In its subfolders too, but for the other visit's."""
    visit = Visit()

    def shot_of(path: Path) -> Shot:
        return Shot(path, (path.relative_to(folder).parent / path.stem).as_posix())

    def files_below(parent: Path) -> Iterator[list[Path]]:
        visited.add(parent.resolve())
        files, subfolders = visible_in(parent)
        # A folder of results may be the visit's own, but its subfolders then hold no photos.
        holds_results = (parent / FOLDER).is_dir()
        yield files
        for subfolder in subfolders:
            if subfolder.resolve() in visited or (holds_results and subfolder.name in RESULTS):
                continue
            try:
                yield from files_below(subfolder)
            except PermissionError:
                fault = f"{subfolder} may not be read; check its permissions"
                visit.faults[shot_of(subfolder)] = fault

    visited = {other.resolve()}
    for files in files_below(folder):
        visit.shots += [shot_of(path) for path in files if IMAGE_SUFFIX.fullmatch(path.suffix)]
        visit.faults |= {shot_of(path): fault for path, fault in unread_photos(files).items()}
    if not visit.shots:
        raise InputError(
            next(iter(visit.faults.values()), f"{folder} holds no images; check the path")
        )
    return visit


def _by_name(visit: Visit) -> dict[str, list[Shot]]:
    names = defaultdict(list)
    for shot in visit.shots:  # a Mac spells an accent as two characters
        names[unicodedata.normalize("NFC", shot.name)].append(shot)
    return names


def _frames(path: Path, out: Path, side: str, every_s: float) -> Visit:
    """Each is saved under its time in the video."""
    from scd_edge.io.sources.video import VideoFile

    folder, work = out / FRAMES / side, SavedWork(out, f"frames of {side}", [path], every_s)
    saved, visit = [folder / name for name in (work.read() or b"").decode().split()], Visit()
    if not (saved and all(frame.is_file() for frame in saved)):
        log.info("taking frames from %s", path)
        video, saved = VideoFile(path), []
        for frame in video.sampled(every_s):
            suffix = ".jpg" if frame.rgb.itemsize == 1 else ".png"  # which keeps 16 bits
            saved.append(folder / f"{frame.time_s:09.3f}s{suffix}")
            write_whole(saved[-1], encoded(frame.rgb, suffix))
        if video.counts["skipped"]:
            fault = f"{path} was compared only where it could be read; copy it again"
            visit.faults[Shot(path, path.stem)] = fault
        else:
            work.write(" ".join(frame.name for frame in saved).encode())
    visit.shots = [Shot(frame, frame.stem, float(frame.stem[:-1])) for frame in saved]
    return visit
