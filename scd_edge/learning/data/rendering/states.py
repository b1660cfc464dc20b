"""Rendering one scene: a place in two states, between which things come, go, move and swap."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from scd_edge.inference.spec import Label
from scd_edge.learning.data.rendering.materials import Palette, one_of
from scd_edge.learning.data.rendering.places import PLACES
from scd_edge.learning.data.rendering.shots import SUNS, Rendering, Shot
from scd_edge.learning.data.rendering.stage import Stage, Thing, View

CHANGES, STAYING = (3, 8), (1, 5)
CAMOUFLAGED_SHARE, SECOND_VIEW_SHARE = 0.2, 0.3
LEAST_FREE = 0.06  # of the picture: level surfaces, on which things can stand
# How often a thing in each kind of place has each label.
ODDS: dict[str, dict[Label, int]] = {
    "shelf": {"object": 1},
    "room": {"object": 3, "person": 1},
    "yard": {"object": 5, "person": 2, "vehicle": 1},
    "street": {"object": 4, "person": 3, "vehicle": 3},
}
LABELS = {kind: list(Counter(odds).elements()) for kind, odds in ODDS.items()}


def new_stage(rng: Generator, palette: Palette, size_wh: tuple[int, int]) -> Stage:
    """Places are drawn until one has room, and no tree or rack right before the lens."""
    make = one_of(rng, PLACES)
    while True:
        place = make(rng, palette, size_wh)
        stage = Stage(place, place.camera)
        is_blocked = (stage.empty.depth < place.camera.distance_m / 4).mean() > 0.15
        if not is_blocked and stage.is_level.mean() > LEAST_FREE:
            return stage


def render_scene(rng: Generator, size_wh: tuple[int, int], photos: Sequence[Path]) -> Rendering:
    palette, states = Palette(rng, photos), tuple[list[Thing], ...](([], []))
    while set(states[0]) == set(states[1]):
        stage = new_stage(rng, palette, size_wh)
        states = _states(rng, palette, stage)
    cast = list(dict.fromkeys(states[0] + states[1]))
    suns = [towards_sun(rng.uniform(0, 360), rng.uniform(10, high)) for high in (35, 70)]

    def shot(on: Stage, state: list[Thing]) -> Shot:
        view = View(on, [thing if thing in state else None for thing in cast])
        return view.shot() | dict(zip(SUNS, map(view.sun, suns), strict=True))

    shots = [shot(stage, state) for state in states]
    if rng.random() < SECOND_VIEW_SHARE:
        second = Stage(stage.place, stage.camera.stepped_aside(rng))
        # The step may have gone through a wall.
        if np.median(np.abs(np.log(second.empty.depth / stage.empty.depth))) < 0.2:
            shots.append(shot(second, states[1]))
    numbers = [[cast.index(thing) + 1 for thing in state] for state in states]
    place = stage.place
    return Rendering(place.kind, place.is_indoors, [t.label for t in cast], numbers, shots)


def towards_sun(azimuth_deg: float, elevation_deg: float) -> np.ndarray:
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    return np.array([np.sin(azimuth), np.cos(azimuth), np.tan(elevation)]) * np.cos(elevation)


def _states(rng: Generator, palette: Palette, stage: Stage) -> tuple[list[Thing], ...]:
    """Some things stay. They are made as the others are, so that no look is a sign of change."""
    states: tuple[list[Thing], ...] = ([], [])
    changes = rng.choice(["comes", "moves", "swaps"], rng.integers(*CHANGES), p=[0.66, 0.17, 0.17])
    for fate in [*changes, *["stays"] * int(rng.integers(*STAYING))]:
        label, taken = one_of(rng, LABELS[stage.place.kind]), states[0] + states[1]
        if not (thing := stage.new_thing(rng, palette, label, taken)):
            continue
        if label == "object" and rng.random() < CAMOUFLAGED_SHARE:
            thing = stage.camouflaged(rng, thing)
        other = thing if fate == "stays" else None
        if fate == "moves":
            other = stage.moved(rng, thing, taken)
        elif fate == "swaps":
            other = stage.new_thing(rng, palette, label, taken, instead_of=thing)
        first = int(rng.integers(2))
        states[first].append(thing)
        states[1 - first].extend([other] if other else [])
    return states
