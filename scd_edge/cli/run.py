"""`scd run`, also installed as `scd-run`"""

import logging
import os
import re
import signal
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from scd_edge.cli.console import log_in_background
from scd_edge.cli.options import (
    BACKEND_HELP,
    MODEL_HELP,
    DateOrderOption,
    FilesOption,
    IntervalOption,
    ThresholdOption,
    announce,
)
from scd_edge.errors import InputError
from scd_edge.inference.catalogue import DEFAULT_MODEL

if TYPE_CHECKING:
    from scd_edge.io.sources import Source
    from scd_edge.service.config import CameraSettings, Site

log = logging.getLogger(__name__)

DEMO_VIDEO = Path("scd-demo.mp4")
CAMERA_HELP = (
    "[NAME=]SOURCE: an rtsp://, http:// or csi:// address, a camera's number or path, a GStreamer "
    "pipeline, a video, a folder of frames, or demo. Repeat it for more cameras."
)


def run(
    camera: Annotated[list[str] | None, Option(help=CAMERA_HELP)] = None,
    config: Annotated[Path | None, Option(help="YAML settings; options win over it.")] = None,
    dwell: Annotated[
        float | None, Option(help="Seconds for which a change must stay still.", show_default="30")
    ] = None,
    min_area: Annotated[
        float | None, Option(help="The least share of the view to report.", show_default="0.001")
    ] = None,
    reference: Annotated[
        Path | None, Option(help="A photo of how the place should be, for one camera.")
    ] = None,
    labels: Annotated[
        str | None,
        Option(help="What to report: object, vehicle, person.", show_default="object,vehicle"),
    ] = None,
    fps: Annotated[
        float | None, Option(help="Frames analysed for each second of video.", show_default="5")
    ] = None,
    interval: IntervalOption = None,
    date_order: DateOrderOption = None,
    files: FilesOption = None,
    state: Annotated[
        Path | None,
        Option(help="Keep references, events and history here.", show_default="live sources only"),
    ] = None,
    reset: Annotated[bool, Option("--reset", help="Learn each view afresh.")] = False,
    listen: Annotated[
        str | None,
        Option(help="The page: HOST:PORT, PORT or off.", show_default="8654 for live sources"),
    ] = None,
    notify: Annotated[
        list[str] | None,
        Option(help="Alert a person at this Apprise address, such as ntfys://HOST/TOPIC."),
    ] = None,
    mqtt: Annotated[str | None, Option(help="A broker: mqtt://USER:PASSWORD@HOST.")] = None,
    webhook: Annotated[str | None, Option(help="POST each event to this address.")] = None,
    save_video: Annotated[Path | None, Option(help="Write the annotated video here.")] = None,
    model: Annotated[str | None, Option(help=MODEL_HELP, show_default=DEFAULT_MODEL)] = None,
    backend: Annotated[str | None, Option(help=BACKEND_HELP, show_default="auto")] = None,
    threshold: ThresholdOption = None,
    check: Annotated[bool, Option("--check", help="Check the settings, and stop.")] = False,
    test: Annotated[
        bool, Option("--test", help="As --check, and send a test alert to each notify address.")
    ] = False,
) -> None:
    """Watch cameras or recordings, and report what changes and stays changed."""
    from scd_edge.inference.backends.base import threads_for_each
    from scd_edge.io.images import read_unscaled
    from scd_edge.io.settings import read_recipe
    from scd_edge.monitor.models import open_detector
    from scd_edge.service.config import Site
    from scd_edge.service.site import CameraSpec, Service, check_site

    log_in_background()
    for_all = {
        "dwell": dwell,
        "min_area": min_area,
        "reference": reference,
        "labels": labels,
        "fps": fps,
        "interval": interval,
        "date_order": date_order,
        "files": files,
    }
    site = read_recipe(
        Site,
        config,
        defaults=for_all,
        model=model,
        backend=backend,
        threshold=threshold,
        state=state,
        notify=notify or None,
        mqtt={"url": mqtt},
        webhook={"url": webhook},
        web={"listen": listen, "token": os.environ.get("SCD_TOKEN") or None},
    )
    overrides = {key: getattr(site.defaults, key) for key in for_all if for_all[key] is not None}
    cameras = [(name, c.model_copy(update=overrides)) for name, c in _cameras(site, camera or [])]
    if reference and len(cameras) > 1:
        raise InputError("--reference shows one place; give each camera its own in a --config file")
    save_video = _video_path([settings for _, settings in cameras], save_video)
    sources = _open_sources(cameras, every_frame=bool(save_video), is_service=bool(config))
    check_site(site, [source for source, _ in sources])
    # Each camera decodes one frame while it analyses another.
    threads = threads_for_each(site.model, jobs=2 * len(sources))
    detector = open_detector(site.model, site.backend, site.threshold, threads)
    for photo in (settings.reference for _, settings in cameras if settings.reference):
        read_unscaled(photo, detector.spec.working_side)  # so that a bad one is refused now
    if check or test:
        log.info("the settings are valid, for %s", ", ".join(source.name for source, _ in sources))
        if test:
            from scd_edge.service.receivers.notify import send_tests

            raise Exit(0 if send_tests(site.notify, site.name) else 2)
        return

    with Service(site, _stop_on_signal()) as service:
        specs = [
            CameraSpec(*each, bool(name)) for each, (name, _) in zip(sources, cameras, strict=True)
        ]
        service.prepare(specs, detector, save_video, reset)
        announce(detector)
        for source, settings in sources:
            log.info("watching %s for changes that stay %g s", source.name, settings.dwell)
        service.run()
    for loop in service.loops:
        log.info("%s", loop.summary())
    if save_video and save_video.exists():
        log.info("annotated video: %s", save_video)
    if service.has_failed or any(source.counts["skipped"] for source, _ in sources):
        raise Exit(2)


