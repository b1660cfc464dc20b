"""The engine cache, buffers and CUDA graphs, on a stand-in for the GPU."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from scd_edge import Detector, ModelError
from scd_edge.cli.export import export
from scd_edge.inference.backends import open_backend
from scd_edge.inference.catalogue import cache_folder

WIDE, FOUR_THIRDS, SQUARE = (672, 384), (576, 448), (320, 320)


def start():
    return Detector(backend="tensorrt")


def black(size_wh):
    return np.zeros((*size_wh[::-1], 3), np.uint8)


def is_image(shape, size_wh):
    return shape == (1, *size_wh[::-1], 3)


def engine_files(pattern="*.engine"):
    return sorted((cache_folder() / "engines").glob(pattern))


@pytest.fixture
def no_onnx_runtime(gpu, monkeypatch):
    """The stand-in has it already, but the product cannot import it."""
    monkeypatch.setitem(sys.modules, "onnxruntime", None)


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("fault", SPOILERS)
def test_a_stale_or_damaged_engine_is_rebuilt(gpu, fault, empty_yard, yard_with_box):
    spoil, rebuilt = SPOILERS[fault], 1 if fault in ("cut off", "note lost") else 2
    start()
    engine_files("*.timings")[0].write_bytes(b"damaged too")
    spoil(gpu)
    assert len(start().compare(empty_yard, yard_with_box).regions) == 1
    start()
    assert gpu.builds == 2 + rebuilt


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("spoil", lambda output, *_: 0 * output, "wrong results"),
        ("can_build", False, "could not build"),
        ("is_reachable", False, "cudaErrorNoDevice.*; with NVIDIA's driver"),
    ],
)
def test_a_bad_engine_is_neither_used_nor_kept(gpu, setting, value, message):
    setattr(gpu, setting, value)
    with pytest.raises(ModelError, match=message) as refusal:
        start()
    assert engine_files() == []
    fallen_back = open_backend("scd-nano", threads=1)
    assert fallen_back.device == "CPU"
    assert fallen_back.warning == f"the NVIDIA GPU is not being used, because {refusal.value}"


def lower_half_lost(output):
    output[:, output.shape[1] // 2 :] = 0
    return output


WRONG_OUTPUTS = {
    "zeros": np.zeros_like,
    "mirrored": lambda output: output[:, :, ::-1],
    "shifted": lambda output: np.roll(output, 4, axis=2),
    "lower half lost": lower_half_lost,
}


@pytest.mark.parametrize("size", [FOUR_THIRDS, SQUARE], ids=["exact answer", "rough answer"])
@pytest.mark.parametrize("wrong", WRONG_OUTPUTS.values(), ids=WRONG_OUTPUTS)
def test_an_engine_that_is_wrong_at_one_size_is_refused_at_that_size(
    gpu, no_onnx_runtime, wrong, size
):
    gpu.spoil = lambda output, shape, _: wrong(output) if is_image(shape, size) else output
    backend = open_backend("scd-nano", "tensorrt")
    for _ in range(2):
        with pytest.raises(ModelError, match=f"wrong results .* at {size[0]}x{size[1]}"):
            backend.encode(black(size))
    assert (gpu.builds, len(engine_files())) == (4, 2)
    assert backend.encode(black(WIDE)).shape == (48, 84, 16)


def test_the_check_goes_through_the_cuda_graph_that_will_run(gpu):
    backend = open_backend("scd-nano", "tensorrt")
    backend.compare_images(black(WIDE), black(WIDE))
    assert gpu.calls["cudaGraphInstantiate"] == 2
    gpu.spoil = lambda output, _, in_graph: 0 * output if in_graph else output
    with pytest.raises(ModelError, match="wrong results"):
        backend.prepare(SQUARE)


def test_scores_that_are_not_numbers_are_refused(gpu):
    gpu.spoil = lambda output, *_: output * np.nan if output.dtype == np.float32 else output
    with pytest.raises(ModelError, match="not numbers"):
        start()


@pytest.mark.parametrize("size", [FOUR_THIRDS, SQUARE], ids=["PyTorch's", "the CPU's"])
def test_each_size_is_held_to_an_exact_answer(gpu, size):
    """Half the true score is too near for the rough answer to show."""
    backend = open_backend("scd-nano", "tensorrt")
    gpu.spoil = lambda output, *_: output / 2 if output.dtype == np.float32 else output
    with pytest.raises(ModelError, match=r"overlap 0\.5\d with the known answer\)"):
        backend.prepare(size)


def test_without_onnx_runtime_any_size_still_works(gpu, no_onnx_runtime):
    backend = open_backend("scd-nano", "tensorrt")
    for size in [(384, 672), (64, 64), (2048, 128)]:
        assert backend.compare_images(black(size), black(size)).max() < 0.1


def test_a_slow_build_holds_up_only_its_own_size_and_loses_no_finished_engine(gpu):
    backend, started, may_end = (
        open_backend("scd-nano", "tensorrt"),
        *(threading.Event() for _ in "ab"),
    )

    def hold_the_comparer(shape):
        if not is_image(shape, SQUARE):
            started.set()
            assert may_end.wait(60)

    gpu.while_building = hold_the_comparer
    with ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(backend.prepare, SQUARE), pool.submit(backend.encode, black(SQUARE))]
        try:
            assert started.wait(60)
            assert pool.submit(backend.compare_images, black(WIDE), black(WIDE)).result(60).size
            assert len(engine_files("encoder-*-320x320-*.engine")) == 1
            assert not any(future.done() for future in waiting)
        finally:
            may_end.set()
    assert waiting[1].result().shape == (40, 40, 16)
    assert gpu.builds == 4


def test_a_prepared_size_outlasts_any_number_of_others(gpu):
    backend = open_backend("scd-nano", "tensorrt")
    backend.prepare((64, 64))
    for width in range(96, 320, 32):
        backend.encode(black((width, 64)))
    loaded = gpu.calls["cudaGraphInstantiate"]
    backend.encode(black((64, 64)))
    assert gpu.calls["cudaGraphInstantiate"] == loaded
    backend.encode(black((96, 64)))
    assert gpu.calls["cudaGraphInstantiate"] == loaded + 2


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


@pytest.mark.slow
def test_a_frame_is_two_graph_launches_and_only_its_score_comes_back(
    gpu, lswvanet_export, empty_yard, yard_with_box
):
    detector = Detector(lswvanet_export[1], "tensorrt", align=False)
    reference = detector.encode(empty_yard)
    detector.compare(reference, yard_with_box)
    gpu.calls.clear()
    gpu.downloaded_bytes = 0
    change = detector.compare(reference, yard_with_box)
    assert gpu.downloaded_bytes == change.coarse_score.nbytes
    assert set(gpu.calls) == {"cudaMemcpyAsync", "cudaGraphLaunch", "cudaStreamSynchronize"}
    assert (gpu.calls["cudaGraphLaunch"], len(gpu.streams)) == (2, 1)


@pytest.mark.slow
def test_where_capture_fails_the_engine_is_run_directly(gpu, empty_yard, yard_with_box):
    gpu.can_capture = False
    assert len(start().compare(empty_yard, yard_with_box).regions) == 1
    assert gpu.calls["cudaGraphLaunch"] == 0


def test_vectors_that_stay_on_the_gpu_can_be_fetched(gpu):
    from scd_edge.inference.backends.tensor_rt.cuda import Stream

    stream, vectors = Stream(), np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    there = stream.empty(vectors.shape, vectors.dtype)
    pinned = stream.pinned_like(there)
    pinned[:] = vectors
    stream.copy(there, pinned)
    stream.wait()
    np.testing.assert_array_equal(np.asarray(there), vectors)


@pytest.mark.slow
def test_memory_goes_with_the_detector(gpu, empty_yard):
    detector = start()
    detector.compare(empty_yard, empty_yard)
    assert gpu.device
    del detector
    for _ in range(3):
        gc.collect()
    assert (gpu.device, gpu.pinned) == ({}, {})


@pytest.mark.slow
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
