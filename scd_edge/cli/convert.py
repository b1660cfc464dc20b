"""`scd convert`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scd_edge.errors import InputError, needs_extra


def convert(
    checkpoint: Annotated[Path, Argument(help="A .pth file of DR-TANet's own code, or C-3PO's.")],
    out: Annotated[Path, Option(help="The .safetensors file to write.")],
    chva: Annotated[
        bool, Option("--chva/--no-chva", help="Whether it had CHVA: its folder then ends in _ref.")
    ],
    changed_class: Annotated[
        int, Option(help="0 or 1. The authors have 1 for PCD and 0 for VL-CMU-CD; C-3PO has 1.")
    ],
    heads: Annotated[int, Option(help="Its attention's heads.")] = 4,
    pixels: Annotated[
        str | None,
        Option(help="bgr (the authors') or imagenet (C-3PO's).", show_default="by the file's form"),
    ] = None,
) -> None:
    """Turn a DR-TANet checkpoint into one of ours. No code in the file is run."""
    from scd_edge.io.settings import read_recipe

    if out.suffix != ".safetensors":
        raise InputError(f"--out is {out}; end its name in .safetensors")
    with needs_extra("train"):
        from scd_edge.learning.models.authors import ConversionOptions, read_dr_tanet
        from scd_edge.learning.models.checkpoint import WeightsInfo, save_checkpoint

    told = {"chva": chva, "heads": heads, "changed_class": changed_class, "pixels": pixels}
    network = read_dr_tanet(checkpoint, read_recipe(ConversionOptions, None, **told))
    name = checkpoint.name.encode(errors="replace").decode()
    origin, terms = f"converted from {name}", f"those of {name}"
    info = WeightsInfo(model="dr-tanet", threshold=0.5, origin=origin, terms=terms)
    save_checkpoint(network, info, out, "fp32")
    print(out)
