"""Short H.264 clips that browsers play."""

import io
import struct
import threading
import zlib
from collections.abc import Iterable
from fractions import Fraction

import av
import numpy as np

from scd_edge.io.images import resize, size_of
from scd_edge.monitor.areas import redacted
from scd_edge.monitor.settings import Areas

MILLISECONDS = Fraction(1, 1000)
# With no frames in hand, the encoder needs little memory.
OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "crf": "26", "threads": "1"}
OPTIONS["x264-params"] = "cabac=1:deblock=1"  # a far smaller file, in no more time
SEAL = struct.Struct(">I4sI")
# A light that goes out can raise an event in every camera at once.
_one_at_a_time = threading.Lock()


def to_clip(frames: Iterable[tuple[float, np.ndarray]]) -> bytes:
    """Each RGB picture comes with the second at which it is shown. There must be at least one."""
    content = io.BytesIO()
    with _one_at_a_time, av.open(content, "w", "mp4") as container:
        stream = container.add_stream("h264", options=OPTIONS)
        codec = stream.codec_context
        stream.time_base = codec.time_base = MILLISECONDS
        for index, (time_s, rgb) in enumerate(frames):
            if index == 0:
                codec.width, codec.height = even_size(rgb)
            fitted = resize(rgb, (codec.width, codec.height))
            container.mux(stream.encode(video_frame(fitted, time_s)))
        container.mux(stream.encode(None))
    return content.getvalue() + _seal(content.getvalue())


def even_size(rgb: np.ndarray) -> tuple[int, int]:
    """H.264's usual colour format needs even sides."""
    width, height = size_of(rgb)
    return width + width % 2, height + height % 2


def video_frame(rgb: np.ndarray, time_s: float) -> av.VideoFrame:
    frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
    frame.pts, frame.time_base = round(time_s * 1000), MILLISECONDS
    return frame


def redacted_clip(content: bytes, areas: Areas) -> bytes | None:
    """None for one that is damaged, and so cannot be vouched for."""
    if content[-SEAL.size :] != _seal(content[: -SEAL.size]):
        return None
    with av.open(io.BytesIO(content), "r", "mp4") as clip:
        frames = ((f.time or 0, f.to_ndarray(format="rgb24")) for f in clip.decode(video=0))
        return to_clip((time_s, redacted(rgb, areas)) for time_s, rgb in frames)


def _seal(content: bytes) -> bytes:
    """A checksum, in a box that players skip. A damaged header can crash the decoder."""
    return SEAL.pack(SEAL.size, b"free", zlib.crc32(content))
