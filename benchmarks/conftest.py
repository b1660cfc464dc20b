"""Ends a benchmark run with each speed target as a ratio. A miss is shown, never failed."""

import cpuinfo
import pytest

from scd_edge import hamming

# (slower or peer, ours, the ratio of their medians that is aimed at)
AT_LEAST = [
    ("test_eager_pytorch_pair", "test_compare_with_reference", 8),
    ("test_eager_pytorch_network_alone", "test_compare_with_reference", 8),
    ("test_faiss[1]", "test_search[best-1]", 4),
    ("test_faiss[100]", "test_search[best-100]", 10),
]
AT_MOST = [("test_compare_with_reference", "test_mog2", 3)]

_medians = {}


@pytest.fixture(autouse=True)
def keep_median(request, benchmark):
    yield
    if benchmark.stats:
        _medians[request.node.name] = benchmark.stats["median"]


def pytest_terminal_summary(terminalreporter):
    if not _medians:
        return
    cpu = cpuinfo.get_cpu_info()
    terminalreporter.section(f"{cpu['brand_raw']}, {cpu['count']} cores, {hamming.active_kernel()}")
    for targets, wording in ((AT_LEAST, "at least"), (AT_MOST, "at most")):
        for over, under, target in targets:
            if over in _medians and under in _medians:
                ratio = _medians[over] / _medians[under]
                met = ratio >= target if targets is AT_LEAST else ratio <= target
                terminalreporter.line(
                    f"{over} / {under} = {ratio:.1f} "
                    f"(target {wording} {target}: {'met' if met else 'MISSED'})"
                )
