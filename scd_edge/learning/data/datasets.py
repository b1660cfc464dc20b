"""Pairs on disk, in the layouts that the public data sets come in, with their official splits."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from scd_edge.errors import InputError, ShapeError
from scd_edge.io.images import list_images, read_photo, require_same_shape, resize, size_of
from scd_edge.io.pairs import Pair, match_by_name
from scd_edge.io.settings import Settings
from scd_edge.learning.data import masks
from scd_edge.learning.data.masks import CHANGED, UNSCORED, read_mask

Side = Literal["train", "test"]
Polarity = Literal["white", "black"]
Fold = Annotated[int, Field(ge=0, le=4)]

MASK_FOLDERS = ("mask", "gt", "ground_truth")
MASK_FOLDER_NAME = re.compile(r"(mask(_t[01])?|gt|ground_?truth|change_segmentation)$", re.I)
# Training holds out scenes of its own choice, so a validation folder is only more to learn from.
SIDES: dict[str, Side] = {"train": "train", "val": "train", "validation": "train", "test": "test"}
VL_CMU_CD_TEST = {
    *(0, 6, 7, 9, 12, 23, 24, 25, 27, 28, 32, 34, 36, 38, 39, 45, 47, 48, 50, 56, 58, 60, 61, 64),
    *(66, 69, 76, 77, 81, 82, 85, 92, 93, 94, 95, 97, 100, 106, 107, 112, 113, 117, 119, 120),
    *(125, 129, 132, 134, 135, 139, 142, 144, 145, 150),
}
LAST_TRAINING_WAREHOUSE = 5
MASKS_SAMPLED = 25
# Shares of a mask that say "changed", past which it is more likely to be inverted.
MOST_OF_A_SET, MOST_OF_A_MASK = 0.5, 0.9
DEEPEST = 4  # folders below the root


class Selection(Settings):
    split: Side | Literal["all"] = "test"
    fold: Fold = 0
    changed: Polarity | None = None  # None: as the layout has it


@dataclass(frozen=True)
class PairFiles:
    name: str
    before: Path
    after: Path
    masks: tuple[Path, ...]  # none, where the pair is unlabelled
    read_masks: Callable[..., np.ndarray] = read_mask
    place: str = ""  # pairs that share one are never parted by a split. "": its own
    side: Side | None = None  # None where the data set has no split

    def read(self) -> Pair:
        """What is transparent in either image is black in both, and unscored."""
        photos = read_photo(self.before), read_photo(self.after)
        before, after = (photo.rgb for photo in photos)
        try:
            require_same_shape(size_of(before), size_of(after))
        except ShapeError as error:
            raise InputError(f"{self.before} and {self.after}: {error}") from None
        if self.masks:
            mask = self.read_masks(*self.masks)
        else:
            mask = np.full(after.shape[:2], UNSCORED, np.uint8)
        if size_of(mask) != size_of(after):
            raise InputError(
                f"{self.masks[0]} is {size_of(mask)} but {self.after} is {size_of(after)}; "
                "save the mask at the size of its image"
            )
        for transparent in (p.transparent for p in photos if p.transparent is not None):
            before, after = _filled(before, transparent, 0), _filled(after, transparent, 0)
            mask = _filled(mask, transparent, UNSCORED)
        return Pair(before, after, mask)


def _filled(image: np.ndarray, marked: np.ndarray, value: int) -> np.ndarray:
    filled = image.copy()
    filled[resize(marked * np.uint8(255), size_of(image)) > 0] = value
    return filled


@dataclass(frozen=True)
class DataSet:
    name: str
    layout: str
    pairs: list[PairFiles]
    split: str = "all"


def labelled_sets(root: Path, selection: Selection) -> list[DataSet]:
    if not (sets := find_sets(root, selection)):
        raise InputError(
            f"{root} holds no labelled pairs; it needs t0/, t1/ and mask/, or the layout of "
            "VL-CMU-CD, PCD, PSCD, ChangeSim or CDnet"
        )
    return sets


def find_sets(root: Path, selection: Selection, needs_masks: bool = True) -> list[DataSet]:
    """Every set in or under `root`. A gap would skew a score, so it raises."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; check the path")
    root = root if root.name and root.name != ".." else root.resolve()
    merged: dict[tuple[str, str], list[PairFiles]] = defaultdict(list)
    for found in _search(root, root, selection, needs_masks):
        merged[found.name, found.layout] += found.pairs
    sets = []
    for (name, layout), pairs in merged.items():
        split = selection.split if any(pair.side for pair in pairs) else "all"
        if chosen := [pair for pair in pairs if split in ("all", pair.side)]:
            sets.append(DataSet(name, layout, chosen, split))
    if merged and not sets:
        raise InputError(
            f"{root} has no pair of its data set's {selection.split} split; add that part, "
            "or score what is there with: scd eval --split all"
        )
    return sets


