"""Decoding a live stream in hardware, without trusting the hardware.

A hardware decoder conceals damage and does not report it. So its picture is used only while it
looks like the last one that the software decoder found clean. Anything new, be it a person or a
smear, is decoded again in software from the last key frame. In a quiet scene software does little.
"""

from typing import NamedTuple

import av
import cv2
import numpy as np

from scd_edge.io.images import resize
from scd_edge.io.sources.decoding import Decoder
from scd_edge.io.sources.hardware import PLANAR_FORMATS, Hardware, HardwareError
from scd_edge.io.sources.live import LiveSource, Picture

# Pictures are alike if at most this share of their thumbnails differs by more than this many
# levels. That leaves room for noise, and for the seconds of a clock in the corner.
ALIKE_SHARE, ALIKE_LEVELS = 0.001, 8
THUMBNAIL_WH = (320, 270)
# Below this, fetching and comparing pictures costs about as much as decoding them.
LEAST_PIXELS_FOR_HARDWARE = 1280 * 720
MAX_WAITING_PACKETS = 250  # bounds the memory, and the time that software needs to catch up
# Hardware that has given no picture for so many packets is first bypassed, then given up.
LATE_PACKETS, DEAD_PACKETS = 15, 250
MAX_UNCHECKED_PICTURES = 50  # in a row, in case the hardware is stuck on an old scene


class _Clean(NamedTuple):
    picture: av.VideoFrame
    thumbnail: np.ndarray


class VerifiedDecoder:
    """With no hardware, or once that has failed, software decodes all that may not wait."""

    def __init__(self, software: Decoder, kind: type[Hardware] | None, source: LiveSource) -> None:
        self._software, self._kind, self._source = software, kind, source
        self._hardware: Hardware | None = None
        self._size_wh = (0, 0)  # of the last picture from software
        self._clean: _Clean | None = None
        self._waiting: list[av.Packet] = []  # what software has yet to decode
        self._has_skipped = self._has_used_hardware = False
        self._packets_since_picture = self._unchecked_pictures = 0

    def __enter__(self) -> "VerifiedDecoder":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_hardware()

    def add(self, packet: av.Packet, may_wait: bool = False) -> Picture | None:
        """A packet that waits is dropped at the next key frame, unless a picture is asked for."""
        if packet.is_keyframe and self._waiting:
            self._waiting, self._has_skipped = [], True
        self._waiting.append(packet)
        try:
            self._feed_hardware(packet, may_start=not may_wait)
        except HardwareError as error:
            self._source.warn(f"{error}; decoding in software")
            self._stop_hardware()
            self._kind = None
        if len(self._waiting) < MAX_WAITING_PACKETS:
            if self._hardware:
                return self._newest_pixels
            if may_wait and not packet.is_corrupt:
                return self._software_pixels if packet.size else None
        picture = self._catch_up()
        return self._software.loader(picture) if picture else None

    def _feed_hardware(self, packet: av.Packet, may_start: bool) -> None:
        if self._hardware and self._hardware.size_wh != self._size_wh:
            self._stop_hardware()
        is_worthwhile = self._size_wh[0] * self._size_wh[1] >= LEAST_PIXELS_FOR_HARDWARE
        if self._kind and not self._hardware and may_start and is_worthwhile and packet.is_keyframe:
            self._hardware = self._kind(self._software.codec, self._size_wh, self._source.fps)
            self._packets_since_picture = 0
        if self._hardware and packet.size:
            self._packets_since_picture += 1
            if self._hardware.add(packet):
                self._packets_since_picture = 0
            if self._packets_since_picture > DEAD_PACKETS:
                raise HardwareError(f"{self._hardware.name} gives no pictures")

    def _software_pixels(self) -> np.ndarray | None:
        picture = self._catch_up()
        return self._software.loader(picture)() if picture else None

    def _newest_pixels(self) -> np.ndarray | None:
        assert self._hardware
        planes = self._hardware.take()
        if planes is None and self._has_used_hardware and not self._is_late():
            return None
        if planes is not None and (clean := self._clean_like(planes)):
            self._has_used_hardware = True
            self._unchecked_pictures += 1
            self._source.counts["hardware"] += 1
            self._source.note_decoder(self._software.in_words(f"with {self._hardware.name}"))
            picture = av.VideoFrame.from_ndarray(planes, format=clean.format.name)
            picture.colorspace, picture.color_range = clean.colorspace, clean.color_range
            return self._software.loader(picture)()
        if (newest := self._catch_up()) is None:
            return None
        self._unchecked_pictures = 0
        is_planar = newest.format.name in PLANAR_FORMATS
        is_comparable = is_planar and self._size_wh == self._hardware.size_wh
        self._clean = _Clean(newest, _thumbnail(newest.to_ndarray())) if is_comparable else None
        return self._software.loader(newest)()

    def _is_late(self) -> bool:
        return self._packets_since_picture > LATE_PACKETS

    def _clean_like(self, planes: np.ndarray) -> av.VideoFrame | None:
        if not self._clean or planes.shape[1] != self._clean.picture.width:
            return None
        if self._unchecked_pictures >= MAX_UNCHECKED_PICTURES:
            return None
        differs = cv2.absdiff(_thumbnail(planes), self._clean.thumbnail) > ALIKE_LEVELS
        return self._clean.picture if differs.mean() <= ALIKE_SHARE else None

    def _catch_up(self) -> av.VideoFrame | None:
        """The newest picture that software finds clean."""
        if self._has_skipped:
            self._software.codec.flush_buffers()
        waiting, self._waiting, self._has_skipped, newest = self._waiting, [], False, None
        for packet in waiting:
            for picture in self._software.clean_pictures(packet):
                newest, self._size_wh = picture, (picture.width, picture.height)
        if newest and not self._has_used_hardware:
            self._source.note_decoder(self._software.in_words())
        return newest

    def _stop_hardware(self) -> None:
        if self._hardware:
            self._hardware.close()
        self._hardware, self._clean, self._has_used_hardware = None, None, False


def _thumbnail(planes: np.ndarray) -> np.ndarray:
    return resize(planes, THUMBNAIL_WH)
