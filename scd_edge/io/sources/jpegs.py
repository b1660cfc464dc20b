"""The JPEGs in a camera's stream, found by their own markers.

Cameras leave out or misspell the boundaries and lengths that should lie between them.
"""

import re

import av
import numpy as np

from scd_edge.io.sources.decoding import Decoder
from scd_edge.io.sources.live import ConnectionLostError, LiveSource, refuse_size

MAX_JPEG_BYTES = 64_000_000
START = b"\xff\xd8\xff"
END = b"\xff\xd9"
# Within a picture's data, FF is followed only by 00 or by a restart marker.
MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")


class JpegSplitter:
    def __init__(self) -> None:
        self._waiting = bytearray()
        self._read_to = 0  # within the JPEG that `_waiting` starts with; 0 between JPEGs

    def add(self, data: bytes) -> list[bytes]:
        """The JPEGs that these bytes complete. One with no end is complete when the next starts."""
        self._waiting += data
        jpegs = []
        while end := self._find_end():
            jpegs.append(bytes(self._waiting[:end]))
            del self._waiting[:end]
            self._read_to = 0
        if len(self._waiting) > MAX_JPEG_BYTES:
            raise ConnectionLostError(
                f"it sends a JPEG of over {MAX_JPEG_BYTES // 10**6} MB; lower its resolution"
            )
        return jpegs

    def rest(self) -> list[bytes]:
        """At the end of the stream, the JPEG that has begun, if one has."""
        return [bytes(self._waiting)] if self._read_to else []

    def _find_end(self) -> int | None:
        data = self._waiting
        if not self._read_to:
            start = data.find(START)
            del data[: start if start >= 0 else 1 - len(START)]
            if start < 0:
                return None
            self._read_to = 2
        while marker := MARKER.search(data, self._read_to):
            if marker[0] == END:
                return marker.end()
            if marker[0] == START[:2]:
                return marker.start()
            length = data[marker.end() : marker.end() + 2]
            if len(length) < 2:
                self._read_to = marker.start()
                return None
            # Segments are stepped over, for they may hold a thumbnail with markers of its own.
            self._read_to = marker.end() + int.from_bytes(length, "big")
        self._read_to = max(self._read_to, len(data) - 1)
        return None


class JpegDecoder:
    """Each JPEG stands alone, so only those that are wanted need be decoded."""

    def __init__(self, source: LiveSource) -> None:
        codec = av.CodecContext.create("mjpeg", "r")
        assert isinstance(codec, av.VideoCodecContext)
        self._source, self._decoder = source, Decoder(codec, source.note_damage, refuse_size)

    def pixels(self, jpeg: bytes) -> np.ndarray | None:
        """None if it is damaged."""
        for picture in self._decoder.clean_pictures(av.Packet(jpeg)):
            self._source.note_decoder(self._decoder.in_words())
            return self._decoder.loader(picture)()
        return None
