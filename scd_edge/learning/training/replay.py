"""Data echoing (Choi et al. 2019): a pair that has passed the frozen layers is cheap to reuse."""

import torch
from torch import Tensor

from scd_edge.learning.models.base import Batch

KEPT_PAIRS = 1024


class Replay:
    """The latest pairs, on their device. They are not saved, so a resumed run starts with none."""

    def __init__(self, pairs: int) -> None:
        self._pairs, self._seen = pairs, 0
        self._kept: list[Tensor] = []

    def extended(self, batch: Batch) -> Batch:
        """The batch, and then some earlier pairs."""
        if not self._pairs:
            return batch
        fresh = batch.before, batch.after, batch.masks, batch.descriptions
        count, device = len(batch.masks), batch.masks.device
        self._kept = self._kept or [part.new_empty(KEPT_PAIRS, *part.shape[1:]) for part in fresh]
        slots = torch.arange(self._seen, self._seen + count, device=device) % KEPT_PAIRS
        self._seen += count
        # Only a few while few are kept, or those would be learned by heart.
        again = min(self._pairs, self._seen // 16)
        chosen = torch.randint(min(self._seen, KEPT_PAIRS), (again,), device=device)
        for kept, part in zip(self._kept, fresh, strict=True):
            kept[slots] = part
        before, after, masks, descriptions = (
            kept[torch.cat([slots, chosen])] for kept in self._kept
        )
        flow = batch.flow[:1].expand(len(masks), -1, -1, -1)
        return Batch(before, after, masks, flow, descriptions)
