"""Keeping built engines on disk, because each takes minutes to build."""

import hashlib
import json
import logging
from contextlib import suppress
from pathlib import Path

from scd_edge.inference.bundle import Shape
from scd_edge.inference.catalogue import cache_folder
from scd_edge.io.files import write_whole

log = logging.getLogger(__name__)


class EngineFile:
    """A plain engine, as trtexec writes one, with a note beside it of what it was built from."""

    def __init__(self, label: str, graph_sha256: str, shape: Shape, machine: str) -> None:
        self._key = {"graph": graph_sha256, "shape": shape, "machine": machine}
        folder = cache_folder() / "engines"
        self.path = folder / f"{label}-{_digest(json.dumps(self._key).encode())[:12]}.engine"
        self.timings = folder / f"{_digest(machine.encode())[:12]}.timings"
        self._note = self.path.with_suffix(".json")

    def read(self) -> bytes | None:
        """None if it is missing or damaged. TensorRT may crash on a damaged one."""
        try:
            plan = self.path.read_bytes()
            return plan if self._note.read_bytes() == self._describe(plan) else None
        except OSError:
            return None

    def write(self, plan: bytes) -> None:
        keep(self.path, plan)
        keep(self._note, self._describe(plan))

    def discard(self) -> None:
        """The timing cache goes too, or the next build would choose the same kernels."""
        for path in (self._note, self.path, self.timings):
            with suppress(OSError):
                path.unlink()

    def _describe(self, plan: bytes) -> bytes:
        return json.dumps(self._key | {"sha256": _digest(plan)}).encode()


def keep(path: Path, content: bytes) -> None:
    try:
        write_whole(path, content)
    except OSError as error:
        log.warning("cannot keep %s (%s); the next start will build again", path, error.strerror)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
