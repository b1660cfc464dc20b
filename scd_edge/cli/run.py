"""`scd run`, also installed as `scd-run`"""

import logging
import signal
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event
from typing import Annotated

from typer import Exit, Option

from scd_edge.catalogue import DEFAULT_MODEL
from scd_edge.cli.options import BackendOption, ModelOption, ThresholdOption, announce
from scd_edge.errors import InputError

log = logging.getLogger(__name__)

DEMO_VIDEO = Path("scd-demo.mp4")


def run(
    camera: Annotated[
        list[str], Option(help="A camera's number or path, a video, a folder of frames, or demo.")
    ],
    dwell: Annotated[float, Option(help="Seconds for which a change must stay still.")] = 30,
    min_area: Annotated[float, Option(help="The least share of the view to report.")] = 0.001,
    fps: Annotated[float, Option(help="Frames analysed for each second of video.")] = 5,
    interval: Annotated[float, Option(help="Seconds between a folder's undated frames.")] = 1,
    save_video: Annotated[Path | None, Option(help="Write the annotated video here.")] = None,
    model: ModelOption = DEFAULT_MODEL,
    backend: BackendOption = "auto",
    threshold: ThresholdOption = None,
) -> None:
    """Watch a camera or a recording, and report what changes and stays changed."""
    from scd_edge.detector import Detector
    from scd_edge.settings import read_recipe
    from scd_edge.sinks import Sink
    from scd_edge.sinks.lines import JsonLines, PlainLines
    from scd_edge.sources import open_source
    from scd_edge.watch import WatchSettings, watch

    if len(camera) > 1:
        raise InputError("--camera was given more than once; start one scd-run for each camera")
    settings = read_recipe(
        WatchSettings, None, dwell=dwell, min_area=min_area, fps=fps, interval=interval
    )
    if (
        save_video
        and save_video.exists()
        and Path(camera[0]).exists()
        and save_video.samefile(camera[0])
    ):
        raise InputError(f"--save-video would overwrite {camera[0]}; choose another name")
    if camera[0] == "demo":
        save_video = save_video or DEMO_VIDEO
    source = open_source(camera[0], settings.interval)
    detector = Detector(model, backend, threshold)

    with ExitStack() as stack:
        sinks: list[Sink] = [PlainLines(source) if sys.stdout.isatty() else JsonLines(source)]
        if save_video:
            from scd_edge.sinks.video import AnnotatedVideo

            sinks.append(stack.enter_context(closing(AnnotatedVideo(save_video, source.live))))
        announce(detector)
        log.info("watching %s for changes that stay %g s", source.name, dwell)
        summary = watch(source, detector, settings, sinks, stop=_stop_on_signal())
    log.info("%s", summary)
    if save_video and save_video.exists():
        log.info("annotated video: %s", save_video)
    if source.skipped:
        raise Exit(2)


def _stop_on_signal() -> Event:
    """The first Ctrl-C or SIGTERM ends the run between frames; a second ends it at once."""
    stop = Event()

    def request_stop(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, request_stop)
    return stop
