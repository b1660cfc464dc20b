"""One pair of photos on disk -> its verdict, mask, overlay and pictures."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel

from scd_edge.detection.change import Change, Verdict
from scd_edge.detection.detector import Signature
from scd_edge.detection.drawing import mark_changes
from scd_edge.detection.regions import Region
from scd_edge.errors import ShapeError
from scd_edge.io.files import write_whole
from scd_edge.io.images import encoded, enough_memory, read_photo, read_rgb, size_of
from scd_edge.survey.folder import MASKS, OVERLAYS
from scd_edge.survey.inputs import PhotoPair, Shot
from scd_edge.survey.pictures import LARGE_SIDE, SMALL_SIDE, Album, close_up, shrunk
from scd_edge.survey.positions import Position, read_date, read_position
from scd_edge.survey.progress import SavedWork
from scd_edge.survey.workers import DetectorChoice

MOST_CLOSE_UPS = 24


class PairResult(BaseModel):
    verdict: Verdict = "no match"
    area: float | None = None
    changed_pixels: int | None = None
    regions: list[Region] = []
    aligned: bool = False
    out_of_line: bool = False
    overlap: float = 0
    position: Position | None = None
    dates: tuple[str | None, str | None] = None, None
    # These are paths below `out`. A picture's key is before, after, mask, or a region's index.
    pictures: dict[str, str] = {}
    files: list[str] = []  # the mask, and then the overlay
    mask_sha256: str = ""

    @property
    def is_compared(self) -> bool:
        return self.verdict in ("changed", "no change")

    def paths(self, out: Path) -> list[Path]:
        return [out / name for name in (*self.files, *self.pictures.values())]

    def is_on_disk(self, out: Path) -> bool:
        """Another partner's mask may have taken the place of this one's."""
        return all(path.is_file() for path in self.paths(out)) and all(
            _sha256((out / name).read_bytes()) == self.mask_sha256 for name in self.files[:1]
        )


@dataclass(frozen=True)
class Task:
    pair: PhotoPair
    out: Path | None
    overlays: bool = False
    ignore: np.ndarray | None = None
    attempt: str = ""  # keeps its saved work apart from other work on a photo of this name


def compare_pair(choice: DetectorChoice, task: Task) -> PairResult:
    pair, detector = task.pair, choice.open()
    verifier = detector.verifier and detector.verifier.spec.weights_sha256
    ignored = None if task.ignore is None else _sha256(task.ignore.tobytes())
    model = detector.encoder_id, verifier, detector.threshold, detector.imgsz, choice.align
    photos = [shot.path for shot in (pair.before, pair.after) if shot]
    settings = *model, task.overlays, ignored, pair.paired_by
    work = SavedWork(task.out, pair.after.name + task.attempt, photos, settings)
    if task.out and (kept := work.read()):
        result = PairResult.model_validate_json(kept)
        if result.is_on_disk(task.out):
            return result
    result = _compared(choice, task, pair.before) if pair.before else _looked_at(task)
    result.position = next(filter(None, map(read_position, photos[::-1])), None)
    result.dates = read_date(pair.before.path) if pair.before else None, read_date(pair.after.path)
    work.write(result.model_dump_json().encode())
    return result


def _looked_at(task: Task) -> PairResult:
    """A photo that has no partner."""
    photo, result = read_photo(task.pair.after.path, SMALL_SIDE), PairResult()
    if task.out:
        picture = shrunk(photo.rgb, photo.size_wh, SMALL_SIDE)
        result.pictures["after"] = _album(task.out, task).save("after", picture)
    return result


def _compared(choice: DetectorChoice, task: Task, before: Shot) -> PairResult:
    detector, after, result = choice.open(), task.pair.after, PairResult()
    later = detector.encode(after.path, date="after")
    try:
        earlier = detector.encode(before.path, like=later)
    except ShapeError as error:
        if task.pair.paired_by == "name":
            raise ShapeError(f"{before.path} and {after.path}: {error}") from None
        return _looked_at(task)
    change = detector.compare(earlier, later, task.ignore)
    result.verdict = change.verdict
    # The likeliest of many photos may pass by chance for the same place, but not also fit.
    if task.pair.paired_by == "likeness" and change.verdict == "changed" and not change.aligned:
        result.verdict = "not sure"
    with enough_memory(after.path):
        if result.is_compared:
            result.regions, result.changed_pixels = change.regions, cv2.countNonZero(change.mask)
            result.area = result.changed_pixels / change.mask.size
            result.aligned, result.out_of_line = change.aligned, change.placement.is_out_of_line
            result.overlap = float(change.placement.overlap(size_of(change.coarse_score)).mean())
        if task.out:
            result.pictures = _pictures(_album(task.out, task), earlier, later, change, result)
        del earlier  # to make room for the overlay
        if task.out and result.is_compared:
            _save_files(task.out, task, later, change, result)
    return result


def _album(out: Path, task: Task) -> Album:
    return Album(out, (task.pair.after.name, task.attempt))


def _pictures(
    album: Album, earlier: Signature, later: Signature, change: Change, result: PairResult
) -> dict[str, str]:
    side = LARGE_SIDE if result.regions else SMALL_SIDE
    before, after = (shrunk(photo.finest, photo.size_wh, side) for photo in (earlier, later))
    if result.is_compared:
        before = change.placement.lay(before, size_of(after), cv2.BORDER_CONSTANT)
    pictures = {"before": album.save("before", before), "after": album.save("after", after)}
    if result.regions:
        pictures["mask"] = album.save_mask(change.mask)
    for index, region in enumerate(result.regions[:MOST_CLOSE_UPS]):
        both = close_up(earlier.finest, later.finest, change.mask, region.box, change.placement)
        pictures[str(index)] = album.save(str(index), both)
    return pictures


def _save_files(
    out: Path, task: Task, later: Signature, change: Change, result: PairResult
) -> None:
    after, mask = task.pair.after, encoded(change.mask, ".png")
    result.files, result.mask_sha256 = [f"{MASKS}/{after.name}.png"], _sha256(mask)
    write_whole(out / result.files[0], mask)
    if task.overlays:
        is_whole = size_of(later.finest) == later.size_wh
        picture = np.require(later.finest if is_whole else read_rgb(after.path), requirements="W")
        mark_changes(picture, change)
        result.files.append(f"{OVERLAYS}/{after.name}.jpg")
        write_whole(out / result.files[1], encoded(picture, ".jpg"))


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
