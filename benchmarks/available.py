"""What can be timed on this machine, and why the rest cannot. It imports none of the libraries."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from scd_edge.inference.catalogue import MANIFEST_FILE, named_bundles

BACKENDS = ("tensorrt", "onnxruntime", "openvino")
WITH_ONNXRUNTIME = "SCD_BENCH_ONNXRUNTIME"


def why_not(*modules):
    """Why a benchmark that imports these cannot run here, or None if it can."""
    if absent := [name for name in modules if name != "onnxruntime" and not find_spec(name)]:
        return f"{', '.join(absent)} {'is' if len(absent) == 1 else 'are'} not installed"
    # Every install has ONNX Runtime, but its import aborts Python on a Jetson with cores off.
    if (
        "onnxruntime" in modules
        and not os.environ.get(WITH_ONNXRUNTIME)
        and not why_not("tensorrt")
    ):
        return f"ONNX Runtime is not loaded beside TensorRT unless {WITH_ONNXRUNTIME}=1"
    if "tensorrt" in modules and os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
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
