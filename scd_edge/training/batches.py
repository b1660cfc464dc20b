"""Training batches: a real pair, cropped, with objects pasted in and each image relit."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.errors import InputError
from scd_edge.images import WORKING_SIDE, resize, size_of
from scd_edge.pairs import CHANGED, UNCHANGED, Pair
from scd_edge.training.light import record, relight, sway
from scd_edge.training.objects import ObjectLibrary
from scd_edge.training.recipe import TrainingRecipe
from scd_edge.training.scenes import Scene, by_kind, fit_mask

PANORAMA_STEP_PX = 28
NOISE_LEVELS = 3.0
OBJECT_SIDE_PX = (16, 170)
# A photo against itself has no real change of light, so it gets the most.
LIGHT_STRENGTH = {"photo": 1.0, "webcam": 0.5, "sequence": 0.6, "labelled": 0.4}


class Batches:
    """Each batch depends only on the seed and its step, so a resumed run sees the same ones."""

    def __init__(self, scenes: list[Scene], recipe: TrainingRecipe) -> None:
        self._recipe = recipe
        self._objects = ObjectLibrary(scenes)
        groups = {kind: group for kind, group in by_kind(scenes).items() if kind in recipe.shares}
        if not groups:
            raise InputError("the data has none of the kinds of scene in `shares`; add its kind")
        self._groups = list(groups.values())
        shares = np.array([recipe.shares[kind] for kind in groups])
        self._shares = shares / shares.sum()

    def at(self, step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The before images, after images and masks, each stacked."""
        rng = np.random.default_rng([self._recipe.seed, step])
        pairs = [self._pair(rng) for _ in range(self._recipe.batch_pairs)]
        return (
            np.stack([pair.before for pair in pairs]),
            np.stack([pair.after for pair in pairs]),
            np.stack([pair.mask for pair in pairs]),
        )

    def _scene(self, rng: Generator) -> Scene:
        group = self._groups[rng.choice(len(self._groups), p=self._shares)]
        return group[rng.integers(len(group))]

    def _pair(self, rng: Generator) -> Pair:
        scene = self._scene(rng)
        if self._recipe.augmentation == "plain":
            return _plain(scene.draw(rng), rng, self._recipe.crop_px)
        pair = _crop(scene.draw(rng), rng, self._recipe.crop_px)
        has_real_changes = scene.kind in ("sequence", "labelled")
        if not has_real_changes and rng.random() < 0.1:
            self._replace_part(pair, rng)
        self._add_objects(pair, rng, int(rng.integers(2 if has_real_changes else 4)))

        before = pair.before
        if scene.kind == "photo" and rng.random() < 0.3:
            before = sway(before, rng)
        if rng.random() < 0.5:
            before = _nudge(before, rng)
        # Frames seconds apart have the same light, and there a faint object must still show.
        strength = LIGHT_STRENGTH[scene.kind] * (0.15 if rng.random() < 0.25 else 1)
        resolution = rng.uniform(0.45, 1) if scene.kind == "photo" or rng.random() < 0.3 else 1
        before, after = (
            record(relight(image, rng, strength), rng, resolution) for image in (before, pair.after)
        )
        return Pair(before, after, pair.mask)

    def _replace_part(self, pair: Pair, rng: Generator) -> None:
        """A wall gone or a door opened: one background in place of another, with no outline."""
        side = self._recipe.crop_px
        other = _crop(self._scene(rng).draw(rng), rng, side).after
        centre, size = rng.uniform(0.2, 0.8, 2) * side, rng.uniform(0.3, 1, 2) * side
        box = (centre.tolist(), size.tolist(), rng.normal(0, 15))
        alpha: np.ndarray = np.zeros((side, side), np.float32)
        cv2.fillConvexPoly(alpha, cv2.boxPoints(box).astype(np.int32), (1,))
        alpha = cv2.blur(alpha, (int(rng.integers(2, 12)),) * 2)
        image = (pair.before, pair.after)[rng.integers(2)]
        image[:] = cv2.blendLinear(other, image, alpha, 1 - alpha)
        pair.mask[alpha > 0.5] = CHANGED

    def _add_objects(self, pair: Pair, rng: Generator, changes: int) -> None:
        # An object in both images teaches that a pasted edge is no sign of change.
        in_both = [True] if rng.random() < 0.5 else []
        for shared in in_both + [False] * changes:
            side = math.exp(rng.uniform(*np.log(OBJECT_SIDE_PX)))
            sprite = self._objects.draw(rng, size_of(pair.mask), side)
            images = [pair.before, pair.after]
            for image in images if shared else [images[rng.integers(2)]]:
                if rng.random() < 0.25:
                    sprite.cast_shadow(image, rng)
                sprite.paste_into(image)
            if not shared or sprite.opacity == 1:
                pair.mask[sprite.window][sprite.alpha > 0.5] = UNCHANGED if shared else CHANGED


def _plain(pair: Pair, rng: Generator, side: int) -> Pair:
    """As in LSWVANet's paper: stretched to a square, flipped either way, with Gaussian noise."""
    height, width = pair.mask.shape
    # A panorama gives a square window, at one of the paper's places.
    left = PANORAMA_STEP_PX * int(rng.integers(max(0, width - height) // PANORAMA_STEP_PX + 1))
    window = np.s_[:, left : left + height] if width > 2 * height else np.s_[:, :]
    flips = np.s_[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
    before, after = (
        resize(image[window], (side, side))[flips] + rng.normal(0, NOISE_LEVELS, (side, side, 3))
        for image in (pair.before, pair.after)
    )
    before, after = (image.clip(0, 255).round().astype(np.uint8) for image in (before, after))
    return Pair(before, after, fit_mask(pair.mask[window], (side, side))[flips])


def _crop(pair: Pair, rng: Generator, side: int) -> Pair:
    """The same turned, flipped square from each part, at about the scale used in service."""
    size = np.array(size_of(pair.mask))
    zoom = WORKING_SIDE / math.sqrt(size.prod()) * math.exp(rng.uniform(-0.45, 0.25))
    zoom = max(zoom, 0.9 * side / size.min())
    centre = (size - 1) / 2 + rng.uniform(-0.5, 0.5, 2) * (size - side / zoom).clip(0)
    matrix: np.ndarray = cv2.getRotationMatrix2D(centre.tolist(), rng.normal(0, 4), zoom)
    matrix[:, 2] -= centre
    matrix[0] *= rng.choice([-1, 1])
    matrix[:, 2] += (side - 1) / 2

    def warped(image: np.ndarray, flags: int = cv2.INTER_LINEAR) -> np.ndarray:
        return cv2.warpAffine(
            image, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT
        )

    # Both images get one new palette, which turns a few cameras into many.
    palette = np.eye(3)[rng.permutation(3)] if rng.random() < 0.15 else np.eye(3)
    if rng.random() < 0.05:
        palette = np.full((3, 3), 1 / 3)
    before, after = (cv2.transform(warped(image), palette) for image in (pair.before, pair.after))
    return Pair(before, after, warped(pair.mask, cv2.INTER_NEAREST))


def _nudge(image: np.ndarray, rng: Generator) -> np.ndarray:
    shift = np.column_stack([np.eye(2), rng.normal(0, 1.5, 2)])
    return cv2.warpAffine(image, shift, size_of(image), borderMode=cv2.BORDER_REFLECT)
