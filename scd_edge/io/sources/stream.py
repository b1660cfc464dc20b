"""A network camera, read with PyAV: RTSP, or MJPEG or snapshots over HTTP."""

import errno
import re
import ssl
from collections.abc import Generator, Iterator
from functools import partial
from itertools import chain
from urllib.parse import urlsplit

import av

from scd_edge.io.sources.decoding import Decoder, open_input
from scd_edge.io.sources.hardware import find_hardware
from scd_edge.io.sources.jpegs import START, JpegDecoder, JpegSplitter
from scd_edge.io.sources.live import (
    READ_TIMEOUT_S,
    ConnectionLostError,
    LiveSource,
    Picture,
    refuse_size,
)
from scd_edge.io.sources.settings import SourceSettings
from scd_edge.io.sources.verified import VerifiedDecoder

OPTIONS = {
    # No "file": a playlist from the network must not read this machine's disk.
    "protocol_whitelist": "rtsp,rtsps,rtp,srtp,udp,tcp,tls,http,https,httpproxy",
    "allowed_media_types": "video",
    # The frame rate is of no use to us, and FFmpeg would buffer seconds of video to guess it.
    "fpsprobesize": "0",
    "analyzeduration": "500000",
}
AS_BYTES = {"raw_packet_size": "65536"}  # at most: FFmpeg passes on whatever has come
# All that may come before the first JPEG: a boundary and a part's headers, if there are any.
HEADERS = re.compile(rb"[\t\r\n -~]*")
MAX_HEADER_BYTES = 4096
# FFmpeg gives a refused certificate no error of its own.
MAYBE_UNTRUSTED = (
    "its certificate is not trusted, or the connection broke; for a camera that signs its own, "
    "set `certificate` or `check_certificate` in a config file"
)
KNOWS_SHA_256 = av.library_versions["libavformat"] >= (63,)
NO_SHA_256 = (
    f". If they are right, set the camera's digest algorithm to MD5: PyAV {av.__version__} cannot "
    "log in with SHA-256, which takes PyAV 19.2 and Python 3.11"
)


class NetworkCamera(LiveSource):
    def __init__(self, name: str, fps: float, url: str, settings: SourceSettings) -> None:
        super().__init__(name, fps)
        # Both are stated: FFmpeg's default changed in 9, and PyAV's seeks Red Hat's certificates.
        trusted = settings.certificate or ssl.get_default_verify_paths().cafile
        self._options = OPTIONS | {
            "rtsp_transport": settings.transport,
            "tls_verify": str(int(settings.check_certificate)),
            **({"ca_file": str(trusted)} if trusted else {}),
        }
        self._url, self._may_use_hardware = url, settings.decoder == "auto"
        self._is_checked = settings.check_certificate and url.startswith(("https", "rtsps"))
        self._is_http, self._sent_other_than_jpeg = url.startswith("http"), False
        self.snapshot_fps = settings.fps if self._is_http else None

    def connect(self) -> Generator[Picture | None, None, None]:
        try:
            may_be_jpeg = self._is_http and not self._sent_other_than_jpeg
            self._sent_other_than_jpeg = False
            if may_be_jpeg and (yield from self._jpegs()):
                return
            with open_input(self._url, self._options, READ_TIMEOUT_S) as container:
                for picture in live_pictures(container, self, self._may_use_hardware):
                    self._sent_other_than_jpeg |= picture is not None
                    yield picture
        except av.FFmpegError as error:
            raise ConnectionLostError(self._explained(error)) from None

    def _jpegs(self) -> Generator[Picture | None, None, bool]:
        """Return False, at once, if it sends something else."""
        with open_input(self._url, self._options | AS_BYTES, READ_TIMEOUT_S, "data") as response:
            chunks = _chunks(response)
            if not (first := _start_of_jpegs(chunks)):
                return False
            splitter, decoder = JpegSplitter(), JpegDecoder(self)
            for chunk in chain([first], chunks):
                if not (jpegs := splitter.add(chunk)):
                    yield None
                yield from (partial(decoder.pixels, jpeg) for jpeg in jpegs)
            yield from (partial(decoder.pixels, jpeg) for jpeg in splitter.rest())
        return True

    def _explained(self, error: av.FFmpegError) -> str:
        if isinstance(error, av.error.ExitError):
            return f"it sent nothing for {READ_TIMEOUT_S:g} s"
        if isinstance(error, av.error.HTTPUnauthorizedError):
            if urlsplit(self._url).username is None:
                return "it asks for a login (401); set `user` and `password` in a config file"
            remedy = "check the user and password" + ("" if KNOWS_SHA_256 else NO_SHA_256)
            return f"it refused the login (401); {remedy}"
        if isinstance(error, av.error.HTTPForbiddenError):
            return "it forbids access (403); check that this user may view it and is not locked out"
        if isinstance(error, av.error.HTTPNotFoundError):
            return "it has no such stream (404); check the path in its address"
        if self._is_checked and error.errno == errno.EIO:
            return MAYBE_UNTRUSTED
        return str(error.strerror)


def live_pictures(
    container: av.container.InputContainer, source: LiveSource, may_use_hardware: bool = False
) -> Iterator[Picture | None]:
    if not container.streams.video:
        raise ConnectionLostError("it sends no video")
    stream = container.streams.video[0]
    if stream.codec_context is None:
        raise ConnectionLostError("FFmpeg cannot decode its video; set the camera to H.264")
    decoder = Decoder(stream, source.note_damage, refuse_size)
    hardware = find_hardware(decoder.codec) if may_use_hardware else None
    with VerifiedDecoder(decoder, hardware, source) as verified:
        for packet in container.demux():
            if packet.stream is not stream:
                yield None
                continue
            yield verified.add(packet, may_wait=source.note_packet(packet, decoder))


def _chunks(response: av.container.InputContainer) -> Iterator[bytes]:
    try:
        yield from map(bytes, response.demux())
    except av.FFmpegError as error:
        if error.errno != errno.EIO:  # which is how a reply of no stated length ends
            raise


def _start_of_jpegs(chunks: Iterator[bytes]) -> bytes | None:
    """What has been read by the time that the first JPEG begins, or None if none is coming."""
    read = b""
    for chunk in chunks:
        read += chunk
        body = HEADERS.sub(b"", read, count=1)
        if body.startswith(START):
            return read
        if len(body) >= len(START) or len(read) > MAX_HEADER_BYTES:
            break
    return None
