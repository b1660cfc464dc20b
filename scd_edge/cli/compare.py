"""`scd compare`"""

import json
import logging
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from scd_edge.cli.console import progress_bar, report_error
from scd_edge.cli.options import (
    AlignOption,
    BackendOption,
    IgnoreOption,
    ModelOption,
    ThresholdOption,
    VerifyOption,
    announce,
    ignored_polygons,
)
from scd_edge.errors import InputError
from scd_edge.inference.catalogue import DEFAULT_MODEL

if TYPE_CHECKING:
    from scd_edge.detection.detector import Detector
    from scd_edge.survey.rows import Row

log = logging.getLogger(__name__)

PAIRINGS = ("auto", "name", "appearance")


def compare(
    before: Annotated[Path, Argument(help="An image, a folder of them, or a video.")],
    after: Annotated[Path, Argument(help="The same kind of thing, from later.")],
    out: Annotated[
        Path | None,
        Option(help="Write masks, overlays and a report in this folder. Give it again to resume."),
    ] = None,
    overlays: Annotated[bool, Option(help="Whether --out gets overlays.")] = True,
    imgsz: Annotated[
        int | None,
        Option(
            help="Compare no finer than at the area of a square of this side. 512 is fastest.",
            show_default="the photos' own size",
        ),
    ] = None,
    ignore: IgnoreOption = None,
    align: AlignOption = True,
    pair_by: Annotated[str, Option(help="For folders: auto, name or appearance.")] = "auto",
    every: Annotated[float, Option(help="For videos: seconds between the frames compared.")] = 1,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Share the work out on this Ray cluster.")
    ] = None,
    model: ModelOption = DEFAULT_MODEL,
    backend: BackendOption = "auto",
    threshold: ThresholdOption = None,
    verify: VerifyOption = None,
) -> None:
    """Find what changed between two photos, two folders of photos, or two videos of one route."""
    from scd_edge.detection.drawing import mask_of
    from scd_edge.inference.backends.base import threads_for_each
    from scd_edge.io.files import VIDEO_SUFFIXES
    from scd_edge.survey.folder import outdate_reports, sweep
    from scd_edge.survey.inputs import find_inputs
    from scd_edge.survey.report import write_reports
    from scd_edge.survey.survey import Survey
    from scd_edge.survey.workers import MOST_THREADS, DetectorChoice, start_workers

    if out:
        outdate_reports(out)
    if pair_by not in PAIRINGS:
        raise InputError(f"--pair-by cannot be {pair_by!r}; choose from {', '.join(PAIRINGS)}")
    if not 0.01 <= every <= 3600:
        raise InputError(f"--every cannot be {every:g}; give 0.01 to 3600 seconds")
    if ray and not out:
        raise InputError("--ray needs --out; give a folder that every worker can write to")
    if ray and out:
        before, after, out = before.absolute(), after.absolute(), out.absolute()
    is_one_pair = not after.is_dir() and after.suffix.lower() not in VIDEO_SUFFIXES
    threads = threads_for_each(model, 1 if is_one_pair else MOST_THREADS)
    choice = DetectorChoice(model, backend, threshold, align, threads, verify, imgsz)
    ignored = mask_of(ignored_polygons(ignore)) if ignore else None
    with TemporaryDirectory() as scratch:
        inputs = find_inputs(before, after, out or Path(scratch), pair_by, every)
        detector, shots = choice.open(), [*inputs.before.shots, *inputs.after.shots]
        with start_workers(ray, shots[-1].path if shots else None) as workers:
            survey = Survey(inputs, workers, choice, progress_bar, out, overlays, ignored)
            rows = _printed(survey.rows(), detector)
    verdicts = [row.verdict for row in rows]
    if missed := verdicts.count("not revisited"):
        log.info(
            "not revisited: %d of the earlier %s",
            missed,
            "stretches" if inputs.are_videos else "photos",
        )
    if out:
        title = f"{after.resolve().name} against {before.resolve().name}"
        write_reports(out, rows, title, str(detector), inputs.are_videos)
        results = (path for row in rows for path in row.result.paths(out))
        sweep(out, [*(shot.path for shot in shots), *results])
        if set(verdicts) != {"not compared"}:
            log.info("report: %s", out / "report.html")
    if "not compared" in verdicts:
        raise Exit(2)


def _printed(rows: Iterable["Row"], detector: "Detector") -> list["Row"]:
    kept, faults, is_announced = [], set(), False
    for row in rows:
        kept.append(row)
        if row.verdict == "not compared":
            if row.reason not in faults:
                report_error(row.reason)
            faults.add(row.reason)
        elif row.after:
            # Not sooner, so that a bad file is the one line that its user sees.
            if not is_announced:
                announce(detector)
            is_announced = True
            name = row.title + row.after.path.suffix * (row.after.time_s is None)
            print(f"{name}: {row.in_words()}" if sys.stdout.isatty() else json.dumps(row.line()))
    return kept
