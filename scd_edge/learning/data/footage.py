"""A site's own pictures, in which nothing lasting changed, as scenes to learn from and check on."""

import logging
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.errors import InputError, ShapeError
from scd_edge.io.files import write_whole
from scd_edge.io.images import encoded, list_images, resize, size_of, working_size
from scd_edge.io.pairs import Pair, folders_under
from scd_edge.io.sources.video import VideoFile
from scd_edge.learning.data.scenes import Scene, picture

log = logging.getLogger(__name__)

LEAST_PICTURES, MOST_PICTURES = 4, 200  # of each view
# Every fourth of this many stretches is held out. Neighbouring frames are too alike to part.
STRETCHES = 12
# A video's picture is the median of this many frames, a second apart, which walkers drop out of.
MEDIAN_FRAMES = 5


@dataclass(frozen=True)
class Footage:
    """One view."""

    name: str
    learned: list[Path]
    held_out: list[Path]

    def scenes(self) -> list[Scene]:
        alone = [Scene("photo", str(path), (path,)) for path in self.learned]
        return [Scene("webcam", self.name, tuple(self.learned)), *alone]

    def held_out_pair(self, rng: np.random.Generator) -> Pair:
        """A picture that was not learned from, against any other."""
        later = self.held_out[rng.integers(len(self.held_out))]
        others = [path for path in self.learned + self.held_out if path != later]
        size = working_size(size_of(picture(later)))
        before, after = (
            resize(picture(p), size) for p in (others[rng.integers(len(others))], later)
        )
        return Pair(before, after, np.zeros(size[::-1], np.uint8))


def read_footage(path: Path, scratch: Path) -> list[Footage]:
    """A video is one view, and so is each folder of pictures."""
    if path.is_dir():
        views = {str(folder): list_images(folder) for folder in folders_under(path)}
    else:
        views = {str(path): _still_pictures(path, scratch)}
    found = []
    for name, paths in views.items():
        paths = paths[:: 1 + len(paths) // (MOST_PICTURES + 1)]
        if len(paths) >= LEAST_PICTURES:
            _require_one_view(name, paths)
            stretches = min(STRETCHES, len(paths))
            held = [p for n, p in enumerate(paths) if n * stretches // len(paths) % 4 == 1]
            found.append(Footage(name, [p for p in paths if p not in held], held))
        elif paths and len(views) > 1:
            log.warning("%s is left out: it has fewer than %d pictures", name, LEAST_PICTURES)
    if not found:
        raise InputError(
            f"{path} is too short to learn from; give a folder of at least {LEAST_PICTURES} "
            f"pictures of one view, or {LEAST_PICTURES * MEDIAN_FRAMES} s of video"
        )
    return found


def _require_one_view(name: str, paths: list[Path]) -> None:
    """It would otherwise learn that anything may turn into anything."""
    detector = Detector(backend="onnxruntime", verify=False)
    for one, other in pairwise(paths):
        with suppress(ShapeError):
            if detector.compare(picture(one), picture(other)).verdict != "no match":
                continue
        raise InputError(
            f"{one.name} and {other.name} of {name} show different views; give each camera a "
            "folder of its own, and leave out blank pictures"
        )


def _still_pictures(path: Path, scratch: Path) -> list[Path]:
    """However long the video, they are spread over all of it."""
    recent: deque[np.ndarray] = deque(maxlen=MEDIAN_FRAMES)
    saved, every = [], MEDIAN_FRAMES
    for count, frame in enumerate(VideoFile(path).sampled(1), 1):
        if -count % every < MEDIAN_FRAMES:
            size = size_of(recent[0]) if recent else working_size(size_of(frame.rgb))
            recent.append(resize(frame.rgb, size))
        if count % every == 0:
            saved.append(scratch / f"{frame.time_s:09.1f}s.png")
            write_whole(saved[-1], encoded(np.median(recent, axis=0).astype(np.uint8), ".png"))
        if len(saved) == MOST_PICTURES:
            saved, every = saved[1::2], 2 * every
    return saved
