"""`scd compare`"""

import json
import logging
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from scd_edge.cli.console import progress_bar, report_error
from scd_edge.cli.options import (
    AlignOption,
    BackendOption,
    ModelOption,
    ThresholdOption,
    VerifyOption,
    announce,
)
from scd_edge.errors import InputError
from scd_edge.inference.catalogue import DEFAULT_MODEL

if TYPE_CHECKING:
    from scd_edge.survey.inputs import Inputs, PhotoPair
    from scd_edge.survey.workers import DetectorChoice, Workers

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
    from scd_edge.inference.backends.base import threads_for_each
    from scd_edge.io.files import VIDEO_SUFFIXES
    from scd_edge.survey.inputs import find_inputs
    from scd_edge.survey.workers import MOST_THREADS, DetectorChoice, start_workers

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
    choice = DetectorChoice(model, backend, threshold, align, threads, verify)
    with TemporaryDirectory() as scratch:
        inputs = find_inputs(before, after, out or Path(scratch), pair_by, every)
        choice.open()
        for problem in inputs.problems:
            report_error(problem)
        with start_workers(ray) as workers:
            if not inputs.pairs:
                inputs.pairs = _paired(inputs, workers, out)
            title = f"{before.resolve().name} against {after.resolve().name}"
            verdicts = _compare_all(inputs, workers, choice, out, overlays, title)
    if not inputs.after and verdicts["no match"] > max(1, len(inputs.pairs) / 2):
        log.info("most namesakes show different places; try --pair-by appearance")
    if inputs.problems:
        raise Exit(2)


def _paired(inputs: "Inputs", workers: "Workers", out: Path | None) -> list["PhotoPair"]:
    from scd_edge.survey.pairing import EncodedPhoto, encode_photo, pair_photos
    from scd_edge.survey.workers import DetectorChoice

    guide = DetectorChoice(DEFAULT_MODEL, "onnxruntime", align=False, threads=1, verify=False)
    sides: list[list[EncodedPhoto]] = []
    for paths in (inputs.before, inputs.after):
        sides.append([])
        with progress_bar("reading", len(paths)) as report:
            for done, photo in enumerate(
                workers.map(encode_photo, guide, ((p, out) for p in paths))
            ):
                report(done, "")
                if isinstance(photo, InputError):
                    report_error(photo)
                    inputs.problems.append(str(photo))
                else:
                    sides[-1].append(photo)
    if not all(sides):
        raise Exit(2)
    with progress_bar("pairing", len(sides[1])) as report:
        return pair_photos(sides[0], sides[1], lambda done: report(done, ""))


def _compare_all(
    inputs: "Inputs",
    workers: "Workers",
    choice: "DetectorChoice",
    out: Path | None,
    overlays: bool,
    title: str,
) -> Counter[str]:
    from scd_edge.survey.comparing import Task, compare_pair
    from scd_edge.survey.report import ReportWriter, in_words, line_of

    pairs, verdicts = inputs.pairs, Counter[str]()
    summary = ReportWriter(title, str(choice.open()))
    results = workers.map(compare_pair, choice, (Task(pair, out, overlays) for pair in pairs))
    with progress_bar("comparing", len(pairs)) as report:
        for done, (pair, result) in enumerate(zip(pairs, results, strict=True)):
            report(done, "")
            if isinstance(result, InputError):
                report_error(result)
                inputs.problems.append(str(result))
                continue
            # Not sooner, so that a bad file is the one line that its user sees.
            if not verdicts:
                announce(choice.open())
            verdicts[result.verdict] += 1
            summary.add(line := line_of(pair, result), result.previews)
            print(
                f"{pair.after.name}: {in_words(line)}" if sys.stdout.isatty() else json.dumps(line)
            )
    if out and verdicts:
        summary.write(out, inputs.problems)
        log.info("report: %s", out / "report.html")
    return verdicts
