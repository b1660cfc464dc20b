"""Trained weights on disk: one safetensors file, which holds data and never code."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from scd_edge.errors import ModelError
from scd_edge.files import write_whole
from scd_edge.images import existing_file
from scd_edge.models import ChangeModel, create_model
from scd_edge.settings import Settings
from scd_edge.spec import ModelSpec

FORMAT_VERSION = 1


class WeightsInfo(Settings):
    format_version: int = FORMAT_VERSION
    model: str
    threshold: float
    origin: str
    terms: str


@dataclass(frozen=True)
class Checkpoint:
    network: ChangeModel
    spec: ModelSpec


def save_checkpoint(network: ChangeModel, info: WeightsInfo, path: Path) -> None:
    """Convolutions are stored in FP16, which halves the file; the small tensors stay exact."""
    tensors = {
        name: (tensor.to(torch.float16) if tensor.ndim == 4 else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    write_whole(path, save(tensors, {"scd_edge": info.model_dump_json()}))


def load_checkpoint(path: Path) -> Checkpoint:
    remedy = "give a weights.safetensors that this release's `scd train` wrote"
    try:
        with safe_open(existing_file(path), "pt") as file:
            info = WeightsInfo.model_validate_json((file.metadata() or {})["scd_edge"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, ValidationError):
        raise ModelError(f"{path} is damaged or holds no scd-edge weights; {remedy}") from None
    if info.format_version > FORMAT_VERSION:
        raise ModelError(f"{path} was written by a newer scd-edge; upgrade this one")
    network = create_model(info.model)
    try:
        network.load_state_dict(tensors)
    except RuntimeError:
        raise ModelError(f"{path} does not fit {info.model}; {remedy}") from None
    spec = ModelSpec(
        name=info.model,
        pixel_mean=network.pixel_mean,
        pixel_std=network.pixel_std,
        code_bits=network.code_bits,
        cell_px=network.cell_px,
        threshold=info.threshold,
        weights_sha256=hashlib.sha256(path.read_bytes()).hexdigest(),
        origin=info.origin,
        terms=info.terms,
    )
    return Checkpoint(network.eval(), spec)
