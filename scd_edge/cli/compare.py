"""`scd compare`"""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from scd_edge.catalogue import DEFAULT_MODEL
from scd_edge.cli.console import progress_bar, report_error
from scd_edge.cli.options import BackendOption, ModelOption, ThresholdOption, announce
from scd_edge.errors import InputError

if TYPE_CHECKING:
    from scd_edge.change import Change


def compare(
    before: Annotated[Path, Argument(help="An image, or a folder of them.")],
    after: Annotated[Path, Argument(help="An image, or a folder with the same names.")],
    out: Annotated[
        Path | None, Option(help="Write masks/NAME.png and overlays/NAME.jpg in this folder.")
    ] = None,
    overlays: Annotated[bool, Option(help="Whether --out gets overlays.")] = True,
    model: ModelOption = DEFAULT_MODEL,
    backend: BackendOption = "auto",
    threshold: ThresholdOption = None,
) -> None:
    """Find what changed between two photos, or two folders of photos."""
    from scd_edge.detector import Detector
    from scd_edge.photos import compare_photos, find_pairs

    pairs, problems = find_pairs(before, after, out)
    detector = Detector(model, backend, threshold)
    for problem in problems:
        report_error(problem)
    compared = 0
    with progress_bar("comparing", len(pairs)) as report:
        for done, (first, second) in enumerate(pairs):
            report(done, "")
            try:
                change = compare_photos(detector, first, second, out, overlays)
            except InputError as error:
                report_error(error)
                continue
            # Not sooner, so that a bad file is the one line that its user sees.
            if not compared:
                announce(detector)
            compared += 1
            print(
                _for_people(second, change) if sys.stdout.isatty() else _json(first, second, change)
            )
    if problems or compared < len(pairs):
        raise Exit(2)


def _for_people(after: Path, change: "Change") -> str:
    if not (count := len(change.regions)):
        return f"{after.name}: no change"
    return f"{after.name}: {change.area:.1%} changed, in {count} region{'s' * (count > 1)}"


def _json(before: Path, after: Path, change: "Change") -> str:
    regions = [
        {
            "box": [round(edge, 4) for edge in region.box],
            "area": round(region.area, 5),
            "confidence": round(region.confidence, 3),
        }
        for region in change.regions
    ]
    return json.dumps(
        {
            "name": after.stem,
            "before": str(before),
            "after": str(after),
            "verdict": "changed" if regions else "no change",
            "area": round(change.area, 5),
            "regions": regions,
        }
    )
