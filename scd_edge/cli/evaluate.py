"""`scd eval`"""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from scd_edge.cli.console import progress_bar
from scd_edge.cli.options import (
    AlignOption,
    BackendOption,
    ChangedOption,
    FoldOption,
    ModelOption,
    ThresholdOption,
    VerifyOption,
    announce,
)
from scd_edge.errors import InputError, needs_extra
from scd_edge.inference.catalogue import DEFAULT_MODEL

if TYPE_CHECKING:
    from numpy import ndarray

    from scd_edge.detection.detector import Detector
    from scd_edge.learning.data.datasets import DataSet
    from scd_edge.learning.evaluation.scoring import SetScore

log = logging.getLogger(__name__)


def evaluate(
    data: Annotated[
        Path,
        Argument(
            help="A folder of t0/, t1/ and mask/, a public data set, or several. "
            "Or a folder of clips with an events.json."
        ),
    ],
    model: ModelOption = DEFAULT_MODEL,
    backend: BackendOption = "auto",
    threshold: ThresholdOption = None,
    align: AlignOption = True,
    verify: VerifyOption = None,
    protocol: Annotated[str, Option(help="per-pair, pooled or two-class.")] = "per-pair",
    split: Annotated[str, Option(help="test, train or all, where the data has a split.")] = "test",
    fold: FoldOption = None,
    changed: ChangedOption = None,
    out: Annotated[
        Path | None, Option(help="Write scores.json, precision-recall.png and worst.jpg here.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
) -> None:
    """Score a model on labelled pairs, or the monitor's events on clips."""
    if (data / "events.json").is_file():
        from scd_edge.cli.evaluate_events import evaluate_events

        return evaluate_events(data, model, backend, threshold, verify, out, as_json)

    from scd_edge.detection.detector import Detector
    from scd_edge.io.files import write_whole
    from scd_edge.io.settings import read_recipe
    from scd_edge.learning.data.datasets import Selection, labelled_sets
    from scd_edge.learning.evaluation.evaluator import save_worst_pairs
    from scd_edge.learning.evaluation.scoring import PROTOCOLS, mean_f1

    if protocol not in PROTOCOLS:
        raise InputError(f"there is no protocol {protocol!r}; choose from {', '.join(PROTOCOLS)}")
    if out:
        with needs_extra("train"):
            from scd_edge.learning.evaluation import plots
    sets = labelled_sets(
        data, read_recipe(Selection, None, split=split, fold=fold, changed=changed)
    )
    detector = Detector(model, backend, threshold, align=align, verify=verify)
    scored = [(found, _score(detector, found)) for found in sets]
    announce(detector)
    scores = {found.name: score for found, score in scored}
    result = {
        "model": str(detector),
        "protocol": PROTOCOLS[protocol],
        "sets": {found.name: _row(detector, found, score, protocol) for found, score in scored},
        "mean_f1": _first(mean_f1(scores, protocol)),
    }
    print(json.dumps(result) if as_json else _table(result))
    if out:
        write_whole(out / "scores.json", json.dumps(result, indent=1).encode())
        title = f"{detector}. Pixels are pooled, and a dot marks the threshold."
        plots.precision_recall(scores, title, out / "precision-recall.png")
        save_worst_pairs(detector, scored, out / "worst.jpg")
        log.info("the scores, their plot and the worst pairs are in %s", out)


def _score(detector: "Detector", found: "DataSet") -> "SetScore":
    from scd_edge.learning.evaluation.evaluator import score_pairs

    with progress_bar(found.name, len(found.pairs)) as report:
        return score_pairs(detector, found.pairs, lambda done: report(done, ""))


def _row(
    detector: "Detector", found: "DataSet", score: "SetScore", protocol: str
) -> dict[str, Any]:
    from scd_edge.learning.evaluation.evaluator import count_false_alarms

    false_alarms, unchanged_pairs = count_false_alarms(detector, found.pairs, score)
    return {
        "pairs": score.pairs,
        "f1": _first(score.f1_under(protocol)),
        "iou": _first(score.iou_under(protocol)),
        "flagged": _first(score.flagged),
        "layout": found.layout,
        "split": found.split,
        "unchanged_pairs": unchanged_pairs,
        "false_alarms": false_alarms,
    }


def _first(values: "ndarray | None") -> float | None:
    return None if values is None else values[0].item()


def _table(result: dict[str, Any]) -> str:
    def figure(value: float | None) -> str:
        return "    -" if value is None else f"{value:.3f}"

    def alarms(row: dict[str, Any]) -> str:
        unchanged = row["unchanged_pairs"]
        return f"{row['false_alarms']} of {unchanged}" if unchanged else "-"

    width = max(map(len, [*result["sets"], "mean"]))
    room = max(map(len, ["read as", *(row["layout"] for row in result["sets"].values())]))
    rows = [
        f"{name:{width}}  {row['pairs']:5}  {figure(row['f1'])}  {row['flagged']:7.3%}  "
        f"{figure(row['iou'])}  {row['split']:5}  {row['layout']:{room}}  {alarms(row)}"
        for name, row in result["sets"].items()
    ]
    head = f"{'set':{width}}  pairs     F1  flagged    IoU  split  {'read as':{room}}  false alarms"
    mean = f"{'mean':{width}}         {figure(result['mean_f1'])}"
    key = [
        f"{result['protocol']}.",
        "flagged: the share of unchanged pixels called changed.",
        'false alarms: wholly unchanged pairs whose verdict is not "no change".',
    ]
    return "\n".join([head, *rows, mean, "", *key])
