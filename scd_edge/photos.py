"""Comparing photos on disk, and saving their masks and overlays."""

from pathlib import Path

import cv2
import numpy as np

from scd_edge.change import Change
from scd_edge.detector import Detector
from scd_edge.drawing import overlay
from scd_edge.errors import InputError, ShapeError
from scd_edge.files import write_whole
from scd_edge.images import read_rgb
from scd_edge.pairs import match_by_name

MASKS, OVERLAYS = "masks", "overlays"


def find_pairs(before: Path, after: Path, out: Path | None) -> tuple[list[list[Path]], list[str]]:
    """The pairs in two files or two folders, and a message for each file that has no partner."""
    for path in (before, after):
        if not path.exists():
            raise InputError(f"{path} does not exist; check the path")
        folder = (path if path.is_dir() else path.parent).resolve()
        if out and folder in ((out / MASKS).resolve(), (out / OVERLAYS).resolve()):
            raise InputError(f"the results would overwrite files in {folder}; choose another --out")
    if before.is_dir() != after.is_dir():
        raise InputError(
            f"of {before} and {after}, one is a folder; give two images or two folders"
        )
    if not before.is_dir():
        return [[before, after]], []
    matched, problems = match_by_name([before, after])
    if not matched:
        raise InputError(f"no image in {before} has one namesake in {after}; give pairs one name")
    return list(matched.values()), problems


def compare_photos(
    detector: Detector, before: Path, after: Path, out: Path | None, overlays: bool
) -> Change:
    before_rgb, after_rgb = read_rgb(before), read_rgb(after)
    try:
        change = detector.compare(before_rgb, after_rgb)
    except ShapeError as error:
        raise InputError(f"{before} and {after}: {error}") from None
    if out:
        _save(change.mask, out / MASKS / f"{after.stem}.png")
    if out and overlays:
        picture = cv2.cvtColor(overlay(after_rgb, change), cv2.COLOR_RGB2BGR)
        _save(picture, out / OVERLAYS / f"{after.stem}.jpg")
    return change


def _save(image: np.ndarray, path: Path) -> None:
    write_whole(path, cv2.imencode(path.suffix, image)[1].tobytes())
