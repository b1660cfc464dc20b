"""The real pictures in a training folder, as scenes that each give pairs."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.errors import InputError
from scd_edge.io.images import WORKING_SIDE, list_images, read_photo, resize, size_of, working_size
from scd_edge.io.pairs import Pair, folders_under, pictures_with_masks
from scd_edge.learning.data.datasets import PairFiles, Selection, find_sets
from scd_edge.learning.data.masks import CHANGED, UNSCORED, read_mask
from scd_edge.learning.data.passers import passers_in
from scd_edge.learning.training.recipe import SceneKind, TrainingRecipe

log = logging.getLogger(__name__)

CACHED_IMAGES = 2500  # at most 2 GB
MOST_NEIGHBOURS = 12  # on each side, of a photo in which passers are sought


@dataclass(frozen=True)
class Scene:
    """One place. `masks` outline each picture's objects."""

    kind: SceneKind
    name: str
    images: tuple[Path, ...]
    masks: tuple[Path, ...] = ()
    pair: PairFiles | None = None
    has_traffic: bool = False

    @property
    def place(self) -> str:
        """Scenes that show one place are held out, or keep their labels, together."""
        return (self.pair and self.pair.place) or self.name

    def draw(self, rng: Generator) -> Pair:
        """A real pair, all three parts at one size. Its arrays are shared: do not write to them."""
        if self.pair:
            return _read_pair(self.pair)
        first, second = rng.choice(len(self.images), 2, replace=self.kind == "photo")
        after = picture(self.images[second])
        before = resize(picture(self.images[first]), size_of(after))
        if self.has_traffic:
            busy = (fit_mask(_passers(self, index), size_of(after)) for index in (first, second))
            return Pair(before, after, np.maximum(*busy))
        if self.kind != "sequence":
            return Pair(before, after, np.zeros(after.shape[:2], np.uint8))
        one, other = (_mask(self.masks[index], size_of(after)) for index in (first, second))
        mask = np.maximum(one, other)
        # Where both frames have an object, it may or may not be the same one.
        mask[(one == CHANGED) & (other == CHANGED)] = UNSCORED
        return Pair(before, after, mask)


def find_pairs(root: Path, recipe: TrainingRecipe, needs_masks: bool) -> list[Scene]:
    selection = Selection(split="train", fold=recipe.fold, changed=recipe.changed)
    return [
        Scene(
            "labelled" if pair.masks else "unlabelled",
            f"{found.name}/{pair.name}",
            (pair.before, pair.after),
            pair=pair,
        )
        for found in find_sets(root, selection, needs_masks)
        for pair in found.pairs
    ]


def find_scenes(root: Path, recipe: TrainingRecipe) -> list[Scene]:
    """Read the layouts that docs/reference/data.md describes."""
    scenes = find_pairs(root, recipe, recipe.needs_labels)
    for folder in folders_under(root / "sequences"):
        frames = {image: mask for image, mask in pictures_with_masks(folder).items() if mask}
        if len(frames) > 1:
            name = f"sequences/{folder.name}"
            scenes.append(Scene("sequence", name, tuple(frames), tuple(frames.values())))
    for folder in folders_under(root / "webcams"):
        if len(images := list_images(folder)) > 1:
            name = folder.relative_to(root).as_posix()
            has_traffic = any(fnmatch(name, pattern) for pattern in recipe.traffic)
            scenes.append(Scene("webcam", name, tuple(images), has_traffic=has_traffic))
    for folder in folders_under(root / "photos"):
        for image, mask in pictures_with_masks(folder).items():
            name = image.relative_to(root).with_suffix("").as_posix()
            scenes.append(Scene("photo", name, (image,), (mask,) if mask else ()))
    if not scenes:
        raise InputError(
            f"{root} holds no training data; it needs t0/, t1/ and mask/, "
            "or photos/, webcams/ or sequences/"
        )
    if recipe.traffic and not any(scene.has_traffic for scene in scenes):
        log.warning("the recipe's traffic patterns match no webcam in %s", root)
    return scenes


def split_scenes(
    scenes: list[Scene], patterns: list[str] | None
) -> tuple[list[Scene], list[Scene]]:
    """Return the scenes to train on and those held out."""
    if patterns is None:
        places = {place for group in by_kind(scenes).values() for place in _places(group)[1::10]}
        held = {scene for scene in scenes if scene.place in places}
    else:
        held = {s for s in scenes if any(fnmatch(s.name, pattern) for pattern in patterns)}
    if not 0 < len(held) < len(scenes):
        raise InputError(
            f"{len(held)} of {len(scenes)} scenes are held out, but training and the threshold "
            "each need some; add scenes or change held_out in the recipe"
        )
    return [s for s in scenes if s not in held], [s for s in scenes if s in held]


def keep_labels(scenes: list[Scene], fraction: float, seed: int) -> list[Scene]:
    """Leave out all but this fraction of the labelled places. A larger one adds to a smaller."""
    places = _places([scene for scene in scenes if scene.kind == "labelled"])
    order = np.random.default_rng(seed).permutation(len(places))
    dropped = {places[index] for index in order[max(1, round(fraction * len(places))) :]}
    return [scene for scene in scenes if scene.place not in dropped]


def _places(scenes: list[Scene]) -> list[str]:
    return list(dict.fromkeys(scene.place for scene in scenes))


def by_kind(scenes: list[Scene]) -> dict[SceneKind, list[Scene]]:
    groups = defaultdict(list)
    for scene in scenes:
        groups[scene.kind].append(scene)
    return dict(groups)


@lru_cache(maxsize=CACHED_IMAGES)
def picture(path: Path) -> np.ndarray:
    return _shrunk(read_photo(path, WORKING_SIDE).rgb)


def fit_mask(mask: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    return cv2.resize(mask, size_wh, interpolation=cv2.INTER_NEAREST_EXACT)


@lru_cache(maxsize=CACHED_IMAGES)
def _mask(path: Path, size_wh: tuple[int, int]) -> np.ndarray:
    return fit_mask(read_mask(path), size_wh)


@lru_cache(maxsize=CACHED_IMAGES)
def _passers(scene: Scene, index: int) -> np.ndarray:
    own = scene.images[index]
    near = scene.images[max(0, index - MOST_NEIGHBOURS) : index + MOST_NEIGHBOURS + 1]
    others = [picture(path) for path in near if path != own]
    return passers_in(picture(own), others) * np.uint8(UNSCORED)


@lru_cache(maxsize=CACHED_IMAGES // 2)
def _read_pair(files: PairFiles) -> Pair:
    pair = files.read()
    small = _shrunk(pair.after)
    return Pair(resize(pair.before, size_of(small)), small, fit_mask(pair.mask, size_of(small)))


def _shrunk(image: np.ndarray) -> np.ndarray:
    size = working_size(size_of(image))
    return resize(image, size) if size[0] < image.shape[1] else image
