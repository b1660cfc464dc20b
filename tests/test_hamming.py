"""Every kernel against NumPy. .ci/neon runs this file under qemu, so it needs only NumPy."""

import itertools
import os
import sys
import threading

import numpy as np
import pytest

from scd_edge import _hamming, hamming

LENGTHS = [*range(1, 20), 24, 31, 32, 33, 63, 64, 65, 127, 128, 129, 200, 1031]


@pytest.fixture(params=hamming.kernels())
def kernel(request):
    hamming.use_kernel(request.param)
    assert hamming.active_kernel() == request.param
    yield
    hamming.use_kernel(hamming.kernels()[-1])


def codes(rng, *shape):
    """Random codes that lie in memory in one of several awkward ways."""
    values = rng.integers(0, 256, shape, np.uint8)
    if rng.random() < 0.3:
        values &= 0x11  # few distinct distances, so many ties
    layout = rng.integers(5)
    if layout == 1:
        return np.asfortranarray(values)
    if layout == 2:
        return np.repeat(values, 2, axis=-1)[..., ::2]
    if layout == 3:
        return values[::-1]
    if layout == 4:  # read-only, at an odd address
        return np.frombuffer(b"\0" + values.tobytes(), np.uint8)[1:].reshape(shape)
    return values


def plain_distance(a, b):
    return np.unpackbits(a ^ b, axis=-1).sum(-1, dtype=np.int64)


def test_the_fastest_kernel_is_the_default():
    assert hamming.kernels()[0] == "portable"
    assert hamming.active_kernel() == hamming.kernels()[-1]
    if expected := os.environ.get("SCD_EXPECT_KERNEL"):
        assert hamming.active_kernel() == expected


def test_distance_equals_numpy(kernel):
    rng = np.random.default_rng(1)
    shapes = [((), ()), ((0,), ()), ((37,), (37,)), ((), (41,)), ((3, 1), (1, 9)), ((1, 1), (5,))]
    for length, (left, right) in itertools.product(LENGTHS, shapes):
        a, b = codes(rng, *left, length), codes(rng, *right, length)
        found = hamming.distance(a, b)
        assert found.dtype == np.int32
        assert found.shape == np.broadcast_shapes(left, right)
        np.testing.assert_array_equal(found, plain_distance(a, b))


@pytest.mark.parametrize("length", [8, 16, 32, 64, 70_001])
def test_opposite_codes_differ_in_every_bit(kernel, length):
    zeros = np.zeros((9, length), np.uint8)
    assert (hamming.distance(zeros, ~zeros) == 8 * length).all()
    assert (hamming.search(zeros, ~zeros, k=2)[0] == 8 * length).all()


def test_search_equals_a_stable_sort(kernel):
    rng = np.random.default_rng(2)
    for length, count in itertools.product(LENGTHS, [0, 1, 7, 300, 2500]):
        stored, queries = codes(rng, count, length), codes(rng, 2, length)
        k = int(rng.choice([1, 3, 10, 400]))
        table = plain_distance(queries[:, None], stored)
        order = np.argsort(table, kind="stable")[:, :k]
        distances, indices = hamming.search(stored, queries, k)
        np.testing.assert_array_equal(indices, order)
        np.testing.assert_array_equal(distances, np.take_along_axis(table, order, 1))


@pytest.mark.parametrize(("count", "asked"), [(300_001, 1), (150_000, 3), (20_000, 37)])
def test_threads_and_ties_do_not_alter_a_search(count, asked):
    rng = np.random.default_rng(count)
    stored, queries = (rng.integers(0, 2, (n, 48), np.uint8) for n in (count, asked))
    order = np.argsort(hamming.distance(queries[:, None], stored), kind="stable")[:, :20]
    for threads in (1, 2, 3):
        np.testing.assert_array_equal(hamming.search(stored, queries, 20, threads)[1], order)


