"""`scd label-study`"""

import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Annotated

from typer import Option

from scd_edge.cli.console import progress_bar
from scd_edge.cli.options import ChangedOption, FoldOption, SetOption, assigned
from scd_edge.errors import needs_extra


def label_study(
    data: Annotated[Path, Option(help="Labelled pairs to learn from.")],
    test: Annotated[Path, Option(help="Labelled pairs to score on.")],
    out: Annotated[Path, Option(help="The study's folder. Give it again to resume.")],
    recipe: Annotated[Path | None, Option(help="YAML settings; options win over it.")] = None,
    fold: FoldOption = None,
    changed: ChangedOption = None,
    assignments: SetOption = None,
) -> None:
    """Compare pretraining with ImageNet alone, on fractions of the labels, and plot it."""
    from scd_edge.io.files import write_whole
    from scd_edge.io.settings import read_recipe
    from scd_edge.learning.data.datasets import Selection, labelled_sets
    from scd_edge.learning.evaluation.scoring import PROTOCOLS

    with needs_extra("train"):
        from scd_edge.learning.evaluation import plots
        from scd_edge.learning.training.label_study import Study, run_study

    study = read_recipe(Study, recipe, **assigned(assignments, fold=fold, changed=changed))
    tests = labelled_sets(test, Selection(fold=study.fold, changed=study.changed))
    rows = run_study(study, data, tests, out, progress_bar)
    write_whole(out / "study.json", json.dumps(rows, indent=1).encode())

    runs: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        runs[row["start"]][row["fraction"]].append(row["per-pair"])
    means = {start: {x: fmean(f1) for x, f1 in curve.items()} for start, curve in runs.items()}
    plots.label_fractions(means, PROTOCOLS["per-pair"], out / "study.png")
    width = max(map(len, means))
    print(" " * width, *(f"{fraction:6.0%}" for fraction in sorted(study.fractions)))
    for start, curve in means.items():
        print(f"{start:{width}}", *(f"{f1:6.3f}" for f1 in curve.values()))
    print(f"\n{PROTOCOLS['per-pair']}, and over seeds. The plot is {out / 'study.png'}.")
