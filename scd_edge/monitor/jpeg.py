"""Pictures that are kept, in memory or on disk."""

import cv2
import numpy as np

from scd_edge.errors import InputError
from scd_edge.io.images import encoded

# A reference is encoded again from its picture, which must lose next to nothing.
REFERENCE_QUALITY = 95


def to_jpeg(rgb: np.ndarray, quality: int = 80) -> bytes:
    return encoded(rgb, ".jpg", quality)


def from_jpeg(content: bytes) -> np.ndarray:
    return cv2.cvtColor(decoded(content, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


class KeptPicture:
    """While it is put away, it takes about a sixth of the memory."""

    def __init__(self, rgb: np.ndarray) -> None:
        self._rgb: np.ndarray | None = rgb
        self._jpeg = b""

    @property
    def rgb(self) -> np.ndarray:
        return from_jpeg(self._jpeg) if self._rgb is None else self._rgb

    def take_out(self) -> np.ndarray:
        self._rgb = self.rgb
        return self._rgb

    def put_away(self) -> None:
        self._jpeg, self._rgb = self._jpeg or to_jpeg(self.rgb, REFERENCE_QUALITY), None


def decoded(content: bytes, mode: int = cv2.IMREAD_GRAYSCALE) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), mode) if content else None
    if pixels is None:
        raise InputError("a stored picture is damaged; it cannot be shown")
    return pixels
