"""Building TensorRT engines from ONNX graphs, and keeping them on disk."""

import hashlib
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from scd_edge.errors import ModelError
from scd_edge.inference.catalogue import cache_folder
from scd_edge.io.files import write_whole

log = logging.getLogger(__name__)

OLDEST_TENSORRT = (10, 3)
# A Jetson shares its memory with the CPU, and an unbounded build can run it out.
WORKSPACE_BYTES = 1 << 30

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Profile:
    """An engine is tuned for one input shape, and also takes that of the known answer."""

    tuned: Shape
    check: Shape

    @property
    def bounds(self) -> tuple[Shape, Shape, Shape]:
        least, most = (tuple(map(pick, self.tuned, self.check)) for pick in (min, max))
        return least, self.tuned, most


def import_tensorrt() -> ModuleType:
    try:
        import tensorrt
    except ImportError as error:
        raise ModelError(f"TensorRT cannot be imported ({error}); see: scd doctor") from None
    if tuple(map(int, tensorrt.__version__.split(".")[:2])) < OLDEST_TENSORRT:
        raise ModelError(
            f"TensorRT {tensorrt.__version__} is too old; install 10.3 or later (JetPack 6.1)"
        )
    return tensorrt


def create(kind: Callable[[object], Any], logger: object) -> Any:
    """A Builder or a Runtime."""
    try:
        return kind(logger)
    except TypeError:  # how the bindings say that TensorRT gave them none
        raise ModelError(
            "TensorRT cannot start on this GPU and driver; use JetPack's own on a Jetson, "
            "and elsewhere tensorrt-cu12 for a driver below 580"
        ) from None


def build_plan(
    trt: ModuleType, logger: object, graph: bytes, profile: Profile, timings: Path
) -> bytes:
    """A serialised engine. The graph's own types set each layer's precision."""
    builder = create(trt.Builder, logger)
    # This flag is bit 1 in TensorRT 10, and bit 0 or absent in 11.
    flag = getattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
    network = builder.create_network(0 if flag is None else 1 << int(flag))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        cause = " ".join(str(parser.get_error(0)).split())
        raise ModelError(f"TensorRT cannot read the graph ({cause}); use --backend onnxruntime")

    shapes, config = builder.create_optimization_profile(), builder.create_builder_config()
    for index in range(network.num_inputs):
        shapes.set_shape(network.get_input(index).name, *profile.bounds)
    config.add_optimization_profile(shapes)
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    cache = config.create_timing_cache(timings.read_bytes() if timings.is_file() else b"")
    if cache is None or not config.set_timing_cache(cache, False):
        cache = config.create_timing_cache(b"")
        config.set_timing_cache(cache, False)

    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise ModelError(
            "TensorRT could not build an engine; free some memory, or export with --precision fp16"
        )
    _keep(timings, bytes(cache.serialize()))
    return bytes(plan)


class EngineFile:
    """A plain engine, as trtexec writes one, with a note beside it of what it was built from."""

    def __init__(self, label: str, graph_sha256: str, profile: Profile, machine: str) -> None:
        self._key = {"graph": graph_sha256, "shapes": profile.bounds, "machine": machine}
        folder = cache_folder() / "engines"
        self.path = folder / f"{label}-{_digest(json.dumps(self._key).encode())[:12]}.engine"
        self.timings = folder / f"{_digest(machine.encode())[:12]}.timings"
        self._note = self.path.with_suffix(".json")

    def read(self) -> bytes | None:
        """None if it is missing or damaged. TensorRT may crash on a damaged one."""
        try:
            plan = self.path.read_bytes()
            return plan if self._note.read_bytes() == self._describe(plan) else None
        except OSError:
            return None

    def write(self, plan: bytes) -> None:
        _keep(self.path, plan)
        _keep(self._note, self._describe(plan))

    def _describe(self, plan: bytes) -> bytes:
        return json.dumps(self._key | {"sha256": _digest(plan)}).encode()


def _keep(path: Path, content: bytes) -> None:
    try:
        write_whole(path, content)
    except OSError as error:
        log.warning("cannot keep %s (%s); the next start will build again", path, error.strerror)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
