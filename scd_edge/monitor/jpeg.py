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


def decoded(content: bytes, mode: int = cv2.IMREAD_GRAYSCALE) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), mode) if content else None
    if pixels is None:
        raise InputError("a stored picture is damaged; it cannot be shown")
    return pixels
