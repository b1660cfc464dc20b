"""The first blocks of DINOv2-S, frozen, in a form that exports well."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

NAME = "vit_small_patch14_dinov2.lvd142m"
WIDTH, HEADS, PATCH_PX = 384, 6, 16
PLACES_A_SIDE = 16  # the patches of the usual tile


class FrozenVit(nn.Module):
    """Its state follows from the model hub's weights, so a checkpoint can leave it out."""

    def __init__(self, taps: tuple[int, ...], pretrained: bool) -> None:
        super().__init__()
        vit, self._taps = timm.create_model(NAME, pretrained), taps
        self.layers = nn.ModuleList(
            _Layer(vit.get_submodule(f"blocks.{number}")) for number in range(max(taps))
        )
        self.filters, self.bias, self.token, self.places = (
            nn.Buffer(vit.get_parameter(name).data)
            for name in (
                "patch_embed.proj.weight",
                "patch_embed.proj.bias",
                "cls_token",
                "pos_embed",
            )
        )
        self._derive()
        self.register_load_state_dict_post_hook(lambda module, _: module._derive())

    def forward(self, pixels: Tensor) -> Tensor:
        """The tapped blocks' normalised tokens, side by side, as an NCHW map at stride 16."""
        patches = functional.conv2d(pixels, self._filters, self.bias, PATCH_PX)
        batch, _, rows, columns = patches.shape
        places = functional.interpolate(self._places[None], (rows, columns), mode="bilinear")
        tokens = (patches + places.to(patches.dtype)).flatten(2).transpose(1, 2)
        tokens = torch.cat([self._token.to(tokens.dtype).expand(batch, -1, -1), tokens], dim=1)
        tapped = []
        for number, layer in enumerate(self.layers, 1):
            tokens = layer(tokens)
            if number in self._taps:
                tapped.append(_normalised(tokens[:, 1:]))
        return torch.cat(tapped, dim=2).transpose(1, 2).unflatten(2, (rows, columns))

    def _derive(self) -> None:
        # These filters see 16 pixels as DINOv2's would see them shrunk to 14.
        eye = torch.eye(PATCH_PX, device=self.filters.device)
        shrink = functional.interpolate(eye[None], 14, mode="linear")[0]
        grid = self.places[:, 1:].transpose(1, 2).unflatten(2, (37, 37))
        places = functional.interpolate(grid, PLACES_A_SIDE, mode="bicubic", antialias=True)[0]
        self._filters = nn.Buffer(shrink @ self.filters @ shrink.T, persistent=False)
        self._token = nn.Buffer(self.token + self.places[:, :1], persistent=False)
        self._places = nn.Buffer(places, persistent=False)


class _Layer(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.qkv = _after_norm(block, "attn.qkv", "norm1")
        self.mix = _before_gain(block, "attn.proj", "ls1.gamma")
        self.widen = _after_norm(block, "mlp.fc1", "norm2")
        self.narrow = _before_gain(block, "mlp.fc2", "ls2.gamma")

    def forward(self, tokens: Tensor) -> Tensor:
        qkv = self.qkv(_normalised(tokens)).unflatten(2, (3 * HEADS, -1)).transpose(1, 2)
        attended = functional.scaled_dot_product_attention(*qkv.split(HEADS, dim=1))
        tokens = tokens + self.mix(attended.transpose(1, 2).flatten(2))
        return tokens + self.narrow(functional.gelu(self.widen(_normalised(tokens))))


def _after_norm(block: nn.Module, linear: str, norm: str) -> nn.Module:
    """With the norm's scales folded in. They differ by channel more than 8 bits could hold."""
    weight, bias = _weight_and_bias(block, linear)
    scale, shift = _weight_and_bias(block, norm)
    # In FP64, so that every machine rounds the sum to the same FP32 and the same checksum.
    bias.copy_(bias.double().addmv(weight.double(), shift.double()))
    weight *= scale
    return block.get_submodule(linear)


def _before_gain(block: nn.Module, linear: str, gain: str) -> nn.Module:
    weight, bias = _weight_and_bias(block, linear)
    scale = block.get_parameter(gain).data
    weight *= scale[:, None]
    bias *= scale
    return block.get_submodule(linear)


def _weight_and_bias(block: nn.Module, layer: str) -> tuple[Tensor, Tensor]:
    return block.get_parameter(f"{layer}.weight").data, block.get_parameter(f"{layer}.bias").data


def _normalised(tokens: Tensor) -> Tensor:
    return functional.layer_norm(tokens, (WIDTH,), eps=1e-6)
