"""Building a static TensorRT engine from an ONNX graph, in a process of its own.

A process can be ended when its build hangs, and it gives back the builder's memory. It also
keeps a crash, and the builder's calls to CUDA, away from the cameras that are being watched.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import ModuleType

from scd_edge.errors import ModelError
from scd_edge.inference.backends.tensor_rt.cache import keep
from scd_edge.inference.backends.tensor_rt.library import create, import_tensorrt, logger
from scd_edge.inference.bundle import Shape

log = logging.getLogger(__name__)

BUILD_LIMIT_S = 30 * 60
# A Jetson shares its memory with the CPU, and an unbounded build can run it out.
WORKSPACE_BYTES = 1 << 30
REFUSED = 2  # the child's exit status when its last line is a ModelError


def build_plan(trt: ModuleType, graph: bytes, shape: Shape, timings: Path) -> bytes:
    """A serialised engine whose inputs all have `shape`. The graph's types set its precisions."""
    builder = create(trt, trt.Builder)
    # This flag is bit 1 in TensorRT 10, and bit 0 or absent in 11.
    flag = getattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
    network = builder.create_network(0 if flag is None else 1 << int(flag))
    parser = trt.OnnxParser(network, logger(trt))
    if not parser.parse(graph):
        cause = " ".join(str(parser.get_error(0)).split())
        raise ModelError(f"TensorRT cannot read the graph ({cause}); use --backend onnxruntime")
    # Engines with dynamic shapes have given wrong output with no error (NVIDIA/TensorRT#4419).
    for index in range(network.num_inputs):
        network.get_input(index).shape = shape

    config = builder.create_builder_config()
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
    keep(timings, bytes(cache.serialize()))
    return bytes(plan)


def build_in_child(graph: bytes, shape: Shape, timings: Path) -> bytes:
    """What `build_plan` gives, or an error within the time limit."""
    arguments = map(str, (os.getpid(), timings.absolute(), *shape))
    try:
        child = subprocess.run(
            [sys.executable, "-m", __name__, *arguments],
            input=graph,
            capture_output=True,
            timeout=BUILD_LIMIT_S,
            cwd=Path(__file__).parents[__name__.count(".")],  # so that -m finds this very package
            start_new_session=True,  # Ctrl-C is for the parent, which the child then follows
        )
    except subprocess.TimeoutExpired:
        raise ModelError(
            f"TensorRT did not finish an engine in {BUILD_LIMIT_S / 60:g} minutes; "
            "close other programs, or export with a smaller --imgsz"
        ) from None
    said = child.stderr.decode(errors="replace").splitlines()
    refusal = said.pop() if child.returncode == REFUSED and said else None
    for line in said:
        log.warning("%s", line)
    if child.returncode:
        raise ModelError(
            refusal
            or f"TensorRT's builder ended with status {child.returncode}; "
            "if memory ran out, close other programs or add swap space"
        )
    return child.stdout


def _end_with(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(0.5)
    os._exit(1)


def _be_the_child(parent_pid: str, timings: str, *shape: str) -> None:
    threading.Thread(target=_end_with, args=(int(parent_pid),), daemon=True).start()
    with os.fdopen(os.dup(1), "wb") as result:
        os.dup2(2, 1)  # whatever TensorRT prints must not get into the plan
        graph, dimensions = sys.stdin.buffer.read(), tuple(map(int, shape))
        try:
            result.write(build_plan(import_tensorrt(), graph, dimensions, Path(timings)))
        except ModelError as error:
            print(error, file=sys.stderr, flush=True)
            os._exit(REFUSED)  # before a destructor can log another line


if __name__ == "__main__":
    _be_the_child(*sys.argv[1:])
