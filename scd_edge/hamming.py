"""XOR/popcount on bit-packed codes: uint8 arrays whose last axis is one code, of any length.

The work runs in C++ on the fastest kernel that the CPU has, without the GIL.
"""

import operator
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from scd_edge import _hamming

LEAST_BYTES_FOR_A_THREAD = 4_000_000  # to compare. Fewer take less time than waking it.

UINT8 = np.dtype(np.uint8)
Found = tuple[np.ndarray, np.ndarray]


def distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Count the bits in which codes differ.

    Args:
        a: uint8 codes of shape (..., bytes).
        b: Codes of the same length. The leading axes of the two are broadcast together.

    Returns:
        The Hamming distances, as int32 of shape (...).

    Raises:
        TypeError: An array is not uint8.
        ValueError: The shapes do not fit.

    Example:
        >>> import numpy as np
        >>> from scd_edge import hamming
        >>> hamming.distance(np.uint8([[0b1111], [0b0001]]), np.uint8([0b0011])).tolist()
        [2, 1]
    """
    _check(a=a, b=b)
    shape = np.broadcast_shapes(a.shape, b.shape)
    if a.size < b.size:
        a, b = b, a
    if b.size != shape[-1]:
        b = np.broadcast_to(b, shape)
    out = np.empty(shape[:-1], np.int32)
    _hamming.distance(_rows(np.broadcast_to(a, shape)), _rows(b), out.reshape(-1))
    return out


def search(
    codes: np.ndarray, queries: np.ndarray, k: int = 10, threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Find the nearest codes to each query, by an exact search.

    Args:
        codes: uint8 codes of shape (count, bytes) to search among.
        queries: Codes of shape (..., bytes).
        k: How many to find for each query. With fewer codes than that, all are returned.
        threads: The most threads to use. A small search stays on one.

    Returns:
        int32 distances and int64 indices into `codes`, both of shape (..., k). The nearest comes
        first, and of equally near ones the lower index.

    Example:
        >>> import numpy as np
        >>> from scd_edge import hamming
        >>> codes = np.uint8([[0b1111], [0b0000], [0b0001]])
        >>> distances, indices = hamming.search(codes, np.uint8([0b0001]), k=2)
        >>> distances.tolist(), indices.tolist()
        ([0, 1], [2, 1])
    """
    _check(codes=codes, queries=queries)
    if codes.ndim != 2:
        raise ValueError(f"codes has shape {codes.shape}; it must be (count, bytes)")
    if operator.index(k) < 1 or operator.index(threads) < 1:
        raise ValueError(f"k is {k} and threads is {threads}; each must be at least 1")
    codes, rows = np.ascontiguousarray(codes), _rows(queries)
    parts = min(threads, codes.size * len(rows) // LEAST_BYTES_FOR_A_THREAD)
    if parts < 2:
        distances, indices = _search(codes, rows, k)
    elif len(rows) >= 4 * parts:
        found = _side_by_side([(codes, some, k) for some in _split(rows, parts)])
        distances, indices = map(np.concatenate, zip(*found, strict=True))
    else:
        distances, indices = _search_stretches(codes, rows, k, parts)
    if queries.ndim == 2:
        return distances, indices
    shape = (*queries.shape[:-1], distances.shape[1])
    return distances.reshape(shape), indices.reshape(shape)


def nearest(
    grid: np.ndarray, references: np.ndarray, radius: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """For each cell of a grid, find the nearest code at or around that cell in any reference.

    Args:
        grid: uint8 codes of shape (rows, columns, bytes).
        references: One or more such grids, of shape (count, rows, columns, bytes).
        radius: How many cells to look in each direction.

    Returns:
        The least distance, and the index of the first reference that gives it. Both are int32 of
        shape (rows, columns).

    Example:
        >>> import numpy as np
        >>> from scd_edge import hamming
        >>> grid, moved = np.uint8([[[255], [0]]]), np.uint8([[[[0], [255]]]])
        >>> [hamming.nearest(grid, moved, radius)[0].tolist() for radius in (0, 1)]
        [[[8, 8]], [[0, 0]]]
    """
    grid, references = _checked_grids(grid, references, radius)
    least = np.empty(grid.shape[:2], np.int32)
    which = np.zeros_like(least)
    _hamming.nearest(grid, references, min(radius, max(least.shape)), least, which)
    return least, which


def shift_distances(grid: np.ndarray, references: np.ndarray, radius: int) -> np.ndarray:
    """Compare a whole grid with each reference at each shift, to find how far it has moved.

    Args:
        grid: uint8 codes of shape (rows, columns, bytes).
        references: One or more such grids, of shape (count, rows, columns, bytes).
        radius: The largest shift, in cells. It must be less than `rows` and `columns`.

    Returns:
        An array of shape (count, 2 * radius + 1, 2 * radius + 1). Its element
        [r, radius + dy, radius + dx] is the mean distance, over the overlap, between the grid's
        cells (y, x) and the cells (y + dy, x + dx) of reference r.

    Example:
        >>> import numpy as np
        >>> from scd_edge import hamming
        >>> grid = np.random.default_rng(0).integers(0, 256, (8, 8, 4), np.uint8)
        >>> means = hamming.shift_distances(grid, np.roll(grid, 1, axis=1)[None], radius=2)
        >>> (np.argwhere(means[0] == 0) - 2).tolist()  # dy, dx
        [[0, 1]]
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
    """List the kernels that this CPU can run, slowest first: portable, avx2, avx512 or neon.

    Example:
        >>> from scd_edge import hamming
        >>> hamming.kernels()[0]
        'portable'
    """
    return _hamming.kernel_names()


def active_kernel() -> str:
    """Name the kernel in use. It is the fastest, unless `use_kernel` chose another.

    Example:
        >>> from scd_edge import hamming
        >>> hamming.active_kernel() in hamming.kernels()
        True
    """
    return _hamming.active_kernel()


def use_kernel(name: str) -> None:
    """Make the whole process use one kernel, to test or time it.

    Args:
        name: One of `kernels()`.

    Raises:
        ValueError: This CPU has no such kernel.

    Example:
        >>> from scd_edge import hamming
        >>> hamming.use_kernel("portable")
        >>> hamming.active_kernel()
        'portable'
        >>> hamming.use_kernel(hamming.kernels()[-1])
    """
    if not _hamming.use_kernel(name):
        raise ValueError(f"this CPU has no kernel {name!r}; choose from {', '.join(kernels())}")


def _search(codes: np.ndarray, rows: np.ndarray, k: int) -> Found:
    shape = len(rows), min(k, len(codes))
    distances, indices = np.empty(shape, np.int32), np.empty(shape, np.int64)
    _hamming.search(codes, rows, distances, indices)
    return distances, indices


def _search_stretches(codes: np.ndarray, rows: np.ndarray, k: int, parts: int) -> Found:
    stretches = _split(codes, parts)
    starts = range(0, len(codes), len(stretches[0]))
    found = _side_by_side([(stretch, rows, k) for stretch in stretches])
    distances = np.hstack([each[0] for each in found])
    indices = np.hstack([each[1] + start for each, start in zip(found, starts, strict=True)])
    order = np.argsort(distances, kind="stable")[:, :k]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)


def _split(rows: np.ndarray, parts: int) -> list[np.ndarray]:
    length = -(-len(rows) // parts)
    return [rows[start : start + length] for start in range(0, len(rows), length)]


def _side_by_side(searches: list[tuple[np.ndarray, np.ndarray, int]]) -> list[Found]:
    others = [_pool(os.getpid()).submit(_search, *each) for each in searches[1:]]
    return [_search(*searches[0]), *(other.result() for other in others)]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork's copy has no threads."""
    return ThreadPoolExecutor(thread_name_prefix="hamming")


def _rows(codes: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(codes).reshape(-1, codes.shape[-1])


def _check(**arrays: np.ndarray) -> None:
    lengths = set()
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray) or array.dtype != UINT8:
            kind = getattr(array, "dtype", type(array).__name__)
            raise TypeError(f"{name} is {kind}; it must be a uint8 array, as from numpy.packbits")
        if array.ndim == 0 or array.shape[-1] == 0:
            raise ValueError(f"{name} has shape {array.shape}; its last axis must hold a code")
        lengths.add(array.shape[-1])
    if len(lengths) > 1:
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
