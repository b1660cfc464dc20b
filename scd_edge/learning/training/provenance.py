"""Where a run's weights came from, which everything that descends from them must go on saying."""

from dataclasses import dataclass

from scd_edge.learning.models.checkpoint import Checkpoint
from scd_edge.learning.training.recipe import TrainingRecipe

ALSO = " | Also: "


@dataclass(frozen=True)
class Provenance:
    origin: str
    terms: str
    has_hub_backbone: bool  # exactly as the model hub has it, so that a checkpoint may leave it out


def provenance_of(
    recipe: TrainingRecipe, start: Checkpoint | None, backbone_name: str
) -> Provenance:
    """Of the weights that `recipe` makes from `start`, or from a new network."""
    is_frozen = recipe.backbone_rate == 0
    training = f"{'pretrained' if recipe.pretraining else 'trained'} on {recipe.trained_on}"
    if not start:
        first = backbone_name if recipe.imagenet else "random weights"
        return Provenance(f"{first}, {training}", recipe.terms, is_frozen and recipe.imagenet)
    terms = start.spec.terms
    if recipe.terms not in terms.split(ALSO):
        terms += ALSO + recipe.terms
    if start.spec.name != recipe.model:
        origin = f"{backbone_name} and {start.spec.name} ({start.spec.origin}), {training}"
        return Provenance(origin, terms, is_frozen)
    origin = f"{start.spec.origin}; then {training}"
    return Provenance(origin, terms, is_frozen and start.has_hub_backbone)
