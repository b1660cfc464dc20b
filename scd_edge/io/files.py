"""Checking a file before it is read, and writing one whole."""

import os
import uuid
from pathlib import Path

from scd_edge.errors import InputError
from scd_edge.io.addresses import without_secrets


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
