"""The little of CUDA's runtime API that an engine needs: memory, streams and graphs."""

import ctypes
import math
import weakref
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from scd_edge.errors import ModelError
from scd_edge.inference.backends import nvidia


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str
    driver: int  # the newest CUDA that it runs: 12060 is 12.6

    def __str__(self) -> str:
        cuda = f"{self.driver // 1000}.{self.driver % 1000 // 10}"
        return f"{self.name}, capability {self.capability}, driver for CUDA {cuda}"


def first_gpu() -> Gpu:
    """The first visible one, which is the one that is used."""
    cuda = _import_cuda()
    try:
        _call(cuda, "cudaGetDeviceCount")  # fails where there is none
    except ModelError as error:
        raise ModelError(f"{str(error).rsplit('; ', 1)[0]}; {nvidia.cuda_remedy()}") from None
    properties = _call(cuda, "cudaGetDeviceProperties", 0)
    name = properties.name.partition(b"\0")[0].decode()
    return Gpu(name, f"{properties.major}.{properties.minor}", _call(cuda, "cudaDriverGetVersion"))


@dataclass(frozen=True, eq=False)
class DeviceArray:
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype
    stream: "Stream"  # which must outlive its memory

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        """A copy on the host, by a stream of its own, for another thread may be using this one."""
        stream = Stream()
        values = stream.pinned_like(self)
        stream.copy(values, self)
        stream.wait()
        return np.array(values, dtype)


class Stream:
    """A stream and its memory, in the primary context that PyTorch shares. Not for two threads."""

    def __init__(self) -> None:
        self._cuda = _import_cuda()
        self._call = partial(_call, self._cuda)
        self._stream = self._call("cudaStreamCreateWithFlags", self._cuda.cudaStreamNonBlocking)
        self.handle = int(self._stream)
        # Freeing memory stalls the whole GPU, so what is let go waits here for the next frame.
        self._spare: dict[int, list[int]] = defaultdict(list)
        _release_with(self, self._cuda.cudaStreamDestroy, self._stream)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> DeviceArray:
        nbytes = math.prod(shape) * dtype.itemsize
        spare = self._spare[nbytes]
        if not spare:
            spare.append(self._call("cudaMalloc", nbytes))
            _release_with(self, self._cuda.cudaFree, spare[-1])
        array = DeviceArray(spare.pop(), shape, dtype, self)
        weakref.finalize(array, spare.append, array.address)
        return array

    def pinned_like(self, array: DeviceArray) -> np.ndarray:
        """Host memory that the GPU copies to and from without a stop in between."""
        address = self._call("cudaMallocHost", array.nbytes)
        memory = (ctypes.c_byte * array.nbytes).from_address(address)
        _release_with(memory, self._cuda.cudaFreeHost, address)
        return np.frombuffer(memoryview(memory), array.dtype).reshape(array.shape)

    def copy(self, target: DeviceArray | np.ndarray, source: DeviceArray | np.ndarray) -> None:
        """Queued on the stream: `wait` before reading the target."""
        to, origin = (
            array.address if isinstance(array, DeviceArray) else array.ctypes.data
            for array in (target, source)
        )
        kind = self._cuda.cudaMemcpyKind.cudaMemcpyDefault
        self._call("cudaMemcpyAsync", to, origin, source.nbytes, kind, self._stream)

    def wait(self) -> None:
        self._call("cudaStreamSynchronize", self._stream)

    def record(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """What `enqueue` puts on the stream, as one launch; or itself, if it cannot be recorded."""
        mode = self._cuda.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        self._call("cudaStreamBeginCapture", self._stream, mode)
        try:
            enqueue()
            enqueued = True
        except ModelError:
            enqueued = False
        failure, graph = self._cuda.cudaStreamEndCapture(self._stream)
        if failure:
            self._cuda.cudaGetLastError()  # clears it
            return enqueue
        try:
            if not enqueued:
                return enqueue
            executable = self._call("cudaGraphInstantiate", graph, 0)
        finally:
            self._call("cudaGraphDestroy", graph)

        def launch() -> None:
            self._call("cudaGraphLaunch", executable, self._stream)

        _release_with(launch, self._cuda.cudaGraphExecDestroy, executable)
        return launch


def _import_cuda() -> ModuleType:
    try:
        from cuda.bindings import runtime
    except ImportError as error:
        raise ModelError(
            f"cuda-bindings cannot be imported ({error}); {nvidia.cuda_remedy()}"
        ) from None
    return runtime


def _call(cuda: ModuleType, name: str, *arguments: object) -> Any:
    try:
        failure, *results = getattr(cuda, name)(*arguments)
    except RuntimeError as error:  # some releases raise where a library is missing
        raise ModelError(f"CUDA cannot start ({error}); see: scd doctor") from None
    if failure:
        cause = cuda.cudaGetErrorString(failure)[1].decode()
        raise ModelError(f"{name} failed ({cause}); see: scd doctor")
    return results[0] if results else None


def _release_with(owner: object, release: Callable[[Any], object], handle: object) -> None:
    # At exit the driver frees everything, and may already be gone.
    weakref.finalize(owner, release, handle).atexit = False
