"""The networks, in PyTorch. A new model is one file and one line in MODELS."""

from scd_edge.errors import ModelError
from scd_edge.models.base import ChangeModel
from scd_edge.models.nano import Nano

MODELS: dict[str, type[ChangeModel]] = {"scd-nano": Nano}


def create_model(name: str, pretrained: bool = False) -> ChangeModel:
    """An untrained network. `pretrained` takes its backbone's weights from the model hub."""
    if name not in MODELS:
        raise ModelError(f"there is no model named {name!r}; choose from {', '.join(MODELS)}")
    try:
        return MODELS[name](pretrained)
    except OSError:
        raise ModelError(
            f"the backbone {MODELS[name].backbone_name} could not be fetched from huggingface.co; "
            f"go online, or start from trained weights with: --weights {name}"
        ) from None
