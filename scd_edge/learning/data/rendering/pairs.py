"""Pairs from a rendered scene: two shots under two lights, and an exact, described mask."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from scd_edge.inference.spec import Direction
from scd_edge.io.pairs import Pair
from scd_edge.learning.data.changes import code
from scd_edge.learning.data.masks import UNSCORED
from scd_edge.learning.data.rendering.lighting import photograph, random_light
from scd_edge.learning.data.rendering.shots import Rendering, to_levels

CHANGED_SHARE, SAME_LIGHT_SHARE, SECOND_VIEW_SHARE = 0.8, 0.15, 0.7
# Things of the two states replace each other if they share this much of the smaller's outline.
LEAST_OVERLAP = 0.25
# In levels of 255. Nobody could see a change in a darker, brighter or fainter patch.
DARKEST, BRIGHTEST, LEAST_CONTRAST = 16, 250, 6
LEAST_IN_SECOND_VIEW = 0.4  # of a thing's area in the first


def draw_pair(scene: Rendering, rng: Generator, is_changed: bool | None = None) -> Pair:
    """The mask has the codes of `changes`. `after` is always from the first viewpoint."""
    is_changed = rng.random() < CHANGED_SHARE if is_changed is None else is_changed
    later = int(rng.integers(2))
    earlier = shown = 1 - later if is_changed else later
    if earlier == 1 and len(scene.shots) > 2 and rng.random() < SECOND_VIEW_SHARE:
        shown = 2
    first, second = (random_light(rng, scene.is_indoors) for _ in range(2))
    if rng.random() < SAME_LIGHT_SHARE:
        second = replace(first, brightness=first.brightness * rng.uniform(0.9, 1.1))
    before = photograph(scene.shots[shown], first, rng)
    after = photograph(scene.shots[later], second, rng)

    mask = described_mask(scene, earlier, later)
    for state, number in _changed(scene, earlier, later):
        inside = scene.shots[state]["instances"] == number
        is_hidden = (shown, state) == (2, 1) and (
            (scene.shots[2]["instances"] == number).sum() < LEAST_IN_SECOND_VIEW * inside.sum()
        )
        if inside.any() and (is_hidden or not _shows(scene, np.nonzero(inside), before, after)):
            mask[inside] = UNSCORED
    return Pair(before, after, mask)


def described_mask(scene: Rendering, earlier: int, later: int) -> np.ndarray:
    """Between two states, from the first viewpoint. Where things overlap, the later one counts."""
    mask = np.zeros_like(scene.shots[later]["instances"])
    changed = _changed(scene, earlier, later)
    outlines = [scene.shots[state]["instances"] == number for state, number in changed]
    for (state, number), outline in zip(changed, outlines, strict=True):
        is_replaced = any(
            other is not outline
            and np.count_nonzero(other & outline)
            > LEAST_OVERLAP * min(np.count_nonzero(other), np.count_nonzero(outline))
            for other in outlines
        )
        direction: Direction = "appeared" if state == later else "removed"
        mask[outline] = code("replaced" if is_replaced else direction, scene.labels[number - 1])
    return mask


def _changed(scene: Rendering, earlier: int, later: int) -> list[tuple[int, int]]:
    """(state, instance) for each thing that only one of the states has, the earlier's first."""
    return [
        (state, number)
        for state, other in ((earlier, later), (later, earlier))
        for number in scene.states[state]
        if number not in scene.states[other]
    ]


def _shows(scene: Rendering, pixels: tuple[np.ndarray, ...], *pictures: np.ndarray) -> bool:
    one, other = (
        to_levels(shot["albedo"][pixels] * shot["ambient"][pixels][:, None]).astype(int)
        for shot in scene.shots[:2]
    )
    is_exposed = all(DARKEST < picture[pixels].mean() < BRIGHTEST for picture in pictures)
    return is_exposed and np.abs(one - other).max(1).mean() > LEAST_CONTRAST