def test_search_finds_a_code_wherever_it_lies(kernel):
    stored = np.random.default_rng(3).integers(0, 256, (2077, 8), np.uint8)
    distances, indices = hamming.search(stored, stored, k=1)
    assert not distances.any()
    np.testing.assert_array_equal(indices[:, 0], np.arange(2077))
    assert hamming.search(stored, stored[5], k=3)[1].shape == (3,)


def test_nearest_and_shifts_equal_numpy(kernel):
    rng = np.random.default_rng(4)
    for length in LENGTHS:
        count, rows, columns = rng.integers(1, [4, 7, 20])
        radius = int(rng.integers(4))
        grid, references = (
            codes(rng, rows, columns, length),
            codes(rng, count, rows, columns, length),
        )
        side = 2 * radius + 1
        padded = np.pad(references, [(0, 0), (radius, radius), (radius, radius), (0, 0)])
        inside = np.pad(np.ones((rows, columns), bool), radius)
        table = np.empty((count, side, side, rows, columns))
        for y, x in np.ndindex(side, side):
            window = np.s_[y : y + rows, x : x + columns]
            moved = plain_distance(grid, padded[(slice(None), *window)])
            table[:, y, x] = np.where(inside[window], moved, np.nan)

        by_reference = np.nanmin(table, axis=(1, 2))
        least, which = hamming.nearest(grid, references, radius)
        np.testing.assert_array_equal(least, by_reference.min(0))
        np.testing.assert_array_equal(which, by_reference.argmin(0))
        if radius < min(rows, columns):
            means = hamming.shift_distances(grid, references, radius)
            np.testing.assert_array_equal(means, np.nanmean(table, axis=(3, 4)))


def u8(*shape):
    return np.zeros(shape, np.uint8)


@pytest.mark.parametrize(
    ("error", "function", "arguments"),
    [
        (TypeError, hamming.distance, (np.zeros(8), u8(8))),
        (TypeError, hamming.distance, (u8(8), np.zeros(8, np.int8))),
        (TypeError, hamming.distance, ([1, 2], u8(2))),
        (ValueError, hamming.distance, (u8(8), u8(1))),
        (ValueError, hamming.distance, (u8(2, 8), u8(3, 8))),
        (ValueError, hamming.distance, (u8(), u8())),
        (ValueError, hamming.distance, (u8(3, 0), u8(3, 0))),
        (ValueError, hamming.search, (u8(8), u8(8))),
        (ValueError, hamming.search, (u8(4, 8), u8(1, 4))),
        (ValueError, hamming.search, (u8(4, 8), u8(1, 8), 0)),
        (TypeError, hamming.search, (u8(4, 8), u8(1, 8), 2.5)),
        (ValueError, hamming.nearest, (u8(4, 4, 8), u8(4, 4, 8))),
        (ValueError, hamming.nearest, (u8(4, 4, 8), u8(0, 4, 4, 8))),
        (ValueError, hamming.nearest, (u8(4, 4, 8), u8(1, 4, 4, 8), -1)),
        (ValueError, hamming.shift_distances, (u8(4, 4, 8), u8(1, 4, 4, 8), 4)),
        (ValueError, hamming.use_kernel, ("mmx",)),
        (ValueError, _hamming.distance, (u8(4, 8), u8(4, 8), np.zeros(3, np.int32))),
        (
            ValueError,
            _hamming.shift_totals,
            (u8(4, 4, 8), u8(2, 4, 4, 8), np.zeros((1, 3, 3), int)),
        ),
    ],
)
def test_wrong_arguments_raise(error, function, arguments):
    with pytest.raises(error):
        function(*arguments)


def test_other_threads_run_during_a_search():
    stored = np.random.default_rng(5).integers(0, 256, (200_000, 8), np.uint8)
    outputs = np.empty((500, 1), np.int32), np.empty((500, 1), np.int64)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # now only a release of the GIL lets the other thread in
    try:
        go.set()
        for _ in range(50):
            if not ran:
                _hamming.search(stored, stored[:500], *outputs)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()
