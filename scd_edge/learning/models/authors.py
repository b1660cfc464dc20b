"""DR-TANet's weights as its authors' code, or C-3PO's, saves them."""

import argparse
import pickle
import re
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from scd_edge.errors import ModelError
from scd_edge.io.files import existing_file
from scd_edge.io.settings import Settings
from scd_edge.learning.models import ChangeModel, create_model

ATTENTION = r"attention_module\.attention_layer(\d)\."
# Their name -> ours. Their stages count from 1, and their decoder's from the deepest.
NAMES = {
    r"encoder1\.": "backbone.before.resnet.",
    r"encoder2\.": "backbone.after.resnet.",
    ATTENTION + "w_q": "attention.{up}.query",
    ATTENTION + "w_k": "attention.{up}.key",
    ATTENTION + "w_v": "attention.{up}.value",
    ATTENTION + "rel_h": "attention.{up}.row_offsets",
    ATTENTION + "rel_w": "attention.{up}.column_offsets",
    r"attention_module\.downsample(\d)": "down.{up}",
    r"decoder\.upsample(\d)\.bottleneck\.norm": "skip.{down}.0",
    r"decoder\.upsample(\d)\.bottleneck\.conv": "skip.{down}.2",
    r"decoder\.upsample(\d)\.blend_conv\.norm": "blend.{down}.0",
    r"decoder\.upsample(\d)\.blend_conv\.conv": "blend.{down}.2",
    r"bn\.": "norm.",
}


class ConversionOptions(Settings):
    """What the weights do not tell."""

    chva: bool
    heads: int = 4
    changed_class: Annotated[int, Field(ge=0, le=1)]
    pixels: Literal["bgr", "imagenet"] | None = None  # None: as the code that saved the file has it


def read_dr_tanet(path: Path, told: ConversionOptions) -> ChangeModel:
    theirs, is_c3po = _tensors(path)
    weights = {_our_name(name): tensor for name, tensor in theirs.items()}
    is_bgr = told.pixels == "bgr" or (told.pixels is None and not is_c3po)
    try:
        options = {"backbone": _backbone(weights), "scope": _scope(weights)}
        for name, tensor in weights.items():
            if name.endswith("_offsets"):
                weights[name] = tensor.flatten(1)
            elif name.endswith("resnet.conv1.weight") and is_bgr:
                weights[name] = tensor.flip(1)
            elif name.startswith("classifier.") and told.changed_class == 0:
                weights[name] = tensor.flip(0)
        options |= {"chva": told.chva, "heads": told.heads}
        network = create_model(
            "dr-tanet", False, options | {"pixels": "centred" if is_bgr else "imagenet"}
        )
        network.load_state_dict(weights)
    except (KeyError, IndexError, RuntimeError):
        raise ModelError(
            f"{path} does not hold DR-TANet's tensors; give a checkpoint of the authors' code"
        ) from None
    return network


def _tensors(path: Path) -> tuple[dict[str, Tensor], bool]:
    """And whether they lay under `model`, beside C-3PO's arguments."""
    file = existing_file(path)
    try:
        with torch.serialization.safe_globals([argparse.Namespace]):
            content = torch.load(file, "cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, ValueError, KeyError, IndexError):
        raise ModelError(
            f"{path} is damaged, or holds more than tensors and so could run code; "
            "give a file that has only the state dict"
        ) from None
    is_c3po = isinstance(content, dict) and "model" in content
    state = content["model"] if is_c3po else content
    items = state.items() if isinstance(state, dict) else ()
    return {str(name): value for name, value in items if isinstance(value, Tensor)}, is_c3po


def _our_name(name: str) -> str:
    name = name.removeprefix("module.")
    for pattern, ours in NAMES.items():
        if found := re.match(pattern, name):
            stage = int(found[1]) if found.groups() else 0
            return ours.format(up=stage - 1, down=4 - stage) + name[found.end() :]
    return name


def _backbone(weights: dict[str, Tensor]) -> str:
    if "backbone.after.resnet.layer1.0.conv3.weight" in weights:
        return "resnet50"
    return "resnet34" if "backbone.after.resnet.layer1.2.conv1.weight" in weights else "resnet18"


def _scope(weights: dict[str, Tensor]) -> int | None:
    scopes = {weights[f"attention.{level}.row_offsets"].shape[3] for level in range(4)}
    return scopes.pop() if len(scopes) == 1 else None
