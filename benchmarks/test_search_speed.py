"""The ten nearest of a million 64-bit codes, on one thread, beside faiss."""

import faiss
import numpy as np
import pytest

from scd_edge import hamming

K = 10


@pytest.fixture(scope="module")
def codes():
    return np.random.default_rng(0).integers(0, 256, (1_000_000, 8), np.uint8)


@pytest.fixture(scope="module")
def index(codes):
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    index = faiss.IndexBinaryFlat(64)
    index.add(codes)
    yield index
    faiss.omp_set_num_threads(threads)


@pytest.fixture(params=[1, 100])
def queries(request, benchmark):
    benchmark.group = f"search, queries: {request.param}"
    return np.random.default_rng(1).integers(0, 256, (request.param, 8), np.uint8)


@pytest.fixture(params=["best", *hamming.kernels()[:-1]])
def kernel(request):
    if request.param != "best":
        hamming.use_kernel(request.param)
    yield
    hamming.use_kernel(hamming.kernels()[-1])


def test_faiss(benchmark, index, queries):
    distances, _ = benchmark(index.search, queries, K)
    assert distances.shape == (len(queries), K)


def test_search(benchmark, kernel, codes, index, queries):
    distances, _ = benchmark(hamming.search, codes, queries, K)
    np.testing.assert_array_equal(distances, index.search(queries, K)[0])
