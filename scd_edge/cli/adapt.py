"""`scd adapt`"""

import logging
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scd_edge.cli.console import progress_bar
from scd_edge.errors import InputError, needs_extra
from scd_edge.inference.catalogue import DEFAULT_MODEL, find_weights

log = logging.getLogger(__name__)


def adapt(
    footage: Annotated[
        Path, Argument(help="A video, or a folder of pictures, in which nothing lasting changed.")
    ],
    out: Annotated[Path, Option(help="The bundle's folder.")],
    false_alarm_rate: Annotated[
        float | None,
        Option(
            help="The share of unchanged pixels that may be flagged.",
            show_default="0.0001, or the old model's if lower",
        ),
    ] = None,
    weights: Annotated[str, Option(help="The scd-nano checkpoint to start from.")] = DEFAULT_MODEL,
    steps: Annotated[int | None, Option(show_default="500")] = None,
    seed: Annotated[int | None, Option(show_default="0")] = None,
) -> None:
    """Teach the default model one site's light and weather, with no labels."""
    from scd_edge.io.settings import read_recipe

    if not footage.exists():
        raise InputError(f"{footage} does not exist; check the path")
    with needs_extra("export"):
        from scd_edge.learning.models.checkpoint import load_checkpoint
        from scd_edge.learning.training import site

    options = {"false_alarm_rate": false_alarm_rate, "steps": steps, "seed": seed}
    settings = read_recipe(site.SiteRecipe, None, **options)
    start = load_checkpoint(find_weights(weights))
    if start.spec.name != DEFAULT_MODEL:
        raise InputError(f"{weights} is {start.spec.name}; only {DEFAULT_MODEL} can be adapted")
    with progress_bar("adapting", settings.steps) as report:
        outcome = site.adapt(start, footage, out, settings, lambda step, _: report(step, ""))

    log.info("on held-out pictures:  threshold  F1 on drawn objects  unchanged pixels flagged")
    for name in ("before", "new_threshold", "fine_tuned"):
        row, kept = getattr(outcome, name), "  (kept)" * (name == outcome.kept)
        label = name.replace("_", " ")
        log.info(f"{label:22} {row.threshold:9.2f} {row.f1:20.3f} {row.flagged:25.4%}{kept}")
    if outcome.kept != "fine_tuned":
        log.info("fine-tuning was no better, so the bundle has the old weights")
    if getattr(outcome, outcome.kept).flagged > outcome.false_alarm_rate:
        log.warning("no threshold meets the rate; check the footage for things that came or went")
    print(f"scd-run --model {shlex.quote(str(out.absolute()))} --camera 0")
