"""HashSCD: a short code for each patch, learned with no labels, and the Hamming distance."""

from collections.abc import Sequence
from functools import reduce
from typing import ClassVar, Literal

import timm
import torch
from pydantic import field_validator
from torch import Tensor, nn
from torch.nn import functional

from scd_edge.io.settings import Settings
from scd_edge.learning.models.base import Batch, HashModel, LossContext
from scd_edge.learning.models.layers import doubled

# Of the cells of real pairs: those that the backbone finds most alike count as unchanged.
STEADY_SHARE = 0.6
# The aggregate's gradient is mostly noise, which at the paper's weight of 1 spoils the patches.
GLOBAL_WEIGHT = 0.02


class HashScdOptions(Settings):
    backbone: Literal["vgg16", "resnet50", "dinov2"] = "resnet50"
    bits: int = 64
    # "paper" is its Eq. 7. "dates" also learns from real pairs; see docs/results/hashscd.md.
    loss: Literal["dates", "paper"] = "dates"

    @field_validator("bits")
    @classmethod
    def _is_a_length_of_the_paper(cls, bits: int) -> int:
        if bits not in (16, 32, 64):
            raise ValueError("use 16, 32 or 64")
        return bits


class HashScd(HashModel):
    Options = HashScdOptions
    score = "distance"
    needs_labels = False
    training_defaults: ClassVar = {
        "steps": 400,
        "batch_pairs": 4,
        "crop_px": 256,
        "backbone_rate": 0,
        "head_rate": 3e-3,
        "shares": {
            "photo": 0.1,
            "webcam": 0.1,
            "sequence": 0.1,
            "labelled": 1,
            "unlabelled": 1,
            "rendered": 1,
        },
    }

    def __init__(self, options: HashScdOptions, pretrained: bool = False) -> None:
        super().__init__(options)
        self.backbone = backbone = BACKBONES[options.backbone](pretrained)
        self.backbone_name, self.cell_px, self.channels = (
            backbone.name,
            backbone.cell_px,
            options.bits,
        )
        self.projections = nn.ModuleList(
            nn.Conv2d(width, options.bits, 1, bias=False) for width in backbone.widths
        )
        self.norm = nn.BatchNorm2d(options.bits)

    def features(self, pixels: Tensor) -> Tensor:
        return self.project(self.backbone(pixels))

    def scores(self, differences: Tensor) -> Tensor:
        return differences.mean(1)

    def loss(self, batch: Batch, context: LossContext) -> Tensor:
        """The batch alternates views of one picture with a real pair. No mask is read."""
        step = 2 if self.options.loss == "paper" else 1
        maps = self.backbone(self.normalise(torch.cat([batch.before[::step], batch.after[::step]])))
        patches = self.project(maps).float().tanh().flatten(2).permute(2, 0, 1)
        views = patches if step == 2 else patches[:, ::2]
        whole = view_contrast(2 * aggregate((views + 1) / 2)[None] - 1, context.temperature)
        if self.options.loss == "paper":
            return view_contrast(views, context.temperature) + whole

        likeness = functional.cosine_similarity(*maps[0][1::2].detach().float().chunk(2))
        likeness = functional.avg_pool2d(likeness, 3, 1, 1, count_include_pad=False).flatten(1).T
        steady = likeness >= likeness.quantile(1 - STEADY_SHARE)
        terms = [
            cell_contrast(codes.chunk(2, dim=1), alike, context.temperature)
            for codes, alike in ((views, torch.ones_like(steady)), (patches[:, 1::2], steady))
        ]
        return terms[0] + terms[1] + GLOBAL_WEIGHT * whole

    def project(self, maps: list[Tensor]) -> Tensor:
        fine, *coarse = (layer(level) for layer, level in zip(self.projections, maps, strict=True))
        return self.norm(fine + doubled(coarse[0]) if coarse else fine)


def cell_contrast(sides: Sequence[Tensor], alike: Tensor, temperature: float) -> Tensor:
    """Each cell against every cell of the other views. Those marked `alike` draw their partners."""
    first, second = (functional.normalize(x.flatten(0, 1)) for x in sides)
    logits = (first @ second.T).float() / temperature
    return logits.logsumexp(1).mean() - logits.diagonal()[alike.flatten()].mean()


def aggregate(codes: Tensor) -> Tensor:
    """The paper's Eq. 2, over the first axis. On bits it is their XOR."""
    return reduce(lambda total, code: (total - code).abs(), codes.unbind())


def view_contrast(codes: Tensor, temperature: float) -> Tensor:
    """Each anchor against its positive and every other view, at each place apart.

    `codes` is (places, views, bits): the anchors, then their positives.
    """
    codes, count = functional.normalize(codes, dim=-1), codes.shape[1] // 2
    itself = torch.eye(count, 2 * count, dtype=torch.bool, device=codes.device)
    logits = (codes[:, :count] @ codes.transpose(1, 2)).float() / temperature
    odds = logits.masked_fill(itself, -torch.inf).log_softmax(-1)
    return -odds[..., count:].diagonal(dim1=1, dim2=2).mean()


class Backbone(nn.Module):
    name: str
    widths: tuple[int, ...]  # of its maps, each half the size of the one before
    cell_px: int

    def __init__(self, pretrained: bool) -> None:
        super().__init__()


class Vgg16(Backbone):
    name, widths, cell_px = "vgg16.tv_in1k", (512,), 32

    def __init__(self, pretrained: bool) -> None:
        super().__init__(pretrained)
        self.layers = timm.create_model(self.name, pretrained, features_only=True, out_indices=[5])

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return self.layers(pixels)


class ResNet50(Backbone):
    name, widths, cell_px = "resnet50.a1_in1k", (1024, 2048), 16

    def __init__(self, pretrained: bool) -> None:
        super().__init__(pretrained)
        self.layers = timm.create_model(
            self.name, pretrained, features_only=True, out_indices=[3, 4]
        )

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return self.layers(pixels)


class DinoV2(Backbone):
    """It reads the image at 7/8 of its size, so that a patch of 14 pixels is a cell of 16."""

    name, widths, cell_px = "vit_small_patch14_dinov2.lvd142m", (384,), 16
    TRAINED_SIDE = 37  # in patches

    def __init__(self, pretrained: bool) -> None:
        super().__init__(pretrained)
        vit = timm.create_model(self.name, pretrained)
        self.patches = vit.get_submodule("patch_embed.proj")
        self.layers = nn.Sequential(vit.get_submodule("blocks"), vit.get_submodule("norm"))
        self.token, self.places = vit.get_parameter("cls_token"), vit.get_parameter("pos_embed")

    def forward(self, pixels: Tensor) -> list[Tensor]:
        rows, columns = (side // self.cell_px for side in pixels.shape[2:])
        patches = self.patches(
            functional.interpolate(pixels, (14 * rows, 14 * columns), mode="bilinear")
        )
        # Bilinear, since TensorRT 10.3 lacks the bicubic resize that timm would use.
        places = self.places[:, 1:].transpose(1, 2).unflatten(2, (self.TRAINED_SIDE, -1))
        patches = patches + functional.interpolate(places, (rows, columns), mode="bilinear")
        token = (self.token + self.places[:, :1]).expand(pixels.shape[0], -1, -1)
        tokens = self.layers(torch.cat([token, patches.flatten(2).transpose(1, 2)], dim=1))
        return [tokens[:, 1:].transpose(1, 2).unflatten(2, (rows, columns))]


BACKBONES: dict[str, type[Backbone]] = {"vgg16": Vgg16, "resnet50": ResNet50, "dinov2": DinoV2}
