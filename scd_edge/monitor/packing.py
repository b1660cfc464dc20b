"""Pictures, grids and references as bytes. Stores and saved monitors hold these."""

import io
from dataclasses import astuple
from typing import Any

import cv2
import numpy as np

from scd_edge.errors import InputError
from scd_edge.io.depth import Levels
from scd_edge.io.images import encoded
from scd_edge.monitor.cells import resampled
from scd_edge.monitor.references import Background

# A reference is encoded again from its picture, which must lose next to nothing.
REFERENCE_QUALITY = 95


def to_jpeg(rgb: np.ndarray, quality: int = 80) -> bytes:
    return encoded(rgb, ".jpg", quality)


def from_jpeg(content: bytes) -> np.ndarray:
    return cv2.cvtColor(_decoded(content, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def pack_cells(cells: np.ndarray) -> bytes | None:
    """A PNG, or None if no cell is set."""
    return encoded(cells * np.uint8(255), ".png") if cells.any() else None


def unpack_cells(content: bytes | None, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """On a grid of this shape, whichever they were stored on."""
    cells = np.zeros((1, 1), bool) if content is None else _decoded(content) > 0
    return resampled(cells, shape or cells.shape)


def pack_arrays(arrays: dict[str, Any]) -> bytes:
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    return content.getvalue()


def unpack_arrays(content: bytes) -> dict[str, np.ndarray]:
    """Each has a checksum, and none can hold code."""
    try:
        with np.load(io.BytesIO(content)) as arrays:
            return dict(arrays)
    except Exception:  # zipfile, zlib and NumPy each have errors of their own
        raise InputError("the saved state is damaged, or is none; start a new monitor") from None


def pack_background(background: Background) -> bytes:
    arrays = {
        f"picture{index}": np.frombuffer(to_jpeg(picture, REFERENCE_QUALITY), np.uint8)
        for index, picture in enumerate(background.pictures)
    }
    if background.levels:
        arrays["levels"] = np.array(astuple(background.levels))
    grids = {"donors": background.donors, "known": background.known, "blanked": background.redacted}
    return pack_arrays(arrays | grids | {"sharpness": background.sharpness})


def unpack_background(content: bytes) -> Background:
    arrays = unpack_arrays(content)
    donors = arrays["donors"]
    return Background(
        pictures=tuple(from_jpeg(arrays[f"picture{i}"].tobytes()) for i in range(len(donors))),
        donors=donors,
        known=arrays["known"],
        sharpness=float(arrays["sharpness"]),
        redacted=arrays["blanked"],
        levels=Levels(*arrays["levels"].tolist()) if "levels" in arrays else None,
    )


def _decoded(content: bytes, mode: int = cv2.IMREAD_GRAYSCALE) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), mode) if content else None
    if pixels is None:
        raise InputError("a stored picture is damaged; it cannot be shown")
    return pixels
