"""The CUDA back end of ONNX Runtime, with its CPU provider playing a release before 1.25."""

import numpy as np
import onnxruntime
import pytest

from scd_edge.inference.backends import nvidia, open_backend
from scd_edge.inference.backends.onnx_runtime import CPU, CUDA, OnnxRuntimeBackend
from scd_edge.inference.known_answer import KnownAnswer, overlap

onnx = pytest.importorskip("onnx")


@pytest.fixture
def provider(monkeypatch, tmp_path):
    """What it cannot run, which tests add to: operators and the opsets that they lack."""
    lacking = {("Resize", 19), ("Pad", 19), ("Shape", 18), ("Shape", 19)}

    class Session(onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers, **settings):
            self._asked = providers
            if providers == [CUDA]:
                # Without the real flag, which would refuse the CPU's own provider.
                try:
                    is_strict = options.get_session_config_entry("session.disable_cpu_ep_fallback")
                    options.add_session_config_entry("session.disable_cpu_ep_fallback", "0")
                except RuntimeError:
                    is_strict = False
                options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
                options.graph_optimization_level = (
                    onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
                )
            super().__init__(graph, options, [CPU], **settings)
            if providers == [CUDA] and is_strict:
                model = onnx.load(tmp_path / "optimised.onnx")
                opset = next(entry.version for entry in model.opset_import if not entry.domain)
                if lacking & {(node.op_type, opset) for node in model.graph.node}:
                    raise RuntimeError("nodes are assigned to the default CPU EP")

        def get_providers(self):
            return self._asked if "libraries" not in lacking else [CPU]

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(nvidia, "is_present", lambda: True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lacking


@pytest.mark.parametrize("model", ["scd-nano", pytest.param("lswvanet-hl", marks=pytest.mark.slow)])
def test_every_layer_runs_on_the_gpu_and_gives_the_same_scores(provider, model, request):
    bundle = model if model == "scd-nano" else request.getfixturevalue("lswvanet_export")[1]
    backend = open_backend(bundle, "onnxruntime")
    assert (backend.device, backend.warning) == ("CUDA", None)
    known = KnownAnswer.of(backend.bundle)
    as_exported = OnnxRuntimeBackend(backend.bundle, "tensorrt")
    scores = [each.compare_images(known.before, known.after) for each in (backend, as_exported)]
    assert overlap(*scores) > 0.99


def test_a_layer_that_stays_on_the_cpu_is_a_warning(provider):
    provider.add(("Resize", 18))
    backend = open_backend("scd-nano", "onnxruntime")
    assert "layers on the CPU" in backend.warning
    assert backend.encode(np.zeros((64, 96, 3), np.uint8)).shape == (8, 12, 16)


@pytest.mark.parametrize("name", ["auto", "onnxruntime"])
def test_a_provider_without_its_libraries_is_a_warning_with_the_remedy(provider, name):
    provider.add("libraries")
    backend = open_backend("scd-nano", name, threads=1)
    assert backend.device == "CPU"
    assert "pip install 'onnxruntime-gpu[cuda,cudnn]'" in backend.warning
