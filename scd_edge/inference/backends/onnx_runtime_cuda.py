"""A bundle on ONNX Runtime's CUDA provider, with no layer left on the CPU without a warning."""

from typing import Any

from scd_edge.errors import ModelError
from scd_edge.inference.backends.base import Backend
from scd_edge.inference.backends.onnx_runtime import (
    CUDA,
    Sessions,
    import_onnxruntime,
    session_options,
)
from scd_edge.inference.backends.sized import SizedBackend
from scd_edge.inference.bundle import Bundle, Part, input_shape, parts_of
from scd_edge.inference.known_answer import KnownAnswer
from scd_edge.io.images import size_of

# A graph's `opset_import` field, with the default domain and a version. Only text comes after it.
OPSET_19, OPSET_18 = b"\x42\x04\x0a\x00\x10\x13", b"\x42\x04\x0a\x00\x10\x12"


class OnnxRuntimeCudaBackend(SizedBackend):
    """Each size has sessions of its own, because the arithmetic of free sizes runs on the CPU."""

    name, device = "onnxruntime", "CUDA"

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle, "tensorrt")
        import_onnxruntime().preload_dlls()  # or it misses the CUDA and cuDNN that pip installed
        self.at_size(size_of(KnownAnswer.of(bundle).after))  # fails if there is no GPU

    def compile(self, size_wh: tuple[int, int]) -> Backend:
        return Sessions(
            self.spec, {part: self._open(part, size_wh) for part in parts_of(self.spec)}
        )

    def _open(self, part: Part, size_wh: tuple[int, int]) -> Any:
        graph, options = self.bundle.graph("tensorrt", part), self._options(part, size_wh)
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        try:
            return _cuda_session(as_opset_18(graph), options)
        except Exception:  # its errors have no common base; a second failure is the real one
            session = _cuda_session(graph, self._options(part, size_wh))
        self.warning = (
            f"ONNX Runtime runs some of {self.spec.name}'s layers on the CPU, which is slow; "
            "upgrade onnxruntime-gpu, or install TensorRT"
        )
        return session

    def _options(self, part: Part, size_wh: tuple[int, int]) -> Any:
        options = session_options(threads=1)
        names = ("rows", "columns") if part == "comparer" else ("height", "width")
        for name, length in zip(names, input_shape(self.spec, part, size_wh)[1:3], strict=True):
            options.add_free_dimension_override_by_name(name, length)
        return options


def as_opset_18(graph: bytes) -> bytes:
    """Up to release 1.24, the provider has no opset-19 Resize or Pad, but has those of opset 18.

    Opset 19 only added attributes and types, so a graph that is valid in both means the same in
    both. This edits the file's bytes, because a base install has no `onnx` package.
    """
    return OPSET_18.join(graph.rsplit(OPSET_19, 1))


def _cuda_session(graph: bytes, options: Any) -> Any:
    session = import_onnxruntime().InferenceSession(graph, options, [CUDA], enable_fallback=False)
    # Without its libraries, a provider is left out with only a warning.
    if CUDA not in session.get_providers():
        raise ModelError(
            "ONNX Runtime could not load its CUDA provider; "
            "run: pip install 'onnxruntime-gpu[cuda,cudnn]'"
        )
    return session
