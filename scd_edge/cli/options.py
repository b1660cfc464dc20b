"""Options that several commands share."""

import logging
import re
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from scd_edge.errors import InputError

if TYPE_CHECKING:
    from scd_edge.detection.detector import Detector

log = logging.getLogger(__name__)

MODEL_HELP = "A model's name, a bundle's folder or a checkpoint."
BACKEND_HELP = "auto, tensorrt, onnxruntime, openvino or torch."
ModelOption = Annotated[str, Option(help=MODEL_HELP)]
BackendOption = Annotated[str, Option(help=BACKEND_HELP)]
ThresholdOption = Annotated[
    float | None, Option(help="0..1; lower finds more.", show_default="the model's own")
]
AlignOption = Annotated[
    bool, Option(help="Whether to align photos that are out of line, and tell other places apart.")
]
VerifyOption = Annotated[
    bool | None,
    Option(
        "--verify/--no-verify",
        help="Whether scd-base judges and describes each region.",
        show_default="for the shipped scd-nano",
    ),
]
IgnoreOption = Annotated[
    list[str] | None,
    Option(
        metavar="X,Y,X,Y...",
        help="Leave out a box (two corners) or a polygon, from 0 to 1. Give it again for more.",
    ),
]
IntervalOption = Annotated[
    float | None, Option(help="Seconds between a folder's undated frames.", show_default="1")
]
DateOrderOption = Annotated[
    str | None, Option(help="ymd, dmy or mdy, where a folder's names do not settle it.")
]
FilesOption = Annotated[
    str | None, Option(help="Watch only a folder's files that fit this, such as '*porch*'.")
]
FoldOption = Annotated[
    int | None, Option(help="Which of PCD's or PSCD's five folds, 0 to 4.", show_default="0")
]
ChangedOption = Annotated[
    str | None,
    Option(help="white or black: what marks change in the masks.", show_default="the layout's"),
]
SetOption = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any key of a recipe, such as options.bits=32."),
]


def assigned(assignments: list[str] | None, **options: object) -> dict[str, Any]:
    """`a.b=1` -> {"a": {"b": "1"}}, and then the options that were given."""
    values: dict[str, Any] = {}
    for assignment in assignments or []:
        if not (found := re.fullmatch(r"(?:(\w+)\.)?(\w+)=(.+)", assignment)):
            raise InputError(f"--set cannot be {assignment!r}; write it as KEY=VALUE")
        heading, key, value = found.groups()
        if heading:
            earlier = values.get(heading)
            key, value = heading, (earlier if isinstance(earlier, dict) else {}) | {key: value}
        values[key] = value
    return values | {key: value for key, value in options.items() if value is not None}


def ignored_polygons(texts: list[str] | None) -> list[list[tuple[float, float]]]:
    """What `--ignore` was given, checked as a camera's polygons are."""
    from scd_edge.io.settings import checked
    from scd_edge.monitor.settings import Areas

    polygons = []
    for text in texts or []:
        numbers = text.split(",")
        if len(numbers) == 4:
            numbers = [numbers[index] for index in (0, 1, 2, 1, 2, 3, 0, 3)]
        polygons.append(numbers)
    return checked(Areas, {"ignore": polygons}, "--ignore").ignore


def announce(detector: "Detector") -> None:
    """Say which model runs where, and why."""
    log.info("model: %s (back end: %s)", detector, detector.backend.reason)
    if detector.backend.warning:
        log.warning("warning: %s", detector.backend.warning)
