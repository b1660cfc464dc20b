"""Trained weights on disk: one safetensors file, which holds data and never code."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import ConfigDict, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from scd_edge.errors import ModelError
from scd_edge.inference.spec import UNCALIBRATED, ConfidenceFit, ModelSpec, Precision
from scd_edge.io.files import existing_file, write_whole
from scd_edge.io.settings import Settings
from scd_edge.learning.models import ChangeModel, create_model
from scd_edge.learning.models.base import DescribingModel
from scd_edge.learning.models.rounding import round_filters

FORMAT_VERSION = 3
SCALE_SUFFIX = ".int8_scale"


class WeightsInfo(Settings):
    model_config = ConfigDict(extra="ignore")  # so that a newer format is named as one

    format_version: int = FORMAT_VERSION
    model: str
    options: dict[str, Any] = Field(default={})
    trained: bool = True  # not after pretraining alone
    threshold: float
    confidence: ConfidenceFit | None = None
    origin: str
    terms: str
    # Set where the backbone is the model hub's own, and is left out of the file.
    hub_backbone_sha256: str | None = None


@dataclass(frozen=True)
class Checkpoint:
    network: ChangeModel
    spec: ModelSpec
    has_hub_backbone: bool = False


def save_checkpoint(
    network: ChangeModel, info: WeightsInfo, path: Path, storage: Precision = "fp16"
) -> None:
    """Convolutions are stored at `storage`; the small tensors stay exact."""
    tensors = {}
    for name, tensor in network.state_dict().items():
        if info.hub_backbone_sha256 and name.startswith("backbone."):
            continue
        if tensor.ndim == 4 and storage == "int8":
            rounded = round_filters(tensor.cpu().numpy(), 127)
            tensors[name], tensors[name + SCALE_SUFFIX] = map(torch.from_numpy, rounded)
        else:
            tensors[name] = tensor.half() if tensor.ndim == 4 and storage == "fp16" else tensor
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    info = info.model_copy(update={"options": network.options.model_dump()})
    write_whole(path, save(tensors, {"scd_edge": info.model_dump_json()}))


def load_checkpoint(path: Path) -> Checkpoint:
    remedy = "give a file that `scd train` or `scd convert` wrote"
    try:
        with safe_open(existing_file(path), "pt") as file:
            metadata = (file.metadata() or {})["scd_edge"]
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        info = WeightsInfo.model_validate_json(metadata)
    except (SafetensorError, KeyError, ValidationError):
        raise ModelError(f"{path} is damaged or holds no scd-edge weights; {remedy}") from None
    if info.format_version > FORMAT_VERSION:
        raise ModelError(f"{path} was written by a newer scd-edge; upgrade this one")
    for name in [name for name in tensors if name.endswith(SCALE_SUFFIX)]:
        weights = name.removesuffix(SCALE_SUFFIX)
        tensors[weights] = tensors[weights] * tensors.pop(name)

    network = create_model(info.model, bool(info.hub_backbone_sha256), info.options)
    if info.hub_backbone_sha256:
        if backbone_sha256(network) != info.hub_backbone_sha256:
            raise ModelError(
                f"timm/{network.backbone_name} is not the backbone that {path} was trained on; "
                "delete it from ~/.cache/huggingface to fetch it again"
            )
        tensors |= network.backbone.state_dict(prefix="backbone.")
    try:
        network.load_state_dict(tensors)
    except RuntimeError:
        raise ModelError(f"{path} does not fit {info.model}; {remedy}") from None
    spec = _spec(network, info, hashlib.sha256(path.read_bytes()).hexdigest())
    return Checkpoint(network.eval(), spec, bool(info.hub_backbone_sha256))


def untrained_checkpoint(model: str, options: dict[str, Any] | None = None) -> Checkpoint:
    """Seeded random weights, which are good for timing and nothing else."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        network = create_model(model, options=options)
        # Normalisation must have seen some input, or activations overflow FP16 and INT8.
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = None
                layer.weight.clamp_(min=0.2)  # timm starts some at 0, and zeros are quick
        network(*torch.randint(256, (2, 2, 128, 128, 3), dtype=torch.uint8))
    info = WeightsInfo(
        model=model, trained=False, threshold=0.5, origin="random numbers", terms="none"
    )
    spec = _spec(network, info, hashlib.sha256(model.encode()).hexdigest())
    return Checkpoint(network.eval(), spec)


def backbone_sha256(network: ChangeModel) -> str:
    digest = hashlib.sha256()
    tensors: dict[str, Tensor] = network.backbone.state_dict()
    for name in sorted(tensors):
        if tensors[name].is_floating_point():
            digest.update(tensors[name].cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()


def _spec(network: ChangeModel, info: WeightsInfo, weights_sha256: str) -> ModelSpec:
    describes = isinstance(network, DescribingModel)
    return ModelSpec(
        name=info.model,
        pixel_mean=network.pixel_mean,
        pixel_std=network.pixel_std,
        signature=network.signature,
        score=network.score,
        dated=network.dated,
        channels=network.channels,
        cell_px=network.cell_px,
        threshold=info.threshold,
        confidence=(info.confidence or UNCALIBRATED) if describes else None,
        weights_sha256=weights_sha256,
        trained=info.trained,
        origin=info.origin,
        terms=info.terms,
    )
