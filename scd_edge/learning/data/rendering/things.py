"""Objects, figures of people and vehicles. Each stands on the origin, at its natural size."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product

import numpy as np
from numpy.random import Generator

from scd_edge.learning.data.rendering.materials import Material, Palette, log_uniform, one_of
from scd_edge.learning.data.rendering.shapes import (
    ORIGIN,
    Shape,
    Vector,
    blob,
    box,
    lathe,
    leaves,
    placed,
    points_of,
    rod,
)

Maker = Callable[[Generator, Palette], Shape]


def carton(rng: Generator, palette: Palette) -> Shape:
    size = rng.uniform(0.2, 0.6, 3)
    brown = palette.paint(rng.uniform(0.3, 0.55) * np.array([1, 0.62, 0.33]))
    shape = box(size, ORIGIN, brown if rng.random() < 0.5 else palette.any(0.5))
    if rng.random() < 0.6:
        shape += box(size * (0.15, 1.01, 1.01), ORIGIN, palette.paint(palette.earthy(), 0.8))
    return shape


def stack(rng: Generator, palette: Palette) -> Shape:
    shape = box((1.1, 0.9, 0.12), ORIGIN, palette.wood()) if rng.random() < 0.5 else []
    for x in (-0.25, 0.25):
        height = 0.0
        for _ in range(rng.integers(1, 4)):
            shape += placed(one := carton(rng, palette), (x, 0, height), rng.normal(0, 15))
            height += points_of(one)[:, 2].max()
    return shape


def bag(rng: Generator, palette: Palette) -> Shape:
    """A suitcase, a rucksack or a shopping bag."""
    size, cloth = rng.uniform((0.3, 0.15, 0.3), (0.6, 0.3, 0.7)), palette.cloth()
    if rng.random() < 0.5:
        shape = box(size, ORIGIN, cloth, rng.uniform(0.7, 1.1, 2))
    else:
        shape = blob(size * 1.15, (0, 0, -0.04), cloth, rng)
    shape += box(size * (0.6, 1.15, 0.45), (0, 0, size[2] * 0.2), palette.cloth())
    top, strap = size[2] * rng.uniform(1.15, 1.5), palette.paint(0.04)
    handle = [(-0.08, 0, size[2] / 2), (-0.08, 0, top), (0.08, 0, top), (0.08, 0, size[2] / 2)]
    return shape + _bent(handle, 0.012, strap)


def sacks(rng: Generator, palette: Palette) -> Shape:
    """Rubbish, or stones."""
    shape, material = [], palette.paint(0.03, 1) if rng.random() < 0.4 else palette.any(0.5)
    for number in range(rng.integers(1, 6)):
        at = (*rng.normal(0, 0.22 * (number > 0), 2), -0.05)
        shape += blob(rng.uniform(0.3, 0.7, 3), at, material, rng, 0.2)
    return shape


def bottle(rng: Generator, palette: Palette) -> Shape:
    radius, height = rng.uniform(0.03, 0.06), rng.uniform(0.2, 0.35)
    neck = radius * rng.uniform(0.3, 0.8)
    profile = [(radius, 0), (radius, height * 0.65), (neck, height * 0.82), (neck, height)]
    band = [(radius * 1.03, height * 0.15), (radius * 1.03, height * 0.55)]
    return lathe(profile, ORIGIN, palette.paint(gloss=1)) + lathe(
        band, ORIGIN, palette.printed(0.2)
    )


def vessel(rng: Generator, palette: Palette) -> Shape:
    """A drum, a bucket, a vase or a can."""
    height, radius = log_uniform(rng, 0.2, 1), rng.uniform(0.25, 0.5)
    count = int(rng.integers(2, 6))
    radii = radius * np.exp(rng.normal(0, one_of(rng, [0.03, 0.25]), count))
    profile = np.column_stack([radii, np.linspace(0, 1, count)]) * height
    return lathe(list(profile), ORIGIN, palette.any(height))


def cone(rng: Generator, palette: Palette) -> Shape:
    paint = palette.paint(np.array([0.8, 0.12, 0.02]) if rng.random() < 0.7 else None)
    band = lathe([(0.1, 0.3), (0.07, 0.45)], ORIGIN, palette.paint(0.8))
    return (
        box((0.38, 0.38, 0.04), ORIGIN, paint)
        + lathe([(0.15, 0), (0.02, 0.7)], ORIGIN, paint)
        + band
    )


def wheelie_bin(rng: Generator, palette: Palette) -> Shape:
    width, paint = one_of(rng, [0.5, 0.5, 1.1]), palette.paint(palette.colour() * 0.5)
    shape = box((width, 0.55, 0.95), (0, 0, 0.05), paint, (1.15, 1.2))
    shape += box((width * 1.22, 0.72, 0.07), (0, 0, 1), one_of(rng, [paint, palette.paint()]))
    return shape + rod((-width * 0.6, 0.3, 0.1), (width * 0.6, 0.3, 0.1), 0.1, palette.paint(0.03))


def table(rng: Generator, palette: Palette) -> Shape:
    size = rng.uniform((0.7, 0.6, 0.5), (1.9, 1, 0.85))
    return _on_legs(
        size, palette.wood() if rng.random() < 0.6 else palette.paint(), palette.paint()
    )


def chair(rng: Generator, palette: Palette) -> Shape:
    """Or a bench."""
    width, seat, frame = one_of(rng, [0.45, 0.45, 0.5, 1.5]), palette.any(1), palette.paint()
    back = box((width, 0.04, rng.uniform(0.15, 0.35)), (0, 0.21, 0.6), seat)
    for x in (-0.45, 0.45):
        back += box((0.04, 0.04, 0.3), (x * width, 0.21, 0.45), frame)
    return _on_legs((width, 0.45, 0.45), seat, frame) + back


def sofa(rng: Generator, palette: Palette) -> Shape:
    width, cloth = rng.uniform(0.8, 2.1), palette.cloth()
    shape = box((width, 0.8, 0.42), ORIGIN, cloth) + box((width, 0.25, 0.85), (0, 0.35, 0), cloth)
    for x in (-0.5, 0.5):
        shape += box((0.2, 0.85, 0.6), (x * width, 0, 0), cloth, (0.8, 0.95))
    return shape + blob(
        (0.45, 0.2, 0.4), (width * rng.uniform(-0.3, 0.3), 0.1, 0.4), palette.cloth()
    )


def cabinet(rng: Generator, palette: Palette) -> Shape:
    width, depth, height = rng.uniform((0.5, 0.4, 0.7), (1.4, 0.6, 2))
    body, knob = palette.wood() if rng.random() < 0.5 else palette.paint(), palette.paint()
    shape, drawers = box((width, depth, height), ORIGIN, body), int(rng.integers(1, 5))
    for z in np.arange(drawers) * height / drawers:
        shape += box((width * 0.92, 0.04, height / drawers - 0.05), (0, -depth / 2, z + 0.03), body)
        shape += box((0.14, 0.1, 0.025), (0, -depth / 2, z + 0.6 * height / drawers), knob)
    return shape


def plant(rng: Generator, palette: Palette) -> Shape:
    height = rng.uniform(0.2, 0.55)
    pot = lathe([(0.12, 0), (0.18, 0.3)], ORIGIN, palette.paint())
    return pot + leaves(
        rng, (0.3, 0.3, height), (0, 0, 0.25 + height * 0.7), 200, palette.foliage()
    )


def ladder(rng: Generator, palette: Palette) -> Shape:
    """Or a barrier: a thing that is mostly holes."""
    width, height, paint = rng.uniform(0.4, 1.6), rng.uniform(0.9, 1.8), palette.paint()
    shape = []
    for x in (-width / 2, width / 2):
        shape += _bent([(x, -0.3, 0), (x, 0, height), (x, 0.3, 0)], 0.03, paint)
    for share in np.linspace(0.3, 0.95, rng.integers(2, 6)):
        shape += box((width, 0.04, 0.08), (0, 0.3 * (share - 1), height * share), paint)
    return shape


def board(rng: Generator, palette: Palette) -> Shape:
    """A sign, a screen or a book, standing or lying."""
    width, height = rng.uniform(0.3, 1, 2)
    if rng.random() < 0.35:
        return box((width, height, 0.05), ORIGIN, palette.printed(height))
    lift, stand = one_of(rng, [0.05, 0.15, 0.7]), palette.paint()
    foot = box((0.3, 0.2, 0.03), ORIGIN, stand) + box((0.05, 0.03, lift), ORIGIN, stand)
    return foot + box((width, 0.05, height), (0, 0, lift), palette.printed(height))


def gadget(rng: Generator, palette: Palette) -> Shape:
    """A tool, a toy or a machine: solids put together at random, so that no list is learned."""
    size = rng.uniform(0.15, 0.6, 3)
    material = palette.any(0.5)
    shape = box(size, ORIGIN, material) if rng.random() < 0.6 else blob(size, ORIGIN, material, rng)
    for _ in range(rng.integers(1, 7)):
        at, kind = size * rng.uniform((-0.5, -0.5, 0), (0.5, 0.5, 0.9)), rng.random()
        material = palette.any(0.3) if rng.random() < 0.5 else material
        if kind < 0.4:
            end = at + rng.uniform((-0.4, -0.4, 0), 0.4)
            shape += rod(at, end, rng.uniform(0.015, 0.08), material)
        else:
            shape += (box if kind < 0.75 else blob)(size * rng.uniform(0.2, 0.9, 3), at, material)
    return shape


def person(rng: Generator, palette: Palette) -> Shape:
    """Standing, walking, bending or crouching, and facing -y."""
    top, legs, skin = palette.cloth(), palette.paint(palette.colour() * 0.4, 0), palette.skin()
    shoes, hair = (
        palette.paint(one_of(rng, [0.03, 0.03, 0.6])),
        palette.paint(palette.earthy(0, 0.15)),
    )
    stride, girth = one_of(rng, [0.08, 0.45]) * rng.uniform(-1, 1), rng.uniform(0.9, 1.25)
    crouch = rng.uniform(0.8, 1.4) * (rng.random() < 0.12)
    lean = rng.uniform(0.2, 0.8) if crouch or rng.random() < 0.1 else rng.normal(0, 0.05)
    hip = np.array([0, 0, 0.9])
    neck = hip - _hanging(-lean, 0.56)
    forearm = one_of(rng, [top, top, skin])

    shape = []
    for x in (-0.06, 0.06):
        shape += rod(
            hip + np.array([x, 0, -0.05]), neck + np.array([1.2 * x, 0, -0.06]), 0.115 * girth, top
        )
    shape += blob((0.46 * girth, 0.23 * girth, 0.2), neck - (0, 0, 0.17), top)
    shape += rod(neck, neck + np.array([0, 0, 0.08]), 0.05, skin)
    shape += blob((0.16, 0.19, 0.23), neck + np.array([0, -0.015, 0.04]), skin)
    length = one_of(rng, [0.17, 0.17, 0.32])
    shape += blob((0.18, 0.2, length), neck + np.array([0, 0.015, 0.29 - length]), hair)
    for side in (-1, 1):
        thigh = hip + np.array([0.09 * side, 0, 0])
        knee = thigh + _hanging(side * stride + crouch, 0.43)
        ankle = knee + _hanging(side * stride - crouch * 0.7 - rng.uniform(0, 0.25), 0.42)
        shape += rod(thigh, knee, 0.09 * girth, legs, 0.72) + rod(knee, ankle, 0.066, legs, 0.75)
        shape += blob((0.11, 0.27, 0.11), ankle - (0, 0.05, 0.07), shoes)
        shoulder = neck + np.array([0.2 * girth * side, 0, -0.06])
        swing = rng.uniform(0, 2) if rng.random() < 0.1 else -side * stride
        elbow = shoulder + _hanging(swing, 0.3) + (0.05 * side, 0, 0)
        hand = elbow + _hanging(swing + log_uniform(rng, 0.1, 1.8), 0.27)
        shape += rod(shoulder, elbow, 0.055, top, 0.85) + rod(elbow, hand, 0.045, forearm, 0.8)
        shape += blob((0.08, 0.08, 0.11), hand - (0, 0, 0.07), skin)
    if not crouch and rng.random() < 0.25:  # a coat or a skirt
        shape += lathe([(0.24 * girth, rng.uniform(0.4, 0.65)), (0.16 * girth, 1)], ORIGIN, top)
    if rng.random() < 0.2:
        shape += blob((0.3, 0.22, 0.45), neck + np.array([0, 0.17, -0.5]), palette.cloth())
    scale = rng.uniform(0.92, 1.08) if rng.random() < 0.9 else 0.7
    return placed(shape, (0, 0, -scale * points_of(shape)[:, 2].min()), scale=scale)


def car(rng: Generator, palette: Palette) -> Shape:
    """A saloon, a hatchback, a van, a lorry or a bus, along x."""
    length, waist, glass_m, cabin, set_back = one_of(rng, list(_CARS)) * rng.uniform(0.92, 1.08, 5)
    width = 1.75 if length < 5.8 else 2.3
    paint = palette.paint(one_of(rng, [0.75, 0.75, 0.35, 0.04, None, None]), 1)
    glass, black = palette.paint(0.035, 1), palette.paint(0.025)
    shape = box((length * 1.01, width, 0.2), (0, 0, 0.22), one_of(rng, [black, paint]))
    shape += box((length, width, waist - 0.6), (0, 0, 0.42), paint)
    shape += box((length, width, 0.18), (0, 0, waist - 0.18), paint, (0.94, 0.94))
    middle, base = length * set_back, length * cabin
    taper = max(0.55, 1 - 1.1 / base), 0.84
    shape += box((base, width * 0.92, glass_m), (middle, 0, waist), glass, taper)
    roof = (base * taper[0], width * 0.79, 0.06)
    shape += box(roof, (middle, 0, waist + glass_m), paint, (0.9, 0.9))
    for x in np.linspace(-0.4, 0.4, 2 * int(base // 2.8) + 3)[1:-1] * base:
        shape += box((0.12, width * 0.93, glass_m), (middle + x, 0, waist), paint, (1, taper[1]))
    if set_back < -0.1:
        load = palette.printed(4) if rng.random() < 0.4 else palette.paint(0.7)
        shape += box((length * 0.72, width * 1.02, glass_m * 2.4), (length * 0.14, 0, waist), load)
    hub, lamps = palette.paint(0.45, 1), (palette.paint(0.8), palette.paint(np.array([0.5, 0, 0])))
    for end, side in product((-1, 1), repeat=2):
        centre, out = (
            np.array([end * length * 0.31, side * width / 2, 0.33]),
            np.array([0, side, 0]),
        )
        shape += rod(centre - 0.2 * out, centre + 0.02 * out, 0.33, black)
        shape += rod(centre, centre + 0.03 * out, 0.19, hub)
        at = end * length / 2, side * width * 0.34, waist - 0.33
        shape += box((0.06, 0.35, 0.14), at, lamps[end > 0])
    return shape


# Length, the waist's height, the windows' height, and the cabin's length and middle as shares.
_CARS = np.array(
    [
        *[(4.5, 0.9, 0.48, 0.58, 0.05), (4, 0.95, 0.5, 0.68, 0.12)] * 3,
        *[(4.7, 1.1, 0.55, 0.7, 0.11), (5, 1.3, 0.6, 0.84, 0.04)] * 2,
        (6.5, 1.4, 0.75, 0.28, -0.33),
        (10, 1.7, 1.1, 0.92, 0),
    ]
)


def bicycle(rng: Generator, palette: Palette) -> Shape:
    """Or a motorcycle."""
    paint, black, has_motor = palette.paint(gloss=1), palette.paint(0.03), rng.random() < 0.4
    shape, angles = [], np.linspace(0, 2 * np.pi, 11)
    for x in (-0.55, 0.55):
        rim = [(x + 0.31 * np.cos(angle), 0, 0.34 + 0.31 * np.sin(angle)) for angle in angles]
        shape += _bent(rim, 0.07 if has_motor else 0.03, black)
    seat, crank, head = (0.2, 0, 0.88), (0.1, 0, 0.3), (-0.4, 0, 0.9)
    shape += _bent([(-0.55, 0, 0.34), head, crank, (0.55, 0, 0.34), seat, crank], 0.028, paint)
    shape += rod(seat, head, 0.028, paint) + rod((-0.38, -0.3, 1), (-0.38, 0.3, 1), 0.02, black)
    if has_motor:
        shape += blob((1.3, 0.4, 0.55), (0, 0, 0.35), paint, rng)
    return shape + blob((0.3, 0.16, 0.08), seat, black)


SMALL: list[Maker] = [carton, carton, bottle, bottle, vessel, vessel, board, gadget, gadget, bag]
PORTABLE: list[Maker] = [carton, carton, bag, bag, bag, sacks, vessel, board, gadget, gadget, stack]
INDOOR: list[Maker] = [*PORTABLE, bottle, chair, chair, table, cabinet, sofa, plant, ladder]
OUTDOOR: list[Maker] = [*PORTABLE, sacks, cone, wheelie_bin, wheelie_bin, chair, ladder, plant]
VEHICLES: list[Maker] = [car, car, car, bicycle]


def _bent(path: Sequence[Vector], radius: float, material: Material) -> Shape:
    return [part for ends in pairwise(path) for part in rod(*ends, radius, material)]


def _on_legs(size: Vector, top: Material, legs: Material) -> Shape:
    width, depth, height = size
    shape = box((width, depth, 0.04), (0, 0, height - 0.04), top)
    for x, y in product((-0.45, 0.45), repeat=2):
        shape += box((0.045, 0.045, height - 0.04), (x * width, y * depth, 0), legs)
    return shape


def _hanging(angle: float, length: float) -> np.ndarray:
    """A limb that is swung forwards from straight down."""
    return length * np.array([0, -np.sin(angle), -np.cos(angle)])
