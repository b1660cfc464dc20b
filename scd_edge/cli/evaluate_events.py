"""`scd eval`, on a folder of clips"""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from scd_edge.cli.console import progress_bar
from scd_edge.cli.options import announce
from scd_edge.inference.backends.base import threads_for_each
from scd_edge.io.cpu import usable_cores
from scd_edge.io.files import write_whole
from scd_edge.learning.evaluation.events import EventScore, read_clips, score_clip
from scd_edge.monitor.models import open_detector

COLUMNS = (
    "events",
    "found",
    "late",
    "duplicates",
    "ended_on_time",
    "false_events",
    "false_tampers",
)
KEY = """
found: reported within three dwell times. late: reported after that, or only in part.
ended on time: found as one event, which ended within two dwell times of the change."""


def evaluate_events(
    folder: Path,
    model: str,
    backend: str,
    threshold: float | None,
    verify: bool | None,
    out: Path | None,
    as_json: bool,
) -> None:
    clips, cores = read_clips(folder), usable_cores()
    detector = open_detector(model, backend, threshold, threads_for_each(model, cores), verify)
    scores: dict[str, EventScore] = {}
    pool = ThreadPoolExecutor(cores)
    try:
        jobs = {n: pool.submit(score_clip, folder / n, clip, detector) for n, clip in clips.items()}
        with progress_bar("watching", len(clips)) as report:
            for name, job in jobs.items():
                scores[name] = job.result()
                report(len(scores), name)
    finally:
        pool.shutdown(cancel_futures=True)
    announce(detector)
    result: dict[str, Any] = {
        "model": str(detector),
        "clips": {name: score.to_dict() for name, score in scores.items()},
        "all": sum(scores.values(), EventScore()).to_dict(),
    }
    print(json.dumps(result) if as_json else _table(result))
    if out:
        write_whole(out / "scores.json", json.dumps(result, indent=1).encode())


def _table(result: dict[str, Any]) -> str:
    total = result["all"]
    rows = [["clip", *(column.replace("_", " ") for column in COLUMNS)]]
    for name, score in [*result["clips"].items(), ("all", total)]:
        counts = score | {"false_events": len(score["false_events"])}
        rows.append([name, *(str(counts[column]) for column in COLUMNS)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    ]
    lines.append("")
    if total["found"]:
        delay = f"the median delay past the dwell time is {total['median_delay_s']:.1f} s"
        lines.append(f"Recall is {total['recall']:.1%}, and {delay}.")
    if total["directions"]:
        lines.append(f"{total['right_directions']} of {total['directions']} directions are right.")
    if total["watched_s"] >= 3600:
        hours, rate = total["watched_s"] / 3600, total["false_a_week"]
        lines.append(f"In {hours:.0f} hours, that is {rate:.1f} false events a camera-week.")
    return "\n".join(lines) + KEY