def _search(root: Path, folder: Path, selection: Selection, needs_masks: bool) -> Iterator[DataSet]:
    below = folder.relative_to(root).parts
    inside = {path.name: path for path in sorted(folder.iterdir()) if path.is_dir()}
    if "RGB" in inside and folder.name.isdecimal():
        yield _vl_cmu_cd(folder)
    elif {"rgb", "t0"} <= inside.keys():
        yield _changesim(folder)
    elif {"input", "groundtruth"} <= inside.keys():
        yield _cdnet(folder)
    elif {"t0", "t1"} <= inside.keys() and inside.keys() & {"mask_t0", "mask_t1"}:
        yield _pscd(folder, "/".join(below) or folder.name, selection.fold)
    elif sum(map(bool, (inside.keys() & part for part in ({"t0"}, {"t1"}, MASK_FOLDERS)))) > 1:
        yield _plain(folder, below, selection, needs_masks)
    elif len(below) < DEEPEST:
        # A cropped PCD holds each pair five times, once for each fold.
        others = {f"set{n}" for n in range(5) if (folder / f"set{n}/train").is_dir()}
        others -= {f"set{selection.fold}"}
        for name, path in inside.items():
            if not name.startswith((".", "__MACOSX")) and name not in others:
                yield from _search(root, path, selection, needs_masks)


def _plain(folder: Path, below: tuple[str, ...], selection: Selection, needs: bool) -> DataSet:
    mask_folder = next((name for name in MASK_FOLDERS if (folder / name).is_dir()), None)
    parts = ["t0", "t1", *([mask_folder or "mask"] if mask_folder or needs else [])]
    found = _matched(folder, parts)
    pairs = [PairFiles(stem, a, b, tuple(rest)) for stem, (a, b, *rest) in found.items()]
    name, layout = "/".join(below) or folder.name, "t0, t1 and mask"

    if below and (side := SIDES.get(folder.name)):
        name = "/".join(below[:-1]) or folder.parent.name
        pairs = [replace(pair, name=f"{folder.name}/{pair.name}", side=side) for pair in pairs]
    # VL-CMU-CD's binary copy: sequence, date, frame and turn.
    if all(re.fullmatch(r"\d{3}_1_\d\d_\d", stem) for stem in found):
        layout = "VL-CMU-CD, binary"
        pairs = [replace(pair, place=pair.after.stem[:3]) for pair in pairs]
    if not mask_folder:
        return DataSet(name, "t0 and t1", pairs)

    changed = selection.changed
    whitest = None if changed else _mostly_white(pairs)
    is_pcd = folder.name.upper() in ("TSUNAMI", "GSV") and all(map(str.isdecimal, found))
    if is_pcd and (whitest or changed == "black"):
        changed, layout = "black", "PCD, raw"
        pairs = [replace(pair, side=_side_in_fold(pair, selection.fold)) for pair in pairs]
    elif whitest:
        raise _doubt(whitest, "most masks beside it are")
    readers = {"white": read_mask, "black": masks.read_inverted, None: _read_unless_doubtful}
    return DataSet(name, layout, [replace(pair, read_masks=readers[changed]) for pair in pairs])


