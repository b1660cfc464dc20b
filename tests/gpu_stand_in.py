"""TensorRT and CUDA's runtime, played on the CPU by ONNX Runtime and host memory.

Every call is first checked against the signature of the real binding. As on a GPU, work waits on
its stream until that is synchronised, and recorded work runs only when its graph is launched.
"""

import ctypes
import functools
import importlib.machinery
import inspect
import itertools
import pickle
import re
import sys
import types
from collections import Counter

import numpy as np
import onnxruntime
import tensorrt_rtx_bindings as real_trt
from cuda.bindings import runtime as real_cuda

OK, NO_DEVICE = real_cuda.cudaError_t.cudaSuccess, real_cuda.cudaError_t.cudaErrorNoDevice


def open_session(graph, optimised=True):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options)


def accepts(real_method, arguments):
    """Whether one of the overloads in a pybind11 docstring takes these positional arguments."""
    for listed in re.findall(r"^(?:\d+\. )?\w+\(self: [\w.]+(.*)\) ->", real_method.__doc__, re.M):
        parameters = re.findall(r", \w+: ([\w.]+)[^,=]*(=)?", listed)
        required = sum(not default for _, default in parameters)
        if required <= len(arguments) <= len(parameters) and all(
            fits(value, kind.rpartition(".")[2])
            for value, (kind, _) in zip(arguments, parameters, strict=False)
        ):
            return True
    return False


def fits(value, kind):
    plain = {"str": str, "bool": bool, "SupportsInt": int, "Buffer": bytes, "Dims": tuple}
    if kind in plain:
        return isinstance(value, plain[kind])
    return kind in (base.__name__ for base in type(value).__mro__)


def like_real(stand_in):
    real = getattr(real_trt, stand_in.__name__)
    for name, member in list(vars(stand_in).items()):
        if name == "__init__" and not real.__init__.__doc__.startswith("__init__("):
            continue  # the real class is only made by TensorRT itself
        if not name.startswith("_") or name == "__init__":
            original = getattr(real, name)
            if inspect.isfunction(member):
                setattr(stand_in, name, checked(member, original))
    return stand_in


def checked(method, original):
    @functools.wraps(method)
    def call(self, *arguments):
        assert accepts(original, arguments), f"the real {method.__name__} refuses these"
        return method(self, *arguments)

    return call


class Machine:
    """One GPU's state, which tests read and spoil."""

    def __init__(self):
        self.name = b"Stand-in GPU"
        self.calls, self.builds, self.timings_given = Counter(), 0, []
        self.device, self.pinned, self.streams, self.recordings = {}, {}, {}, {}
        self.downloaded_bytes = 0
        self.can_capture = self.can_build = self.is_reachable = True
        self.library = "first"  # an engine loads only in the library that built it
        self.while_building = lambda shape: None  # a slow build waits in this
        self.spoil = lambda output, shape, in_graph: output  # `shape` is that of the inputs

    def enqueue(self, stream, work):
        self.recordings.get(stream, self.streams[stream]).append(work)

    def allocate(self, space, size):
        memory = ctypes.create_string_buffer(b"\xaa" * size, size)
        space[ctypes.addressof(memory)] = memory
        return OK, ctypes.addressof(memory)


def cuda_runtime(machine):
    graphs, handles = {}, itertools.count(100)

    def copy(to, origin, count, kind, stream):
        # A KeyError here is memory that is neither pinned nor on the device, or has been freed.
        assert all(len((machine.device | machine.pinned)[a]) >= count for a in (to, origin))
        machine.downloaded_bytes += count * (to in machine.pinned)
        machine.enqueue(int(stream), lambda: ctypes.memmove(to, origin, count))
        return (OK,)

    def create_stream(flags):
        machine.streams[handle := next(handles)] = []
        return OK, real_cuda.cudaStream_t(handle)

    def synchronise(stream):
        assert int(stream) not in machine.recordings
        while machine.streams[int(stream)]:
            machine.streams[int(stream)].pop(0)()
        return (OK,)

    def begin_capture(stream, mode):
        machine.recordings[int(stream)] = []
        return (OK,)

    def end_capture(stream):
        recorded = machine.recordings.pop(int(stream))
        if not machine.can_capture:
            return real_cuda.cudaError_t.cudaErrorStreamCaptureInvalidated, None
        graphs[handle := next(handles)] = recorded
        return OK, real_cuda.cudaGraph_t(handle)

    def launch(executable, stream):
        machine.streams[int(stream)] += graphs[int(executable)]
        return (OK,)

    def free(space, address):
        del space[address]
        return (OK,)

    properties = real_cuda.cudaDeviceProp()
    properties.major, properties.minor = 8, 7

    def describe(device):
        properties.name = machine.name.ljust(256, b"\0")
        return OK, properties

    functions = {
        "cudaGetDeviceCount": lambda: (OK, 1) if machine.is_reachable else (NO_DEVICE, 0),
        "cudaGetErrorString": lambda error: (OK, error.name.encode()),
        "cudaGetDeviceProperties": describe,
        "cudaDriverGetVersion": lambda: (OK, 12060),
        "cudaGetLastError": lambda: (OK,),
        "cudaMalloc": functools.partial(machine.allocate, machine.device),
        "cudaMallocHost": functools.partial(machine.allocate, machine.pinned),
        "cudaFree": functools.partial(free, machine.device),
        "cudaFreeHost": functools.partial(free, machine.pinned),
        "cudaMemcpyAsync": copy,
        "cudaStreamCreateWithFlags": create_stream,
        "cudaStreamSynchronize": synchronise,
        "cudaStreamDestroy": lambda stream: (OK,),
        "cudaStreamBeginCapture": begin_capture,
        "cudaStreamEndCapture": end_capture,
        "cudaGraphInstantiate": lambda graph, flags: (OK, real_cuda.cudaGraphExec_t(int(graph))),
        "cudaGraphLaunch": launch,
        "cudaGraphDestroy": lambda graph: (OK,),
        "cudaGraphExecDestroy": lambda executable: (OK,),
    }

    def bound(name):
        def call(*arguments):
            inspect.signature(getattr(real_cuda, name)).bind(*arguments)
            machine.calls[name] += 1
            return functions[name](*arguments)

        return call

    plain = ("cudaMemcpyKind", "cudaStreamCaptureMode", "cudaStreamNonBlocking")
    constants = {name: getattr(real_cuda, name) for name in plain}
    return types.SimpleNamespace(**{name: bound(name) for name in functions}, **constants)


