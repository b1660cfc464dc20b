"""One pair of photos on disk -> its verdict, mask and overlay."""

import base64
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel

from scd_edge.detection.change import Change, Verdict
from scd_edge.detection.drawing import overlay
from scd_edge.detection.regions import Region
from scd_edge.errors import InputError, ShapeError
from scd_edge.io.files import write_whole
from scd_edge.io.images import encoded, enough_memory, read_rgb, resize, size_of
from scd_edge.survey.inputs import MASKS, OVERLAYS, PhotoPair
from scd_edge.survey.positions import Position, read_position
from scd_edge.survey.progress import SavedWork
from scd_edge.survey.workers import DetectorChoice

PREVIEW_QUALITY = 75


class PairResult(BaseModel):
    verdict: Verdict = "no match"
    area: float | None = None
    regions: list[Region] = []
    aligned: bool = False
    overlap: float = 0
    position: Position | None = None
    previews: list[str] = []  # before, laid over after, and after: JPEG in base64


@dataclass(frozen=True)
class Task:
    pair: PhotoPair
    out: Path | None
    overlays: bool


def compare_pair(choice: DetectorChoice, task: Task) -> PairResult:
    before, after, out = task.pair.before, task.pair.after, task.out
    detector = choice.open()
    verifier = detector.verifier and detector.verifier.spec.weights_sha256
    settings = detector.encoder_id, verifier, detector.threshold, choice.align, task.overlays
    work = SavedWork(out, after.stem, [path for path in (before, after) if path], settings)
    files = [out / MASKS / f"{after.stem}.png", out / OVERLAYS / f"{after.stem}.jpg"] if out else []
    wanted = files[: 1 + task.overlays]
    if kept := work.read():
        result = PairResult.model_validate_json(kept)
        if result.verdict == "no match" or all(path.is_file() for path in wanted):
            return result

    later, change = detector.encode(after, date="after"), None
    try:
        if before:
            earlier = detector.encode(before, like=later)
            change = detector.compare(earlier, later)
    except ShapeError as error:
        if task.pair.paired_by == "name":
            raise InputError(f"{before} and {after}: {error}") from None

    result = PairResult(position=read_position(after))
    # An earlier run's would pass for this one's.
    for path in files:
        path.unlink(missing_ok=True)
    if change and change.verdict != "no match":
        result.verdict, result.area, result.regions = change.verdict, change.area, change.regions
        result.aligned = change.aligned
        result.overlap = float(change.placement.overlap(size_of(change.coarse_score)).mean())
        for path in wanted:
            with enough_memory(after):
                pixels = change.mask if path == files[0] else overlay(read_rgb(after), change)
                write_whole(path, encoded(pixels, path.suffix))
    if out and change:
        result.previews = _previews(earlier.picture, later.picture, change)
    work.write(result.model_dump_json().encode())
    return result


def _previews(before: np.ndarray, after: np.ndarray, change: Change) -> list[str]:
    """The model's own pictures, back in the photo's true shape."""
    (width, height), longest = change.size_wh, max(size_of(after))
    size = (
        max(1, longest * width // max(width, height)),
        max(1, longest * height // max(width, height)),
    )
    before = change.placement.lay(before, size, cv2.BORDER_CONSTANT)
    jpegs = (encoded(image, ".jpg", PREVIEW_QUALITY) for image in (before, resize(after, size)))
    return [base64.b64encode(jpeg).decode() for jpeg in jpegs]
