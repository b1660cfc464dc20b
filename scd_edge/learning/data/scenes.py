"""The pictures and renderings in a training folder, as scenes that each give pairs."""

import logging
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.errors import InputError
from scd_edge.inference.spec import Label
from scd_edge.io.images import WORKING_SIDE, list_images, read_photo, resize, size_of, working_size
from scd_edge.io.pairs import Pair, folders_under, pictures_with_masks
from scd_edge.learning.data.changes import code
from scd_edge.learning.data.datasets import PairFiles, Selection, find_sets
from scd_edge.learning.data.masks import CHANGED, UNSCORED, read_mask
from scd_edge.learning.data.passers import passers_in
from scd_edge.learning.data.rendering.lighting import lit, random_light
from scd_edge.learning.data.rendering.pairs import draw_pair
from scd_edge.learning.data.rendering.shots import MANIFEST, read_rendering
from scd_edge.learning.training.recipe import SceneKind, TrainingRecipe

log = logging.getLogger(__name__)

CACHED_IMAGES = 4000  # at most 3 GB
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
    label: Label | None = None  # of all that a sequence's masks outline

    @property
    def place(self) -> str:
        """Scenes that show one place are held out, or keep their labels, together."""
        return (self.pair and self.pair.place) or self.name

    def draw(self, rng: Generator) -> Pair:
        """A pair at one size, its mask in the codes of `changes`. Do not write to its arrays."""
        if self.kind == "rendered":
            return draw_pair(read_rendering(self.images[0]), rng)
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
        mask[one == CHANGED] = code("removed", self.label)
        mask[other == CHANGED] = code("appeared", self.label)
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
    renders = [path.parent for path in (root / MANIFEST, *sorted(root.glob(f"*/{MANIFEST}")))]
    renders = [folder for folder in renders if (folder / MANIFEST).is_file()]
    # The pairs among renders are for testing.
    scenes = [
        scene
        for scene in find_pairs(root, recipe, recipe.needs_labels)
        if not any(scene.images[0].is_relative_to(folder) for folder in renders)
    ]
    for path in (path for folder in renders for path in sorted(folder.glob("train/*.npz"))):
        scenes.append(Scene("rendered", path.relative_to(root).with_suffix("").as_posix(), (path,)))
    for folder in folders_under(root / "sequences"):
        frames = {image: mask for image, mask in pictures_with_masks(folder).items() if mask}
        if len(frames) > 1:
            name = f"sequences/{folder.name}"
            label = next((key for key, some in recipe.labels.items() if _matches(name, some)), None)
            outlines = tuple(frames.values())
            scenes.append(Scene("sequence", name, tuple(frames), outlines, label=label))
    for folder in folders_under(root / "webcams"):
        if len(images := list_images(folder)) > 1:
            name = folder.relative_to(root).as_posix()
            has_traffic = _matches(name, recipe.traffic)
            scenes.append(Scene("webcam", name, tuple(images), has_traffic=has_traffic))
    for folder in folders_under(root / "photos"):
        for image, mask in pictures_with_masks(folder).items():
            name = image.relative_to(root).with_suffix("").as_posix()
            scenes.append(Scene("photo", name, (image,), (mask,) if mask else ()))
    if not scenes:
        raise InputError(
            f"{root} holds no training data; it needs t0/, t1/ and mask/, "
            "or photos/, webcams/ or sequences/, or what scd render makes"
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
        held = {scene for scene in scenes if _matches(scene.name, patterns)}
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


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _places(scenes: list[Scene]) -> list[str]:
    return list(dict.fromkeys(scene.place for scene in scenes))


def by_kind(scenes: list[Scene]) -> dict[SceneKind, list[Scene]]:
    groups = defaultdict(list)
    for scene in scenes:
        groups[scene.kind].append(scene)
    return dict(groups)


def by_share(scenes: list[Scene], shares: dict[str, float]) -> dict[str, list[Scene]]:
    """Each scene under the first pattern that it matches, or else under its kind, if listed."""
    groups = defaultdict(list)
    for scene in scenes:
        key = next((key for key in shares if "/" in key and fnmatch(scene.name, key)), scene.kind)
        if key in shares:
            groups[key].append(scene)
    return dict(groups)


def preload(scenes: list[Scene]) -> None:
    """Fill the caches once, for all the loading processes that will be forked from this one."""
    busy = [(s, index) for s in scenes if s.has_traffic for index in range(len(s.images))]
    paths = [path for s in scenes if s.kind != "rendered" and not s.pair for path in s.images]
    with ThreadPoolExecutor() as pool:
        list(pool.map(picture, paths[:CACHED_IMAGES]))
        list(pool.map(lambda job: _passers(*job), busy[:CACHED_IMAGES]))


@lru_cache(maxsize=CACHED_IMAGES)
def picture(path: Path) -> np.ndarray:
    if path.suffix == ".npz":
        scene = read_rendering(path)
        return lit(scene.shots[0], random_light(np.random.default_rng(0), scene.is_indoors))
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
