"""How large a network is, and how much work a pair takes."""

import copy
from dataclasses import dataclass

import torch
from torch.utils.flop_counter import FlopCounterMode

from scd_edge.learning.models import ChangeModel


@dataclass(frozen=True)
class Cost:
    parameters: int
    macs: int  # multiply-accumulates in convolutions and matrix products, for a pair

    def __str__(self) -> str:
        return f"{self.parameters / 1e6:.2f}M parameters, {self.macs / 1e9:.2f} GMAC for a pair"


def count_cost(network: ChangeModel, side: int) -> Cost:
    shapes_only = copy.deepcopy(network).to("meta").eval()
    image = torch.zeros(1, side, side, 3, dtype=torch.uint8, device="meta")
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        shapes_only(image, image)
    return Cost(sum(p.numel() for p in network.parameters()), counter.get_total_flops() // 2)