def tensorrt(machine):
    @like_real
    class ITensor:
        shape = None  # until it is set, the graph's own, which is dynamic

    @like_real
    class INetworkDefinition:
        @property
        def num_inputs(self):
            return len(self.inputs)

        def get_input(self, index):
            return self.inputs[index]

    @like_real
    class OnnxParser:
        def __init__(self, network, logger):
            self._network = network

        def parse(self, graph):
            inputs = open_session(graph, optimised=False).get_inputs()
            self._network.graph, self._network.inputs = graph, [ITensor() for _ in inputs]
            return True

    @like_real
    class ITimingCache:
        def serialize(self):
            return b"timings"

    @like_real
    class IBuilderConfig:
        def set_memory_pool_limit(self, pool, size):
            pass

        def create_timing_cache(self, content):
            machine.timings_given.append(content)
            return ITimingCache() if content in (b"", b"timings") else None

        def set_timing_cache(self, cache, ignore_mismatch):
            return not ignore_mismatch

    @like_real
    class Builder:
        def __init__(self, logger):
            pass

        def create_network(self, flags):
            assert flags == 1 << int(real_trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
            return INetworkDefinition()

        def create_builder_config(self):
            return IBuilderConfig()

        def build_serialized_network(self, network, config):
            (shape,) = {tensor.shape for tensor in network.inputs}
            assert shape, "dynamic shapes need an optimisation profile"
            machine.builds += 1
            machine.while_building(shape)
            plan = machine.library, network.graph, shape
            return memoryview(pickle.dumps(plan)) if machine.can_build else None

    @like_real
    class IExecutionContext:
        def __init__(self, engine):
            self._engine, self._addresses = engine, {}

        def get_tensor_shape(self, name):
            return real_trt.Dims(self._engine.shapes[name])

        def set_tensor_address(self, name, address):
            self._addresses[name] = address
            return True

        def execute_async_v3(self, stream):
            engine, in_graph = self._engine, stream in machine.recordings
            assert not in_graph or self._has_run
            self._has_run, addresses = True, dict(self._addresses)
            machine.calls["execute_async_v3"] += 1

            def work():
                *inputs, output = (
                    np.frombuffer(machine.device[addresses[name]], dtype).reshape(
                        engine.shapes[name]
                    )
                    for name, dtype in engine.dtypes.items()
                )
                output[:] = machine.spoil(engine.run(*inputs), inputs[0].shape, in_graph)

            machine.enqueue(stream, work)
            return True

    @like_real
    class ICudaEngine:
        def __init__(self, graph, shape):
            session = open_session(graph)
            inputs, (output,) = session.get_inputs(), session.get_outputs()
            self.dtypes = {e.name: "u1" if "uint8" in e.type else "f4" for e in (*inputs, output)}
            self.shapes = {end.name: shape for end in inputs}

            def run(*arrays):
                return session.run(None, {e.name: a for e, a in zip(inputs, arrays, strict=True)})[
                    0
                ]

            self.run = run
            self.shapes[output.name] = run(
                *(np.zeros(shape, self.dtypes[n]) for n in self.shapes)
            ).shape

        def create_execution_context(self):
            return IExecutionContext(self)

        def get_tensor_dtype(self, name):
            return real_trt.uint8 if self.dtypes[name] == "u1" else real_trt.float32

    @like_real
    class Runtime:
        def __init__(self, logger):
            pass

        def deserialize_cuda_engine(self, plan):
            library, graph, shape = pickle.loads(plan)
            return ICudaEngine(graph, shape) if library == machine.library else None

    module = types.ModuleType("tensorrt")
    module.__spec__, module.__version__ = importlib.machinery.ModuleSpec("tensorrt", None), "10.3.0"
    module.Builder, module.OnnxParser, module.Runtime = Builder, OnnxParser, Runtime
    for name in ("Logger", "MemoryPoolType", "NetworkDefinitionCreationFlag", "nptype"):
        setattr(module, name, getattr(real_trt, name))
    return module


def install(monkeypatch):
    """For this process. Engines are built in it too, which is quicker and lets them be counted."""
    from scd_edge.inference.backends.tensor_rt import builder

    machine = Machine()
    trt = tensorrt(machine)
    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    monkeypatch.setattr("cuda.bindings.runtime", cuda_runtime(machine))
    monkeypatch.setattr(builder, "build_in_child", functools.partial(builder.build_plan, trt))
    return machine


def install_for_good():
    """For a whole command. The product must then import `onnxruntime` afresh, from its path."""
    machine = Machine()
    sys.modules["tensorrt"] = tensorrt(machine)
    sys.modules["cuda.bindings"].runtime = cuda_runtime(machine)
    for name in [name for name in sys.modules if name.partition(".")[0] == "onnxruntime"]:
        del sys.modules[name]
    return machine
