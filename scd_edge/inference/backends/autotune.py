"""Whether OpenVINO or ONNX Runtime is faster with a bundle on this CPU: timed once, and kept."""

import hashlib
import json
import platform
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

import numpy as np

from scd_edge.inference.backends.base import Backend
from scd_edge.inference.backends.onnx_runtime import import_onnxruntime
from scd_edge.inference.bundle import Bundle, graph_file
from scd_edge.inference.catalogue import cache_folder
from scd_edge.inference.known_answer import usual_sizes
from scd_edge.io.cpu import usable_cores
from scd_edge.io.files import write_whole

LEAST_ROUNDS, LEAST_TIME_S = 2, 0.15


def frame_times_ms(bundle: Bundle, starts: dict[str, Callable[[], Backend]]) -> dict[str, float]:
    """Each candidate's latency. Candidates are started only if no earlier result is cached."""
    graph = bundle.manifest.sha256[graph_file("cpu", "encoder")]
    machine = platform.node(), platform.machine(), usable_cores()
    versions = import_onnxruntime().__version__, version("openvino")
    key = repr((graph, bundle.manifest.model.working_side, versions, machine))
    path = cache_folder() / "autotune" / hashlib.sha256(key.encode()).hexdigest()[:16]
    with suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads(path.read_bytes())
        return {name: float(kept[name]) for name in starts}
    times = {name: frame_time_ms(start()) for name, start in starts.items()}
    with suppress(OSError):
        write_whole(path, json.dumps(times).encode())
    return times


def frame_time_ms(backend: Backend) -> float:
    """The least time that it takes to encode a 16:9 frame and compare it with a reference."""
    width, height = usual_sizes(backend.spec.working_side)[0]
    frame = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    reference = backend.encode(frame, "before")
    backend.compare(reference, reference)
    times: list[float] = []
    while len(times) < LEAST_ROUNDS or sum(times) < LEAST_TIME_S:
        start = time.perf_counter()
        backend.compare(reference, backend.encode(frame))
        times.append(time.perf_counter() - start)
    return 1000 * min(times)
