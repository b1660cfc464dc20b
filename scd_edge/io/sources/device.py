"""A camera plugged into this machine, read with OpenCV."""

from collections.abc import Generator
from functools import partial

import cv2
import numpy as np

from scd_edge.errors import InputError
from scd_edge.io.sources.live import ConnectionLostError, LiveSource, Picture


class DeviceCamera(LiveSource):
    def __init__(self, name: str, fps: float, device: str) -> None:
        super().__init__(name, fps)
        self._device = device
        self._opened: cv2.VideoCapture | None = None

    def require_present(self) -> None:
        self._opened = self._open()
        if not self._opened.isOpened():
            raise InputError(
                f"camera {self._device} is absent, busy or not permitted; plug it in, close other "
                "programs that use it and join the video group, or try: --camera demo"
            )

    def connect(self) -> Generator[Picture, None, None]:
        capture, self._opened = self._opened or self._open(), None
        try:
            if not capture.isOpened():
                raise ConnectionLostError("it is absent, busy or not permitted")
            while capture.grab():
                yield partial(_retrieve, capture)
        finally:
            capture.release()

    def _open(self) -> cv2.VideoCapture:
        return cv2.VideoCapture(int(self._device) if self._device.isdigit() else self._device)


def _retrieve(capture: cv2.VideoCapture) -> np.ndarray:
    found, bgr = capture.retrieve()
    if not found:
        raise ConnectionLostError("it sent a frame that cannot be read")
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
