"""A camera plugged into this machine, read with OpenCV."""

import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from scd_edge.errors import InputError
from scd_edge.sources.base import Frame, Source


class DeviceCamera(Source):
    live = True

    def __init__(self, device: str) -> None:
        self._device = device
        self.name = f"camera{device}" if device.isdigit() else Path(device).name
        self._capture = cv2.VideoCapture(int(device) if device.isdigit() else device)
        if not self._capture.isOpened():
            raise InputError(
                f"camera {device} is absent, busy or not permitted; plug it in, close other "
                "programs that use it and join the video group, or try: --camera demo"
            )

    def frames(self) -> Iterator[Frame]:
        # Unix time, advanced by the monotonic clock so that setting the date confirms nothing.
        offset_s = time.time() - time.monotonic()
        try:
            # Every frame is taken, to keep the driver's queue fresh; only those used are decoded.
            while self._capture.grab():
                yield Frame(offset_s + time.monotonic(), self._retrieve)
        finally:
            self._capture.release()
        raise self._lost()

    def _retrieve(self) -> np.ndarray:
        found, bgr = self._capture.retrieve()
        if not found:
            raise self._lost()
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)

    def _lost(self) -> InputError:
        return InputError(f"camera {self._device} stopped sending frames; check its cable")
