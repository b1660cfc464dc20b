"""Finding a camera's pictures or clips in a folder and its subfolders."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from scd_edge.errors import InputError
from scd_edge.io.files import VIDEO_SUFFIXES, visible_in
from scd_edge.io.images import IMAGE_SUFFIX, list_images, unread_photos

log = logging.getLogger(__name__)

# Recorders keep these beside their frames: the newest one again, or one with boxes drawn on it.
COPY = re.compile(r"last(snap)?|latest|current|snapshot(-\d+x\d+)?|alarm|objdetect|\d+-analyse")
DATED_FOLDER = re.compile(r"\d+|.*(\d\d[-_.]?){3}.*")


@dataclass(frozen=True)
class Listing:
    paths: list[Path]
    are_clips: bool
    problems: list[str]  # a message for each photo or subfolder that cannot be read


def list_recordings(folder: Path, pattern: str | None) -> Listing:
    """Either the pictures or the clips whose paths below `folder` fit the pattern."""
    pictures: list[Path] = []
    clips: list[Path] = []
    problems: list[str] = []
    for files in _walk(folder, set(), bool(pattern), problems):
        if pattern:
            files = [f for f in files if fnmatch(f.relative_to(folder).as_posix(), pattern)]
        own_clips = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
        own_pictures = [path for path in files if IMAGE_SUFFIX.fullmatch(path.suffix)]
        originals = _originals(own_pictures)
        pictures += originals if originals or own_clips else own_pictures
        clips += own_clips
        problems += unread_photos(files).values()

    # Many recorders save a picture or two with each clip.
    are_clips = len(clips) > (len(pictures) > 1) and 2 * len(clips) >= len(pictures)
    if not are_clips and len(pictures) < 2:
        raise InputError(
            problems[0]
            if problems
            else f"{folder} holds {len(pictures)} image{'s' * (not pictures)}"
            f"{f' named {pattern}' * bool(pattern)}; "
            "give a folder of frames, such as JPEG or PNG files, or of video clips"
        )
    if others := pictures if are_clips else clips:
        log.warning(
            "the %s, such as %s, are left out; to watch those, give --files '*%s'",
            "pictures" if are_clips else "videos",
            others[0],
            others[0].suffix,
        )
    return Listing(clips if are_clips else pictures, are_clips, problems)


def _walk(
    folder: Path, visited: set[Path], everywhere: bool, problems: list[str]
) -> Iterator[list[Path]]:
    """Each folder's files. Beside frames, a subfolder that is no date holds something else."""
    visited.add(folder.resolve())
    files, subfolders = visible_in(folder)
    yield files
    pictures = [path for path in files if IMAGE_SUFFIX.fullmatch(path.suffix)]
    clips = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
    holds_frames = bool(subfolders) and len(_originals(pictures) + clips) > 1
    # Links last, so that a link called "today" does not stand in for the folder with the date.
    for subfolder in sorted(subfolders, key=Path.is_symlink):
        if subfolder.resolve() in visited or subfolder.name == "lost+found":
            continue
        if holds_frames and not everywhere and not DATED_FOLDER.fullmatch(subfolder.name):
            if os.access(subfolder, os.R_OK) and list_images(subfolder):
                log.warning("%s is left out, for its name is no date", subfolder)
            continue
        try:
            yield from _walk(subfolder, visited, everywhere, problems)
        except PermissionError:
            problems.append(f"{subfolder} may not be read; check its permissions")


def _originals(pictures: list[Path]) -> list[Path]:
    stems = {path.stem for path in pictures}
    return [
        path
        for path in pictures
        if not COPY.fullmatch(stem := path.stem)
        and f"{stem}-clean" not in stems  # Frigate's, without its boxes
        and not (stem.endswith("m") and stem[:-1] in stems)  # Motion's picture of what moved
    ]
