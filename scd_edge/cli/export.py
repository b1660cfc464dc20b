"""`scd export`, also installed as `scd-export`"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from scd_edge.catalogue import exports_folder, find_weights
from scd_edge.errors import InputError, needs_extra


def export(
    model: Annotated[str | None, Option(help="The network.", show_default="scd-nano")] = None,
    precision: Annotated[
        str | None, Option(help="fp32, fp16 or int8.", show_default="fp16")
    ] = None,
    out: Annotated[
        Path | None, Option(help="The bundle's folder.", show_default="in your data folder")
    ] = None,
    weights: Annotated[str | None, Option(help="A checkpoint from `scd train`.")] = None,
    data: Annotated[
        Path | None, Option(help="Pictures or a video, to calibrate INT8 and check the result on.")
    ] = None,
    imgsz: Annotated[
        int | None, Option(help="Images get the area of a square of this side.", show_default="512")
    ] = None,
    recipe: Annotated[Path | None, Option(help="YAML settings; options win over it.")] = None,
) -> None:
    """Write a model as a bundle of ONNX graphs, checked against PyTorch."""
    from scd_edge.export.recipe import ExportRecipe
    from scd_edge.settings import read_recipe

    settings = read_recipe(ExportRecipe, recipe, model=model, precision=precision, imgsz=imgsz)
    weights_path = find_weights(weights or settings.model)
    with needs_extra("export"):
        from scd_edge.export import exporter
        from scd_edge.models.checkpoint import load_checkpoint

    checkpoint = load_checkpoint(weights_path)
    if model and model != checkpoint.spec.name:
        raise InputError(f"{weights_path} is {checkpoint.spec.name}, not {model}; drop --model")
    # The hash keeps one training run's export from replacing another's.
    own = f"-{checkpoint.spec.weights_sha256[:8]}" if weights else ""
    name = f"{checkpoint.spec.name}{own}-{settings.precision}"
    exporter.export(checkpoint, settings, out or exports_folder() / name, data)
    print(f"scd-run --model {shlex.quote(str(out.absolute())) if out else name} --camera demo")
