"""Our CUDA code on a real GPU. It needs PyTorch and cuda-bindings, and no TensorRT or download."""

import copy
import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("cuda.bindings")

import torch
from media import box_mask, f1

from scd_edge import Detector, ModelError
from scd_edge.inference.backends import open_backend
from scd_edge.inference.backends.tensor_rt import builder
from scd_edge.inference.backends.tensor_rt.cuda import Stream, first_gpu
from scd_edge.inference.bundle import CHECK_FILE, graph_file, input_names, parts_of, write_bundle
from scd_edge.inference.catalogue import find_weights
from scd_edge.inference.known_answer import MIN_OVERLAP, known_answer_file, overlap, usual_sizes
from scd_edge.io.images import resize
from scd_edge.learning.models import MODELS
from scd_edge.learning.models.checkpoint import load_checkpoint, untrained_checkpoint
from scd_edge.learning.torch_backend import TorchBackend, TorchGraphBackend

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="this machine has no GPU")

BYTE = np.dtype(np.uint8)


@pytest.fixture(autouse=True)
def no_garbage():
    """Freeing an earlier test's memory in the middle of a capture would spoil it."""
    gc.collect()


@pytest.fixture(scope="module")
def pair_at(empty_yard, yard_with_box):
    return lambda size_wh: [resize(image, size_wh) for image in (empty_yard, yard_with_box)]


class RoundTrip:
    """From pinned memory to the GPU, and back to other pinned memory."""

    def __init__(self):
        self.stream = Stream()
        self.on_gpu = self.stream.empty((1 << 20,), BYTE)
        self.sent, self.back = (self.stream.pinned_like(self.on_gpu) for _ in range(2))
        self.sent[:], self.back[:] = 1, 0

    def enqueue(self):
        self.stream.copy(self.on_gpu, self.sent)
        self.stream.copy(self.back, self.on_gpu)

    def assert_made_by(self, launch):
        for seed in range(2):
            self.sent[:] = np.random.default_rng(seed).integers(256, size=self.sent.shape)
            launch()
            self.stream.wait()
            np.testing.assert_array_equal(self.back, self.sent)


def test_the_gpu_is_the_one_that_pytorch_sees():
    gpu = first_gpu()
    assert gpu.name == torch.cuda.get_device_name()
    assert gpu.capability == "{}.{}".format(*torch.cuda.get_device_capability())
    assert gpu.driver >= 12000


def test_bytes_go_through_pinned_memory_and_back():
    trip = RoundTrip()
    assert torch.from_numpy(trip.sent).is_pinned()
    trip.assert_made_by(trip.enqueue)


def test_recorded_work_runs_only_when_it_is_launched():
    trip = RoundTrip()
    launch = trip.stream.record(trip.enqueue)
    trip.stream.wait()
    assert launch != trip.enqueue
    assert not trip.back.any()
    trip.assert_made_by(launch)


def test_work_that_cannot_be_recorded_is_run_directly():
    trip = RoundTrip()

    def enqueue_and_wait():
        trip.enqueue()
        trip.stream.wait()  # which is illegal in a capture

    assert trip.stream.record(enqueue_and_wait) is enqueue_and_wait
    trip.assert_made_by(enqueue_and_wait)


def test_memory_is_used_again_and_goes_with_its_stream():
    size, stream = 1 << 28, Stream()
    assert len({stream.empty((size,), BYTE).address for _ in range(3)}) == 1
    free = torch.cuda.mem_get_info()[0]
    del stream
    gc.collect()
    assert torch.cuda.mem_get_info()[0] - free > size / 2


def test_running_out_of_memory_is_one_line_and_spoils_nothing():
    trip = RoundTrip()
    with pytest.raises(ModelError, match=r"cudaMalloc failed \(out of memory\)"):
        trip.stream.empty((1 << 46,), BYTE)
    trip.assert_made_by(trip.enqueue)
    assert torch.ones(2, device="cuda").sum() == 2


class TorchEngine:
    """A TensorRT engine and its context, played by PyTorch's kernels on our stream and memory."""

    def __init__(self, checkpoint, part, shape):
        spec, network = checkpoint.spec, checkpoint.network
        has_bits, date = spec.signature == "bits", "before" if part == "before_encoder" else "after"
        grid, self.runs, self._tensors = np.uint8 if has_bits else np.float32, 0, {}
        if part == "comparer":
            self._function = network.decode if has_bits else network.compare
            given, output, made = grid, "score", np.float32
        else:
            self._function = lambda image: network.encode(image, date)
            given, output, made = np.uint8, spec.signature, grid
        self._types = dict.fromkeys(input_names(spec, part), given)
        self._shapes = dict.fromkeys(self._types, shape)
        with torch.no_grad():
            blanks = (torch.from_numpy(np.zeros(shape, given)).cuda() for _ in self._types)
            self._shapes[output] = tuple(self._function(*blanks).shape)
        self._types[output] = made
        torch.cuda.synchronize()

    def create_execution_context(self):
        return self

    def get_tensor_dtype(self, name):
        return self._types[name]

    def get_tensor_shape(self, name):
        return self._shapes[name]

    def set_tensor_address(self, name, address):
        layout = {"shape": self._shapes[name], "typestr": np.dtype(self._types[name]).str}
        interface = layout | {"data": (address, False), "version": 2}
        memory = SimpleNamespace(__cuda_array_interface__=interface)
        self._tensors[name] = torch.as_tensor(memory, device="cuda")

    def execute_async_v3(self, stream):
        self.runs += 1
        *inputs, output = (self._tensors[name] for name in self._types)
        with torch.no_grad(), torch.cuda.stream(torch.cuda.ExternalStream(stream)):
            # The first run leaves PyTorch all the memory that the recorded one needs.
            for _ in range(3 if self.runs == 1 else 1):
                output.copy_(self._function(*inputs))
        return True


