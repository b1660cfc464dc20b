"""`scd eval`"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from scd_edge.catalogue import DEFAULT_MODEL
from scd_edge.cli.console import progress_bar
from scd_edge.cli.options import BackendOption, ModelOption, ThresholdOption, announce
from scd_edge.errors import InputError, ShapeError

if TYPE_CHECKING:
    from numpy import ndarray

    from scd_edge.detector import Detector

PROTOCOL = "F1 of the changed class for each pair, at its mask's size, averaged over pairs"


def evaluate(
    data: Annotated[Path, Argument(help="A folder of t0/, t1/ and mask/, or a folder of those.")],
    model: ModelOption = DEFAULT_MODEL,
    backend: BackendOption = "auto",
    threshold: ThresholdOption = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
) -> None:
    """Score a model on labelled pairs."""
    from scd_edge.detector import Detector
    from scd_edge.pairs import labelled_files, labelled_sets
    from scd_edge.scoring import mean_f1, score_set

    sets = {folder.resolve().name: labelled_files(folder) for folder in labelled_sets(data)}
    if not sets:
        raise InputError(f"{data} holds no labelled pairs; it needs t0/, t1/ and mask/")
    detector = Detector(model, backend, threshold)
    scores = {
        name: score_set(_scores_and_masks(detector, name, files), [detector.threshold])
        for name, files in sets.items()
    }
    announce(detector)
    mean = mean_f1(scores.values())
    result = {
        "model": str(detector),
        "protocol": PROTOCOL,
        "sets": {
            name: {"pairs": score.pairs, "f1": _only(score.f1), "flagged": _only(score.flagged)}
            for name, score in scores.items()
        },
        "mean_f1": _only(mean),
    }
    print(json.dumps(result) if as_json else _table(result))


def _scores_and_masks(
    detector: "Detector", name: str, files: dict[str, list[Path]]
) -> Iterator[tuple["ndarray", "ndarray"]]:
    from scd_edge.pairs import read_pair

    with progress_bar(name, len(files)) as report:
        for done, paths in enumerate(files.values()):
            report(done, "")
            pair = read_pair(*paths)
            try:
                yield detector.compare(pair.before, pair.after).coarse_score, pair.mask
            except ShapeError as error:
                raise InputError(f"{paths[1]}: {error}") from None


def _only(values: "ndarray | None") -> float | None:
    return None if values is None else values.item()


def _table(result: dict[str, Any]) -> str:
    def f1(value: float | None) -> str:
        return "-" if value is None else f"{value:.3f}"

    width = max(map(len, [*result["sets"], "mean"]))
    rows = [
        f"{name:{width}}  {row['pairs']:5}  {f1(row['f1']):>5}  {row['flagged']:7.3%}"
        for name, row in result["sets"].items()
    ]
    head = f"{'set':{width}}  pairs     F1  flagged"
    mean = f"{'mean':{width}}         {f1(result['mean_f1']):>5}"
    key = f"{PROTOCOL}.\nflagged: the share of unchanged pixels called changed."
    return "\n".join([head, *rows, mean, "", key])
