"""DR-TANet: an encoder for each date, temporal attention at four scales, and a decoder."""

from typing import Annotated, ClassVar, Literal

import timm
import torch
from pydantic import Field, field_validator
from torch import Tensor, nn
from torch.nn import functional

from scd_edge.io.settings import Settings
from scd_edge.learning.data.masks import CHANGED, UNSCORED
from scd_edge.learning.models import pyramid
from scd_edge.learning.models.base import Batch, ChangeModel, LossContext
from scd_edge.learning.models.layers import doubled
from scd_edge.learning.models.window import Window

DYNAMIC_SCOPES = (7, 5, 3, 1)
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class DrTanetOptions(Settings):
    backbone: Literal["resnet18", "resnet34", "resnet50"] = "resnet18"
    # The side of the attention window at every scale. None: 7, 5, 3 and 1, finest first.
    scope: Annotated[int, Field(ge=1, le=15)] | None = None
    chva: bool = True
    heads: Annotated[int, Field(ge=1, le=64)] = 4
    # What the first layer reads: this package's scale, value / 128 - 1, or ImageNet's.
    pixels: Literal["plain", "centred", "imagenet"] = "plain"

    @field_validator("scope")
    @classmethod
    def _has_a_middle(cls, scope: int | None) -> int | None:
        if scope is not None and scope % 2 == 0:
            raise ValueError("must be odd")
        return scope

    @field_validator("heads")
    @classmethod
    def _divides_the_channels(cls, heads: int) -> int:
        if 64 % heads:
            raise ValueError("must divide 64")
        return heads


class DrTanet(ChangeModel):
    Options = DrTanetOptions
    signature, dated, cell_px = "vectors", True, pyramid.CELL_PX
    training_defaults: ClassVar = {
        "steps": 3000,
        "batch_pairs": 8,
        "crop_px": 192,
        "backbone_rate": 4e-4,
        "head_rate": 1e-3,
    }
    input_gain: Tensor
    input_offset: Tensor

    def __init__(self, options: DrTanetOptions, pretrained: bool = False) -> None:
        super().__init__(options)
        self.backbone_name = f"{options.backbone}.a1_in1k"
        self.backbone: nn.ModuleDict = nn.ModuleDict(
            {date: Encoder(self.backbone_name, pretrained) for date in ("before", "after")}
        )
        widths = self.widths = [
            256 * 2**n // (1 if options.backbone == "resnet50" else 4) for n in range(4)
        ]
        self.channels = sum(pyramid.packed_widths(widths))
        scopes = (options.scope,) * 4 if options.scope else DYNAMIC_SCOPES
        self.attention = nn.ModuleList(
            TemporalAttention(width, scope, tile, options)
            for width, scope, tile in zip(widths, scopes, pyramid.CELLS_A_SIDE, strict=True)
        )
        merged = [widths[0], 2 * widths[1], 2 * widths[2]]
        self.down = nn.ModuleList(
            nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False)
            for inputs, outputs in zip(merged, widths[1:], strict=True)
        )
        self.skip = nn.ModuleList(_norm_conv(width, 2 * width, 1) for width in widths)
        self.blend = nn.ModuleList(_norm_conv(2 * width, width, 3) for width in widths)
        self.norm = nn.BatchNorm2d(widths[0])
        self.classifier = nn.Conv2d(widths[0], 2, 1)
        if options.pixels == "centred":
            self.pixel_mean = self.pixel_std = 128
        if options.pixels == "imagenet":  # from this package's normalisation to ImageNet's
            mean, std = 255 * torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
            self.register_buffer("input_gain", self.pixel_std / std, persistent=False)
            self.register_buffer("input_offset", (self.pixel_mean - mean) / std, persistent=False)

    def features(self, pixels: Tensor) -> Tensor:
        return pyramid.pack(self._maps(pixels, "after"))

    def before_features(self, pixels: Tensor) -> Tensor:
        return pyramid.pack(self._maps(pixels, "before"))

    def compare(self, before: Tensor, after: Tensor) -> Tensor:
        return self._logits(*(pyramid.unpack(x, self.widths) for x in (before, after))).sigmoid()

    def loss(self, batch: Batch, context: LossContext) -> Tensor:
        logits = self._logits(
            self._maps(self.normalise(batch.before), "before"),
            self._maps(self.normalise(batch.after), "after"),
        )
        changed, scored = batch.masks == CHANGED, batch.masks != UNSCORED
        return functional.binary_cross_entropy_with_logits(
            logits.float(), changed.float(), scored.float()
        )

    def _maps(self, pixels: Tensor, date: str) -> list[Tensor]:
        if self.options.pixels == "imagenet":
            pixels = pixels * self.input_gain + self.input_offset
        return self.backbone[date](pixels)

    def _logits(self, before: list[Tensor], after: list[Tensor]) -> Tensor:
        """Of "changed" against "unchanged": a softmax over two classes is a sigmoid of this."""
        attended = [
            layer(*maps) for layer, *maps in zip(self.attention, before, after, strict=True)
        ]
        running = attended[0]
        for down, level in zip(self.down, attended[1:], strict=True):
            running = torch.cat([down(running), level], dim=1)
        for level in reversed(range(len(attended))):
            running = doubled(self.blend[level](running + self.skip[level](attended[level])))
        logits = self.classifier(doubled(self.norm(running)).relu())
        return logits[:, 1] - logits[:, 0]


