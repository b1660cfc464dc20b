"""The range of every activation on real images, from which INT8 scales follow."""

import copy
from collections.abc import Iterable

import numpy as np
import onnx
import torch

from scd_edge.backends.onnx_runtime import open_session
from scd_edge.bundle import CALIBRATION_FILE, Part
from scd_edge.catalogue import SHIPPED
from scd_edge.errors import InputError
from scd_edge.export.tracing import BODY_INPUT
from scd_edge.models.checkpoint import Checkpoint
from scd_edge.settings import Settings
from scd_edge.spec import ModelSpec

Ranges = dict[str, tuple[float, float]]


class Calibration(Settings):
    weights_sha256: str
    images: int
    ranges: dict[Part, Ranges]


def calibrate(
    checkpoint: Checkpoint,
    bodies: dict[Part, onnx.ModelProto],
    pairs: list[tuple[np.ndarray, np.ndarray]],
) -> Calibration:
    network = checkpoint.network
    tensors = [(torch.tensor(before[None]), torch.tensor(after[None])) for before, after in pairs]
    with torch.inference_mode():
        pixels = (network.normalise(before) for before, _ in tensors)
        differences = (
            (network.encode(before) - network.encode(after)).abs().permute(0, 3, 1, 2)
            for before, after in tensors
        )
        return Calibration(
            weights_sha256=checkpoint.spec.weights_sha256,
            images=len(pairs),
            ranges={
                "encoder": _measure(bodies["encoder"], pixels),
                "comparer": _measure(bodies["comparer"], differences),
            },
        )


def shipped_calibration(spec: ModelSpec) -> Calibration:
    """The ranges that came with these very weights."""
    for path in SHIPPED.glob(f"*/{CALIBRATION_FILE}"):
        calibration = Calibration.model_validate_json(path.read_bytes())
        if calibration.weights_sha256 == spec.weights_sha256:
            return calibration
    raise InputError(
        "INT8 needs real images to calibrate these weights on; give --data, a folder or a video"
    )


def _measure(body: onnx.ModelProto, inputs: Iterable[torch.Tensor]) -> Ranges:
    model = copy.deepcopy(body)
    names = [node.output[0] for node in model.graph.node]
    model.graph.ClearField("output")
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(model.SerializeToString())
    extremes = []
    for tensor in inputs:
        values = tensor.contiguous().numpy()
        outputs = session.run(names, {BODY_INPUT: values})
        extremes.append([(output.min(), output.max()) for output in (values, *outputs)])
    # The mean of each image's extremes: one odd image must not cost all the others precision.
    limits = np.mean(extremes, axis=0, dtype=float).round(4).tolist()
    return {
        name: (low, high) for name, (low, high) in zip([BODY_INPUT, *names], limits, strict=True)
    }
