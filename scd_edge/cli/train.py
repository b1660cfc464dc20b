"""`scd train`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from scd_edge.cli.console import progress_bar
from scd_edge.cli.options import ChangedOption, FoldOption, SetOption, assigned
from scd_edge.errors import InputError, needs_extra


def train(
    data: Annotated[Path, Option(help="A folder of t0/t1/mask pairs, or of scenes.")],
    out: Annotated[Path, Option(help="The run's folder. Give it again to resume.")],
    recipe: Annotated[Path | None, Option(help="YAML settings; options win over it.")] = None,
    model: Annotated[str | None, Option(help="The network.", show_default="scd-nano")] = None,
    weights: Annotated[
        str | None, Option(help="Start from this checkpoint, or from a shipped model by name.")
    ] = None,
    steps: Annotated[int | None, Option(show_default="the model's own")] = None,
    seed: Annotated[int | None, Option(show_default="0")] = None,
    unlabelled: Annotated[
        Path | None, Option(help="Pairs in t0/ and t1/, with no masks, for simsac to adapt to.")
    ] = None,
    fold: FoldOption = None,
    changed: ChangedOption = None,
    assignments: SetOption = None,
) -> None:
    """Train a model, and choose its threshold on scenes that it has not seen."""
    from scd_edge.inference.catalogue import find_weights
    from scd_edge.io.settings import read_recipe

    with needs_extra("train"):
        from scd_edge.learning.models import model_class
        from scd_edge.learning.models.checkpoint import load_checkpoint
        from scd_edge.learning.training import trainer
        from scd_edge.learning.training.recipe import TrainingRecipe

    overrides = assigned(
        assignments, model=model, steps=steps, seed=seed, fold=fold, changed=changed
    )
    settings = read_recipe(TrainingRecipe, recipe, **overrides)
    base = model_class(settings.model).builds_on
    weights = weights or base
    start = load_checkpoint(find_weights(weights)) if weights else None
    if start and start.spec.name not in (settings.model, base):
        if "model" in settings.model_fields_set:
            raise InputError(
                f"{weights} is {start.spec.name}, not {settings.model}; name the same model"
            )
        settings = read_recipe(TrainingRecipe, recipe, **overrides | {"model": start.spec.name})

    with progress_bar("training", settings.steps) as report:
        path = trainer.train(
            settings,
            data,
            out,
            start,
            on_step=lambda step, loss: report(step, f"loss {loss:.3g}"),
            unlabelled=unlabelled,
        )
    if path:
        print(path)
