"""Finding each later photo's partner among the earlier ones, by its codes and its position."""

import io
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scd_edge import hamming
from scd_edge.detection.alignment.landmarks import LEAST_LANDMARKS, Landmarks, pattern
from scd_edge.survey.inputs import PhotoPair, Shot
from scd_edge.survey.positions import Position, in_space, read_position
from scd_edge.survey.progress import SavedWork
from scd_edge.survey.workers import DetectorChoice

SKETCH_SIDE = 16
# Landmarks are sought in the first few candidates, and in the rest only if none of those is sure.
FIRST_CANDIDATES, MOST_CANDIDATES = 8, 100
SURE_LANDMARKS = 2 * LEAST_LANDMARKS
# Each of these is worth one point of merit.
LANDMARK_RATIO, CORRELATION_STEP, POSITION_ERROR_M = 1.4, 0.01, 10
DOUBTED_FIX_M, TOO_FAR_M = 100, 1000
SHARING_SHARPNESS, SHARING_ROUNDS = 2, 200


@dataclass(frozen=True)
class EncodedPhoto:
    shot: Shot
    codes: np.ndarray
    position: Position | None


def encode_photo(choice: DetectorChoice, task: tuple[Shot, Path | None]) -> EncodedPhoto:
    (shot, out), detector = task, choice.open()
    path = shot.path
    work = SavedWork(out, f"codes of {path}", [path], detector.encoder_id)
    if kept := work.read():
        position, codes = kept.split(b"\n", 1)
        return EncodedPhoto(shot, np.load(io.BytesIO(codes)), json.loads(position))
    photo, content = (
        EncodedPhoto(shot, detector.encode(path).codes, read_position(path)),
        io.BytesIO(),
    )
    np.save(content, photo.codes)
    work.write(json.dumps(photo.position).encode() + b"\n" + content.getvalue())
    return photo


def pair_photos(
    before: list[EncodedPhoto],
    after: list[EncodedPhoto],
    taken: set[Shot | None],
    on_photo: Callable[[int], None],
) -> list[PhotoPair]:
    """A sure partner may serve several photos. The doubtful photos share out what is left."""
    if not before:
        return [PhotoPair(None, photo.shot, "likeness") for photo in after]
    sketches = np.stack([_sketch(photo) for photo in before])
    places = in_space([photo.position for photo in before])
    chosen: dict[int, int] = {}
    doubtful: dict[int, dict[int, float]] = {}
    for index, photo in enumerate(after):
        on_photo(index)
        merits, is_sure = _candidates(photo, before, sketches, _nearness(photo, places))
        if is_sure:
            chosen[index] = max(merits, key=merits.__getitem__)
        else:
            doubtful[index] = merits
    named = {index for index, photo in enumerate(before) if photo.shot in taken}
    guessed = _shared_out(doubtful, named | set(chosen.values()))
    partners = {later: before[earlier].shot for later, earlier in (chosen | guessed).items()}
    return [
        PhotoPair(partners.get(index), photo.shot, "appearance" if index in chosen else "likeness")
        for index, photo in enumerate(after)
    ]


def _sketch(photo: EncodedPhoto) -> np.ndarray:
    """The codes of an even scatter of cells, as one long code."""
    steps = (np.arange(SKETCH_SIDE) + 0.5) / SKETCH_SIDE
    rows, columns = ((steps * side).astype(int) for side in photo.codes.shape[:2])
    return photo.codes[np.ix_(rows, columns)].ravel()


def _nearness(photo: EncodedPhoto, places: np.ndarray) -> np.ndarray:
    """Each earlier photo's merit by position alone."""
    metres = np.linalg.norm(places - in_space([photo.position]), axis=1)
    farness = np.nan_to_num(np.minimum(metres, DOUBTED_FIX_M) / POSITION_ERROR_M)
    return np.where(metres > TOO_FAR_M, -np.inf, -farness)


def _candidates(
    photo: EncodedPhoto, before: list[EncodedPhoto], sketches: np.ndarray, nearness: np.ndarray
) -> tuple[dict[int, float], bool]:
    """Their merits by index, and whether they are beyond doubt."""
    distances = hamming.distance(sketches, _sketch(photo))
    order = np.argsort(distances / (distances.std() + 1) - nearness, kind="stable")
    landmarks, own_pattern, merits = Landmarks.of(photo.codes), pattern(photo.codes), {}
    sure: dict[int, float] = {}
    for rank, index in enumerate(order[np.isfinite(nearness[order])][:MOST_CANDIDATES].tolist()):
        if sure and rank >= FIRST_CANDIDATES:
            break
        codes = before[index].codes
        found = landmarks.count_in(Landmarks.of(codes))
        merit = nearness[index] + math.log(max(found, LEAST_LANDMARKS), LANDMARK_RATIO)
        if found >= SURE_LANDMARKS:
            sure[index] = merit
        elif not sure:
            correlation = own_pattern @ pattern(codes) if codes.shape == photo.codes.shape else 0
            merits[index] = merit + correlation / CORRELATION_STEP
    return sure or merits, bool(sure)


def _shared_out(doubtful: dict[int, dict[int, float]], taken: set[int]) -> dict[int, int]:
    """Sinkhorn's scaling: a partner that several want goes to the one with no other choice."""
    links = [
        (a, b, m) for a, merits in doubtful.items() for b, m in merits.items() if b not in taken
    ]
    if not links:
        return {}
    later, earlier, merits = map(np.array, zip(*links, strict=True))
    claims = np.exp((SHARING_SHARPNESS * (merits - merits.max())).clip(-600))
    for _ in range(SHARING_ROUNDS):
        claims /= np.bincount(later, claims)[later]
        claims /= np.bincount(earlier, claims)[earlier].clip(1)
    partners: dict[int, int] = {}
    given: set[int] = set()
    for link in np.argsort(-claims, kind="stable"):
        if later[link] not in partners and earlier[link] not in given:
            partners[int(later[link])] = int(earlier[link])
            given.add(int(earlier[link]))
    return partners
