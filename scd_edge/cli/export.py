"""`scd export`, also installed as `scd-export`"""

import logging
import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from scd_edge.errors import InputError, ScdError, needs_extra
from scd_edge.inference.catalogue import (
    SHIPPED,
    exports_folder,
    find_weights,
    how_to_train,
    shipped_weights,
)

log = logging.getLogger(__name__)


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
        Path | None,
        Option(help="Pictures, labelled pairs or a video, to calibrate INT8 and check it on."),
    ] = None,
    imgsz: Annotated[
        int | None, Option(help="Images get the area of a square of this side.", show_default="512")
    ] = None,
    recipe: Annotated[Path | None, Option(help="YAML settings; options win over it.")] = None,
    timing_only: Annotated[
        bool, Option("--timing-only", help="Use random weights. scd-run refuses the result.")
    ] = False,
) -> None:
    """Write a model as a bundle of ONNX graphs, checked against PyTorch."""
    from scd_edge.inference.backends.onnx_runtime import import_onnxruntime
    from scd_edge.io.settings import read_recipe
    from scd_edge.learning.export.recipe import ExportRecipe

    settings = read_recipe(ExportRecipe, recipe, model=model, precision=precision, imgsz=imgsz)
    if timing_only and weights:
        raise InputError("--timing-only makes random weights; drop it, or drop --weights")
    import_onnxruntime()  # first, or a library below might import it unguarded
    with needs_extra("export"):
        from scd_edge.learning.export import exporter
        from scd_edge.learning.models import model_class
        from scd_edge.learning.models.checkpoint import load_checkpoint, untrained_checkpoint

    model_class(settings.model)
    if not (timing_only or weights or settings.model in shipped_weights()):
        raise InputError(
            f"{settings.model} comes with no trained weights; give --timing-only for random ones, "
            f"or make some with: {how_to_train(settings.model)}"
        )
    if timing_only:
        checkpoint = untrained_checkpoint(settings.model)
    else:
        checkpoint = load_checkpoint(find_weights(weights or settings.model))
    name = checkpoint.spec.name
    if model and model != name:
        raise InputError(f"{weights} is {name}, not {model}; drop --model")
    if weights or timing_only:
        # The hash keeps one training run's export from replacing another's.
        own = "untrained" if timing_only else checkpoint.spec.weights_sha256[:8]
        name = f"{name}-{own}-{settings.precision}"
    elif (SHIPPED / name).is_dir():
        name = f"{name}-{settings.precision}"

    folder = out or exports_folder() / name
    exporter.export(checkpoint, settings, folder, data)
    log.info("bundle: %s", folder)
    _build_engines(folder)
    if timing_only:
        log.info("the weights are random: time the bundle with Detector(..., timing_only=True)")
        return
    if settings.precision != "int8":
        log.info("for a CPU, export with --precision int8, which is much faster there")
    print(f"scd-run --model {shlex.quote(str(out.absolute())) if out else name} --camera demo")


def _build_engines(folder: Path) -> None:
    from scd_edge.inference.backends import open_backend

    later = "the first run on a machine with TensorRT will build the engines"
    if not find_spec("tensorrt"):
        log.info("TensorRT is not installed here; %s", later)
        return
    try:
        backend = open_backend(folder, "tensorrt", timing_only=True)
    except ScdError as error:
        log.warning("no engine was built here: %s\n%s", error, later)
    else:
        log.info("the TensorRT engines for 16:9 images are ready on %s", backend.device)
