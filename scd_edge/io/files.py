"""Listing files, checking one before it is read, and writing one whole."""

import os
import re
import uuid
from pathlib import Path

from scd_edge.errors import InputError
from scd_edge.io.addresses import without_secrets

VIDEO_SUFFIXES = {
    *(".mp4", ".mov", ".m4v", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".dav", ".h264", ".264", ".h265", ".265"),
}


def visible_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's files and its subfolders, in natural order, without the hidden ones."""
    files: list[Path] = []
    subfolders: list[Path] = []
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: natural_order(entry.name)):
            # A NAS keeps its thumbnails and its bin in @eaDir and #recycle.
            if not entry.name.startswith((".", "@eaDir", "#recycle")):
                (subfolders if entry.is_dir() else files).append(folder / entry.name)
    return files, subfolders


def natural_order(name: str | Path) -> list[str | int]:
    """A sort key that puts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", str(name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def modified_s(path: Path) -> float:
    """The Unix time at which a file was last written, or 0 if it has gone."""
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def existing_file(name: str | os.PathLike[str]) -> Path:
    """Return the path of a file that has something in it, or say what is wrong."""
    path = Path(name)
    if not path.exists():
        raise InputError(f"{without_secrets(str(path))} does not exist; check the path")
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty; copy it again")
    return path


def write_whole(path: Path, content: bytes) -> None:
    """A kill or a full disk never leaves half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