@pytest.fixture
def played_by_pytorch(monkeypatch, tmp_path, pair_at):
    """Gives a checkpoint's bundle, the engines that get loaded, and PyTorch's own back end."""

    def install(checkpoint):
        original, engines, spec = TorchBackend(checkpoint, "cuda"), [], checkpoint.spec

        def load(plan):
            part, *shape = plan.decode().split()
            engines.append(TorchEngine(checkpoint, part, tuple(map(int, shape))))
            return engines[-1]

        def build(graph, shape, timings):
            return " ".join([graph.decode(), *map(str, shape)]).encode()

        trt = SimpleNamespace(__version__="10.3.0", nptype=np.dtype)
        trt.Runtime = lambda _: SimpleNamespace(deserialize_cuda_engine=load)
        monkeypatch.setitem(sys.modules, "tensorrt", trt)
        monkeypatch.setattr("scd_edge.inference.backends.tensor_rt.library.logger", id)
        monkeypatch.setattr(builder, "build_in_child", build)
        files = {graph_file("tensorrt", part): part.encode() for part in parts_of(spec)}
        sizes = usual_sizes(spec.working_side)
        files[CHECK_FILE] = known_answer_file(*pair_at((224, 128)), original.compare_images, sizes)
        write_bundle(tmp_path / "bundle", spec, {"tensorrt": "fp32"}, files)
        return tmp_path / "bundle", engines, original

    return install


def trained_nano():
    return load_checkpoint(find_weights("scd-nano"))


@pytest.mark.parametrize(
    "make", [trained_nano, lambda: untrained_checkpoint("lswvanet-hl")], ids=["bits", "vectors"]
)
def test_the_tensorrt_back_end_runs_its_engines_in_graphs(make, played_by_pytorch, pair_at):
    bundle, engines, original = played_by_pytorch(make())
    backend = open_backend(bundle, "tensorrt", timing_only=True)
    pairs = [pair_at(size) for size in usual_sizes(backend.spec.working_side)]
    scores = [backend.compare_images(*pair) for pair in pairs]
    for pair, score in zip(pairs, scores, strict=True):
        assert overlap(score, original.compare_images(*pair)) > 0.98
        assert not np.array_equal(score, backend.compare_images(pair[0], pair[0]))
    with ThreadPoolExecutor(4) as pool:
        again = list(pool.map(lambda pair: backend.compare_images(*pair), pairs * 8))
    for score, expected in zip(again, scores * 8, strict=True):
        np.testing.assert_allclose(score, expected, atol=1e-4)
    assert [engine.runs for engine in engines] == [2] * 4  # once to warm up, and once recorded


def test_a_detector_on_those_engines_finds_the_box(played_by_pytorch, empty_yard, yard_with_box):
    detector = Detector(played_by_pytorch(trained_nano())[0], "tensorrt", align=False)
    assert f1(detector.compare(empty_yard, yard_with_box).mask, box_mask()) > 0.9


@pytest.fixture(scope="module", params=MODELS)
def in_graphs_and_eager(request):
    """A model in FP16 graphs, and in eager FP32. Only scd-nano's weights need no download."""
    name = request.param
    checkpoint = trained_nano() if name == "scd-nano" else untrained_checkpoint(name)
    return TorchGraphBackend(copy.deepcopy(checkpoint)), TorchBackend(checkpoint, "cuda")


def test_a_replayed_graph_gives_what_its_kernels_give(in_graphs_and_eager, pair_at, monkeypatch):
    backend = in_graphs_and_eager[0]
    wide, tall = pair_at((352, 192)), pair_at((192, 352))
    pairs = [wide, tall, (wide[1], wide[0][::-1])]
    replayed = [backend.compare_images(*pair) for pair in pairs]
    assert not np.array_equal(replayed[0], replayed[2])
    monkeypatch.setattr(TorchGraphBackend, "_run", TorchBackend._run)
    with torch.autocast("cuda", torch.float16):
        for pair, score in zip(pairs, replayed, strict=True):
            assert overlap(score, backend.compare_images(*pair)) > 0.98


def test_fp16_agrees_with_fp32(in_graphs_and_eager, pair_at):
    scores = [each.compare_images(*pair_at((352, 192))) for each in in_graphs_and_eager]
    assert overlap(*scores) > MIN_OVERLAP
