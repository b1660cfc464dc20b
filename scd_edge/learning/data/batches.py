"""Training batches: a real pair, cropped, with objects pasted in and each image relit."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator

from scd_edge.errors import InputError
from scd_edge.io.images import size_of
from scd_edge.io.pairs import Pair
from scd_edge.learning.data import changes, views
from scd_edge.learning.data.artefacts import spoiled
from scd_edge.learning.data.geometry import crop, crowd, follow, nudge, plain, random_flow, turned
from scd_edge.learning.data.light import record, relight, sway
from scd_edge.learning.data.masks import UNCHANGED, UNSCORED
from scd_edge.learning.data.objects import ObjectLibrary
from scd_edge.learning.data.scenes import Scene, by_share, picture
from scd_edge.learning.models.base import Batch
from scd_edge.learning.training.recipe import TrainingRecipe

WARP_REACH_PX, PARALLAX_REACH_PX = 18, 8
CROPS_OF_A_RENDERING = 3  # lighting one costs as much as all the rest of five pairs
OBJECT_SIDE_PX = (16, 170)
LEAST_CONTRAST = 7  # of 255: nobody could see a fainter object
# A photo against itself has no real change of light, so it gets the most.
LIGHT_STRENGTH = {"photo": 1.0, "webcam": 0.5, "sequence": 0.6, "labelled": 0.4, "rendered": 0.3}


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
        self._photos = [scene for scene in scenes if scene.kind == "photo"]
        if not (groups := by_share(scenes, recipe.shares)):
            raise InputError("the data has none of the kinds of scene in `shares`; add its kind")
        self._groups = list(groups.values())
        shares = np.array([recipe.shares[key] for key in groups])
        self._shares = shares / shares.sum()

    def __getitem__(self, step: int) -> list[Batch]:
        """As many batches as the run's objective takes."""
        rng = np.random.default_rng([self._recipe.seed, step, self._rank])
        rendered = self._rendered_pairs(rng)
        drawn = [self._examples(rng, rendered) for _ in range(self._recipe.batch_pairs)]
        if self._recipe.model == "hashscd":
            return [_stacked([pair for pairs in drawn for pair in pairs])]
        return [_stacked(pairs) for pairs in zip(*drawn, strict=True)]

    def _examples(self, rng: Generator, rendered: Iterator[Pair]) -> list[Pair]:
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
            pair = self._synthetic(scene, rng, rendered)
        if recipe.augmentation == "warped":
            pair = _warped(pair, rng, is_aligned=scene.kind not in ("labelled", "rendered"))
        if not self._unlabelled:
            return [pair]
        target = self._unlabelled[int(rng.integers(len(self._unlabelled)))]
        clean = crop(target.draw(rng), rng, recipe.crop_px)
        return [pair, clean, views.distorted(clean, rng)]

    def _scene(self, rng: Generator) -> Scene:
        group = self._groups[rng.choice(len(self._groups), p=self._shares)]
        return group[rng.integers(len(group))]

    def _rendered_pairs(self, rng: Generator) -> Iterator[Pair]:
        """Each several times over."""
        while True:
            if (scene := self._scene(rng)).kind == "rendered":
                yield from [scene.draw(rng)] * CROPS_OF_A_RENDERING

    def _synthetic(self, scene: Scene, rng: Generator, rendered: Iterator[Pair]) -> Pair:
        side, hard = self._recipe.crop_px, self._recipe.augmentation == "hard"
        is_crowd = hard and scene.kind == "photo" and rng.random() < 0.5
        if is_crowd:
            chosen = rng.integers(len(self._photos), size=4)
            pair = crowd([picture(self._photos[index].images[0]) for index in chosen], rng, side)
        else:
            pair = crop(next(rendered) if scene.kind == "rendered" else scene.draw(rng), rng, side)
        # A long run would learn its few webcams by heart.
        if hard and scene.kind == "webcam" and rng.random() < 0.3:
            pair = turned(pair, int(rng.integers(1, 4)))
        has_real_changes = scene.kind in ("sequence", "labelled", "rendered")
        if not has_real_changes and rng.random() < 0.1:
            self._replace_part(pair, rng)
        most = 1 if has_real_changes else 4 if hard else 3
        self._add_objects(pair, rng, int(rng.integers(most + 1)), hard)

        before = pair.before
        if scene.kind == "photo" and rng.random() < 0.3:
            before = sway(before, rng)
        if rng.random() < (0.35 if hard else 0.5):
            before = nudge(before, rng)
        if _by_chance(rng, self._recipe.parallax_share):
            reach_px = rng.uniform(1, PARALLAX_REACH_PX)
            before = follow(random_flow(size_of(before), rng, reach_px), before)
        # Frames seconds apart have the same light, and there a faint object must still show.
        strength = LIGHT_STRENGTH[scene.kind] * (0.15 if rng.random() < 0.25 else 1)
        is_coarse = (scene.kind == "photo" and not hard) or rng.random() < 0.3
        resolution = rng.uniform(0.45, 1) if is_coarse else 1
        before, after = (
            record(relight(image, rng, strength), rng, resolution) for image in (before, pair.after)
        )
        pair = Pair(before, after, pair.mask)
        return spoiled(pair, rng) if _by_chance(rng, self._recipe.artefact_share) else pair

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
        pair.mask[alpha > 0.5] = changes.code("replaced", None)

    def _add_objects(self, pair: Pair, rng: Generator, count: int, hard: bool) -> None:
        # An object in both images teaches that a pasted edge is no sign of change.
        in_both = [True] if rng.random() < 0.5 else []
        for shared in in_both + [False] * count:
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
                mask, is_later = pair.mask[sprite.window], image is pair.after
                codes = changes.under_a_thing(mask[inside], is_later, sprite.label)
                mask[inside] = UNSCORED if is_unseen else codes
            elif sprite.opacity == 1:
                pair.mask[sprite.window][inside] = UNCHANGED


def _by_chance(rng: Generator, share: float) -> bool:
    """A share of 0 draws no number, and so leaves the rest of the batch as it would be."""
    return share > 0 and rng.random() < share


def _warped(pair: Pair, rng: Generator, is_aligned: bool) -> Pair:
    """A labelled or rendered pair may have parallax of its own, so its true flow stays unknown."""
    reach_px = rng.uniform(0, WARP_REACH_PX) * (rng.random() < (0.8 if is_aligned else 0.3))
    flow = random_flow(size_of(pair.mask), rng, reach_px)
    # What the earlier view does not show is no change.
    mask = follow(flow, pair.mask, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    return Pair(pair.before, follow(flow, pair.after), mask, flow if is_aligned else None)


def _stacked(pairs: Sequence[Pair]) -> Batch:
    parts = [(pair.before, pair.after, pair.mask) for pair in pairs]
    before, after, codes = (np.stack(part) for part in zip(*parts, strict=True))
    descriptions = np.stack([changes.directions(codes), changes.labels(codes)], axis=1)
    # One number stands for all, where no flow is known: copying it would be most of a batch.
    flow = torch.tensor(torch.nan).expand(*codes.shape, 2)
    for index, pair in enumerate(pairs):
        if pair.flow is not None:
            flow = flow.contiguous()
            flow[index] = torch.from_numpy(pair.flow)
    earlier, later, masks = map(torch.from_numpy, (before, after, changes.undescribed(codes)))
    return Batch(earlier, later, masks, flow.permute(0, 3, 1, 2), torch.from_numpy(descriptions))
