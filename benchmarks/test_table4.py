"""Table 4 for the bundles that are on this machine, on each of its back ends. No PyTorch."""

import available
import pytest
import table4

from scd_edge import ScdError
from scd_edge.inference.backends import open_backend
from scd_edge.inference.bundle import Bundle

BUNDLES = available.bundles()


@pytest.fixture(scope="module")
def opened(request):
    """A row, and its bundle on a back end. One is open at a time, for a Jetson's memory."""
    name, library = request.param
    target = "tensorrt" if library == "tensorrt" else "cpu"
    try:
        if target not in Bundle(BUNDLES[name]).manifest.precision:
            pytest.skip(f"{name} is not timed on {library}: it has no {target} graphs")
        backend = open_backend(BUNDLES[name], library, timing_only=True)
    except ScdError as error:
        raise pytest.fail.Exception(f"{name} on {library}: {error}", pytrace=False) from None
    return table4.row_of(name, backend.spec), backend


@pytest.mark.parametrize("work", table4.WORKS)
@pytest.mark.parametrize(
    "opened",
    [(name, library) for name in BUNDLES for library in available.backends()],
    ids="-".join,
    indirect=True,
    scope="module",
)
def test_bundle(time_for_table4, opened, work):
    time_for_table4(*opened, work)
