"""Pictures on disk that belong together by their names."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scd_edge.errors import InputError
from scd_edge.io.files import visible_in
from scd_edge.io.images import list_images, unread_photos


@dataclass(frozen=True)
class Pair:
    """Two RGB images, and a mask of UNCHANGED, UNSCORED and CHANGED at the size of `after`."""

    before: np.ndarray
    after: np.ndarray
    mask: np.ndarray
    flow: np.ndarray | None = None  # (height, width, 2), from `after` into `before`, if known


def match_by_name(folders: Sequence[Path]) -> tuple[dict[str, list[Path]], list[str]]:
    """Group the folders' pictures by stem. Also return a message for each stem left out."""
    found: dict[str, list[list[Path]]] = defaultdict(lambda: [[] for _ in folders])
    for index, folder in enumerate(folders):
        paths = list_images(folder)
        if not paths:
            unread = [*unread_photos(visible_in(folder)[0]).values()]
            raise InputError(unread[0] if unread else f"{folder} holds no images; check the path")
        for path in paths:  # a Mac spells an accent as two characters
            found[unicodedata.normalize("NFC", path.stem)][index].append(path)

    matched, problems = {}, []
    for stem, groups in found.items():
        if twins := next((group for group in groups if len(group) > 1), None):
            problems.append(f"{twins[0]} and {twins[1].name} share a name; rename or remove one")
        elif [] in groups:
            present = next(group[0] for group in groups if group)
            problems.append(f"{present} has no partner in {folders[groups.index([])]}; add one")
        else:
            matched[stem] = [group[0] for group in groups]
    return matched, problems


def folders_under(root: Path) -> list[Path]:
    return [root, *sorted(p for p in root.rglob("*") if p.is_dir())] if root.is_dir() else []


def pictures_with_masks(folder: Path) -> dict[Path, Path | None]:
    """Each picture with its mask, which is a PNG of the same stem beside a picture that is not."""
    paths = list_images(folder)
    pngs = {path.stem: path for path in paths if path.suffix.lower() == ".png"}
    pictures = {path: pngs.pop(path.stem, None) for path in paths if path.suffix.lower() != ".png"}
    return pictures | dict.fromkeys(pngs.values())
