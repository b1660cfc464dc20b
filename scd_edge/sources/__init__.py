"""Where frames come from."""

import re
from pathlib import Path

from scd_edge.errors import InputError
from scd_edge.sources.base import Frame, Source

__all__ = ["Frame", "Source", "open_source"]


def open_source(camera: str, interval_s: float = 1.0) -> Source:
    """Open what `--camera` names: demo, a device's number or path, a folder or a video file."""
    if camera == "demo":
        from scd_edge.sources.demo import DemoScene

        return DemoScene()
    if re.fullmatch(r"[0-9]{1,3}|/dev/(video|v4l/).+", camera):
        from scd_edge.sources.device import DeviceCamera

        return DeviceCamera(camera)
    if address := re.match(r"([a-z][a-z0-9+]*)://", camera, re.IGNORECASE):
        # Only the scheme is repeated, because the rest may hold a password.
        raise InputError(
            f"{address[1]}:// sources are not supported; "
            "give a video file, a folder of frames or a camera's number"
        )
    if not camera:
        raise InputError("--camera is empty; give a video file, a folder, a number or demo")
    if Path(camera).is_dir():
        from scd_edge.sources.folder import FrameFolder

        return FrameFolder(Path(camera), interval_s)
    from scd_edge.sources.video import VideoFile

    return VideoFile(Path(camera))
