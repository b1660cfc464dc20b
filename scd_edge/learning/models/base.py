"""What every network offers to training, evaluation and export."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from scd_edge.inference.spec import Date, ScoreKind, SignatureKind
from scd_edge.io.settings import Settings


class Batch(NamedTuple):
    before: Tensor  # uint8 RGB (batch, height, width, 3)
    after: Tensor
    masks: Tensor  # UNCHANGED, UNSCORED and CHANGED
    # (batch, 2, height, width): from each pixel of `after` to its place in `before`, x then y.
    # NaN where that is not known.
    flow: Tensor
    # (batch, 2, height, width): indices of DIRECTIONS and of LABELS, or UNKNOWN.
    descriptions: Tensor


@dataclass(frozen=True)
class LossContext:
    """What a loss may need beside its batch: the run's progress, and the recipe's constants."""

    progress: Tensor  # 0..1, through the run. A float would be compiled in as a constant.
    gamma: float
    temperature: float
    summed: bool  # over the cells of a pair, in place of their mean


class ChangeModel(nn.Module, ABC):
    """Two functions: `encode` once for each image, and `compare` on two of its results.

    Training, evaluation and export are written against this class alone. `encode` and `compare`
    may be captured in a CUDA graph, so they must not make a tensor from host data (keep constants
    in buffers), read a tensor's value in Python, or give a shape that depends on the values.
    """

    # The choices that shape the network. They are kept with its weights.
    Options: ClassVar[type[Settings]] = Settings
    # Keys of a training recipe, for what the user's leaves out. Each model gives at least steps,
    # batch_pairs, crop_px, backbone_rate and head_rate.
    training_defaults: ClassVar[dict[str, Any]]
    needs_labels: ClassVar[bool] = True  # whether its loss reads the masks
    # A model that this one holds frozen, as `base`. A new training run takes its shipped weights.
    builds_on: ClassVar[str | None] = None
    backbone: nn.Module
    backbone_name: str
    # The network sees (pixel - mean) / std. The graph does this itself. One integer mean for all
    # channels lets an INT8 graph take the camera's bytes as they are.
    pixel_mean = 114
    pixel_std = 58
    signature: ClassVar[SignatureKind]
    score: ClassVar[ScoreKind] = "probability"
    dated: ClassVar[bool] = False  # whether each date has an encoder of its own
    channels: int
    cell_px: int

    @abstractmethod
    def __init__(self, options: Any, pretrained: bool = False) -> None:
        """`pretrained` takes the backbone's weights from the model hub."""
        super().__init__()
        self.options = options

    @abstractmethod
    def features(self, pixels: Tensor) -> Tensor:
        """Normalised images, NCHW -> what the encoder's graph computes between its two ends."""

    def before_features(self, pixels: Tensor) -> Tensor:
        return self.features(pixels)

    @abstractmethod
    def compare(self, before: Tensor, after: Tensor) -> Tensor:
        """Two signatures -> scores in 0..1, (batch, height, width)."""

    @abstractmethod
    def loss(self, batch: Batch, context: LossContext) -> Tensor: ...

    def prepared(self, images: Tensor) -> Tensor:
        """A batch's images as `loss` takes them. Frozen layers run here, once for each image."""
        return images

    def normalise(self, images: Tensor) -> Tensor:
        return ((images.float() - self.pixel_mean) / self.pixel_std).permute(0, 3, 1, 2)

    def encode(self, images: Tensor, date: Date = "after") -> Tensor:
        """uint8 RGB (batch, height, width, 3) -> a signature (batch, rows, columns, channels)."""
        features = self.before_features if date == "before" else self.features
        return features(self.normalise(images))

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        return self.compare(self.encode(before, "before"), self.encode(after, "after"))


class DescribingModel(ChangeModel):
    """It also says what happened, so it can verify another model's regions."""

    signature = "vectors"

    @abstractmethod
    def describe(self, before: Tensor, after: Tensor) -> Tensor:
        """Two signatures -> (batch, 7, height, width): the score, DIRECTIONS and LABELS."""

    def compare(self, before: Tensor, after: Tensor) -> Tensor:
        return self.describe(before, after)[:, 0]


class HashModel(ChangeModel):
    """Its `features` are NCHW, and their signs are the signature's bits."""

    signature = "bits"

    @abstractmethod
    def scores(self, differences: Tensor) -> Tensor:
        """The XOR of two signatures, NCHW -> scores in 0..1, (batch, height, width)."""

    def encode(self, images: Tensor, date: Date = "after") -> Tensor:
        return (super().encode(images, date) > 0).float().permute(0, 2, 3, 1)

    def decode(self, differences: Tensor) -> Tensor:
        """The XOR of two signatures, laid out as they are -> a score map."""
        return self.scores(differences.float().permute(0, 3, 1, 2))

    def compare(self, before: Tensor, after: Tensor) -> Tensor:
        return self.decode((before - after).abs())
