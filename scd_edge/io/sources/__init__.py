"""Where frames come from."""

import re
from pathlib import Path

from scd_edge.errors import InputError
from scd_edge.io.addresses import name_for, short_hash, split_address, with_login
from scd_edge.io.sources.base import Frame, Outage, Source
from scd_edge.io.sources.settings import SourceSettings

__all__ = ["Frame", "Outage", "Source", "is_path", "open_source"]

SCHEMES = ("rtsp", "rtsps", "http", "https")


def open_source(
    text: str, settings: SourceSettings | None = None, name: str = "", every_frame: bool = False
) -> Source:
    """Open what a camera's `source` names. With no `name`, it takes one from that.

    A live source keeps only the frames that will be analysed, unless `every_frame` is wanted.
    """
    settings = settings or SourceSettings()
    fps = max(settings.fps, 30) if every_frame else settings.fps
    if text == "demo":
        from scd_edge.io.sources.demo import DemoScene

        return DemoScene(name or "demo")
    if found := re.fullmatch(r"(?:v4l2://)?(?:([0-9]{1,3})|(/dev/(?:video|v4l/).+))", text):
        from scd_edge.io.sources.device import DeviceCamera

        own_name = f"camera{found[1]}" if found[1] else Path(found[2]).name
        return DeviceCamera(name or own_name, fps, found[1] or found[2], settings.resolution)
    csi = re.fullmatch(r"csi://([0-9])", text)
    if csi or (re.match(r"\w+(\s[^!]*)?\s!\s", text) and not is_path(text)):
        from scd_edge.io.sources.gstreamer import Pipeline, csi_pipeline

        own_name = f"csi{csi[1]}" if csi else f"pipeline-{short_hash(text)}"
        pipeline = csi_pipeline(int(csi[1]), settings.resolution) if csi else text
        return Pipeline(name or own_name, fps, pipeline)
    if re.match(r"[^:/]*=\w+://", text):
        raise InputError("a camera's name cannot be used; give up to 64 letters, digits, - and _")
    if "://" in text:
        from scd_edge.io.sources.stream import NetworkCamera

        parts = split_address(text.strip(), SCHEMES)
        password = settings.password and settings.password.get_secret_value()
        url = with_login(parts, settings.user, password or None)
        return NetworkCamera(name or name_for(parts), fps, url, settings)
    if not text:
        raise InputError("a camera is empty; give an address, a video, a folder, a number or demo")
    if re.search(r"[@?=]|//|:\\\\", text) and not is_path(text):
        # Not repeated, because it may be a mistyped address with a password in it.
        raise InputError(
            "a camera is no file and no address; start an address with rtsp or http, then ://"
        )
    if Path(text).is_dir():
        from scd_edge.io.sources.folder import open_folder

        return open_folder(Path(text), settings, name)
    from scd_edge.io.sources.video import VideoFile

    return VideoFile(Path(text), name)


def is_path(text: str) -> bool:
    """A file of that very name wins over any other reading of a source."""
    try:
        return Path(text).exists()
    except OSError:  # too long to be one
        return False
