"""A bundle on TensorRT 10.3 or later, with a set of static engines for each image size in use."""

import logging
import threading

from scd_edge.errors import ModelError
from scd_edge.inference.backends.base import Backend
from scd_edge.inference.backends.sized import SizedBackend
from scd_edge.inference.backends.tensor_rt import builder
from scd_edge.inference.backends.tensor_rt.cache import EngineFile
from scd_edge.inference.backends.tensor_rt.cuda import first_gpu
from scd_edge.inference.backends.tensor_rt.execution import Engines
from scd_edge.inference.backends.tensor_rt.library import create, import_tensorrt
from scd_edge.inference.bundle import Bundle, Part, graph_file, input_shape, parts_of
from scd_edge.inference.known_answer import usual_sizes

log = logging.getLogger(__name__)

# Two builds at once would spoil each other's kernel timings, and may not fit in a Jetson's memory.
_build_lock = threading.Lock()


class TensorRtBackend(SizedBackend):
    """No engine is used before it has given the known answer, at its own size."""

    name = "tensorrt"

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle, "tensorrt")
        self._trt, gpu = import_tensorrt(), first_gpu()
        self._runtime = create(self._trt, self._trt.Runtime)
        self.device = gpu.name
        self._machine = f"TensorRT {self._trt.__version__}, {gpu}"

    def check_against(self, bundle: Bundle) -> None:
        """Engines are checked as they load, so this loads those that most cameras need."""
        self.at_size(usual_sizes(self.spec.working_side)[0])

    def compile(self, size_wh: tuple[int, int]) -> Backend:
        files = {part: self._file(part, size_wh) for part in parts_of(self.spec)}
        was_cached = any(file.path.exists() for file in files.values())
        plans = {
            part: file.read() or self._build(part, size_wh, file) for part, file in files.items()
        }
        try:
            return self._checked(plans, size_wh)
        except ModelError as error:
            for file in files.values():
                file.discard()
            if not was_cached or any(file.path.exists() for file in files.values()):
                raise
            log.warning("the cached engines no longer work here: %s", str(error).split("; ")[0])
        return self.compile(size_wh)

    def _build(self, part: Part, size_wh: tuple[int, int], file: EngineFile) -> bytes:
        with _build_lock:
            if plan := file.read():  # another back end of this bundle has just built it
                return plan
            subject = f"{self.spec.name}'s {part} at {size_wh[0]}x{size_wh[1]}"
            log.info("building the TensorRT engine of %s; this takes minutes, once", subject)
            graph, shape = (
                self.bundle.graph("tensorrt", part),
                input_shape(self.spec, part, size_wh),
            )
            plan = builder.build_in_child(graph, shape, file.timings)
            file.write(plan)
            return plan

    def _checked(self, plans: dict[Part, bytes], size_wh: tuple[int, int]) -> Engines:
        loaded = {part: self._runtime.deserialize_cuda_engine(plan) for part, plan in plans.items()}
        if any(engine is None for engine in loaded.values()):
            raise ModelError("TensorRT could not load its engine; free some of the GPU's memory")
        engines = Engines(self, self._trt, loaded)
        if self.spec.trained:  # random weights are only timed
            engines.check_at_size(self.bundle, size_wh)
        return engines

    def _file(self, part: Part, size_wh: tuple[int, int]) -> EngineFile:
        label = f"{part}-{self.precision}-{size_wh[0]}x{size_wh[1]}"
        graph = self.bundle.manifest.sha256[graph_file("tensorrt", part)]
        return EngineFile(label, graph, input_shape(self.spec, part, size_wh), self._machine)
