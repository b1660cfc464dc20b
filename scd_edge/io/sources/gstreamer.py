"""A GStreamer pipeline or a Jetson's CSI camera, run by the system's own gst-launch-1.0.

A process of its own works with any build of OpenCV, and can be killed when it hangs.
"""

import re
import shlex
import shutil
import socket
import subprocess
from collections.abc import Generator

import av

from scd_edge.errors import InputError
from scd_edge.io.sources.live import READ_TIMEOUT_S, ConnectionLostError, LiveSource, Picture
from scd_edge.io.sources.stream import live_pictures

LAUNCHER = "gst-launch-1.0"
# y4menc may write out the padding of rows, so pictures are scaled to a size that has none.
UNPADDED = "video/x-raw,format=I420,width=[8,32768,8],height=[2,32768,2]"
RAW_VIDEO_TO = f"! videoconvert ! videoscale ! {UNPADDED} ! y4menc ! fdsink"


def csi_pipeline(sensor: int) -> str:
    return (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width=1280,height=720 "
        "! nvvidconv ! video/x-raw,format=I420"
    )


class Pipeline(LiveSource):
    def __init__(self, name: str, fps: float, pipeline: str) -> None:
        super().__init__(name, fps)
        if not shutil.which(LAUNCHER):
            raise InputError(
                f"{name} needs {LAUNCHER}; install gstreamer1.0-tools and gstreamer1.0-plugins-good"
            )
        try:
            # Pipelines copied from OpenCV programs end in its sink.
            self._words = shlex.split(re.sub(r"!\s*appsink\b[^!]*$", "", pipeline))
        except ValueError:
            raise InputError(f"the pipeline of {name} has an open quotation; close it") from None

    def connect(self) -> Generator[Picture, None, None]:
        # Not its stdout, on which NVIDIA's elements chatter.
        ours, theirs = socket.socketpair()
        ours.settimeout(2 * READ_TIMEOUT_S)
        command = [LAUNCHER, "-q", *self._words, *RAW_VIDEO_TO.split(), f"fd={theirs.fileno()}"]
        quiet = subprocess.DEVNULL  # its messages repeat the pipeline, passwords and all
        with ours, theirs:
            process = subprocess.Popen(
                command, stdin=quiet, stdout=quiet, stderr=quiet, pass_fds=[theirs.fileno()]
            )
            theirs.close()
            try:
                with av.open(_Reader(ours), "r", "yuv4mpegpipe") as container:
                    yield from live_pictures(container, self)
            except av.FFmpegError:
                raise ConnectionLostError(f"it gives no video; try it in {LAUNCHER}") from None
            finally:
                process.kill()
                process.wait()


class _Reader:
    """Silence reads as the end of the stream."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def read(self, size: int) -> bytes:
        try:
            return self._connection.recv(size)
        except TimeoutError:
            return b""
