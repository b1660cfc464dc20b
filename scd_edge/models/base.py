"""What every network offers to training, evaluation and export."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from scd_edge.spec import SignatureKind


@dataclass(frozen=True)
class Lesson:
    """What a loss may need beside its batch."""

    progress: float  # 0..1, through the run
    gamma: float
    summed: bool  # over the cells of a pair, in place of their mean


class ChangeModel(nn.Module, ABC):
    """Two functions: `encode` once for each image, and `compare` on two of its results."""

    backbone: nn.Module
    backbone_name: ClassVar[str]
    # The network sees (pixel - mean) / std. The graph does this itself. One integer mean for all
    # channels lets an INT8 graph take the camera's bytes as they are.
    pixel_mean: ClassVar[int] = 114
    pixel_std: ClassVar[int] = 58
    signature: ClassVar[SignatureKind]
    channels: ClassVar[int]
    cell_px: ClassVar[int]

    @abstractmethod
    def __init__(self, pretrained: bool = False) -> None:
        """`pretrained` takes the backbone's weights from the model hub."""
        super().__init__()

    @abstractmethod
    def features(self, pixels: Tensor) -> Tensor:
        """Normalised images, NCHW -> what the encoder's graph computes between its two ends."""

    @abstractmethod
    def compare(self, before: Tensor, after: Tensor) -> Tensor:
        """Two signatures -> scores in 0..1, (batch, height, width)."""

    @abstractmethod
    def loss(self, before: Tensor, after: Tensor, masks: Tensor, lesson: Lesson) -> Tensor:
        """The loss on a batch of pairs."""

    def normalise(self, images: Tensor) -> Tensor:
        return ((images.float() - self.pixel_mean) / self.pixel_std).permute(0, 3, 1, 2)

    def encode(self, images: Tensor) -> Tensor:
        """uint8 RGB (batch, height, width, 3) -> a signature (batch, rows, columns, channels)."""
        return self.features(self.normalise(images))

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        return self.compare(self.encode(before), self.encode(after))


class HashModel(ChangeModel):
    """Its `features` are NCHW, and their signs are the signature's bits."""

    signature = "bits"

    @abstractmethod
    def scores(self, differences: Tensor) -> Tensor:
        """The XOR of two signatures, NCHW -> scores in 0..1, (batch, height, width)."""

    def encode(self, images: Tensor) -> Tensor:
        return (super().encode(images) > 0).float().permute(0, 2, 3, 1)

    def decode(self, differences: Tensor) -> Tensor:
        """The XOR of two signatures, laid out as they are -> a score map."""
        return self.scores(differences.float().permute(0, 3, 1, 2))

    def compare(self, before: Tensor, after: Tensor) -> Tensor:
        return self.decode((before - after).abs())