def _mostly_white(pairs: list[PairFiles]) -> Path | None:
    """One such mask, if most of them are."""
    sample = [pair.masks[0] for pair in pairs[:: 1 + len(pairs) // MASKS_SAMPLED]]
    white = [path for path in sample if (read_mask(path) == CHANGED).mean() > MOST_OF_A_SET]
    return white[0] if len(white) > len(sample) / 2 else None


def _read_unless_doubtful(path: Path) -> np.ndarray:
    mask = read_mask(path)
    if (mask == CHANGED).mean() > MOST_OF_A_MASK:
        raise _doubt(path, "nearly all of it is")
    return mask


def _doubt(path: Path, evidence: str) -> InputError:
    return InputError(
        f"{path} may be inverted, as {evidence} white; say which colour means changed, with "
        "--changed white or --changed black"
    )


def _pscd(folder: Path, name: str, fold: int) -> DataSet:
    pairs = [
        PairFiles(stem, before, after, tuple(two), masks.read_not_black)
        for stem, (before, after, *two) in _matched(
            folder, ["t0", "t1", "mask_t0", "mask_t1"]
        ).items()
    ]
    return DataSet(name, "PSCD", [replace(pair, side=_side_in_fold(pair, fold)) for pair in pairs])


def _side_in_fold(pair: PairFiles, fold: int) -> Side:
    return "test" if _number(pair.after) % 10 // 2 == fold else "train"


def _vl_cmu_cd(sequence: Path) -> DataSet:
    side: Side = "test" if int(sequence.name) in VL_CMU_CD_TEST else "train"
    frames = {path.stem[2:] for path in list_images(sequence / "RGB")}
    frames |= {path.stem[2:] for path in sequence.glob("GT/gt*.png")}
    pairs = []
    for frame in sorted(frames):
        names = f"RGB/1_{frame}.png", f"RGB/2_{frame}.png", f"GT/gt{frame}.png"
        before, after, mask = (_required(sequence / name) for name in names)
        name = f"{sequence.name}_{frame}"
        pairs.append(
            PairFiles(name, before, after, (mask,), masks.read_coloured, sequence.name, side)
        )
    return DataSet("VL-CMU-CD", "VL-CMU-CD, raw", pairs)


def _changesim(sequence: Path) -> DataSet:
    warehouse = sequence.resolve().parent
    side: Side = "train" if _number(warehouse) <= LAST_TRAINING_WAREHOUSE else "test"
    found = _matched(sequence, ["t0/rgb", "rgb", "change_segmentation"])
    prefix = f"{warehouse.name}/{sequence.name}"
    pairs = [
        PairFiles(
            f"{prefix}/{stem}", before, after, (mask,), masks.read_not_black, warehouse.name, side
        )
        for stem, (before, after, mask) in found.items()
    ]
    air = next((name for name in ("dust", "dark") if sequence.name.endswith(name)), "normal")
    return DataSet(f"ChangeSim-{air}", "ChangeSim", pairs)


def _cdnet(video: Path) -> DataSet:
    """Each scored frame is held against the emptiest one."""
    limits = _required(video / "temporalROI.txt")
    numbers = [int(number) for number in re.findall(rb"\d+", limits.read_bytes())]
    if len(numbers) != 2 or numbers[0] > numbers[1]:
        raise InputError(f"{limits} is not valid; it must hold the first and the last frame scored")
    frames = [
        (_required(video / f"input/in{n:06}.jpg"), _required(video / f"groundtruth/gt{n:06}.png"))
        for n in range(numbers[0], numbers[1] + 1)
    ]
    sample = frames[:: 1 + len(frames) // (4 * MASKS_SAMPLED)]
    empty, its_mask = max(sample, key=lambda frame: (masks.read_cdnet(frame[1]) == 0).sum())
    name = "/".join(video.resolve().parts[-2:])
    read = partial(masks.read_cdnet, reference=its_mask)
    pairs = [PairFiles(image.stem, empty, image, (mask,), read, name) for image, mask in frames]
    return DataSet(name, "CDnet", pairs)


def _matched(folder: Path, parts: list[str]) -> dict[str, list[Path]]:
    for part in parts:
        if not (folder / part).is_dir():
            needed = ", ".join(f"{name}/" for name in parts)
            raise InputError(f"{folder} has no {part}/; its pairs need {needed}")
    matched, problems = match_by_name([folder / part for part in parts])
    if problems:
        raise InputError(problems[0])
    return matched


def _required(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path} is missing from its data set; copy it again")
    return path


def _number(path: Path) -> int:
    if not (found := re.search(r"\d+$", path.stem)):
        raise InputError(
            f"{path} does not end in a number, which its split needs; keep its own name"
        )
    return int(found[0])
