"""The benchmark command on a device that has only the base install."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from jetson_stand_in import write_jetson

from scd_edge.inference.catalogue import find_bundle

pytest.importorskip("pytest_benchmark")

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
EXTRAS = ("torch", "timm", "onnx", "onnxscript", "matplotlib", "faiss", "psutil", "openvino")


def hiding(modules):
    return f"import sys; sys.modules.update(dict.fromkeys({modules}))"


def run_benchmarks(folder, *arguments):
    """Modules in the folder take the place of installed ones."""
    line = [sys.executable, "-m", "pytest", BENCHMARKS, "--benchmark-only", f"--rootdir={folder}"]
    unset = ("SCD_", "PYTEST_", "CUDA_")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(unset)}
    environment["PYTHONPATH"] = str(folder)
    done = subprocess.run([*line, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_bundles_that_are_there_are_timed_and_the_rest_is_named(tmp_path):
    shutil.copytree(find_bundle("scd-nano"), tmp_path / "porch")
    (tmp_path / "sitecustomize.py").write_text(hiding((*EXTRAS, "tensorrt")))
    printed = run_benchmarks(tmp_path, "-k", "table4", "--table4-seconds=0")
    for row in ("scd-nano", "porch (scd-nano)"):
        assert f"| {row} | onnxruntime int8 (CPU) |" in printed
        assert f"met by {row} for a pair" in printed
    left_out = printed.partition("Left out")[2]
    for named in ("tensorrt is not installed", "faiss is not installed", "lswvanet-hl"):
        assert named in left_out
    assert (tmp_path / ".benchmarks/table4.json").is_file()


def test_onnx_runtime_is_left_out_where_its_import_would_abort(tmp_path):
    pytest.importorskip("tensorrt_rtx_bindings", reason="NVIDIA's bindings are for x86-64 Linux")
    write_jetson(tmp_path, hiding(EXTRAS))
    collected, _, left_out = run_benchmarks(tmp_path, "--co").partition("Left out")
    assert "scd-nano-tensorrt" in collected
    assert "onnxruntime" not in collected.replace(str(tmp_path), "")
    assert "nvpmodel" in left_out
