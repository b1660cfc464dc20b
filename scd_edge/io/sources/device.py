"""A camera plugged into this machine, read with OpenCV."""

from collections.abc import Generator
from functools import partial

import cv2
import numpy as np

from scd_edge.errors import InputError
from scd_edge.io.sources.decoding import is_too_large
from scd_edge.io.sources.jpegs import JpegDecoder
from scd_edge.io.sources.live import ConnectionLostError, LiveSource, Picture, refuse_size

# Nearly every camera has it, and it is finer than a model needs. It must not change: many cameras
# crop differently at another size, which would no longer match the references that users keep.
DEFAULT_SIZE_WH = (640, 480)
# Uncompressed video from one camera takes most of a USB 2 bus.
MJPG = cv2.VideoWriter.fourcc(*"MJPG")


class DeviceCamera(LiveSource):
    def __init__(
        self, name: str, fps: float, device: str, size_wh: tuple[int, int] | None = None
    ) -> None:
        super().__init__(name, fps)
        self._device, self._size_wh = device, size_wh or DEFAULT_SIZE_WH
        self._opened: cv2.VideoCapture | None = None

    def require_present(self) -> None:
        self._opened = self._open()
        if not self._opened.isOpened():
            raise InputError(
                f"camera {self._device} is absent, busy or not permitted; plug it in, close other "
                "programs that use it and join the video group, or try: --camera demo"
            )

    def connect(self) -> Generator[Picture | None, None, None]:
        capture, self._opened = self._opened or self._open(), None
        try:
            if not capture.isOpened():
                raise ConnectionLostError("it is absent, busy or not permitted")
            self._choose_mode(capture)
            jpegs = JpegDecoder(self)
            while capture.grab():
                yield partial(self._retrieve, capture, jpegs)
        finally:
            capture.release()

    def _open(self) -> cv2.VideoCapture:
        return cv2.VideoCapture(int(self._device) if self._device.isdigit() else self._device)

    def _choose_mode(self, capture: cv2.VideoCapture) -> None:
        """A camera takes the nearest mode that it has. The size matters more than the format."""
        usual_format = capture.get(cv2.CAP_PROP_FOURCC)
        usual_wh = _ask_for(capture, usual_format, self._size_wh)
        size_wh = _ask_for(capture, MJPG, self._size_wh)
        if size_wh not in (self._size_wh, usual_wh):
            size_wh = _ask_for(capture, usual_format, self._size_wh)
        if is_too_large(*size_wh):
            refuse_size()
        if size_wh != self._size_wh and self._size_wh != DEFAULT_SIZE_WH:
            self.warn("it has no such resolution, and sends {}x{}".format(*size_wh))
        if capture.get(cv2.CAP_PROP_FOURCC) == MJPG:
            # OpenCV would decode a JPEG that was cut short, and fill the rest with grey.
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)

    def _retrieve(self, capture: cv2.VideoCapture, jpegs: JpegDecoder) -> np.ndarray | None:
        found, data = capture.retrieve()
        if not found:
            raise ConnectionLostError("it sent a frame that cannot be read")
        if len(data) == 1:  # one row of bytes
            return jpegs.pixels(data.tobytes())
        self.note_decoder("with OpenCV")
        return cv2.cvtColor(data, cv2.COLOR_BGR2RGB)


def _ask_for(capture: cv2.VideoCapture, fourcc: float, size_wh: tuple[int, int]) -> tuple[int, int]:
    """Return the size that the camera then has."""
    sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
    for setting, value in zip((cv2.CAP_PROP_FOURCC, *sides), (fourcc, *size_wh), strict=True):
        capture.set(setting, value)
    return int(capture.get(sides[0])), int(capture.get(sides[1]))
