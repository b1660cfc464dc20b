"""Pictures, grids and references as the bytes that a store keeps."""

import io

import cv2
import numpy as np

from scd_edge.io.images import encoded
from scd_edge.monitor.references import Memory

# A reference is encoded again from its picture, which must lose next to nothing.
REFERENCE_QUALITY = 95


def to_jpeg(rgb: np.ndarray, quality: int = 80) -> bytes:
    return encoded(rgb, ".jpg", quality)


def from_jpeg(content: bytes) -> np.ndarray:
    bgr = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    return cv2.cvtColor(np.asarray(bgr), cv2.COLOR_BGR2RGB)


def pack_cells(cells: np.ndarray) -> bytes | None:
    """A PNG, or None if no cell is set."""
    return cv2.imencode(".png", cells * np.uint8(255))[1].tobytes() if cells.any() else None


def unpack_cells(content: bytes | None, shape: tuple[int, ...]) -> np.ndarray:
    """On a grid of this shape, whichever they were stored on."""
    if content is None:
        return np.zeros(shape[:2], bool)
    cells = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)
    return cv2.resize(np.asarray(cells), (shape[1], shape[0]), interpolation=cv2.INTER_AREA) > 0


def pack_memory(memory: Memory, blanked: np.ndarray) -> bytes:
    """`blanked` are the cells that a privacy mask has made black."""
    pictures = {
        f"picture{index}": np.frombuffer(to_jpeg(picture, REFERENCE_QUALITY), np.uint8)
        for index, picture in enumerate(memory.pictures)
    }
    arrays = {"donors": memory.donors, "known": memory.known, "blanked": blanked, **pictures}
    content = io.BytesIO()
    np.savez_compressed(content, sharpness=memory.sharpness, **arrays)  # type: ignore[arg-type]
    return content.getvalue()


def unpack_memory(content: bytes) -> tuple[Memory, np.ndarray]:
    with np.load(io.BytesIO(content)) as arrays:
        donors = arrays["donors"]
        pictures = tuple(from_jpeg(arrays[f"picture{i}"].tobytes()) for i in range(len(donors)))
        memory = Memory(pictures, donors, arrays["known"], float(arrays["sharpness"]))
        return memory, arrays["blanked"]
