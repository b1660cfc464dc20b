"""Cameras that send exactly the bytes that a test gives them, and ways to read them."""

import io
import socketserver
import threading
from contextlib import contextmanager, suppress
from fractions import Fraction

import av
from PIL import Image
from servers import wait_until

from scd_edge.io.sources import Frame, open_source
from scd_edge.io.sources.settings import SourceSettings

OK = b"HTTP/1.0 200 OK\r\n\r\n"


def jpeg_of(pixels, **options):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=90, **options)
    return content.getvalue()


def encode(frames, path, codec, pixel_format, given_as="rgb24", aspect=None, **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options=options)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = pixel_format
        if aspect:
            encoder.sample_aspect_ratio = Fraction(aspect)
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format=given_as)))
        container.mux(stream.encode(None))
    return path


@contextmanager
def serving(answer, hold=False):
    """Yields HOST:PORT. `answer` replies to a request's text. `hold` keeps the line open."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                while request := b"".join(iter(lambda: self.rfile.readline().rstrip(), b"")):
                    self.wfile.write(answer(request.decode()))
                    if not hold:
                        return

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@contextmanager
def reading(text, **settings):
    """Yields a live source, and a list to which its frames' pixels are added as they come."""
    source, seen = open_source(text, SourceSettings(**settings), "yard"), []

    def collect():
        seen.extend(frame.rgb for frame in source.frames() if isinstance(frame, Frame))

    threading.Thread(target=collect, daemon=True).start()
    try:
        yield source, seen
    finally:
        source.close()
        source.wait_until_closed(0)


def first_picture(text, **settings):
    with reading(text, **settings) as (_, seen):
        return wait_until(lambda: seen)[0]


def complaint(caplog, text, **settings):
    """The first warning about a source that gives no picture."""
    caplog.clear()
    with reading(text, **settings) as (_, seen):
        wait_until(lambda: "trying again" in caplog.text or seen)
    assert not seen
    return caplog.text
