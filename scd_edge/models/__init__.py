"""The networks, in PyTorch. A new model is one file and one line in MODELS."""

from scd_edge.errors import ModelError
from scd_edge.models import sfsl
from scd_edge.models.base import ChangeModel
from scd_edge.models.nano import Nano

MODELS: dict[str, type[ChangeModel]] = {
    "scd-nano": Nano,
    "lswvanet-hl": sfsl.LswvaNet,
    "sfsl": sfsl.Sfsl,
    "sfsl-cbam": sfsl.SfslCbam,
    "sfsl-tmam": sfsl.SfslTmam,
    "sfsl-bam": sfsl.SfslBam,
    "sfsl-uam": sfsl.SfslUam,
    "sfsl-sa": sfsl.SfslSa,
    "sfsl-da": sfsl.SfslDa,
}


def model_class(name: str) -> type[ChangeModel]:
    if name not in MODELS:
        raise ModelError(f"there is no model named {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name]


def create_model(name: str, pretrained: bool = False) -> ChangeModel:
    """An untrained network. `pretrained` takes its backbone's weights from the model hub."""
    kind = model_class(name)
    try:
        return kind(pretrained)
    except OSError:
        raise ModelError(
            f"the backbone timm/{kind.backbone_name} could not be fetched from huggingface.co; "
            "go online once, or copy ~/.cache/huggingface from a machine that has it"
        ) from None
