"""NVIDIA's video decoders: a Jetson's through GStreamer, and a desktop GPU's through PyAV."""

import shutil
import subprocess
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cache
from pathlib import Path

import av
import numpy as np
from av.codec.hwaccel import HWAccel

from scd_edge.io.sources.launch import Launch

PARSERS = {"h264": "h264parse", "hevc": "h265parse"}
PLANAR_FORMATS = ("yuv420p", "yuvj420p")
NVIDIA_DRIVER = Path("/dev/nvidiactl")
JETSON_DECODER = "nvv4l2decoder drop-frame-interval={every} ! nvvidconv"
MAX_FRAME_INTERVAL = 10
SEND_WITHIN_S = 3.0


class HardwareError(Exception):
    """Software takes over, after a warning with this text."""


class Hardware(ABC):
    """Its pictures are 8-bit planar YUV 4:2:0, and may show concealed damage."""

    name: str

    def __init__(self, codec: av.VideoCodecContext, size_wh: tuple[int, int], fps: float) -> None:
        """`codec` describes the stream, and `fps` pictures a second are enough."""
        self.size_wh = size_wh

    @abstractmethod
    def add(self, packet: av.Packet) -> bool:
        """Return whether a picture has come out since the last packet."""

    @abstractmethod
    def take(self) -> np.ndarray | None:
        """The newest picture's planes, one under the other, unless it has been taken already."""

    @abstractmethod
    def close(self) -> None: ...


def find_hardware(codec: av.VideoCodecContext) -> type[Hardware] | None:
    # Both are given packets as RTSP and MPEG-TS have them. An MP4's set-up data starts with a 1.
    if codec.name not in PARSERS or (codec.extradata or b"").startswith(b"\1"):
        return None
    if codec.pix_fmt not in (*PLANAR_FORMATS, None):
        return None
    if _has_jetson_decoder():
        return JetsonDecoder
    return CudaDecoder if NVIDIA_DRIVER.exists() else None


class CudaDecoder(Hardware):
    name = "NVDEC"

    def __init__(self, codec: av.VideoCodecContext, size_wh: tuple[int, int], fps: float) -> None:
        super().__init__(codec, size_wh, fps)
        self._newest: av.VideoFrame | None = None
        self._decoder = _open_nvdec(codec)

    def add(self, packet: av.Packet) -> bool:
        # An error may be mere damage. Hardware that gives nothing else is given up in the end.
        with suppress(av.FFmpegError):
            if pictures := self._decoder.decode(packet):
                self._newest = pictures[-1]
                return True
        return False

    def take(self) -> np.ndarray | None:
        picture, self._newest = self._newest, None
        if picture is None or picture.format.name != "nv12":
            return None
        # NV12 has the two colours in turn. FFmpeg's conversion could change the range as well.
        luma, chroma = np.split(picture.to_ndarray(), [picture.height])
        return np.concatenate([luma, chroma.reshape(-1, 2).T.reshape(-1, picture.width)])

    def close(self) -> None:
        del self._decoder


class JetsonDecoder(Hardware):
    """GStreamer is given the packets, so that it never learns the camera's address or password."""

    name = "nvv4l2decoder"

    def __init__(self, codec: av.VideoCodecContext, size_wh: tuple[int, int], fps: float) -> None:
        super().__init__(codec, size_wh, fps)
        width, height = size_wh
        if width % 8 or height % 2:  # GStreamer would pad the rows
            raise HardwareError(f"{self.name} is not used for pictures of {width}x{height}")
        # Passing every picture between two processes would cost much of what hardware saves.
        every = min(max(1, int((codec.framerate or 0) / fps)), MAX_FRAME_INTERVAL)
        pipeline = (
            f"fdsrc fd=0 blocksize=65536 ! {PARSERS[codec.name]} "
            f"! {JETSON_DECODER.format(every=every)} "
            f"! video/x-raw,format=I420,width={width},height={height} ! fdsink sync=false"
        )
        self._launch = Launch(pipeline.split(), SEND_WITHIN_S)
        self._unsent = codec.extradata or b""
        self._newest: list[np.ndarray] = []
        self._has_news = False
        self._reader = threading.Thread(target=self._read, name="read decoder", daemon=True)
        self._reader.start()

    def add(self, packet: av.Packet) -> bool:
        try:
            self._launch.send(self._unsent + bytes(packet))
        except OSError:
            self.close()
            raise HardwareError(f"{self.name} has stopped{self._launch.error_text}") from None
        has_news, self._has_news, self._unsent = self._has_news, False, b""
        return has_news

    def take(self) -> np.ndarray | None:
        return self._newest.pop() if self._newest else None

    def close(self) -> None:
        self._launch.stop()

    def _read(self) -> None:
        width, height = self.size_wh
        while self._launch.fill((planes := np.empty((height * 3 // 2, width), np.uint8)).data):
            self._newest[:], self._has_news = [planes], True


def _open_nvdec(codec: av.VideoCodecContext) -> av.VideoCodecContext:
    try:
        cuda = HWAccel("cuda", allow_software_fallback=False)
        decoder = av.CodecContext.create(codec.name, "r", hwaccel=cuda)
    except av.FFmpegError as error:
        raise HardwareError(f"NVDEC cannot be opened ({error.strerror})") from None
    assert isinstance(decoder, av.VideoCodecContext)
    if not decoder.is_hwaccel:
        raise HardwareError("this PyAV was built without NVDEC")
    decoder.extradata, decoder.thread_count = codec.extradata, 1
    return decoder


@cache
def _has_jetson_decoder() -> bool:
    """DeepStream brings nvv4l2decoder to desktops too, but not nvvidconv."""
    if not (inspect := shutil.which("gst-inspect-1.0")):
        return False
    try:
        for element in ("nvvidconv", "nvv4l2decoder"):
            line = [inspect, "--exists", element]
            subprocess.run(line, capture_output=True, timeout=30, check=True)
    except subprocess.SubprocessError:
        return False
    return True
