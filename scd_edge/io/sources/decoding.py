"""Packets to undamaged, upright pictures with square pixels, for files and streams alike."""

import errno
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from scd_edge.io.sources.base import MAX_FRAME_PIXELS

# FFmpeg refuses a larger picture from its header, both in probing a stream and in decoding it.
SIZE_LIMIT = {"max_pixels": str(MAX_FRAME_PIXELS)}
MAX_PIXEL_ASPECT = 4  # no format comes near it, so a header that states more is wrong
ORDINARY_BITS = 10  # of colour video that is made to be looked at

# Before PyAV 19, which has no such option, a title that is not UTF-8 stops a video from opening.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)


def open_input(
    name: str,
    options: dict[str, str],
    timeout_s: float | None = None,
    form: str | None = None,
    probing: dict[str, str] = SIZE_LIMIT,
) -> av.container.InputContainer:
    """With no `form`, FFmpeg finds the format. `probing` has the options of its trial decoder."""
    return av.open(
        name,
        "r",
        format=form,
        options=probing,
        container_options=options,
        timeout=timeout_s,
        **_ANY_METADATA,
    )


def is_too_large(width: int, height: int) -> bool:
    return width * height > MAX_FRAME_PIXELS


class Decoder:
    """A smeared picture looks like a change, so after damage it gives none until a key frame."""

    def __init__(
        self,
        video: av.VideoStream | av.VideoCodecContext,
        on_damage: Callable[[], None],
        on_too_large: Callable[[], None],
        threads: int = 1,
    ) -> None:
        """Each thread after the first holds the pictures back by one."""
        self.codec = codec = video.codec_context if isinstance(video, av.VideoStream) else video
        self._on_damage, self._on_too_large = on_damage, on_too_large
        self.is_intra_only = codec.codec.intra_only
        self._is_smeared = self._awaits_key_packet = False
        self._time_base: Any = Fraction(1)
        self._rotation = 0  # a twin's pictures, or the hardware's, do not state it
        self._reformatter = VideoReformatter()  # setting one up costs more than a frame
        # A container can overrule the codec's pixel shape, which otherwise may change on the way.
        stated = video.sample_aspect_ratio
        self._pixel_aspect = None if stated == codec.sample_aspect_ratio else stated
        # With a thread for each slice, FFmpeg's H.264 decoder stops reporting damage.
        codec.thread_type = "FRAME"
        codec.thread_count = threads if codec.name in ("h264", "hevc") else 1
        strict = {"err_detect": "explode"} if codec.name == "mjpeg" else {}  # or it fills in gaps
        codec.options = {**SIZE_LIMIT, **strict}
        if is_too_large(codec.width, codec.height):
            on_too_large()

    def in_words(self, how: str = "in software") -> str:
        return f"{self.codec.name.upper().replace('H264', 'H.264')} {how}"

    def twins(self) -> Callable[[], "Decoder"]:
        """What makes further decoders for this video, even after it is closed. They are silent."""
        name, extradata = self.codec.name, self.codec.extradata
        aspect, rotation = self._pixel_aspect, self._rotation

        def twin() -> Decoder:
            codec = av.CodecContext.create(name, "r")
            assert isinstance(codec, av.VideoCodecContext)
            codec.extradata = extradata
            decoder = Decoder(codec, lambda: None, lambda: None)
            decoder._pixel_aspect, decoder._rotation = aspect, rotation
            return decoder

        return twin

    def drain(self) -> list[av.VideoFrame]:
        """The pictures that it still holds. It must go on from a key frame."""
        end = av.Packet()
        end.time_base = self._time_base  # PyAV dates pictures by the packet that brings them out
        pictures = self.clean_pictures(end)
        self.codec.flush_buffers()
        return pictures

    def clean_pictures(self, packet: av.Packet) -> list[av.VideoFrame]:
        self._time_base = packet.time_base or self._time_base
        # A key frame still in the decoder comes from before a broken packet, and mends nothing.
        self._awaits_key_packet = packet.is_corrupt or (
            self._awaits_key_packet and not packet.is_keyframe
        )
        try:
            pictures = self.codec.decode(packet)
            is_damaged = packet.is_corrupt or any(picture.is_corrupt for picture in pictures)
        except av.FFmpegError as error:
            pictures, is_damaged = [], True
            if error.errno == errno.EINVAL and not self.codec.width:  # how FFmpeg refuses a size
                self._on_too_large()
        if is_damaged:
            self._is_smeared = True
            self._on_damage()
            return []
        clean = []
        for picture in pictures:
            self._is_smeared &= self._awaits_key_packet or not picture.key_frame
            if not self._is_smeared:
                clean.append(picture)
        return clean

    def loader(self, picture: av.VideoFrame) -> partial[np.ndarray]:
        """What makes the pixels of a picture that has just been decoded."""
        aspect = float(self._pixel_aspect or self.codec.sample_aspect_ratio or 1)
        self._rotation = picture.rotation or self._rotation
        return partial(self._as_shown, picture, aspect, self._rotation)

    def _as_shown(self, picture: av.VideoFrame, aspect: float, rotation: int) -> np.ndarray:
        pixels, width = self._pixels(picture), round(picture.width * aspect)
        if width not in (0, picture.width) and max(aspect, 1 / aspect) <= MAX_PIXEL_ASPECT:
            # Widening a picture must not take it past the limit.
            scale = min(1, (MAX_FRAME_PIXELS / (width * picture.height)) ** 0.5)
            pixels = cv2.resize(pixels, (round(width * scale), round(picture.height * scale)))
        return np.ascontiguousarray(np.rot90(pixels, round(rotation / 90)))

    def _pixels(self, picture: av.VideoFrame) -> np.ndarray:
        """Measurements, as from a thermal camera, would lose nearly everything in 8 bits."""
        form = picture.format
        bits, is_grey = form.components[0].bits, len(form.components) < 3
        is_ordinary = bits <= ORDINARY_BITS and not is_grey and self.codec.codec.lossy
        if bits <= 8 or is_ordinary:
            return self._reformatter.reformat(picture, format="rgb24", threads=1).to_ndarray()
        wide = self._reformatter.reformat(picture, format="gray16le" if is_grey else "rgb48le")
        return np.right_shift(wide.to_ndarray(), max(0, 16 - bits))
