"""The real pictures in a training folder, as scenes that each give pairs."""

from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.errors import InputError
from scd_edge.images import list_images, read_rgb, resize, size_of, working_size
from scd_edge.pairs import (
    CHANGED,
    UNSCORED,
    Pair,
    folders_under,
    labelled_files,
    labelled_sets,
    pictures_with_masks,
    read_mask,
    read_pair,
)
from scd_edge.training.recipe import SceneKind

CACHED_IMAGES = 2500  # at most 2 GB


@dataclass(frozen=True)
class Scene:
    """One place. `masks` is a labelled pair's change, or each picture's objects."""

    kind: SceneKind
    name: str
    images: tuple[Path, ...]
    masks: tuple[Path, ...] = ()

    def draw(self, rng: Generator) -> Pair:
        """A real pair, all three parts at one size. Its arrays are shared: do not write to them."""
        if self.kind == "labelled":
            return _labelled_pair(*self.images, *self.masks)
        first, second = rng.choice(len(self.images), 2, replace=self.kind == "photo")
        after = picture(self.images[second])
        before = resize(picture(self.images[first]), size_of(after))
        if self.kind != "sequence":
            return Pair(before, after, np.zeros(after.shape[:2], np.uint8))
        one, other = (_mask(self.masks[index], size_of(after)) for index in (first, second))
        mask = np.maximum(one, other)
        # Where both frames have an object, it may or may not be the same one.
        mask[(one == CHANGED) & (other == CHANGED)] = UNSCORED
        return Pair(before, after, mask)


def find_scenes(root: Path) -> list[Scene]:
    """Read the layout that docs/training.md describes."""
    scenes = [
        Scene("labelled", f"{folder.name}/{stem}", (before, after), (mask,))
        for folder in labelled_sets(root)
        for stem, (before, after, mask) in labelled_files(folder).items()
    ]
    for folder in folders_under(root / "sequences"):
        frames = {image: mask for image, mask in pictures_with_masks(folder).items() if mask}
        if len(frames) > 1:
            name = f"sequences/{folder.name}"
            scenes.append(Scene("sequence", name, tuple(frames), tuple(frames.values())))
    for folder in folders_under(root / "webcams"):
        if len(images := list_images(folder)) > 1:
            scenes.append(Scene("webcam", folder.relative_to(root).as_posix(), tuple(images)))
    for folder in folders_under(root / "photos"):
        for image, mask in pictures_with_masks(folder).items():
            name = image.relative_to(root).with_suffix("").as_posix()
            scenes.append(Scene("photo", name, (image,), (mask,) if mask else ()))
    if not scenes:
        raise InputError(
            f"{root} holds no training data; it needs t0/, t1/ and mask/, "
            "or photos/, webcams/ or sequences/"
        )
    return scenes


def split_scenes(
    scenes: list[Scene], patterns: list[str] | None
) -> tuple[list[Scene], list[Scene]]:
    """Return the scenes to train on and those held out."""
    if patterns is None:
        held = {scene for group in by_kind(scenes).values() for scene in group[1::10]}
    else:
        held = {s for s in scenes if any(fnmatch(s.name, pattern) for pattern in patterns)}
    if not 0 < len(held) < len(scenes):
        raise InputError(
            f"{len(held)} of {len(scenes)} scenes are held out, but training and the threshold "
            "each need some; add scenes or change held_out in the recipe"
        )
    return [s for s in scenes if s not in held], [s for s in scenes if s in held]


def by_kind(scenes: list[Scene]) -> dict[SceneKind, list[Scene]]:
    groups = defaultdict(list)
    for scene in scenes:
        groups[scene.kind].append(scene)
    return dict(groups)


@lru_cache(maxsize=CACHED_IMAGES)
def picture(path: Path) -> np.ndarray:
    return _shrunk(read_rgb(path))


def fit_mask(mask: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    return cv2.resize(mask, size_wh, interpolation=cv2.INTER_NEAREST_EXACT)


@lru_cache(maxsize=CACHED_IMAGES)
def _mask(path: Path, size_wh: tuple[int, int]) -> np.ndarray:
    return fit_mask(read_mask(path), size_wh)


@lru_cache(maxsize=CACHED_IMAGES // 2)
def _labelled_pair(before: Path, after: Path, mask: Path) -> Pair:
    pair = read_pair(before, after, mask)
    small = _shrunk(pair.after)
    return Pair(resize(pair.before, size_of(small)), small, fit_mask(pair.mask, size_of(small)))


def _shrunk(image: np.ndarray) -> np.ndarray:
    size = working_size(size_of(image))
    return resize(image, size) if size[0] < image.shape[1] else image
