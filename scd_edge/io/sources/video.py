"""A video file, read with PyAV."""

import logging
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import av

from scd_edge.errors import InputError
from scd_edge.io.cpu import usable_cores
from scd_edge.io.files import existing_file
from scd_edge.io.sources.base import TOO_LARGE, Frame, Source
from scd_edge.io.sources.decoding import Decoder, is_too_large, open_input
from scd_edge.io.sources.pace import turn_of
from scd_edge.io.sources.reels import PacketReel
from scd_edge.io.sources.skimming import Skimmer, Skipped

log = logging.getLogger(__name__)

# These state their length in a header, so a file that falls short of it has lost its end.
FORMATS_WITH_LENGTH = {"mp4", "matroska", "avi"}
LENGTH_TOLERANCE_S = 1.0
HDR_CURVES = (16, 18)  # PQ and HLG, as ITU-T H.273 numbers them
ASSUMED_FPS = 25
MAX_REORDERED_FRAMES = 16
MOST_THREADS = 4
FILES_ONLY = {"protocol_whitelist": "file"}  # a playlist in disguise must not reach the network


class VideoFile(Source):
    def __init__(self, path: Path, name: str = "") -> None:
        super().__init__(name or path.stem)
        self._path = path
        self._container = _open(path)
        self._stream = self._container.streams.video[0]
        self._frame_s = 1 / float(self._stream.guessed_rate or ASSUMED_FPS)
        self._read_from_s = self._read_to_s = self._decoded_to_s = 0.0
        self._last_part_end_s = self._part_end_s = 0.0  # by the stamps, of joined recordings
        self._damaged_at_s: float | None = None
        self._offset_s: float | None = None  # from the stamps to our times
        self._recent = deque[tuple[int, float]](maxlen=MAX_REORDERED_FRAMES)  # turns and times
        self._has_opened = self._grew_too_large = False
        threads = min(MOST_THREADS, usable_cores())
        self._decoder = Decoder(self._stream, self._note_damage, self._note_too_large, threads)
        pictures = self._decoded()
        first_two = list(islice(pictures, 2))
        self._has_opened, self.decoder = True, self._decoder.in_words()
        self._pictures = chain(iter(first_two), pictures)  # iter, so that the two are let go
        if len(first_two) < 2:
            raise InputError(
                f"{path} is a single picture, or cut off at its start; give a whole video, "
                "or for two photos use: scd compare BEFORE AFTER"
            )
        if self._stream.codec_context.color_trc in HDR_CURVES:
            log.warning("%s is HDR, and is read with washed-out colours; record in SDR", path)

    def frames(self) -> Iterator[Frame]:
        time_s = -self._frame_s
        with self._container:
            for picture, skipped in self._pictures:
                next_s = time_s + self._frame_s
                if picture.time is not None:
                    # Stamps start again where recordings were joined. In an AVI they also come
                    # slightly out of order, which is no join.
                    earliest_s = time_s - MAX_REORDERED_FRAMES * self._frame_s
                    if self._offset_s is None or picture.time + self._offset_s < earliest_s:
                        if self._offset_s is not None:  # the last pictures may have been lost
                            next_s = max(next_s, self._last_part_end_s + self._offset_s)
                        self._offset_s = next_s - picture.time
                    next_s = picture.time + self._offset_s
                time_s = next_s if next_s > time_s else time_s + self._frame_s / 4
                frame = Frame(time_s, self._decoder.loader(picture))
                frames = self._in_place_of(skipped, frame) if skipped else [frame]
                time_s = frames[-1].time_s
                yield from frames
            self._report_losses()

    def sampled(self, every_s: float) -> Iterator[Frame]:
        """The first frame of each stretch of this length."""
        last, self.needed_fps = -1, 1 / every_s
        for frame in self.frames():
            if (stretch := turn_of(frame.time_s, 1 / every_s)) > last:
                last = stretch
                yield frame

    def _in_place_of(self, skipped: Skipped, first: Frame) -> list[Frame]:
        """Its first frame, and if it is still, that again at each look."""
        assert self.pace
        fps, end_s, frames = self.pace.look_fps, first.time_s + skipped.length_s, [first]
        if self.pace.needs_more_for_clips:
            first.reels = [reel := PacketReel(self._decoder, first.time_s)]
            for packet in skipped.packets:
                reel.add(packet, end_s)
        turns = range(turn_of(first.time_s, fps) + 1, turn_of(end_s - self._frame_s, fps) + 1)
        for turn in turns if skipped.is_still else ():
            frames.append(Frame(turn / fps, partial(getattr, first, "rgb")))
        return frames

    def _decoded(self) -> Iterator[tuple[av.VideoFrame, Skipped | None]]:
        decoder, codec = self._decoder, self._decoder.codec
        # An AVI's stamps are guessed, and a measurement's small steps would not show in 8 bits.
        can_skim = self._container.format.name != "avi" and codec.name in ("h264", "hevc")
        can_skim &= not (codec.pix_fmt or "").startswith("gray")
        skimmer = Skimmer(decoder, lambda: self.pace if can_skim else None)
        for part in skimmer.skim(self._packets()):
            if isinstance(part, Skipped):
                yield from ((picture, None) for picture in decoder.drain())
                yield part.picture, part
                continue
            if part.pts is not None and part.time_base:
                self._decoded_to_s = float((part.pts + (part.duration or 0)) * part.time_base)
            # A frame that others are predicted from is decoded all the same.
            codec.skip_frame = "DEFAULT" if self._is_needed(part) else "NONREF"
            yield from ((picture, None) for picture in decoder.clean_pictures(part))

    def _packets(self) -> Iterator[av.Packet]:
        try:
            # Sound counts towards the length too: it may outlast the pictures.
            for packet in self._container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None and packet.time_base:
                    start_s = float(stamp * packet.time_base)
                    end_s = start_s + float((packet.duration or 0) * packet.time_base)
                    self._read_from_s = min(self._read_from_s, start_s)  # below 0 if trimmed
                    self._read_to_s = max(self._read_to_s, end_s)
                    if packet.stream is self._stream:
                        self._note_end(end_s)
                if packet.stream is self._stream:
                    yield packet
        except av.FFmpegError:
            self._decoded_to_s = self._read_to_s
            self._note_damage()

    def _note_end(self, end_s: float) -> None:
        if end_s < self._part_end_s - MAX_REORDERED_FRAMES * self._frame_s:
            self._last_part_end_s, self._part_end_s = self._part_end_s, end_s
        self._part_end_s = max(self._part_end_s, end_s)

    def _is_needed(self, packet: av.Packet) -> bool:
        fps, offset_s, stamp = self.needed_fps, self._offset_s, packet.pts
        # An AVI's stamps are guessed, in the order of decoding.
        if not fps or offset_s is None or stamp is None or self._container.format.name == "avi":
            return True
        time_s = float(stamp * (packet.time_base or 0)) + offset_s
        turn = turn_of(time_s, fps)
        is_first = not any(turn == other and other_s < time_s for other, other_s in self._recent)
        self._recent.append((turn, time_s))
        return is_first

    def _note_damage(self) -> None:
        if self._damaged_at_s is None:
            start_s = (self._container.start_time or 0) / av.time_base
            self._damaged_at_s = (self._decoded_to_s or self._read_to_s) - start_s

    def _note_too_large(self) -> None:
        """Further into a file it may be one damaged header, so the rest is still read."""
        if not self._has_opened:
            raise _too_large(self._path)
        self._grew_too_large = True

    def _report_losses(self) -> None:
        formats = set(self._container.format.name.split(","))
        stated_s = (self._container.duration or 0) / av.time_base
        if "avi" in formats:  # FFmpeg shortens an AVI's duration to fit the file
            stated_s = float(self._stream.frames * (self._stream.time_base or 0))
        read_s = self._read_to_s - self._read_from_s
        if formats & FORMATS_WITH_LENGTH and read_s < stated_s - LENGTH_TOLERANCE_S:
            self.skip(f"{self._path} is cut off at {read_s:.1f} s of {stated_s:.1f}; copy it again")
        elif self._grew_too_large:
            self.skip(_too_large(self._path))
        elif self._damaged_at_s is not None:
            self.skip(
                f"{self._path} is damaged or cut off at {self._damaged_at_s:.1f} s, "
                "so frames were passed over; copy it again"
            )


def _open(path: Path) -> av.container.InputContainer:
    remedy = "copy it again, or give a video such as MP4, MKV or AVI"
    try:
        container = open_input(name := str(existing_file(path).absolute()), FILES_ONLY)
    except av.FFmpegError as error:
        raise InputError(f"{path} is cut off or not a video ({error.strerror}); {remedy}") from None
    # FFmpeg would play a text file as terminal output.
    if not container.streams.video or container.format.name == "tty":
        raise InputError(f"{path} holds no video; {remedy}")
    codec = container.streams.video[0].codec_context
    if codec is None:
        raise InputError(f"{path} is in a format that FFmpeg cannot decode; {remedy}")
    # FFmpeg forgets a size that its decoder has refused, so look at the header with no decoder.
    if not codec.width and path.is_file():
        with open_input(name, FILES_ONLY, probing={"codec_whitelist": "none"}) as headers:
            stated = headers.streams.video[0].codec_context
            if is_too_large(stated.width, stated.height):
                raise _too_large(path)
    return container


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} has frames of {TOO_LARGE}; scale it down first")
