"""The pairs that an export is calibrated and checked on."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from scd_edge.errors import InputError
from scd_edge.io.images import read_photo, resize, size_of, working_size
from scd_edge.io.pairs import folders_under, pictures_with_masks
from scd_edge.io.sources.demo import DemoScene
from scd_edge.io.sources.video import VideoFile
from scd_edge.learning.data.datasets import MASK_FOLDER_NAME, Selection, find_sets

SAMPLE_IMAGES = 64
LABELLED_PAIRS = 24
Item = TypeVar("Item")


@dataclass(frozen=True)
class Sample:
    """Two images at a working size."""

    before: np.ndarray
    after: np.ndarray
    mask: np.ndarray | None = None


def drawn_pairs(side: int) -> list[Sample]:
    """Moments of the demo scene, for when there are no real images."""
    scene = DemoScene()
    before = _fitted(scene.draw(0), side)
    return [Sample(before, _fitted(scene.draw(time_s), side)) for time_s in (7, 21, 40)]


def real_pairs(data: Path, side: int) -> list[Sample]:
    """Images from all over a folder or video, each beside a copy with a patch of the next."""
    images = _folder_images(data, side) if data.is_dir() else _video_images(data, side)
    if not images:
        raise InputError(f"{data} holds no images; give a folder of pictures or a video")
    pairs = []
    for before, donor in zip(images, images[1:] + images[:1], strict=True):
        patch = _patch(before)
        # Dimmed and nudged, so that the unchanged cells differ a little, as real ones do.
        after = (np.roll(before, 2, axis=1) * 0.8).astype(np.uint8)
        after[patch] = resize(donor, size_of(before))[::-1, ::-1][patch]
        pairs.append(Sample(before, after))
    return pairs


def with_plain_change(sample: Sample) -> Sample:
    """One of `real_pairs`, its patch inverted. Bricks over bricks score near 0.5, and waver."""
    after, patch = sample.after.copy(), _patch(sample.after)
    after[patch] = 255 - after[patch]
    return Sample(sample.before, after)


def labelled_pairs(data: Path, side: int) -> list[Sample]:
    """Some of the pairs that have masks, if there are any."""
    sets = find_sets(data, Selection(split="all"), needs_masks=False) if data.is_dir() else []
    files = [pair for found in sets for pair in found.pairs if pair.masks]
    samples = []
    for pair in (chosen.read() for chosen in _shuffled(files)[:LABELLED_PAIRS]):
        after = _fitted(pair.after, side)
        samples.append(Sample(resize(pair.before, size_of(after)), after, pair.mask))
    return samples


def _patch(image: np.ndarray) -> tuple[slice, slice]:
    width, height = size_of(image)
    return np.s_[height // 4 : height // 2, width // 4 : width // 2]


def _folder_images(root: Path, side: int) -> list[np.ndarray]:
    """Folders take turns, so that one large collection does not crowd out the other scenes."""
    folders = (folder for folder in folders_under(root) if not MASK_FOLDER_NAME.match(folder.name))
    turns = sorted(
        (rank, path)
        for folder in folders
        for rank, path in enumerate(_shuffled(list(pictures_with_masks(folder))))
    )
    return [_fitted(read_photo(path, side).rgb, side) for _, path in turns[:SAMPLE_IMAGES]]


def _video_images(path: Path, side: int) -> list[np.ndarray]:
    images, every = [], 1
    for index, frame in enumerate(VideoFile(path).frames()):
        if index % every == 0:
            images.append(_fitted(frame.rgb, side))
        if len(images) == SAMPLE_IMAGES:
            images, every = images[::2], every * 2
    return images


def _shuffled(items: list[Item]) -> list[Item]:
    return [items[index] for index in np.random.default_rng(0).permutation(len(items))]


def _fitted(image: np.ndarray, side: int) -> np.ndarray:
    return resize(image, working_size(size_of(image), side))
