"""A bundle on TensorRT 10.3 or later, with a set of engines for each image size in use."""

import logging
import threading
from functools import cache, lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from scd_edge.errors import ModelError
from scd_edge.inference.backends.base import SHAPES_KEPT, Backend, Grid
from scd_edge.inference.backends.engines import (
    EngineFile,
    Profile,
    Shape,
    build_plan,
    create,
    import_tensorrt,
)
from scd_edge.inference.backends.gpu import DeviceArray, Gpu
from scd_edge.inference.bundle import COMPARER_INPUTS, Bundle, Part, graph_file, parts_of
from scd_edge.io.images import size_of, working_size

log = logging.getLogger(__name__)

USUAL_CAMERA = (16, 9)


class TensorRtBackend(Backend):
    name, target = "tensorrt", "tensorrt"
    bundle: Bundle

    def __init__(self, bundle: Bundle) -> None:
        self._trt, self._gpu, self.bundle = import_tensorrt(), Gpu(), bundle
        self._runtime = create(self._trt.Runtime, _logger(self._trt))
        self.spec = bundle.manifest.model
        self.precision = bundle.precision("tensorrt")
        self.device = self._gpu.name
        self._lock = threading.Lock()
        self._engines = lru_cache(SHAPES_KEPT)(self._load_or_build)

    def run_encoder(self, image: np.ndarray, part: Part) -> Grid:
        with self._lock:
            return self._engines(size_of(image)).run_encoder(image, part)

    def run_comparer(self, *grids: Grid) -> np.ndarray:
        rows, columns, _ = grids[0].shape
        size_wh = columns * self.spec.cell_px, rows * self.spec.cell_px
        with self._lock:
            return self._engines(size_wh).run_comparer(*grids)

    def check_against(self, bundle: Bundle) -> None:
        """Every engine is checked as it is loaded, so this loads those that most cameras need."""
        with self._lock:
            self._engines(working_size(USUAL_CAMERA, self.spec.working_side))

    def _load_or_build(self, size_wh: tuple[int, int]) -> "_Engines":
        check_wh = size_of(self.bundle.known_answer()[0])
        parts = parts_of(self.spec)
        profiles = {p: Profile(self._shape(p, size_wh), self._shape(p, check_wh)) for p in parts}
        files = {part: self._file(part, profiles[part]) for part in parts}
        kept = {part: plan for part in parts if (plan := files[part].read())}
        if len(kept) == len(parts):
            try:
                return self._checked(kept)
            except ModelError:
                log.warning("the cached engines no longer work on this machine")

        log.info("building TensorRT engines for %dx%d images; this takes minutes, once", *size_wh)
        plans = {
            part: build_plan(
                self._trt,
                _logger(self._trt),
                self.bundle.graph("tensorrt", part),
                profiles[part],
                files[part].timings,
            )
            for part in parts
        }
        engines = self._checked(plans)
        for part in parts:
            files[part].write(plans[part])
            log.info("engine: %s", files[part].path)
        return engines

    def _checked(self, plans: dict[Part, bytes]) -> "_Engines":
        engines = {
            part: self._runtime.deserialize_cuda_engine(plan) for part, plan in plans.items()
        }
        if any(engine is None for engine in engines.values()):
            raise ModelError("TensorRT could not load its engine; free some of the GPU's memory")
        # Contexts of their own, whose memory goes when the check is done.
        _Engines(self, self._trt, self._gpu, engines).check_against(self.bundle)
        return _Engines(self, self._trt, self._gpu, engines)

    def _shape(self, part: Part, size_wh: tuple[int, int]) -> Shape:
        (width, height), cell = size_wh, self.spec.cell_px
        if part != "comparer":
            return 1, height, width, 3
        return 1, height // cell, width // cell, self.spec.channels

    def _file(self, part: Part, profile: Profile) -> EngineFile:
        gpu = self._gpu
        machine = (
            f"TensorRT {self._trt.__version__}, {gpu.name} (sm {gpu.capability}), CUDA {gpu.driver}"
        )
        graph = self.bundle.manifest.sha256[graph_file("tensorrt", part)]
        label = "{}-{}-{}x{}".format(part, self.precision, *profile.tuned[1:3])
        return EngineFile(label, graph, profile, machine)


class _Engines(Backend):
    """A bundle's engines, bound to the first shapes that they are given."""

    name = "tensorrt"

    def __init__(self, owner: Backend, trt: ModuleType, gpu: Gpu, engines: dict[Part, Any]) -> None:
        self.spec, self.precision = owner.spec, owner.precision
        self._trt, self._gpu, self._engines = trt, gpu, engines
        self._bindings: dict[Part, _Binding] = {}

    def run_encoder(self, image: np.ndarray, part: Part) -> Grid:
        binding = self._binding(part, image.shape, ("image",), self.spec.signature)
        return binding.run((image,), stay_on_gpu=self.spec.signature == "vectors")

    def run_comparer(self, *grids: Grid) -> np.ndarray:
        names = COMPARER_INPUTS[self.spec.signature]
        return self._binding("comparer", grids[0].shape, names, "score").run(grids)

    def _binding(
        self, part: Part, shape: Shape, inputs: tuple[str, ...], output: str
    ) -> "_Binding":
        if part not in self._bindings:
            engine = self._engines[part]
            self._bindings[part] = _Binding(self._trt, self._gpu, engine, shape, inputs, output)
        return self._bindings[part]


class _Binding:
    """An execution context with buffers at fixed addresses, which is what a CUDA graph needs."""

    def __init__(
        self,
        trt: ModuleType,
        gpu: Gpu,
        engine: Any,
        shape: Shape,
        inputs: tuple[str, ...],
        output: str,
    ) -> None:
        context, stream = engine.create_execution_context(), gpu.stream_handle
        if context is None or not all(context.set_input_shape(n, (1, *shape)) for n in inputs):
            raise ModelError("TensorRT could not start its engine; free some of the GPU's memory")
        self._gpu, self._buffers = gpu, []
        for name in (*inputs, output):
            dtype = np.dtype(trt.nptype(engine.get_tensor_dtype(name)))
            self._buffers.append(gpu.empty(tuple(context.get_tensor_shape(name))[1:], dtype))
            context.set_tensor_address(name, self._buffers[-1].address)
        self._pinned = cache(gpu.pinned_like)

        def enqueue() -> None:
            if not context.execute_async_v3(stream):
                raise ModelError("TensorRT could not run its engine; see: scd doctor")

        # A context finishes setting itself up in its first run, which cannot be recorded.
        enqueue()
        gpu.wait()
        self._context = context  # the graph runs in its memory
        self._launch = gpu.record(enqueue)

    def run(self, inputs: tuple[Grid, ...], stay_on_gpu: bool = False) -> Grid:
        gpu, (*buffers, output) = self._gpu, self._buffers
        for buffer, values in zip(buffers, inputs, strict=True):
            if not isinstance(values, DeviceArray):
                self._pinned(buffer)[:] = values
                values = self._pinned(buffer)
            gpu.copy(buffer, values)
        self._launch()
        result = gpu.empty(output.shape, output.dtype) if stay_on_gpu else self._pinned(output)
        gpu.copy(result, output)
        gpu.wait()
        return result if isinstance(result, DeviceArray) else result.copy()


@cache
def _logger(trt: ModuleType) -> object:
    """TensorRT keeps the first logger that it is given, for as long as the process lives."""
    return trt.Logger(trt.Logger.ERROR)
