"""Losses against known flow, and against masks of UNCHANGED, UNSCORED and CHANGED."""

from torch import Tensor
from torch.nn import functional

from scd_edge.learning.data.changes import UNKNOWN
from scd_edge.learning.data.masks import CHANGED, UNCHANGED, UNSCORED

FARTHEST = 2.0  # the distance between opposite unit vectors


def segmentation_loss(logits: Tensor, masks: Tensor, favour_small: bool = False) -> Tensor:
    """2 x cross-entropy + Dice. Dice is taken for each image, so small objects count."""
    logits = logits.float().squeeze(1)
    stride = masks.shape[-1] // logits.shape[-1]
    scored = functional.avg_pool2d((masks != UNSCORED).float(), stride)
    changed = functional.avg_pool2d((masks == CHANGED).float(), stride)
    wanted = changed / scored.clamp(min=1e-6)
    if favour_small:
        weights = _by_smallness(changed, stride)
        scored, changed = scored * weights, changed * weights
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, weight=scored)
    predicted = logits.sigmoid()
    overlap = (predicted * changed).sum((1, 2))
    total = (predicted * scored + changed).sum((1, 2))
    smoothing = 64 / stride**2  # one 8x8 cell: keeps the loss defined on an unchanged pair
    return 2 * entropy + (1 - (2 * overlap + smoothing) / (total + smoothing)).mean()


def false_alarm_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Each pair's worst cell away from any change. One such cell makes a wrong verdict."""
    logits = logits.float().squeeze(1)
    is_busy = functional.max_pool2d((masks != UNCHANGED).float(), 8)
    is_near = functional.max_pool2d(is_busy, 5, 1, 2) > 0
    cells = functional.adaptive_avg_pool2d(logits, (is_busy.shape[1], is_busy.shape[2]))
    return functional.softplus(cells.masked_fill(is_near, -20).amax((1, 2))).mean()


def class_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """Cross-entropy where the class is known. A pair counts as the root of its known area."""
    stride = classes.shape[-1] // logits.shape[-1]
    wanted = classes[:, stride // 2 :: stride, stride // 2 :: stride].long()
    losses = functional.cross_entropy(
        logits.float(), wanted, ignore_index=UNKNOWN, reduction="none"
    )
    weights = (wanted != UNKNOWN).sum((1, 2)).sqrt()
    return (losses.sum((1, 2)) / weights.clamp(min=1)).sum() / weights.sum().clamp(min=1)


def contrastive_loss(distances: Tensor, masks: Tensor, gamma: float) -> Tensor:
    """Each cell's HSACL (LSWVANet's Eq. 8 and 9), which at gamma 0 is CL (its Eq. 1).

    A cell on an outline counts as changed and as unchanged, each by its share of the pixels.
    """
    unchanged, changed = _shares(masks, distances)
    nearness = (-distances).exp()
    # The floor keeps the gradient finite at distance 0 for a gamma below 1.
    pull = (1 - nearness).clamp(min=1e-6) ** gamma * distances**2
    push = nearness**gamma * (FARTHEST - distances).relu() ** 2
    return unchanged * pull + changed * push


def focal_loss(logits: Tensor, masks: Tensor, gamma: float) -> Tensor:
    """The SimSaC supplement's Eq. 12, for one level."""
    logits = logits.float().squeeze(1)
    unchanged, changed = _shares(masks, logits)
    log_yes, log_no = functional.logsigmoid(logits), functional.logsigmoid(-logits)
    missed, false = (gamma * log_no).exp() * log_yes, (gamma * log_yes).exp() * log_no
    return -(changed * missed + unchanged * false).mean()


def end_point_error(flow: Tensor, true_flow: Tensor) -> Tensor:
    """Its Eq. 11, in pixels. `flow` is in its own cells; `true_flow` in pixels, or NaN."""
    stride = true_flow.shape[-1] // flow.shape[-1]
    expected = functional.avg_pool2d(true_flow, stride)
    return ((stride * flow - expected.nan_to_num()).abs() * ~expected.isnan()).sum(1).mean()


def _by_smallness(changed: Tensor, stride: int) -> Tensor:
    """More than 1 on and around a small change, which a large one beside it would drown out."""
    reach = 32 // stride
    along_rows = functional.avg_pool2d(changed, (1, 2 * reach + 1), 1, (0, reach))
    nearby = functional.avg_pool2d(along_rows, (2 * reach + 1, 1), 1, (reach, 0))
    is_near = functional.max_pool2d(changed, 5, 1, 2) > 0
    return (0.3 / nearby.clamp(min=1e-6)).sqrt().clamp(0.7, 2.5).where(is_near, 1)


def _shares(masks: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    """How much of each cell is unchanged, and how much changed."""
    stride = masks.shape[-1] // like.shape[-1]
    return (
        functional.avg_pool2d((masks == UNCHANGED).float(), stride),
        functional.avg_pool2d((masks == CHANGED).float(), stride),
    )
