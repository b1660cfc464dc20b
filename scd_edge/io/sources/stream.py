"""A network camera, read with PyAV: RTSP, or MJPEG or snapshots over HTTP."""

import errno
import ssl
import time
from collections.abc import Generator, Iterator
from functools import partial

import av

from scd_edge.io.sources.decoding import Decoder, open_input
from scd_edge.io.sources.live import READ_TIMEOUT_S, ConnectionLostError, LiveSource, Picture
from scd_edge.io.sources.settings import SourceSettings

# Some cameras send a key frame only once a minute, and nothing before it can be shown.
LONGEST_WAIT_FOR_PICTURE_S = 70
OPTIONS = {
    # No "file": a playlist from the network must not read this machine's disk.
    "protocol_whitelist": "rtsp,rtsps,rtp,srtp,udp,tcp,tls,http,https,httpproxy",
    "allowed_media_types": "video",
    # The frame rate is of no use to us, and FFmpeg would buffer seconds of video to guess it.
    "fpsprobesize": "0",
    "analyzeduration": "500000",
}
# FFmpeg gives a refused certificate no error of its own.
MAYBE_UNTRUSTED = (
    "its certificate is not trusted, or the connection broke; for a camera that signs its own, "
    "set `certificate` or `check_certificate` in a config file"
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
        self._url = url
        self._is_checked = settings.check_certificate and url.startswith(("https", "rtsps"))
        self.snapshot_fps = settings.fps if url.startswith("http") else None

    def connect(self) -> Generator[Picture, None, None]:
        try:
            with open_input(self._url, self._options, READ_TIMEOUT_S) as container:
                yield from live_pictures(container, self)
        except av.error.ExitError:
            raise ConnectionLostError(f"it sent nothing for {READ_TIMEOUT_S:g} s") from None
        except av.FFmpegError as error:
            is_suspect = self._is_checked and error.errno == errno.EIO
            raise ConnectionLostError(MAYBE_UNTRUSTED if is_suspect else error.strerror) from None


def live_pictures(container: av.container.InputContainer, source: LiveSource) -> Iterator[Picture]:
    if not container.streams.video:
        raise ConnectionLostError("it sends no video")
    stream, pictured_s = container.streams.video[0], time.monotonic()
    if stream.codec_context is None:
        raise ConnectionLostError("FFmpeg cannot decode its video; set the camera to H.264")

    def packets() -> Iterator[av.Packet]:
        for packet in container.demux():
            if time.monotonic() - pictured_s > LONGEST_WAIT_FOR_PICTURE_S:
                raise ConnectionLostError("it sends no whole picture")
            if packet.stream is stream:
                yield packet

    decoder = Decoder(stream, on_damage=lambda: source.counts.update(damaged=1))
    for picture in decoder.clean_pictures(packets()):
        pictured_s = time.monotonic()
        yield partial(decoder.upright_rgb, picture)
