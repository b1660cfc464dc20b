"""The engine cache, buffers and CUDA graphs, on a stand-in for the GPU."""

import gc
import sys

import numpy as np
import pytest

from scd_edge import Detector, ModelError
from scd_edge.cli.export import export
from scd_edge.inference.catalogue import cache_folder


def start():
    return Detector(backend="tensorrt")


def engine_files(pattern="*.engine"):
    return sorted((cache_folder() / "engines").glob(pattern))


def test_engines_are_built_once_for_each_shape(gpu, empty_yard):
    start().encode(empty_yard)
    start().encode(empty_yard)
    assert (gpu.builds, gpu.timings_given) == (2, [b"", b"timings"])
    start().encode(np.rot90(empty_yard))
    assert gpu.builds == len(engine_files()) == 4


SPOILERS = {
    "cut off": lambda gpu: engine_files()[0].write_bytes(engine_files()[0].read_bytes()[:-99]),
    "note lost": lambda gpu: engine_files("*.json")[0].unlink(),
    "another GPU": lambda gpu: setattr(gpu, "name", b"Another GPU"),
    "another version": lambda gpu: setattr(sys.modules["tensorrt"], "__version__", "11.4.0.106"),
    "will not load": lambda gpu: setattr(gpu, "library", "second"),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_stale_or_damaged_engine_is_rebuilt(gpu, spoil, empty_yard, yard_with_box):
    start()
    engine_files("*.timings")[0].write_bytes(b"damaged too")
    spoil(gpu)
    assert len(start().compare(empty_yard, yard_with_box).regions) == 1
    start()
    assert gpu.builds == 4


@pytest.mark.parametrize(
    ("fault", "message"), [("computes_rightly", "wrong results"), ("can_build", "could not build")]
)
def test_a_bad_engine_is_neither_used_nor_kept(gpu, fault, message):
    assert Detector().backend.name == "tensorrt"
    for path in engine_files():
        path.unlink()
    setattr(gpu, fault, False)
    with pytest.raises(ModelError, match=message):
        start()
    assert engine_files() == []
    fallen_back = Detector().backend
    assert (fallen_back.device, message in fallen_back.reason) == ("CPU", True)


def test_an_old_tensorrt_is_refused(gpu):
    sys.modules["tensorrt"].__version__ = "8.6.2"
    with pytest.raises(ModelError, match="too old"):
        start()


@pytest.mark.parametrize("kind", ["Runtime", "Builder"])
def test_a_tensorrt_for_another_driver_is_named_as_the_fault(gpu, kind):
    def refuse(logger):
        raise TypeError("pybind11::init(): factory function returned nullptr")

    setattr(sys.modules["tensorrt"], kind, refuse)
    with pytest.raises(ModelError, match="cannot start on this GPU and driver"):
        start()


def test_a_frame_is_two_graph_launches_and_only_its_score_comes_back(
    gpu, lswvanet_export, empty_yard, yard_with_box
):
    detector = Detector(lswvanet_export[1], "tensorrt")
    reference = detector.encode(empty_yard)
    detector.compare(reference, yard_with_box)
    gpu.calls.clear()
    gpu.downloaded_bytes = 0
    change = detector.compare(reference, yard_with_box)
    assert gpu.downloaded_bytes == change.coarse_score.nbytes
    assert set(gpu.calls) == {"cudaMemcpyAsync", "cudaGraphLaunch", "cudaStreamSynchronize"}
    assert (gpu.calls["cudaGraphLaunch"], len(gpu.streams)) == (2, 1)


def test_where_capture_fails_the_engine_is_run_directly(gpu, empty_yard, yard_with_box):
    gpu.can_capture = False
    assert len(start().compare(empty_yard, yard_with_box).regions) == 1
    assert gpu.calls["cudaGraphLaunch"] == 0


def test_memory_goes_with_the_detector(gpu, empty_yard):
    detector = start()
    detector.compare(empty_yard, empty_yard)
    assert gpu.device
    del detector
    for _ in range(3):
        gc.collect()
    assert (gpu.device, gpu.pinned) == ({}, {})


def test_an_export_builds_the_engines_that_a_run_then_finds(gpu, tmp_path, empty_yard):
    export(out=tmp_path / "bundle")
    assert len(engine_files()) == 2
    Detector(tmp_path / "bundle").encode(empty_yard)
    assert gpu.builds == 2


def test_the_stand_in_refuses_what_the_real_bindings_would(gpu):
    trt = sys.modules["tensorrt"]
    with pytest.raises(AssertionError, match="refuses"):
        trt.Runtime(trt.Logger()).deserialize_cuda_engine("a path")
    with pytest.raises(TypeError):
        sys.modules["cuda.bindings"].runtime.cudaMalloc(8, 0)
