"""Which folder of the state is a camera's. Two cameras never share one."""

import hashlib
import json
import logging
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from scd_edge.errors import InputError
from scd_edge.io.files import write_whole
from scd_edge.service.store.schema import STORE_FILE

log = logging.getLogger(__name__)

OWNER_FILE = "camera.json"
LONGEST_NAME = 200


@dataclass(frozen=True)
class Owner:
    name: str
    path: str | None = None  # of the recording that it is named after, if its user gave no name

    def is_same_as(self, other: "Owner") -> bool:
        return self.name == other.name and (
            self.path == other.path or None in (self.path, other.path)
        )


def camera_folder(state: Path, owner: Owner) -> Path:
    """The folder of the camera's name, unless that is another's."""
    # A file's name may be any text, and must not lead out of the state folder.
    plain = state / quote(owner.name, safe="", errors="replace").replace(".", "%2E")[:LONGEST_NAME]
    digest = hashlib.sha256(json.dumps(asdict(owner)).encode()).hexdigest()[:8]
    own, holder = plain.with_name(f"{plain.name}-{digest}"), _owner_of(plain)
    if own.exists():
        return own
    if holder is None or holder.is_same_as(owner):
        return plain
    if holder.name == owner.name and holder.path and not Path(holder.path).exists():
        raise InputError(
            f"{plain} is the state of {holder.path}, which has gone; if {owner.path} is the same "
            "camera, or another, say so with that name or another: --camera NAME=SOURCE"
        )
    log.warning("%s is another source's state, so this one's is kept in %s", plain, own)
    return own


def claim(folder: Path, owner: Owner) -> None:
    holder = _owner_of(folder)
    if holder is None:
        with suppress(OSError):  # a full disk must not stop the camera
            write_whole(folder / OWNER_FILE, json.dumps(asdict(owner)).encode())


def find_store(state: Path, camera: str | None) -> Path:
    """A camera's folder. Its name may be left out where there is only one."""
    folders = {unquote(p.parent.name): p.parent for p in sorted(state.glob(f"*/{STORE_FILE}"))}
    if not folders:
        raise InputError(f"{state} holds no camera's state; give the --state that scd-run had")
    if camera is None and len(folders) == 1:
        (camera,) = folders
    if camera in folders:
        return folders[camera]
    for folder in folders.values():  # a name that was too long for a folder
        if (owner := _owner_of(folder)) and owner.name == camera:
            return folder
    cause = "several cameras" if camera is None else f"no camera named {camera!r}"
    raise InputError(f"{state} holds {cause}; name one of: {', '.join(folders)}")


def _owner_of(folder: Path) -> Owner | None:
    try:
        return Owner(**json.loads((folder / OWNER_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
