"""XOR/popcount on bit-packed codes: uint8 arrays whose last axis is one code, of any length.

The work runs in C++ on the fastest kernel that the CPU has, without the GIL.
"""

import operator

import numpy as np

from scd_edge import _hamming


def distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Count the differing bits: (..., bytes) twice -> int32 (...). Leading axes broadcast."""
    _check(a=a, b=b)
    shape = np.broadcast_shapes(a.shape, b.shape)
    if a.size < b.size:
        a, b = b, a
    if b.size != shape[-1]:
        b = np.broadcast_to(b, shape)
    out = np.empty(shape[:-1], np.int32)
    _hamming.distance(_rows(np.broadcast_to(a, shape)), _rows(b), out.reshape(-1))
    return out


def search(codes: np.ndarray, queries: np.ndarray, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """Find each query's k nearest of `codes` (count, bytes), exactly.

    `queries` is (..., bytes). Returns int32 distances and int64 indices, both (..., k), nearest
    first and of equals the lower index. With fewer than k codes, all of them are returned.
    """
    _check(codes=codes, queries=queries)
    if codes.ndim != 2:
        raise ValueError(f"codes has shape {codes.shape}; it must be (count, bytes)")
    if operator.index(k) < 1:
        raise ValueError(f"k is {k}; it must be at least 1")
    rows = _rows(queries)
    found = min(k, len(codes))
    distances = np.empty((len(rows), found), np.int32)
    indices = np.empty((len(rows), found), np.int64)
    _hamming.search(_rows(codes), rows, distances, indices)
    shape = (*queries.shape[:-1], found)
    return distances.reshape(shape), indices.reshape(shape)


def nearest(
    grid: np.ndarray, references: np.ndarray, radius: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, find the nearest code within `radius` cells of it in any reference.

    `grid` is (rows, columns, bytes) and `references` (count, rows, columns, bytes). Returns the
    distance and the first reference that gives it, both int32 (rows, columns).
    """
    grid, references = _checked_grids(grid, references, radius)
    least = np.empty(grid.shape[:2], np.int32)
    which = np.zeros_like(least)
    _hamming.nearest(grid, references, min(radius, max(least.shape)), least, which)
    return least, which


def shift_distances(grid: np.ndarray, references: np.ndarray, radius: int) -> np.ndarray:
    """Hold the whole grid against each reference at each shift.

    Element [r, radius + dy, radius + dx] is the mean distance, over the overlap, between the
    grid's cells (y, x) and reference r's cells (y + dy, x + dx).
    """
    grid, references = _checked_grids(grid, references, radius)
    rows, columns = grid.shape[:2]
    if radius >= min(rows, columns):
        raise ValueError(f"radius {radius} leaves no overlap in a grid of {rows} x {columns} cells")
    shifts = np.abs(np.arange(-radius, radius + 1))
    totals = np.empty((len(references), shifts.size, shifts.size), np.int64)
    _hamming.shift_totals(grid, references, totals)
    return totals / np.outer(rows - shifts, columns - shifts)


def kernels() -> list[str]:
    """The kernels that this CPU can run, slowest first: portable, avx2, avx512 or neon."""
    return _hamming.kernel_names()


def active_kernel() -> str:
    return _hamming.active_kernel()


def use_kernel(name: str) -> None:
    """Make the whole process use one of `kernels()`, to test or time it."""
    if not _hamming.use_kernel(name):
        raise ValueError(f"this CPU has no kernel {name!r}; choose from {', '.join(kernels())}")


def _rows(codes: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(codes).reshape(-1, codes.shape[-1])


def _check(**arrays: np.ndarray) -> None:
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray) or array.dtype != np.uint8:
            kind = getattr(array, "dtype", type(array).__name__)
            raise TypeError(f"{name} is {kind}; it must be a uint8 array, as from numpy.packbits")
        if array.ndim == 0 or array.shape[-1] == 0:
            raise ValueError(f"{name} has shape {array.shape}; its last axis must hold a code")
    if len({array.shape[-1] for array in arrays.values()}) > 1:
        shapes = " and ".join(f"{name} is {array.shape}" for name, array in arrays.items())
        raise ValueError(f"{shapes}; their codes (the last axis) must be equally long")


def _checked_grids(
    grid: np.ndarray, references: np.ndarray, radius: int
) -> tuple[np.ndarray, np.ndarray]:
    _check(grid=grid, references=references)
    if grid.ndim != 3 or references.shape[1:] != grid.shape or len(references) == 0:
        raise ValueError(
            f"grid is {grid.shape} and references is {references.shape}; they must be "
            "(rows, columns, bytes) and (1 or more, rows, columns, bytes)"
        )
    if operator.index(radius) < 0:
        raise ValueError(f"radius is {radius}; it must be 0 or more")
    return np.ascontiguousarray(grid), np.ascontiguousarray(references)
