"""Finished work, kept beside the results so that a stopped survey goes on where it was."""

import hashlib
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from scd_edge.io.files import write_whole

FOLDER = ".progress"
VERSION = version("scd-edge")


class SavedWork:
    """One result. It holds while its photos, its settings and the release stay the same."""

    def __init__(self, out: Path | None, name: str, photos: list[Path], settings: object) -> None:
        self._path = out and out / FOLDER / _digest(name).hex()
        stamps = [(str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in photos if p.is_file()]
        self._key = _digest((VERSION, stamps, settings))

    def read(self) -> bytes | None:
        with suppress(OSError):
            kept = self._path.read_bytes() if self._path else b""
            content = kept[len(self._key) :]
            if kept.startswith(self._seal(content)):
                return content
        return None

    def write(self, content: bytes) -> None:
        if self._path:
            write_whole(self._path, self._seal(content) + content)

    def _seal(self, content: bytes) -> bytes:
        return hashlib.sha256(self._key + content).digest()


def was_saved(out: Path, name: str) -> bool:
    """By any run, whatever its settings."""
    return (out / FOLDER / _digest(name).hex()).is_file()


def _digest(value: object) -> bytes:
    return hashlib.sha256(ascii(value).encode()).digest()
