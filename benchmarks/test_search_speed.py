"""The ten nearest codes, beside faiss and beside merely reading them."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import product

import faiss
import numpy as np
import pytest
from search_grid import BITS, COUNTS, QUERIES, THREADS

from scd_edge import hamming

K = 10
# Where the CPU has more than AVX2, both are also held to that, as most small x86 boxes are.
METHODS = ["faiss", "best", *(["faiss_avx2", "avx2"] if "avx2" in hamming.kernels()[:-1] else [])]
CASE_S, SETTLE_S = 0.05, 0.02


def random_codes(count, bits, seed):
    content = np.random.default_rng(seed).bytes(count * bits // 8)
    return np.frombuffer(content, np.uint8).reshape(count, -1).copy()


@lru_cache(maxsize=1)
def stored(bits, count):
    codes, index = random_codes(count, bits, seed=0), faiss.IndexBinaryFlat(bits)
    index.add(codes)
    return codes, index, {}


def timed(benchmark, work):
    time.sleep(SETTLE_S)  # OpenMP's threads spin for a while after faiss's last call
    start = time.perf_counter()
    work()
    rounds = round(CASE_S / (time.perf_counter() - start))
    return benchmark.pedantic(work, rounds=min(max(rounds, 3), 2000))


@pytest.fixture(autouse=True)
def restored():
    threads, level = faiss.omp_get_max_threads(), faiss.SIMDConfig.get_level()
    yield
    faiss.SIMDConfig.set_level(level)
    faiss.omp_set_num_threads(threads)
    hamming.use_kernel(hamming.kernels()[-1])


@pytest.mark.parametrize(
    ("bits", "count", "queries", "threads", "method"),
    list(product(BITS, COUNTS, QUERIES, THREADS, METHODS)),
)
def test_search(benchmark, bits, count, queries, threads, method):
    benchmark.group = f"search, {bits} bits"
    (codes, index, answers), asked = stored(bits, count), random_codes(queries, bits, seed=1)
    faiss.omp_set_num_threads(threads)
    if method == "avx2":
        hamming.use_kernel(method)
    if method == "faiss_avx2":
        faiss.SIMDConfig.set_level(faiss.SIMDLevel_AVX2)
    ours = partial(hamming.search, codes, asked, K, threads)
    distances, _ = timed(benchmark, partial(index.search, asked, K) if "faiss" in method else ours)
    if queries not in answers:
        answers[queries] = index.search(asked, K)[0]
    np.testing.assert_array_equal(distances, answers[queries])


@pytest.mark.parametrize(("bits", "count", "threads"), list(product(BITS, COUNTS, THREADS)))
def test_reading(benchmark, bits, count, threads):
    benchmark.group = "reading the codes once"
    parts = np.array_split(stored(bits, count)[0].view(np.uint64), threads)
    with ThreadPoolExecutor(threads) as pool:
        each = map if threads == 1 else pool.map
        assert timed(benchmark, lambda: max(each(np.ndarray.max, parts))) > 2**63
