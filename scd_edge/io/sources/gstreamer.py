"""A GStreamer pipeline, or a Jetson's CSI camera, as a source."""

import re
import shlex
import shutil
import socket
import time
from collections.abc import Generator

import av

from scd_edge.errors import InputError
from scd_edge.io.sources.decoding import is_too_large
from scd_edge.io.sources.launch import LAUNCHER, STOP_WITHIN_S, Launch
from scd_edge.io.sources.live import (
    READ_TIMEOUT_S,
    ConnectionLostError,
    LiveSource,
    Picture,
    refuse_size,
)
from scd_edge.io.sources.stream import live_pictures

# y4menc may write out the padding of rows, so pictures are scaled to a size that has none.
UNPADDED = "video/x-raw,format=I420,width=[8,32768,8],height=[2,32768,2]"
RAW_VIDEO_TO = f"! videoconvert ! videoscale ! {UNPADDED} ! y4menc ! fdsink"
CSI_SIZE_WH = (1280, 720)
CSI_FPS = 30


def csi_pipeline(sensor: int, size_wh: tuple[int, int] | None = None) -> str:
    width, height = size_wh or CSI_SIZE_WH
    return (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width={width},"
        f"height={height},framerate={CSI_FPS}/1 ! nvvidconv ! video/x-raw,format=I420"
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
        self._launch: Launch | None = None

    def connect(self) -> Generator[Picture | None, None, None]:
        launch = self._launch = Launch([*self._words, *RAW_VIDEO_TO.split()], READ_TIMEOUT_S)
        launch.output.settimeout(2 * READ_TIMEOUT_S)
        try:
            with av.open(_Reader(launch.output), "r", "yuv4mpegpipe") as container:
                yield from live_pictures(container, self)
            cause = "its pipeline ended"
        except av.FFmpegError:
            cause = "it gives no video"
        finally:
            launch.stop()
        raise ConnectionLostError(cause + (launch.error_text or f"; try it in {LAUNCHER}"))

    def note_decoder(self, decoder: str) -> None:
        super().note_decoder("in its GStreamer pipeline")

    def close(self) -> None:
        super().close()
        if self._launch:
            self._launch.interrupt()

    def wait_until_closed(self, deadline_s: float) -> None:
        """A camera needs time to shut down, and systemd kills whatever outlives us."""
        super().wait_until_closed(max(deadline_s, time.monotonic() + STOP_WITHIN_S + 1))


class _Reader:
    """Silence reads as the end of the stream."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._is_at_start = connection, True

    def read(self, size: int) -> bytes:
        try:
            data = self._connection.recv(size)
        except TimeoutError:
            return b""
        # FFmpeg would take in a whole picture before it tells the size.
        stated = self._is_at_start and re.match(rb"YUV4MPEG2[^\n]* W(\d+) H(\d+)", data)
        if stated and is_too_large(int(stated[1]), int(stated[2])):
            refuse_size()
        self._is_at_start = False
        return data
