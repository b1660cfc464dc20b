"""The networks, in PyTorch. A new model is one file, and one line in MODELS."""

from collections.abc import Mapping

from scd_edge.errors import ModelError
from scd_edge.io.settings import Settings, checked
from scd_edge.learning.models import sfsl
from scd_edge.learning.models.base import ChangeModel
from scd_edge.learning.models.drtanet import DrTanet
from scd_edge.learning.models.hashscd import HashScd
from scd_edge.learning.models.nano import Nano
from scd_edge.learning.models.simsac import SimSac
from scd_edge.learning.models.verifier import Verifier

MODELS: dict[str, type[ChangeModel]] = {
    "scd-nano": Nano,
    "scd-base": Verifier,
    "lswvanet-hl": sfsl.LswvaNet,
    "sfsl": sfsl.Sfsl,
    "sfsl-cbam": sfsl.SfslCbam,
    "sfsl-tmam": sfsl.SfslTmam,
    "sfsl-bam": sfsl.SfslBam,
    "sfsl-uam": sfsl.SfslUam,
    "sfsl-sa": sfsl.SfslSa,
    "sfsl-da": sfsl.SfslDa,
    "hashscd": HashScd,
    "dr-tanet": DrTanet,
    "simsac": SimSac,
}


def model_class(name: str) -> type[ChangeModel]:
    if name not in MODELS:
        raise ModelError(f"there is no model named {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name]


def model_options(name: str, options: Mapping[str, object]) -> Settings:
    return checked(model_class(name).Options, dict(options), f"the options of {name}")


def create_model(
    name: str, pretrained: bool = False, options: Mapping[str, object] | None = None
) -> ChangeModel:
    """An untrained network. `pretrained` takes its backbone's weights from the model hub."""
    try:
        return model_class(name)(model_options(name, options or {}), pretrained)
    except OSError:
        raise ModelError(
            f"{name}'s backbone could not be fetched from huggingface.co; "
            "go online once, or copy ~/.cache/huggingface from a machine that has it"
        ) from None
