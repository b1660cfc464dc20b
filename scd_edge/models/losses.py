"""Losses against masks of UNCHANGED, UNSCORED and CHANGED."""

from torch import Tensor
from torch.nn import functional

from scd_edge.pairs import CHANGED, UNCHANGED, UNSCORED

FARTHEST = 2.0  # the distance between opposite unit vectors


def segmentation_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """2 x cross-entropy + Dice. Dice is taken for each image, so small objects count."""
    logits = logits.float().squeeze(1)
    stride = masks.shape[-1] // logits.shape[-1]
    scored = functional.avg_pool2d((masks != UNSCORED).float(), stride)
    changed = functional.avg_pool2d((masks == CHANGED).float(), stride)
    entropy = functional.binary_cross_entropy_with_logits(
        logits, changed / scored.clamp(min=1e-6), weight=scored
    )
    predicted = logits.sigmoid()
    overlap = (predicted * changed).sum((1, 2))
    total = (predicted * scored + changed).sum((1, 2))
    smoothing = 64 / stride**2  # one 8x8 cell: keeps the loss defined on an unchanged pair
    return 2 * entropy + (1 - (2 * overlap + smoothing) / (total + smoothing)).mean()


def contrastive_loss(distances: Tensor, masks: Tensor, gamma: float) -> Tensor:
    """Each cell's HSACL (LSWVANet's Eq. 8 and 9), which at gamma 0 is CL (its Eq. 1).

    A cell on an outline counts as changed and as unchanged, each by its share of the pixels.
    """
    stride = masks.shape[-1] // distances.shape[-1]
    unchanged, changed = (
        functional.avg_pool2d((masks == label).float(), stride) for label in (UNCHANGED, CHANGED)
    )
    nearness = (-distances).exp()
    # The floor keeps the gradient finite at distance 0 for a gamma below 1.
    pull = (1 - nearness).clamp(min=1e-6) ** gamma * distances**2
    push = nearness**gamma * (FARTHEST - distances).relu() ** 2
    return unchanged * pull + changed * push
