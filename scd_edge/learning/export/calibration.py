"""The range of every activation on real images, from which INT8 scales follow."""

import copy
from collections.abc import Iterable
from itertools import chain, product

import numpy as np
import onnx
import torch

from scd_edge.errors import InputError
from scd_edge.inference.backends.onnx_runtime import open_session
from scd_edge.inference.bundle import CALIBRATION_FILE, Part
from scd_edge.inference.catalogue import SHIPPED
from scd_edge.inference.spec import ModelSpec
from scd_edge.io.cpu import usable_cores
from scd_edge.io.settings import Settings
from scd_edge.learning.export.samples import Sample
from scd_edge.learning.export.tracing import element_types, exact_nodes
from scd_edge.learning.models.checkpoint import Checkpoint

Ranges = dict[str, tuple[float, float]]


class Calibration(Settings):
    weights_sha256: str
    images: int
    ranges: dict[Part, Ranges]


def calibrate(
    checkpoint: Checkpoint, bodies: dict[Part, onnx.ModelProto], samples: list[Sample]
) -> Calibration:
    network = checkpoint.network

    def comparer_inputs(sample: Sample) -> list[list[torch.Tensor]]:
        before = network.encode(torch.tensor(sample.before[None]), "before")
        after = network.encode(torch.tensor(sample.after[None]))
        if network.signature == "bits":
            return [[(before - after).abs().permute(0, 3, 1, 2)]]
        # Both orders give both inputs one scale, so that equal cells stay equal in INT8.
        return [[before, after]] if network.dated else [[before, after], [after, before]]

    def encoder_inputs(sample: Sample) -> list[list[torch.Tensor]]:
        return [[network.normalise(torch.tensor(sample.before[None]))]]

    with torch.inference_mode():
        ranges = {}
        for part, body in bodies.items():
            inputs = map(comparer_inputs if part == "comparer" else encoder_inputs, samples)
            ranges[part] = _measure(body, chain.from_iterable(inputs))
    weights = checkpoint.spec.weights_sha256
    return Calibration(weights_sha256=weights, images=len(samples), ranges=ranges)


def shipped_calibration(spec: ModelSpec) -> Calibration:
    """The ranges that came with these very weights."""
    for path in SHIPPED.rglob(f"*{CALIBRATION_FILE}"):
        calibration = Calibration.model_validate_json(path.read_bytes())
        if calibration.weights_sha256 == spec.weights_sha256:
            return calibration
    raise InputError(
        "INT8 needs real images to calibrate these weights on; give --data, a folder or a video"
    )


def _measure(body: onnx.ModelProto, inputs: Iterable[list[torch.Tensor]]) -> Ranges:
    if len(exact_nodes(body)) == len(body.graph.node):
        return {}  # nothing to quantise
    model, types = copy.deepcopy(body), element_types(body)
    graph = model.graph
    feeds = [value.name for value in graph.input]
    made = [name for node in graph.node for name in node.output]
    names = [name for name in (*feeds, *made) if types[name] == onnx.TensorProto.FLOAT]
    # Reduced inside the graph: all of a ResNet's activations at once would take gigabytes.
    graph.ClearField("output")
    for name, operator in product(names, ("ReduceMin", "ReduceMax")):
        graph.node.append(
            onnx.helper.make_node(operator, [name], [f"{name}_{operator}"], keepdims=0)
        )
        graph.output.append(onnx.ValueInfoProto(name=f"{name}_{operator}"))
    session = open_session(model.SerializeToString(), usable_cores())
    extremes = [
        session.run(None, {n: t.contiguous().numpy() for n, t in zip(feeds, tensors, strict=True)})
        for tensors in inputs
    ]
    # The mean of each image's extremes: one odd image must not cost all the others precision.
    limits = np.mean(extremes, axis=0, dtype=float).reshape(-1, 2).round(4).tolist()
    return {name: (low, high) for name, (low, high) in zip(names, limits, strict=True)}
