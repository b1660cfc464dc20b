"""A checkpoint in PyTorch: eager FP32, which bundles are held against, or FP16 in CUDA graphs."""

import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from scd_edge.inference.backends.base import SIZES_KEPT, Backend, Grid
from scd_edge.inference.bundle import Part, parts_of
from scd_edge.inference.spec import Precision
from scd_edge.learning.models.base import DescribingModel, HashModel
from scd_edge.learning.models.checkpoint import Checkpoint, load_checkpoint

WARM_UP_RUNS = 3


def open_checkpoint(weights: Path) -> Backend:
    """The entry point behind `--backend torch`."""
    checkpoint = load_checkpoint(weights)
    return TorchGraphBackend(checkpoint) if torch.cuda.is_available() else TorchBackend(checkpoint)


class TorchBackend(Backend):
    """It moves the checkpoint's network to its device."""

    name = "torch"
    precision: Precision = "fp32"

    def __init__(self, checkpoint: Checkpoint, device: str = "cpu") -> None:
        self._network, self._device = checkpoint.network.to(device), device
        self.spec = checkpoint.spec
        if device != "cpu":
            self.device = torch.cuda.get_device_name()

    def run_encoder(self, image: np.ndarray, part: Part) -> Grid:
        grid = self._run(self._network.encode if part == "encoder" else self._encode_before, image)
        if self.spec.signature == "bits":
            return grid.to(torch.uint8).contiguous().cpu().numpy()
        return grid.numpy() if grid.is_cpu else grid

    def run_comparer(self, *grids: Grid) -> np.ndarray:
        network = self._network
        function: Callable[..., Tensor] = network.compare
        if isinstance(network, HashModel):
            function = network.decode
        elif isinstance(network, DescribingModel):
            function = network.describe
        return self._run(function, *grids).float().cpu().numpy()

    def _encode_before(self, images: Tensor) -> Tensor:
        return self._network.encode(images, "before")

    @torch.inference_mode()
    def _run(self, function: Callable[..., Tensor], *arrays: Grid) -> Tensor:
        return function(*(_tensor(array).to(self._device) for array in arrays))[0]


class TorchGraphBackend(TorchBackend):
    """FP16 on a GPU. Each function is recorded once for each size, then replayed as one launch."""

    precision = "fp16"

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint, "cuda")
        self._network.to(torch.float16, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._lock = threading.Lock()
        self._recording = lru_cache(len(parts_of(self.spec)) * SIZES_KEPT)(_Recording)

    @torch.inference_mode()
    def _run(self, function: Callable[..., Tensor], *arrays: Grid) -> Tensor:
        inputs = [_tensor(array) for array in arrays]
        with self._lock:
            recording = self._recording(function, len(inputs), inputs[0].shape, inputs[0].dtype)
            return recording.replay(inputs)[0]


class _Recording:
    def __init__(
        self, function: Callable[..., Tensor], count: int, shape: torch.Size, dtype: torch.dtype
    ) -> None:
        self._inputs = [torch.zeros(shape, dtype=dtype, device="cuda") for _ in range(count)]
        self._graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        # Autocast leaves the norms and distances in FP32.
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                for _ in range(WARM_UP_RUNS):
                    function(*self._inputs)
            torch.cuda.current_stream().wait_stream(side)
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._output = function(*self._inputs)

    def replay(self, inputs: list[Tensor]) -> Tensor:
        for fixed, given in zip(self._inputs, inputs, strict=True):
            fixed.copy_(given)
        self._graph.replay()
        return self._output.clone()


def _tensor(array: Grid) -> Tensor:
    if isinstance(array, np.ndarray):
        # PyTorch will not share a read-only array, which is what Pillow gives.
        array = torch.from_numpy(np.require(array, requirements="W"))
    return array[None]
