"""What every network offers to training, evaluation and export."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor, nn


class ChangeModel(nn.Module, ABC):
    """Two functions: `encode` once for each image, and `compare` on two of its results."""

    backbone: nn.Module
    backbone_name: ClassVar[str]
    # The network sees (pixel - mean) / std. The graph does this itself.
    pixel_mean: ClassVar[int]
    pixel_std: ClassVar[int]
    code_bits: ClassVar[int]
    cell_px: ClassVar[int]

    @abstractmethod
    def __init__(self, pretrained: bool = False) -> None:
        """`pretrained` takes the backbone's weights from the model hub."""
        super().__init__()

    @abstractmethod
    def code_logits(self, pixels: Tensor) -> Tensor:
        """Normalised images, NCHW -> a value for each bit of each cell, NCHW. Positive is 1."""

    @abstractmethod
    def scores(self, differences: Tensor) -> Tensor:
        """The XOR of two signatures, NCHW -> scores in 0..1, (batch, height, width)."""

    @abstractmethod
    def loss(self, before: Tensor, after: Tensor, masks: Tensor, progress: float) -> Tensor:
        """The loss on a batch of pairs, `progress` (0..1) of the way through training."""

    def normalise(self, images: Tensor) -> Tensor:
        return ((images.float() - self.pixel_mean) / self.pixel_std).permute(0, 3, 1, 2)

    def encode(self, images: Tensor) -> Tensor:
        """uint8 RGB (batch, height, width, 3) -> 0/1 floats (batch, rows, columns, bits)."""
        return (self.code_logits(self.normalise(images)) > 0).float().permute(0, 2, 3, 1)

    def decode(self, differences: Tensor) -> Tensor:
        """The XOR of two signatures, laid out as they are -> a score map."""
        return self.scores(differences.permute(0, 3, 1, 2))

    def compare(self, before: Tensor, after: Tensor) -> Tensor:
        """Two signatures -> a score map."""
        return self.decode((before - after).abs())

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        return self.compare(self.encode(before), self.encode(after))
