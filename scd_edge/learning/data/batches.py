"""Training batches: a real pair, cropped, with objects pasted in and each image relit."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator

from scd_edge.errors import InputError
from scd_edge.io.images import size_of
from scd_edge.io.pairs import Pair
from scd_edge.learning.data import views
from scd_edge.learning.data.geometry import crop, crowd, follow, nudge, plain, random_flow, turned
from scd_edge.learning.data.light import record, relight, sway
from scd_edge.learning.data.masks import CHANGED, UNCHANGED, UNSCORED
from scd_edge.learning.data.objects import ObjectLibrary
from scd_edge.learning.data.scenes import Scene, by_kind, picture
from scd_edge.learning.models.base import Batch
from scd_edge.learning.training.recipe import TrainingRecipe

WARP_REACH_PX = 18
OBJECT_SIDE_PX = (16, 170)
LEAST_CONTRAST = 7  # of 255: nobody could see a fainter object
# A photo against itself has no real change of light, so it gets the most.
LIGHT_STRENGTH = {"photo": 1.0, "webcam": 0.5, "sequence": 0.6, "labelled": 0.4}


class Batches(torch.utils.data.Dataset[list[Batch]]):
    """A batch depends only on the seed, its step and its process, so a resumed run repeats it."""

    def __init__(
        self,
        scenes: list[Scene],
        recipe: TrainingRecipe,
        unlabelled: Sequence[Scene] = (),
        rank: int = 0,
    ) -> None:
        self._recipe, self._unlabelled, self._rank = recipe, unlabelled, rank
        self._objects = ObjectLibrary(scenes)
        groups = {kind: group for kind, group in by_kind(scenes).items() if kind in recipe.shares}
        if not groups:
            raise InputError("the data has none of the kinds of scene in `shares`; add its kind")
        self._groups = list(groups.values())
        shares = np.array([recipe.shares[kind] for kind in groups])
        self._shares = shares / shares.sum()

    def __getitem__(self, step: int) -> list[Batch]:
        """As many batches as the run's objective takes."""
        rng = np.random.default_rng([self._recipe.seed, step, self._rank])
        drawn = [self._examples(rng) for _ in range(self._recipe.batch_pairs)]
        if self._recipe.model == "hashscd":
            return [_stacked([pair for pairs in drawn for pair in pairs])]
        return [_stacked(pairs) for pairs in zip(*drawn, strict=True)]

    def _examples(self, rng: Generator) -> list[Pair]:
        recipe, scene = self._recipe, self._scene(rng)
        if recipe.pretraining:
            real = plain(scene.draw(rng), rng, recipe.crop_px)
            return [views.distorted(real, rng) for _ in range(1 + (recipe.pretraining == "d-sscd"))]
        if recipe.model == "hashscd":
            one, other = (crop(s.draw(rng), rng, recipe.crop_px) for s in (scene, self._scene(rng)))
            return [views.of_one_picture(one, rng), views.of_two_dates(other, rng)]
        if recipe.augmentation == "plain":
            pair = plain(scene.draw(rng), rng, recipe.crop_px)
        else:
            pair = self._synthetic(scene, rng)
        if recipe.augmentation == "warped":
            pair = _warped(pair, rng, is_aligned=scene.kind != "labelled")
        if not self._unlabelled:
            return [pair]
        target = self._unlabelled[int(rng.integers(len(self._unlabelled)))]
        clean = crop(target.draw(rng), rng, recipe.crop_px)
        return [pair, clean, views.distorted(clean, rng)]

    def _scene(self, rng: Generator) -> Scene:
        group = self._groups[rng.choice(len(self._groups), p=self._shares)]
        return group[rng.integers(len(group))]

    def _synthetic(self, scene: Scene, rng: Generator) -> Pair:
        side, hard = self._recipe.crop_px, self._recipe.augmentation == "hard"
        is_crowd = hard and scene.kind == "photo" and rng.random() < 0.5
        if is_crowd:
            photos = next(group for group in self._groups if group[0].kind == "photo")
            chosen = rng.integers(len(photos), size=4)
            pair = crowd([picture(photos[index].images[0]) for index in chosen], rng, side)
        else:
            pair = crop(scene.draw(rng), rng, side)
        # A long run would learn its few webcams by heart.
        if hard and scene.kind == "webcam" and rng.random() < 0.3:
            pair = turned(pair, int(rng.integers(1, 4)))
        has_real_changes = scene.kind in ("sequence", "labelled")
        if not has_real_changes and rng.random() < 0.1:
            self._replace_part(pair, rng)
        most = 1 if has_real_changes else 4 if hard else 3
        self._add_objects(pair, rng, int(rng.integers(most + 1)), hard)

        before = pair.before
        if scene.kind == "photo" and rng.random() < 0.3:
            before = sway(before, rng)
        if rng.random() < (0.35 if hard else 0.5):
            before = nudge(before, rng)
        # Frames seconds apart have the same light, and there a faint object must still show.
        strength = LIGHT_STRENGTH[scene.kind] * (0.15 if rng.random() < 0.25 else 1)
        is_coarse = (scene.kind == "photo" and not hard) or rng.random() < 0.3
        resolution = rng.uniform(0.45, 1) if is_coarse else 1
        before, after = (
            record(relight(image, rng, strength), rng, resolution) for image in (before, pair.after)
        )
        return Pair(before, after, pair.mask)

    def _replace_part(self, pair: Pair, rng: Generator) -> None:
        """A wall gone or a door opened: one background in place of another, with no outline."""
        side = self._recipe.crop_px
        other = crop(self._scene(rng).draw(rng), rng, side).after
        centre, size = rng.uniform(0.2, 0.8, 2) * side, rng.uniform(0.3, 1, 2) * side
        box = (centre.tolist(), size.tolist(), rng.normal(0, 15))
        alpha: np.ndarray = np.zeros((side, side), np.float32)
        cv2.fillConvexPoly(alpha, cv2.boxPoints(box).astype(np.int32), (1,))
        alpha = cv2.blur(alpha, (int(rng.integers(2, 12)),) * 2)
        image = (pair.before, pair.after)[rng.integers(2)]
        image[:] = cv2.blendLinear(other, image, alpha, 1 - alpha)
        pair.mask[alpha > 0.5] = CHANGED

    def _add_objects(self, pair: Pair, rng: Generator, changes: int, hard: bool) -> None:
        # An object in both images teaches that a pasted edge is no sign of change.
        in_both = [True] if rng.random() < 0.5 else []
        for shared in in_both + [False] * changes:
            side = math.exp(rng.uniform(*np.log(OBJECT_SIDE_PX)))
            sprite = self._objects.draw(rng, size_of(pair.mask), side)
            if hard and rng.random() < 0.5:
                sprite = sprite.in_clutter(pair.after, rng)
            camouflage = rng.uniform(0.4, 1) if hard and rng.random() < 0.5 else 0
            images, inside = [pair.before, pair.after], sprite.alpha > 0.5
            for image in images if shared else [images[rng.integers(2)]]:
                if rng.random() < 0.25:
                    sprite.cast_shadow(image, rng)
                covered = image[sprite.window].copy()
                (sprite.camouflaged(image, camouflage) if camouflage else sprite).paste_into(image)
            if not shared:
                contrast = cv2.absdiff(covered, image[sprite.window])[inside]
                is_unseen = hard and contrast.sum() < LEAST_CONTRAST * contrast.size
                pair.mask[sprite.window][inside] = UNSCORED if is_unseen else CHANGED
            elif sprite.opacity == 1:
                pair.mask[sprite.window][inside] = UNCHANGED


def _warped(pair: Pair, rng: Generator, is_aligned: bool) -> Pair:
    """A labelled pair has parallax of its own, so its true flow stays unknown."""
    reach_px = rng.uniform(0, WARP_REACH_PX) * (rng.random() < (0.8 if is_aligned else 0.3))
    flow = random_flow(size_of(pair.mask), rng, reach_px)
    # What the earlier view does not show is no change.
    mask = follow(flow, pair.mask, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    return Pair(pair.before, follow(flow, pair.after), mask, flow if is_aligned else None)


def _stacked(pairs: Sequence[Pair]) -> Batch:
    unknown = np.full((*pairs[0].mask.shape, 2), np.nan, np.float32)
    parts = [(p.before, p.after, p.mask, unknown if p.flow is None else p.flow) for p in pairs]
    before, after, masks, flow = (torch.from_numpy(np.stack(x)) for x in zip(*parts, strict=True))
    return Batch(before, after, masks, flow.permute(0, 3, 1, 2))
