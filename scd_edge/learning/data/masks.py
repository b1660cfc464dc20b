"""Masks as people and data sets save them -> UNCHANGED, UNSCORED and CHANGED."""

from pathlib import Path

import numpy as np

from scd_edge.errors import InputError
from scd_edge.io.images import open_image, read_rgb, size_of

UNCHANGED, UNSCORED, CHANGED = 0, 128, 255
CDNET_SHADOW = 50


def read_mask(path: Path) -> np.ndarray:
    """Read a mask whose changes are white, 1 or a colour. Mid-grey means "not scored"."""
    rgb = read_rgb(path)
    with open_image(path) as image:
        if image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 255:
            raise InputError(f"{path} is partly transparent; save masks as white on black")
    level = rgb.max(axis=2)
    coloured = level - rgb.min(axis=2) >= 64
    level[coloured] = CHANGED
    if level.min() >= 64 and coloured.any():
        raise InputError(
            f"{path} has colours but no black; save masks as white or colours on black"
        )
    if (level == 1).any() and (level == 255).any() and np.isin(level, [0, 1, 255]).all():
        raise InputError(
            f"{path} has both 1 and 255, and either may mean changed; save masks as 255 changed, "
            "0 unchanged and 128 not scored"
        )
    if level.max() == 1:
        return level * np.uint8(CHANGED)
    # Bands, not exact values, so that a mask saved as JPEG reads the same.
    mask = np.array([UNCHANGED, UNSCORED, CHANGED], np.uint8)[np.digitize(level, [64, 192])]
    if level.any() and not (mask == CHANGED).any() and not np.isin(level, [0, UNSCORED]).all():
        raise InputError(
            f"{path} has marks but no white ones; save masks as 255 changed, 0 unchanged "
            "and 128 not scored"
        )
    return mask


def read_inverted(path: Path) -> np.ndarray:
    """Black is changed."""
    mask = read_mask(path)
    return np.where(mask == UNSCORED, mask, ~mask)


def read_not_black(*paths: Path) -> np.ndarray:
    """Any colour is a class of change, however dark. Several masks give their union."""
    marked = [read_rgb(path).max(axis=2) > 0 for path in paths]
    _require_one_size(paths, marked)
    return np.any(marked, axis=0) * np.uint8(CHANGED)


def read_coloured(path: Path) -> np.ndarray:
    """VL-CMU-CD's: a change is neither pure white nor pure black."""
    rgb = read_rgb(path)
    return ((rgb.max(axis=2) > 0) & (rgb.min(axis=2) < 255)) * np.uint8(CHANGED)


def read_cdnet(path: Path, reference: Path | None = None) -> np.ndarray:
    """A shadow is unchanged. What the reference frame itself does not show empty is unscored."""
    level = read_rgb(path)[..., 0]
    mask = np.select([level <= CDNET_SHADOW, level == 255], [UNCHANGED, CHANGED], UNSCORED)
    if reference:
        occupied = read_cdnet(reference) != UNCHANGED
        _require_one_size((reference, path), [occupied, mask])
        mask[occupied] = UNSCORED
    return mask.astype(np.uint8)


def _require_one_size(paths: tuple[Path, ...], masks: list[np.ndarray]) -> None:
    for path, mask in zip(paths, masks, strict=True):
        if mask.shape != masks[0].shape:
            raise InputError(
                f"{path} is {size_of(mask)} but {paths[0]} is {size_of(masks[0])}; "
                "save each mask at the size of its image"
            )
