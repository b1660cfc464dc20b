"""Pictures, grids and references as bytes. Stores and saved monitors hold these."""

import io
from collections.abc import Iterable
from dataclasses import astuple
from typing import Any

import numpy as np

from scd_edge.errors import InputError
from scd_edge.io.depth import Levels
from scd_edge.io.images import encoded
from scd_edge.monitor.cells import resampled
from scd_edge.monitor.jpeg import REFERENCE_QUALITY, decoded, from_jpeg, to_jpeg
from scd_edge.monitor.references import Background, Look


def pack_cells(cells: np.ndarray) -> bytes | None:
    """A PNG, or None if no cell is set."""
    return encoded(cells * np.uint8(255), ".png") if cells.any() else None


def unpack_cells(content: bytes | None, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """On a grid of this shape, whichever they were stored on."""
    cells = np.zeros((1, 1), bool) if content is None else decoded(content) > 0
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
    """`donors` names, for each reference and cell, a reference that shows the cell."""
    shows = np.stack([look.cells for look in background.looks])
    numbers = np.arange(len(shows))[:, None, None]
    arrays: dict[str, Any] = {
        "donors": np.where(shows, numbers, shows.argmax(0)).astype(np.uint8),
        "known": shows.any(0),
        "blanked": background.redacted,
        "sharpness": background.sharpness,
    }
    for index, look in enumerate(background.looks):
        arrays[f"picture{index}"] = pack_picture(look.picture)
    for index, look in enumerate(background.dismissed):
        arrays[f"dismissed{index}"] = pack_picture(look.picture)
        arrays[f"dismissed_cells{index}"] = look.cells
    for index, preset in enumerate(background.presets):
        arrays[f"preset{index}"] = np.frombuffer(pack_background(preset), np.uint8)
    if background.levels:
        arrays["levels"] = np.array(astuple(background.levels))
    return pack_arrays(arrays | ({"photo": background.photo} if background.photo else {}))


def unpack_background(content: bytes) -> Background:
    arrays = unpack_arrays(content)

    def numbered(name: str) -> list[np.ndarray]:
        return [arrays[key] for index in range(len(arrays)) if (key := f"{name}{index}") in arrays]

    def looks(name: str, cells: Iterable[np.ndarray]) -> tuple[Look, ...]:
        return tuple(map(Look, map(unpack_picture, numbered(name)), cells))

    shows = (arrays["known"] & (donors == index) for index, donors in enumerate(arrays["donors"]))
    return Background(
        looks=looks("picture", shows),
        dismissed=looks("dismissed", numbered("dismissed_cells")),
        sharpness=float(arrays["sharpness"]),
        redacted=arrays["blanked"],
        levels=Levels(*arrays["levels"].tolist()) if "levels" in arrays else None,
        photo=str(arrays["photo"]) if "photo" in arrays else None,
        presets=tuple(unpack_background(preset.tobytes()) for preset in numbered("preset")),
    )


def pack_picture(rgb: np.ndarray) -> np.ndarray:
    return np.frombuffer(to_jpeg(rgb, REFERENCE_QUALITY), np.uint8)


def unpack_picture(packed: np.ndarray) -> np.ndarray:
    return from_jpeg(packed.tobytes())
