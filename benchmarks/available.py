"""What can be timed on this machine, and why the rest cannot. It imports none of the libraries."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from scd_edge.inference.backends import nvidia
from scd_edge.inference.backends.onnx_runtime import import_fault
from scd_edge.inference.catalogue import MANIFEST_FILE, named_bundles

BACKENDS = ("tensorrt", "onnxruntime", "openvino")


def why_not(*modules):
    """Why a benchmark that imports these cannot run here, or None if it can."""
    if absent := [name for name in modules if not find_spec(name)]:
        return f"{', '.join(absent)} {'is' if len(absent) == 1 else 'are'} not installed"
    if "onnxruntime" in modules and (fault := import_fault()):
        return fault
    if "tensorrt" in modules and nvidia.is_hidden():
        return "CUDA_VISIBLE_DEVICES hides the GPU"
    return None


def needs(*modules):
    """A mark that skips a benchmark where it cannot run."""
    reason = why_not(*modules)
    return pytest.mark.skipif(reason is not None, reason=reason or "")


def backends():
    return [name for name in BACKENDS if not why_not(name)]


def bundles():
    """The shipped bundles, the user's exports, and those copied into the working folder."""
    copied = {path.parent.name: path.parent for path in sorted(Path().glob(f"*/{MANIFEST_FILE}"))}
    return copied | named_bundles()
