"""`scd timeline`"""

import json
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from scd_edge.cli.console import progress_bar
from scd_edge.cli.options import (
    BackendOption,
    DateOrderOption,
    FilesOption,
    IgnoreOption,
    IntervalOption,
    ModelOption,
    ThresholdOption,
    announce,
    ignored_polygons,
)
from scd_edge.errors import InputError
from scd_edge.inference.catalogue import DEFAULT_MODEL

if TYPE_CHECKING:
    from scd_edge.io.sources import Source

log = logging.getLogger(__name__)


def timeline(
    series: Annotated[Path, Argument(help="A folder of photos of one view, or a video.")],
    out: Annotated[Path, Option(help="Write the report, its tables and the masks here.")],
    stay: Annotated[
        int, Option(min=1, max=1000, help="How many frames in a row must show a change.")
    ] = 2,
    every: Annotated[
        float | None,
        Option(
            min=0.001,
            help="Seconds between the frames used.",
            show_default="all photos, or 1 for video",
        ),
    ] = None,
    ignore: IgnoreOption = None,
    interval: IntervalOption = None,
    date_order: DateOrderOption = None,
    files: FilesOption = None,
    model: ModelOption = DEFAULT_MODEL,
    backend: BackendOption = "auto",
    threshold: ThresholdOption = None,
) -> None:
    """Report each change in a long series of one view once, with when it came and went."""
    from scd_edge.detection.detector import Detector
    from scd_edge.inference.backends.base import threads_for_each
    from scd_edge.io.settings import checked
    from scd_edge.io.sources.base import Frame
    from scd_edge.io.sources.folder import PictureFolder, open_folder
    from scd_edge.io.sources.folder_settings import FolderSettings
    from scd_edge.io.sources.video import VideoFile
    from scd_edge.monitor.sampling import Sampler
    from scd_edge.survey.folder import claim, outdate_reports
    from scd_edge.survey.pictures import Album
    from scd_edge.survey.timeline.report import Timeline, in_words
    from scd_edge.survey.timeline.series import Series

    outdate_reports(out)
    if out.resolve().is_relative_to(series.resolve()):
        raise InputError(
            f"the results would pass for frames of {series}; choose an --out outside it"
        )
    options = {"interval": interval, "date_order": date_order, "files": files}
    settings, polygons = checked(FolderSettings, options), ignored_polygons(ignore)
    source = open_folder(series, settings) if series.is_dir() else VideoFile(series)
    are_photos = isinstance(source, PictureFolder)
    detector = Detector(model, backend, threshold, threads=threads_for_each(model, 1))
    source.needed_side = detector.spec.working_side
    source.needed_fps = 1 / every if every else None if are_photos else 1
    sampler = source.needed_fps and Sampler(source.needed_fps)
    claim(out)
    played = Series(detector, stay, polygons, Album(out, "timeline"))
    with progress_bar("frames", None) as report:
        for frame in source.frames():
            if isinstance(frame, Frame) and (not sampler or sampler.take(frame.time_s)):
                played.add(frame.rgb, frame.time_s)
                report(len(played.moments), "")
    if (count := sum(not moment.fault for moment in played.moments)) < 2:
        raise InputError(
            f"only {count} of the frames of {series} could be used; give a series of one view, "
            "and for a short video a smaller --every"
        )
    announce(detector)
    result = Timeline(played, played.finish(), _clock_of(source, are_photos and not interval))
    for line in result.lines():
        print(in_words(line) if sys.stdout.isatty() else json.dumps(line))
    if count < len(played.moments):
        log.warning("warning: %d frames were not compared", len(played.moments) - count)
    result.write(out, f"Timeline of {series.resolve().name}", str(detector), source.warnings)
    log.info("report: %s", out / "report.html")
    if source.counts["skipped"]:
        raise Exit(2)


def _clock_of(source: "Source", is_counted: bool) -> Callable[[float], str]:
    """A frame's time as a date, or else as its number or its time from the start."""
    from scd_edge.io.sources.frame_times import in_words
    from scd_edge.survey.rows import clock

    if source.dated:
        return lambda time_s: in_words(source.origin_s + time_s).removesuffix(" 00:00:00")
    return (lambda time_s: f"frame {round(time_s) + 1}") if is_counted else clock