def _cameras(site: "Site", options: list[str]) -> list[tuple[str, "CameraSettings"]]:
    """Those of --camera, where a name alone picks one from the config file; else all in that."""
    from scd_edge.io.sources import is_path
    from scd_edge.service.config import CameraSettings

    cameras = [] if options else list(site.cameras.items())
    for text in options:
        named = None if is_path(text) else re.fullmatch(r"([\w-]{1,64})=(.*)", text, re.ASCII)
        name, source = named.groups() if named else ("", text)
        settings = CameraSettings.model_validate(source)
        if text in site.cameras:
            name, settings = text, site.cameras[text]
        elif name in site.cameras:  # another source for that camera, which keeps its masks
            own_login = {"user": None, "password": None} if settings.address_has_login else {}
            settings = site.cameras[name].model_copy(update={"source": settings.source} | own_login)
        elif site.cameras and re.fullmatch(r"(?!demo$)[A-Za-z][\w-]*", text) and not is_path(text):
            raise InputError(f"there is no camera {text}; choose from {', '.join(site.cameras)}")
        cameras.append((name, settings))
    if not cameras:
        raise InputError("there is no camera to watch; give --camera, or --config with `cameras:`")
    return [(name, site.with_defaults(settings)) for name, settings in cameras]


def _video_path(cameras: list["CameraSettings"], path: Path | None) -> Path | None:
    from scd_edge.io.sources import is_path

    if len(cameras) > 1:
        if path:
            raise InputError("--save-video holds one camera's video; give one --camera with it")
        return None
    source = cameras[0].source.get_secret_value()
    if path and path.exists() and is_path(source) and path.samefile(source):
        raise InputError(f"--save-video would overwrite {source}; choose another name")
    return path or (DEMO_VIDEO if source == "demo" else None)


def _open_sources(
    cameras: list[tuple[str, "CameraSettings"]], every_frame: bool, is_service: bool
) -> list[tuple["Source", "CameraSettings"]]:
    from scd_edge.io.sources import open_source
    from scd_edge.io.sources.device import DeviceCamera

    sources = [
        (open_source(settings.source.get_secret_value(), settings, name, every_frame), settings)
        for name, settings in cameras
    ]
    # Someone trying out one webcam wants to hear now. A site waits for its cameras to come.
    if len(sources) == 1 and not is_service and isinstance(sources[0][0], DeviceCamera):
        sources[0][0].require_present()
    return sources


def _stop_on_signal() -> Event:
    """The first Ctrl-C or SIGTERM ends the run between frames; a second ends it at once."""
    stop = Event()

    def request_stop(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, request_stop)
    return stop
