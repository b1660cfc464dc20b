"""Triangle meshes from a few solids. Lengths are metres, and z is up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.random import Generator

from scd_edge.learning.data.rendering.materials import Material

Vector = Sequence[float] | np.ndarray
ORIGIN = (0.0, 0.0, 0.0)

_CORNERS = np.array([(x, y, z) for z in (0, 1) for y in (-0.5, 0.5) for x in (-0.5, 0.5)])
_SIDES = np.array([0, 1, 4, 5, 3, 2, 7, 6, 1, 3, 5, 7, 2, 0, 6, 4, 4, 5, 6, 7, 2, 3, 0, 1])
_SIDE_AXES = np.repeat([(0, 2), (0, 2), (1, 2), (1, 2), (0, 1), (0, 1)], 4, axis=0)


@dataclass(frozen=True)
class Part:
    """Triangles of one material. Those that share points are shaded smoothly."""

    points: np.ndarray
    uv_m: np.ndarray
    triangles: np.ndarray
    material: Material


Shape = list[Part]


def box(size: Vector, at: Vector, material: Material, taper: Vector = (1, 1)) -> Shape:
    """`at` is the middle of its base, and `taper` the size of its top against its base."""
    corners = _CORNERS * size
    corners[4:, :2] *= taper
    points = corners[_SIDES] + at
    uv_m = np.take_along_axis(points, _SIDE_AXES, axis=1)
    return [Part(points, uv_m, _grids(6, 2, 2), material)]


def lathe(profile: Sequence[Vector], at: Vector, material: Material, sides: int = 12) -> Shape:
    """A closed solid of revolution, from (radius, height) pairs upwards."""
    rings = np.array([(0, profile[0][1]), *profile, (0, profile[-1][1])], float)
    points, uv_m = _revolved(np.repeat(rings, 2, axis=0)[1:-1], sides)
    return [Part(points + at, uv_m, _grids(len(rings) - 1, 2, sides + 1), material)]


def blob(
    size: Vector, at: Vector, material: Material, rng: Generator | None = None, lumps: float = 0.1
) -> Shape:
    """An ellipsoid that stands on `at`. With a generator, it is lumpy."""
    angles = np.linspace(0, np.pi, 8)
    points, uv_m = _revolved(np.column_stack([np.sin(angles), -np.cos(angles)]), 10)
    if rng:
        waves = np.sin(points @ rng.normal(0, 3, (3, 4)) + rng.uniform(0, 7, 4))
        points *= 1 + lumps * waves.sum(1, keepdims=True) / 2
    points = (points + np.array([0, 0, 1])) * size / 2 + at
    return [Part(points, uv_m * np.mean(size) / 2, _grids(1, 8, 11), material)]


def rod(start: Vector, end: Vector, radius: float, material: Material, taper: float = 1) -> Shape:
    along = np.subtract(end, start)
    length = float(np.linalg.norm(along))
    across = np.cross(along, (0.31, 0.72, 0.13))
    axes = np.array([across, np.cross(along, across), along])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    (part,) = lathe([(radius, 0), (radius * taper, length)], ORIGIN, material, 10)
    return [replace(part, points=part.points @ axes + start)]


def leaves(rng: Generator, spread: Vector, at: Vector, count: int, material: Material) -> Shape:
    """Loose triangles in clumps, within about `spread` of `at`."""
    clumps = rng.uniform(-0.6, 0.6, (8, 3))
    centres = clumps[rng.integers(8, size=count)] + rng.normal(0, 0.22, (count, 3))
    corners = centres[:, None] + rng.normal(0, 1.7 / np.sqrt(count), (count, 3, 3))
    points = corners.reshape(-1, 3) * spread + at
    return [Part(points, points[:, ::2], np.arange(3 * count).reshape(-1, 3), material)]


def placed(shape: Shape, at: Vector = ORIGIN, turn_deg: float = 0, scale: float = 1) -> Shape:
    """Scaled and turned about the origin, then moved. Its textures go with it."""
    cos, sin = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    matrix = scale * np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    return [replace(part, points=part.points @ matrix + at) for part in shape]


def points_of(shape: Shape) -> np.ndarray:
    return np.concatenate([part.points for part in shape])


def _revolved(rings: np.ndarray, sides: int) -> tuple[np.ndarray, np.ndarray]:
    # A ring of no radius would give triangles with no normal.
    radius, height = rings[:, :1].clip(1e-4), rings[:, 1:]
    angles = np.linspace(0, 2 * np.pi, sides + 1)
    points = np.broadcast_arrays(radius * np.cos(angles), radius * np.sin(angles), height)
    uv_m = np.broadcast_arrays(angles * radius.max(), height - radius)
    return np.stack(points, -1).reshape(-1, 3), np.stack(uv_m, -1).reshape(-1, 2)


@cache
def _grids(count: int, rows: int, columns: int) -> np.ndarray:
    """The triangles of `count` separate grids of points."""
    first = np.arange(count * rows * columns).reshape(count, rows, columns)[:, :-1, :-1]
    offsets = [0, 1, columns + 1, 0, columns + 1, columns]
    return (first.reshape(-1, 1) + offsets).reshape(-1, 3)
