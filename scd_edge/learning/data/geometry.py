"""Cutting training pairs out of real ones, and moving one view against the other."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.io.images import WORKING_SIDE, resize, size_of
from scd_edge.io.pairs import Pair
from scd_edge.learning.data.scenes import fit_mask

PANORAMA_STEP_PX = 28
NOISE_LEVELS = 3.0


def plain(pair: Pair, rng: Generator, side: int) -> Pair:
    """As in LSWVANet's paper: stretched to a square, flipped either way, with Gaussian noise."""
    height, width = pair.mask.shape
    # A panorama gives a square window, at one of the paper's places.
    left = PANORAMA_STEP_PX * int(rng.integers(max(0, width - height) // PANORAMA_STEP_PX + 1))
    window = np.s_[:, left : left + height] if width > 2 * height else np.s_[:, :]
    flips = np.s_[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
    before, after = (
        resize(image[window], (side, side))[flips] + rng.normal(0, NOISE_LEVELS, (side, side, 3))
        for image in (pair.before, pair.after)
    )
    before, after = (image.clip(0, 255).round().astype(np.uint8) for image in (before, after))
    return Pair(before, after, fit_mask(pair.mask[window], (side, side))[flips])


def crop(pair: Pair, rng: Generator, side: int) -> Pair:
    """The same turned, flipped square from each part, at about the scale used in service."""
    size = np.array(size_of(pair.mask))
    zoom = WORKING_SIDE / math.sqrt(size.prod()) * math.exp(rng.uniform(-0.45, 0.25))
    zoom = max(zoom, 0.9 * side / size.min())
    centre = (size - 1) / 2 + rng.uniform(-0.5, 0.5, 2) * (size - side / zoom).clip(0)
    matrix: np.ndarray = cv2.getRotationMatrix2D(centre.tolist(), rng.normal(0, 4), zoom)
    matrix[:, 2] -= centre
    matrix[0] *= rng.choice([-1, 1])
    matrix[:, 2] += (side - 1) / 2

    def warped(image: np.ndarray, flags: int = cv2.INTER_LINEAR) -> np.ndarray:
        return cv2.warpAffine(
            image, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT
        )

    # Both images get one new palette, which turns a few cameras into many.
    palette = np.eye(3)[rng.permutation(3)] if rng.random() < 0.15 else np.eye(3)
    if rng.random() < 0.05:
        palette = np.full((3, 3), 1 / 3)
    before, after = (cv2.transform(warped(image), palette) for image in (pair.before, pair.after))
    return Pair(before, after, warped(pair.mask, cv2.INTER_NEAREST))


def crowd(photos: list[np.ndarray], rng: Generator, side: int) -> Pair:
    """Four photos, shrunk and side by side. One alone has less fine detail than a town has."""
    tiles = [resize(photo, (side * 3 // 4, side * 5 // 8)) for photo in photos]
    whole = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])
    left, top = rng.integers(np.subtract(size_of(whole), side) + 1)
    part = whole[top : top + side, left : left + side]
    return Pair(part.copy(), part.copy(), np.zeros((side, side), np.uint8))


def turned(pair: Pair, quarters: int) -> Pair:
    before, after, mask = (
        np.ascontiguousarray(np.rot90(part, quarters))
        for part in (pair.before, pair.after, pair.mask)
    )
    return Pair(before, after, mask)


def nudge(image: np.ndarray, rng: Generator) -> np.ndarray:
    shift = np.column_stack([np.eye(2), rng.normal(0, 1.5, 2)])
    return cv2.warpAffine(image, shift, size_of(image), borderMode=cv2.BORDER_REFLECT)


def random_flow(size_wh: tuple[int, int], rng: Generator, reach_px: float) -> np.ndarray:
    """float32 (height, width, 2): an affine map, a homography or a spline through nine points."""
    places, kind = _places(size_wh), rng.integers(3)
    shift = rng.normal(0, reach_px, 2).astype(np.float32)
    moves = rng.normal(0, reach_px / 2, (3, 3, 2)).astype(np.float32)
    if kind == 0:
        return shift + cv2.resize(moves, size_wh, interpolation=cv2.INTER_CUBIC)
    corners, corner_moves = places[[0, 0, -1, -1], [0, -1, 0, -1]], moves.reshape(-1, 2)[:4]
    if kind == 1:
        corner_moves[3] = corner_moves[1] + corner_moves[2] - corner_moves[0]
    matrix = cv2.getPerspectiveTransform(corners, corners + corner_moves)
    return shift + cv2.perspectiveTransform(places, matrix) - places


def follow(
    flow: np.ndarray,
    image: np.ndarray,
    flags: int = cv2.INTER_LINEAR,
    border: int = cv2.BORDER_REFLECT,
) -> np.ndarray:
    """Each pixel takes what lies at the end of its flow."""
    ends = _places(size_of(image)) + flow
    return cv2.remap(image, ends[..., 0], ends[..., 1], flags, borderMode=border)


def _places(size_wh: tuple[int, int]) -> np.ndarray:
    return np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size_wh)))
