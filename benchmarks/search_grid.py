"""The sizes at which search is timed, and its results as a table."""

from itertools import product

BITS, COUNTS = (64, 128, 256), (10_000, 100_000, 1_000_000, 10_000_000)
QUERIES, THREADS = (1, 100), (1, 2)
TARGET, NEAR_BANDWIDTH = 2, 0.8


def table(medians):
    """A cell meets its target against faiss, or by reading about as fast as memory can be read."""
    columns = list(product(QUERIES, THREADS))
    rows = [
        f"| {bits} | {count:,} | {' | '.join(cells)} |"
        for bits, count in product(BITS, COUNTS)
        if all(cells := [_cell(medians, bits, count, *column) for column in columns])
    ]
    head = " | ".join(f"queries: {queries}, threads: {threads}" for queries, threads in columns)
    title = f"faiss's time over ours, and with both on AVX2 (target at least {TARGET})"
    return rows and [title, f"| Bits | Codes | {head} |", "|---" * 6 + "|", *rows, ""]


def _cell(medians, bits, count, queries, threads):
    name = f"test_search[{bits}-{count}-{queries}-{threads}-{{}}]".format
    methods = "faiss", "best", "faiss_avx2", "avx2"
    peer, ours, peer_avx2, avx2 = (medians.get(name(method)) for method in methods)
    if not (peer and ours):
        return None
    text = f"{peer / ours:.1f}" + (f" ({peer_avx2 / avx2:.1f})" if peer_avx2 and avx2 else "")
    if peer / ours >= TARGET:
        return text
    # Few codes are read sooner by one thread than by two.
    reading = (medians.get(f"test_reading[{bits}-{count}-{n + 1}]", 0) for n in range(threads))
    share = min(reading) / ours
    return f"{text}, {share:.0%} of bandwidth" + ", MISSED" * (share < NEAR_BANDWIDTH)
