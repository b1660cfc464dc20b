"""Before/after pairs on disk: two folders matched by name, with or without masks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from scd_edge.errors import InputError
from scd_edge.images import list_images, read_rgb, size_of

UNCHANGED, UNSCORED, CHANGED = 0, 128, 255
LABELLED_PARTS = ("t0", "t1", "mask")


@dataclass(frozen=True)
class Pair:
    """Two RGB images, and a mask of UNCHANGED, UNSCORED and CHANGED at the size of `after`."""

    before: np.ndarray
    after: np.ndarray
    mask: np.ndarray


def match_by_name(folders: Sequence[Path]) -> tuple[dict[str, list[Path]], list[str]]:
    """Group the folders' pictures by stem. Also return a message for each stem left out."""
    found: dict[str, list[list[Path]]] = defaultdict(lambda: [[] for _ in folders])
    for index, folder in enumerate(folders):
        paths = list_images(folder)
        if not paths:
            raise InputError(f"{folder} holds no images; check the path")
        for path in paths:
            found[path.stem][index].append(path)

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


def is_labelled_set(folder: Path) -> bool:
    missing = [part for part in LABELLED_PARTS if not (folder / part).is_dir()]
    if len(missing) == 1:
        raise InputError(f"{folder} has no {missing[0]}/; labelled pairs need t0/, t1/ and mask/")
    return not missing


def labelled_sets(root: Path) -> list[Path]:
    """The root if it holds t0/, t1/ and mask/, else those of its subfolders that do."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; check the path")
    if is_labelled_set(root):
        return [root]
    return sorted(folder for folder in root.iterdir() if is_labelled_set(folder))


def labelled_files(folder: Path) -> dict[str, list[Path]]:
    """The before, after and mask file of each pair. A gap would skew a score, so it raises."""
    matched, problems = match_by_name([folder / part for part in LABELLED_PARTS])
    if problems:
        raise InputError(problems[0])
    return matched


def read_pair(before: Path, after: Path, mask: Path) -> Pair:
    pair = Pair(read_rgb(before), read_rgb(after), read_mask(mask))
    if size_of(pair.mask) != size_of(pair.after):
        raise InputError(
            f"{mask} is {size_of(pair.mask)} but {after} is {size_of(pair.after)}; "
            "save the mask at the size of its image"
        )
    return pair


def read_mask(path: Path) -> np.ndarray:
    """Read a mask whose changes are white, 1 or a colour. Mid-grey means "not scored"."""
    rgb = read_rgb(path)
    with Image.open(path) as image:
        if image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 255:
            raise InputError(f"{path} is partly transparent; save masks as white on black")
    level = rgb.max(axis=2)
    level[level - rgb.min(axis=2) >= 64] = CHANGED
    if level.max() == 1:
        return level * np.uint8(CHANGED)
    # Bands, not exact values, so that a mask saved as JPEG reads the same.
    mask = np.array([UNCHANGED, UNSCORED, CHANGED], np.uint8)[np.digitize(level, [64, 192])]
    if level.any() and not (mask == CHANGED).any() and not np.isin(level, [0, UNSCORED]).all():
        raise InputError(
            f"{path} has marks but no white ones; save masks as 255 changed, 0 unchanged "
            "and 128 not scored"
        )
    return mask


def folders_under(root: Path) -> list[Path]:
    return [root, *sorted(p for p in root.rglob("*") if p.is_dir())] if root.is_dir() else []


def pictures_with_masks(folder: Path) -> dict[Path, Path | None]:
    """Each picture with its mask, which is a PNG of the same stem beside a picture that is not."""
    paths = list_images(folder)
    pngs = {path.stem: path for path in paths if path.suffix.lower() == ".png"}
    pictures = {path: pngs.pop(path.stem, None) for path in paths if path.suffix.lower() != ".png"}
    return pictures | dict.fromkeys(pngs.values())
