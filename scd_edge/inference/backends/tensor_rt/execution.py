"""Running the engines of one image size, each as one launch of a CUDA graph."""

import threading
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from scd_edge.errors import ModelError
from scd_edge.inference.backends.base import Backend, Grid
from scd_edge.inference.backends.onnx_runtime import OnnxRuntimeBackend
from scd_edge.inference.backends.tensor_rt.cuda import DeviceArray, Stream
from scd_edge.inference.bundle import Bundle, Part, input_names
from scd_edge.inference.known_answer import KnownAnswer


class Engines(Backend):
    """Each size has a stream of its own, so that cameras of different sizes never wait in line."""

    name = "tensorrt"

    def __init__(self, owner: Backend, trt: ModuleType, engines: dict[Part, Any]) -> None:
        self.spec, self.precision = owner.spec, owner.precision
        self._lock, stream = threading.Lock(), Stream()
        self._contexts = {}
        for part, engine in engines.items():
            output = "score" if part == "comparer" else self.spec.signature
            tensors = *input_names(self.spec, part), output
            self._contexts[part] = _Context(trt, stream, engine, tensors)

    def run_encoder(self, image: np.ndarray, part: Part) -> Grid:
        with self._lock:
            return self._contexts[part].run((image,), stay_on_gpu=self.spec.signature == "vectors")

    def run_comparer(self, *grids: Grid) -> np.ndarray:
        with self._lock:
            return self._contexts["comparer"].run(grids)

    def check_at_size(self, bundle: Bundle, size_wh: tuple[int, int]) -> None:
        """Where the bundle has no exact answer, the same graphs on the CPU give one if they can."""
        known = KnownAnswer.at_size(bundle, size_wh)
        if known.is_exact:
            return self._require(known, bundle)
        try:
            on_cpu = OnnxRuntimeBackend(bundle, "tensorrt")
        except (ImportError, ModelError) as cpu_fault:
            try:
                return self._require(known, bundle)
            except ModelError as error:
                raise ModelError(f"{error}. The check was a rough one, as {cpu_fault}") from None
        score = on_cpu.compare_images(known.before, known.after)
        return self._require(replace(known, score=score, is_exact=True), bundle)


class _Context:
    """An execution context with buffers at fixed addresses, which is what a CUDA graph needs."""

    def __init__(
        self, trt: ModuleType, stream: Stream, engine: Any, tensors: tuple[str, ...]
    ) -> None:
        """`tensors` names the inputs, and then the output."""
        context = engine.create_execution_context()
        if context is None:
            raise ModelError("TensorRT could not start its engine; free some of the GPU's memory")
        self._stream, self._buffers = stream, []
        for name in tensors:
            dtype = np.dtype(trt.nptype(engine.get_tensor_dtype(name)))
            self._buffers.append(stream.empty(tuple(context.get_tensor_shape(name))[1:], dtype))
            context.set_tensor_address(name, self._buffers[-1].address)
        self._pinned = cache(stream.pinned_like)

        def enqueue() -> None:
            if not context.execute_async_v3(stream.handle):
                raise ModelError("TensorRT could not run its engine; see: scd doctor")

        # A context finishes setting itself up in its first run, which cannot be recorded.
        enqueue()
        stream.wait()
        self._context = context  # the graph runs in its memory
        self._launch = stream.record(enqueue)

    def run(self, inputs: tuple[Grid, ...], stay_on_gpu: bool = False) -> Grid:
        stream, (*buffers, output) = self._stream, self._buffers
        for buffer, values in zip(buffers, inputs, strict=True):
            if not isinstance(values, DeviceArray):
                self._pinned(buffer)[:] = values
                values = self._pinned(buffer)
            stream.copy(buffer, values)
        self._launch()
        result = stream.empty(output.shape, output.dtype) if stay_on_gpu else self._pinned(output)
        stream.copy(result, output)
        stream.wait()
        return result if isinstance(result, DeviceArray) else result.copy()
