"""Layers that several networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Normalisation undoes the gain, which only makes each step of the optimiser count for less.
INITIAL_GAIN = 12


def conv_norm(
    inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1, groups: int = 1
) -> nn.Sequential:
    padding = dilation * (size - 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, dilation, groups, bias=False),
        nn.BatchNorm2d(outputs),
    )


def conv_block(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1, groups: int = 1
) -> nn.Sequential:
    """Convolution, normalisation and ReLU, which start out passing their input on.

    A deep stack with no shortcuts otherwise spends most of a short run finding its input again.
    """
    block = conv_norm(inputs, outputs, size, stride, dilation, groups).append(nn.ReLU())
    weight = block.get_parameter("0.weight").data
    for square in weight.split(weight.shape[1]):
        rotation = nn.init.orthogonal_(square.new_empty(square.shape[:2]), INITIAL_GAIN)
        square[..., size // 2, size // 2] = rotation
    nn.init.constant_(block.get_parameter("1.bias"), 1)
    return block


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.conv = conv_norm(width, width, 3, dilation=dilation)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.conv(features).relu()


def train_depthwise_in_fp32(network: nn.Module) -> None:
    """oneDNN has no bfloat16 kernel for a strided or wide one's gradient, which is then slow."""
    for layer in network.modules():
        is_depthwise = isinstance(layer, nn.Conv2d) and layer.groups > 1
        if is_depthwise and (layer.stride, layer.kernel_size) != ((1, 1), (3, 3)):
            layer.__class__ = _Fp32WhileTraining


class _Fp32WhileTraining(nn.Conv2d):
    def forward(self, features: Tensor) -> Tensor:
        if not (torch.is_autocast_enabled("cpu") and features.requires_grad):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


def doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


def unit_length(features: Tensor) -> Tensor:
    """NCHW, with each cell's vector scaled to length 1."""
    return features / (torch.linalg.vector_norm(features, dim=1, keepdim=True) + 1e-6)
