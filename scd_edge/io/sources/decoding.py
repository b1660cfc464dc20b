"""Packets to upright, undamaged pictures, for files and streams alike."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

# Before PyAV 19, which has no such option, a title that is not UTF-8 stops a video from opening.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)


def open_input(
    name: str, options: dict[str, str], timeout_s: float | None = None
) -> av.container.InputContainer:
    return av.open(name, "r", container_options=options, timeout=timeout_s, **_ANY_METADATA)


class Decoder:
    def __init__(
        self, stream: av.VideoStream, on_damage: Callable[[], None], threads: int = 1
    ) -> None:
        """Each thread after the first holds the pictures back by one."""
        self._stream, self._on_damage = stream, on_damage
        self._reformatter = VideoReformatter()  # setting one up costs more than a frame
        # With a thread for each slice, FFmpeg's H.264 decoder stops reporting damage.
        stream.codec_context.thread_type = "FRAME"
        stream.codec_context.thread_count = (
            threads if stream.codec_context.name in ("h264", "hevc") else 1
        )
        if stream.codec_context.name == "mjpeg":
            stream.codec_context.options = {"err_detect": "explode"}  # or it fills in the gaps

    def clean_pictures(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        """A smeared picture looks like a change, so after damage wait for a key frame."""
        smeared = awaits_key_packet = False
        for packet in packets:
            # A key frame still in the decoder comes from before a broken packet, and mends nothing.
            awaits_key_packet = packet.is_corrupt or (awaits_key_packet and not packet.is_keyframe)
            try:
                pictures = self._stream.decode(packet)
                damaged = packet.is_corrupt or any(picture.is_corrupt for picture in pictures)
            except av.FFmpegError:
                pictures, damaged = [], True
            if damaged:
                smeared = True
                self._on_damage()
                continue
            for picture in pictures:
                smeared = smeared and (awaits_key_packet or not picture.key_frame)
                if not smeared:
                    yield picture

    def upright_rgb(self, picture: av.VideoFrame) -> np.ndarray:
        rgb = self._reformatter.reformat(picture, format="rgb24").to_ndarray()
        return np.ascontiguousarray(np.rot90(rgb, round(picture.rotation / 90)))