class Encoder(nn.Module):
    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        self.resnet = timm.create_model(name, pretrained=pretrained, num_classes=0)
        # The authors read ResNet-50's stages before their last ReLU, and the others' after it.
        if name.startswith("resnet50"):
            for stage in range(1, 5):
                list(self.resnet.get_submodule(f"layer{stage}").children())[-1].act3 = nn.Identity()

    def forward(self, pixels: Tensor) -> list[Tensor]:
        part = self.resnet.get_submodule
        maps = [part("layer1")(part("maxpool")(part("bn1")(part("conv1")(pixels)).relu()))]
        for stage in range(2, 5):
            maps.append(part(f"layer{stage}")(maps[-1].relu()))
        return maps


class TemporalAttention(nn.Module):
    """Each cell of the later image looks around its own place in the earlier one."""

    def __init__(self, width: int, scope: int, tile: int, options: DrTanetOptions) -> None:
        super().__init__()
        self._heads = options.heads
        self.query, self.key, self.value = (nn.Conv2d(width, width, 1, bias=False) for _ in "qkv")
        for projection in (self.query, self.key, self.value):
            nn.init.kaiming_normal_(projection.weight, mode="fan_out")
        # Added to the keys: half of the channels get one for each row, half for each column.
        self.row_offsets = nn.Parameter(torch.randn(width // 2, scope))
        self.column_offsets = nn.Parameter(torch.randn(width // 2, scope))
        self.square = Window(scope // 2, scope // 2, tile)
        # CHVA: a horizontal and a vertical strip, for poles and other thin things.
        self.strips = nn.ModuleList(
            [Window(0, scope, tile), Window(scope, 0, tile)] if options.chva else []
        )

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        queries = self._by_head(self.query(after))
        keys, values = self._by_head(self.key(before)), self._by_head(self.value(before))
        logits = self.square.products(queries, keys) + self._position_logits(queries)
        attended = self.square.blend(logits.softmax(-1), values)
        for strip in self.strips:
            assert isinstance(strip, Window)
            attended = attended + strip.blend(strip.products(queries, keys).softmax(-1), values)
        by_cell = attended.unflatten(0, (-1, self._heads)).permute(0, 2, 3, 1, 4)
        return by_cell.flatten(3).permute(0, 3, 1, 2)

    def _by_head(self, features: Tensor) -> Tensor:
        """NCHW -> (batch x heads, height, width, a head's channels)"""
        by_cell = features.permute(0, 2, 3, 1).unflatten(3, (self._heads, -1))
        return by_cell.permute(0, 3, 1, 2, 4).flatten(0, 1)

    def _position_logits(self, queries: Tensor) -> Tensor:
        offsets = torch.broadcast_tensors(self.row_offsets[..., None], self.column_offsets[:, None])
        by_head = torch.cat(offsets).flatten(1).unflatten(0, (self._heads, -1))
        logits = queries.flatten(1, 2).unflatten(0, (-1, self._heads)) @ by_head
        return logits.reshape(*queries.shape[:3], by_head.shape[-1])


def _norm_conv(inputs: int, outputs: int, size: int) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(), conv)
