"""Rooms, shelves, yards and streets: all that stays, with its camera and its lamps."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
from numpy.random import Generator

from scd_edge.learning.data.rendering import things
from scd_edge.learning.data.rendering.camera import Camera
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
from scd_edge.learning.data.rendering.things import Maker

Size = tuple[int, int]
LAND_M = 4000


@dataclass(frozen=True)
class Place:
    kind: str
    camera: Camera
    shape: Shape
    lamps: list[np.ndarray]  # where each one is
    objects: list[Maker]  # what may come and go here
    # It keeps the sun out, but not the ambient light, which stands for a lit ceiling too.
    roof: Shape = field(default_factory=list)

    @property
    def is_indoors(self) -> bool:
        return bool(self.roof)


def room(rng: Generator, palette: Palette, size_wh: Size) -> Place:
    """A small room, a corridor or a warehouse."""
    usual = one_of(rng, [(5, 6, 2.8), (7, 9, 3), (3, 13, 2.8), (12, 17, 5)])
    width, depth, height = size = usual * rng.uniform(0.85, 1.2, 3)
    eye = np.array(
        [rng.uniform(-0.4, 0.4) * width, 0.5 - depth / 2, rng.uniform(1.5, height - 0.3)]
    )
    target = np.array(
        [rng.normal(0, width / 12), rng.uniform(-0.1, 0.2) * depth, rng.uniform(0.2, 1)]
    )
    shape, roof = _shell(rng, palette, size)
    for length, at, turn in _walls(size)[:3]:
        x = -length / 2 + rng.uniform(0.6, 2)
        while x < length / 2 - 0.8:
            if rng.random() < (0.75 if height > 4 else 0.25):
                piece = _rack(rng, palette, (1.7, 0.5, height * 0.7), rng.uniform(0.45, 0.8))
            else:
                piece = one_of(rng, _FURNITURE)(rng, palette)
            piece = placed(piece, (x, -0.1 - points_of(piece)[:, 1].max(), 0))
            shape += placed(piece, at, turn)
            x += rng.uniform(1.5, 3.5)
    for _ in range(int(width * depth * rng.uniform(0.03, 0.2))):
        at = rng.uniform(-0.42, 0.42, 3) * (width, depth, 0)
        if np.linalg.norm((at - eye)[:2]) > 2:
            piece = one_of(rng, [_desk, *things.INDOOR[-9:]])(rng, palette)
            shape += placed(piece, at, one_of(rng, [0, 90, rng.uniform(0, 360)]))
    lamps = [rng.uniform((-0.4, -0.3, low), (0.4, 0.4, 0.9)) * size for low in (0.85, 0.45)]
    for number, at in enumerate(lamps):
        shape += _bulb(palette, number, at, 0.25)
        roof += rod(at + np.array([0, 0, 0.1]), (*at[:2], height), 0.01, palette.paint(0.05))
    camera = _camera(rng, eye, target, (55, 95), size_wh)
    return Place("room", camera, shape, lamps, things.INDOOR, roof)


def shelf(rng: Generator, palette: Palette, size_wh: Size) -> Place:
    """Racks of goods or a workbench, from close by."""
    size = np.array([7, 7, 3.2])
    shape, roof = _shell(rng, palette, size)
    if rng.random() < 0.3:
        bench = _desk(rng, palette, most=16)
        shape += placed(bench, (0, 2.8, 0)) + placed(things.cabinet(rng, palette), (1.6, 3.1, 0))
        target, away = np.array([0, 2.8, 0.8]), rng.uniform(1, 1.8)
        rise = away * rng.uniform(0.4, 1)
    else:
        gap = rng.uniform(0.35, 0.55)
        for x in (-1.55, 0, 1.55):
            shape += placed(_rack(rng, palette, (1.5, 0.5, 2.2), gap), (x, 3.15, 0))
        target, away = np.array([0, 3, rng.uniform(0.6, 1.1)]), rng.uniform(1.4, 2.8)
        rise = away * rng.uniform(0.15, 0.45)
    eye = target + np.array([away * rng.normal(0, 0.3), -away, rise])
    lamps = [rng.uniform((-2.5, -1, low), (2.5, 2, 2.9)) for low in (2.5, 1)]
    camera = _camera(rng, eye, target, (45, 70), size_wh)
    return Place("shelf", camera, shape, lamps, things.SMALL, roof)


def yard(rng: Generator, palette: Palette, size_wh: Size) -> Place:
    """A garden, a drive or a loading bay."""
    width, depth = rng.uniform(8, 20), rng.uniform(8, 20)
    eye = np.array([rng.uniform(-0.3, 0.3) * width, -depth / 2, rng.uniform(1.7, 5.5)])
    target = np.array([rng.normal(0, 1), rng.uniform(-0.1, 0.3) * depth, rng.uniform(0, 1)])
    shape = _landscape(rng, palette, 35)
    for number in range(rng.integers(1, 4)):
        patch = box((*rng.uniform(1.5, width, 2), 0.01 + 0.01 * number), ORIGIN, palette.ground())
        shape += placed(patch, (*rng.normal(0, 3, 2), 0), one_of(rng, [0, rng.uniform(0, 90)]))
    for length, at, turn in _walls((width, depth, 0))[:3]:
        if (kind := rng.random()) < 0.45:
            side = _building(rng, palette, length * rng.uniform(0.5, 1), int(rng.integers(1, 4)))
        else:
            side = _fence(rng, palette, length) if kind < 0.85 else []
        for _ in range(rng.integers(1, 8)):
            piece = one_of(rng, [_bush] * 8 + things.OUTDOOR)(rng, palette)
            spot = rng.uniform(-0.5, 0.5) * length, -rng.uniform(0.5, 1.5), 0
            side += placed(piece, spot, rng.normal(0, 20))
        for _ in range(rng.integers(0, 4)):
            spot = rng.uniform(-0.5, 0.5) * length, rng.uniform(-1, 6), 0
            side += placed(_tree(rng, palette), spot)
        shape += placed(side, at, turn)
    # Out of view, for its shadow.
    behind = _tree(rng, palette) if rng.random() < 0.5 else _building(rng, palette, 9, 2)
    shape += placed(behind, (rng.uniform(-5, 5), -depth / 2 - 3, 0), 180)
    lamps = [rng.uniform((-0.45, -0.5, 2.3), (0.45, 0.4, 5)) * (width, depth, 1) for _ in range(2)]
    for number, at in enumerate(lamps):
        shape += _lamp_post(palette, number, at)
    camera = _camera(rng, eye, target, (55, 95), size_wh)
    return Place("yard", camera, shape, lamps, things.OUTDOOR)


def street(rng: Generator, palette: Palette, size_wh: Size) -> Place:
    """A road or a car park, from a pole or from a roof."""
    half, pavement = one_of(rng, [3.5, 5, 7, 12]), rng.uniform(2, 5)
    shape = _landscape(rng, palette, 110)
    shape += box((2 * half, 600, 0.02), ORIGIN, palette.ground("asphalt"))
    white, paving = palette.paint(rng.uniform(0.4, 0.8), 0), palette.ground("paving")
    for y in np.arange(-30, 90, 6 if half < 10 else 2.6):
        shape += box((0.15, 3, 0.03) if half < 10 else (9, 0.12, 0.03), (0, y, 0), white)
    if rng.random() < 0.3:
        for x in np.arange(0.6 - half, half, 1.1):
            shape += box((0.5, 3, 0.035), (x, 4, 0), white)
    tallest, density = one_of(rng, [2, 3, 7]), rng.uniform(0.3, 1)
    for sign in (-1, 1):
        shape += box((pavement, 600, 0.13), (sign * (half + pavement / 2), 0, 0), paving)
        y = -35.0
        while y < 85:
            length = rng.uniform(7, 18)
            at = sign * (half + pavement + one_of(rng, [0, 0, 3])), y + length / 2, 0
            if rng.random() < density:
                floors = int(rng.integers(1, tallest + 1))
                shape += placed(_building(rng, palette, length, floors), at, -90 * sign)
            else:
                shape += placed(_tree(rng, palette), np.add(at, (2 * sign, 0, 0)))
                shape += placed(_fence(rng, palette, length), at, -90 * sign)
            y += length + one_of(rng, [0, 0, 4])
        for y in np.arange(-4, 55, 6.0):
            if rng.random() < 0.25:
                shape += placed(things.car(rng, palette), (sign * (half - 1.1), y, 0), 90 * sign)
            if rng.random() < 0.5:
                piece = one_of(rng, [_tree] * 8 + things.OUTDOOR)(rng, palette)
                shape += placed(piece, (sign * (half + rng.uniform(0.7, pavement)), y + 4, 0.13))
    height = log_uniform(rng, 2.5, 18)
    eye = np.array([rng.uniform(-1, 1) * (half + 1), -rng.uniform(9, 14) - height / 2, height])
    target = np.array(
        [rng.uniform(-0.7, 0.7) * half, rng.uniform(0, 12), rng.uniform(0, height / 3)]
    )
    lamps = [np.array([x * (half - 0.3), rng.uniform(-6, 16), rng.uniform(5, 9)]) for x in (-1, 1)]
    for number, lamp in enumerate(lamps):
        shape += _lamp_post(palette, number, lamp)
    camera = _camera(rng, eye, target, (40, 80), size_wh)
    return Place("street", camera, shape, lamps, things.OUTDOOR)


PLACES = [room, yard, street] * 2 + [shelf]


def _camera(
    rng: Generator, eye: np.ndarray, target: np.ndarray, fov_deg: tuple[int, int], size_wh: Size
) -> Camera:
    return Camera(eye, target, rng.uniform(*fov_deg), size_wh, rng.normal(0, 0.03))


def _walls(size: Vector) -> list[tuple[float, Vector, float]]:
    """The length, middle and turn of each side, the one behind the camera last."""
    width, depth, _ = size
    return [
        (width, (0, depth / 2, 0), 0),
        (depth, (-width / 2, 0, 0), 90),
        (depth, (width / 2, 0, 0), -90),
        (width, (0, -depth / 2, 0), 180),
    ]


def _shell(rng: Generator, palette: Palette, size: np.ndarray) -> tuple[Shape, Shape]:
    """A floor and walls with windows, doors and pictures; and the ceiling."""
    height, wall, trim = (
        size[2],
        palette.wall(indoors=True),
        palette.paint(palette.earthy(0.1, 0.8)),
    )
    shape = box((*size[:2], 0.1), (0, 0, -0.1), palette.floor())
    shape += box((LAND_M, LAND_M, 0.1), (0, 0, -0.3), palette.ground())
    sill, lintel = one_of(rng, [0.15, 0.9, 1.1]), height * 0.85
    for length, at, turn in _walls(size):
        bays, glazing = max(1, int(length / 1.6)), one_of(rng, [0, 0.5, 0.9])
        bay = length / bays
        side = box((length, 0.04, 0.1), ORIGIN, trim)
        for x in (np.arange(bays) + 0.5) * bay - length / 2:
            if rng.random() < glazing:
                side += _opening(rng, bay, (sill, lintel, height), x, wall, trim)
                continue
            side += box((bay, 0.15, height), (x, 0.075, 0), wall)
            if (kind := rng.random()) < 0.2:
                side += box((1.05, 0.04, 2.1), (x, 0, 0), trim)
                side += box(
                    (0.9, 0.08, 2.02), (x, 0, 0), one_of(rng, [palette.wood, palette.paint])()
                )
                side += box((0.12, 0.2, 0.03), (x + 0.33, 0, 1), palette.paint(0.4, 1))
            elif kind < 0.55:
                wide, high = rng.uniform(0.3, 1.1, 2)
                side += box((wide, 0.05, high), (x, 0, rng.uniform(1, 1.5)), palette.printed(high))
        if glazing:
            side += placed(_tree(rng, palette, 250), (rng.normal(0, 2), rng.uniform(5, 9), 0))
        shape += placed(side, at, turn)
    return shape, box((*size[:2] + 0.3, 0.1), (0, 0, height), palette.paint(0.75, 0))


def _opening(
    rng: Generator, bay: float, heights: Vector, x: float, wall: Material, frame: Material
) -> Shape:
    sill, lintel, top = heights
    shape = box((bay, 0.15, sill), (x, 0.075, 0), wall)
    shape += box((bay, 0.15, top - lintel), (x, 0.075, lintel), wall)
    for offset, width in ((-bay / 2 + 0.06, 0.12), (0, 0.05), (bay / 2 - 0.06, 0.12)):
        shape += box((width, 0.1, lintel - sill), (x + offset, 0.075, sill), frame)
    for z in np.arange(sill, lintel, one_of(rng, [0.14, 0.7, 0.7, 9])):  # blinds, or bars
        shape += box((bay, 0.04, 0.04), (x, 0.075, z), frame)
    return shape


def _rack(rng: Generator, palette: Palette, size: Vector, gap_m: float) -> Shape:
    width, depth, height = size
    frame = palette.wood() if rng.random() < 0.4 else palette.paint()
    shape, fullness = [], rng.uniform(0.4, 0.85)
    for x, y in product((-0.5, 0.5), repeat=2):
        shape += box((0.04, 0.04, height), (x * width, y * depth, 0), frame)
    for z in np.arange(0.1, height - 0.1, gap_m):
        shape += box((width, depth, 0.03), (0, 0, z), frame)
        x = -width / 2
        while x < width / 2 - 0.15:
            goods = one_of(rng, [things.carton, things.carton, *things.SMALL[:6]])(rng, palette)
            extent = np.ptp(points_of(goods), axis=0)
            scale = min(gap_m * rng.uniform(0.4, 0.85) / extent[2], depth * 0.7 / extent[:2].max())
            step, is_stocked = extent[0] * scale + 0.015, rng.random() < fullness
            for _ in range(rng.integers(1, 5)):
                if is_stocked and x + step < width / 2:
                    shape += placed(goods, (x + step / 2, 0, z + 0.03), rng.normal(0, 4), scale)
                x += step
    return shape


def _desk(rng: Generator, palette: Palette, most: int = 6) -> Shape:
    shape = things.table(rng, palette)
    corner = points_of(shape).max(0)
    for _ in range(rng.integers(most // 3, most)):
        item = one_of(rng, things.SMALL)(rng, palette)
        scale = rng.uniform(0.1, 0.35) / np.ptp(points_of(item), axis=0).max()
        at = corner * (*rng.uniform(-0.85, 0.85, 2), 1)
        shape += placed(item, at, rng.uniform(0, 360), scale)
    return shape


_FURNITURE: list[Maker] = [_desk, _desk, things.cabinet, things.cabinet, *things.INDOOR[-9:]]


def _landscape(rng: Generator, palette: Palette, nearest_m: float) -> Shape:
    """The ground, and woods, towers and hills beyond `nearest_m`."""
    shape = box((LAND_M, LAND_M, 0.1), (0, 0, -0.1), palette.ground())
    woods, urban = [palette.foliage() for _ in range(3)], one_of(rng, [0, 0.2, 0.7])
    for _ in range(rng.integers(15, 70)):
        away, angle = nearest_m * log_uniform(rng, 1, 4), rng.uniform(0.3, np.pi - 0.3)
        at = away * np.cos(angle), away * np.sin(angle), -1
        if rng.random() < urban:
            size = rng.uniform((8, 8, 4), (20, 20, away / 5))
            shape += placed(box(size, ORIGIN, palette.wall()), at, rng.uniform(0, 90))
        else:
            shape += blob(rng.uniform((6, 6, 5), (20, 20, 11)), at, one_of(rng, woods), rng, 0.25)
    for _ in range(one_of(rng, [0, 3, 6])):
        size = rng.uniform((600, 400, 150), (1600, 700, 400))
        at = rng.uniform(-1300, 1300), rng.uniform(900, 1600), -size[2] * 0.6
        shape += blob(size, at, one_of(rng, woods), rng)
    return shape


def _building(rng: Generator, palette: Palette, length: float, floors: int) -> Shape:
    """Its front is along x, and faces -y."""
    storey, depth, trim = (
        rng.uniform(2.8, 3.5),
        rng.uniform(6, 11),
        palette.paint(palette.earthy(0.1, 0.8)),
    )
    height, wall = floors * storey, palette.wall()
    shape = box((length, depth, height), (0, depth / 2, 0), wall)
    rise, ridge = (rng.uniform(1.5, 3), 0.02) if floors < 4 and rng.random() < 0.6 else (0.3, 1)
    shape += box(
        (length + 0.7, depth + 0.7, rise), (0, depth / 2, height), palette.wall(), (1, ridge)
    )
    wide, high, pitch = rng.uniform((0.8, 1, 2.2), (1.8, 1.8, 3.5))
    has_ledges = rng.random() < 0.3
    fronts = (
        (length, ORIGIN, 0),
        *((depth, (x * length / 2, depth / 2, 0), 90 * x) for x in (-1, 1)),
    )
    for span, at, turn in fronts:
        bays, front = max(1, int(span / pitch)), []
        for floor, x in product(range(floors), (np.arange(bays) + 0.5 - bays / 2) * pitch):
            z = floor * storey + 0.95
            if not floor and rng.random() < 0.3:
                front += box((one_of(rng, [1, pitch * 0.9]), 0.1, 2.2), (x, 0, 0), palette.any(2))
                front += box(
                    (pitch * 0.8, one_of(rng, [0.2, 1.6]), 0.3), (x, 0, 2.35), palette.any(2)
                )
                continue
            front += box((wide, 0.08, high), (x, 0, z), palette.window())
            front += box(
                (wide + 0.25, 1.2 if has_ledges and floor else 0.3, 0.12), (x, 0, z - 0.12), trim
            )
            front += box((0.07, 0.12, high), (x, 0, z), trim)
        shape += placed(front, at, turn)
    return shape


def _fence(rng: Generator, palette: Palette, length: float) -> Shape:
    """A wall, a hedge or palings, along x."""
    height, kind = rng.uniform(0.9, 2.1), rng.random()
    if kind < 0.35:
        return box((length, 0.2, height), ORIGIN, palette.wall())
    if kind < 0.55:
        green, shape = palette.foliage(), []
        for x in np.arange(-length / 2, length / 2, 1.5):
            shape += leaves(rng, (1, 0.55, height / 2), (x, 0, height * 0.6), 100, green)
        return shape + box((length, 0.5, height * 0.85), ORIGIN, green)
    material, pitch = one_of(rng, [palette.wood, palette.paint])(), rng.uniform(0.2, 0.4)
    shape = [p for z in (0.2, 0.8) for p in box((length, 0.06, 0.08), (0, 0, z * height), material)]
    paling = box((pitch * rng.uniform(0.15, 0.85), 0.03, height), ORIGIN, material)
    return shape + [
        p for x in np.arange(0, length, pitch) for p in placed(paling, (x - length / 2, 0, 0))
    ]


def _tree(rng: Generator, palette: Palette, count: int = 900) -> Shape:
    height, bark = rng.uniform(3, 6.5), palette.paint(palette.earthy(0.05, 0.2), 0)
    crown = np.array([0.4, 0.4, rng.uniform(0.3, 0.55)]) * height
    shape = rod(ORIGIN, (0, 0, height), height / 35, bark, 0.4)
    for _ in range(5):
        tip = (0, 0, height) + crown * rng.uniform(-0.8, 0.8, 3)
        shape += rod((0, 0, height * rng.uniform(0.4, 0.6)), tip, height / 80, bark, 0.3)
    return shape + leaves(rng, crown, (0, 0, height), count, palette.foliage())


def _bush(rng: Generator, palette: Palette) -> Shape:
    size, green = rng.uniform(0.4, 1, 3), palette.foliage()
    return blob(size * 1.2, ORIGIN, green, rng) + leaves(
        rng, size, (0, 0, size[2] * 0.7), 400, green
    )


def _bulb(palette: Palette, number: int, at: np.ndarray, size_m: float) -> Shape:
    """Just above the light, so that it shades only what is overhead."""
    profile = [(size_m / 2, size_m * 0.6), (size_m / 2, size_m), (size_m / 6, size_m * 1.3)]
    return lathe(profile, at, palette.bulb(number))


def _lamp_post(palette: Palette, number: int, at: np.ndarray) -> Shape:
    metal, top = palette.paint(0.15), at + np.array([np.sign(at[0]) * 0.9, 0, 0.45])
    post = rod((*top[:2], 0), top, 0.06, metal, 0.6) + rod(
        top, at + np.array([0, 0, 0.45]), 0.03, metal
    )
    return post + _bulb(palette, number, at, 0.35)
