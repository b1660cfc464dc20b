"""The folder that `scd render` fills. A file is written whole, and only if it is not there."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from filelock import FileLock, Timeout
from pydantic import Field, NonNegativeInt, PositiveInt

from scd_edge.errors import InputError, needs_extra
from scd_edge.io.files import write_whole
from scd_edge.io.images import encoded, read_photo
from scd_edge.io.pairs import folders_under, pictures_with_masks
from scd_edge.io.settings import Settings
from scd_edge.learning.data import changes
from scd_edge.learning.data.rendering.pairs import draw_pair
from scd_edge.learning.data.rendering.shots import FORMAT, MANIFEST

LOCK = ".render.lock"
DRAFT = re.compile(r"\.[0-9a-f]{32}\.part")
# Each part has its own random numbers, so no test scene or day is ever a training scene.
TRAIN, TEST, DAYS = range(3)
JPEG_QUALITY = 90


class Order(Settings):
    """What `scd render` is asked for."""

    scenes: Annotated[int, Field(ge=0, le=1_000_000)]
    test_scenes: Annotated[int, Field(ge=0, le=1_000_000)]
    days: Annotated[int, Field(ge=0, le=10_000)]
    seed: NonNegativeInt
    width: Annotated[int, Field(ge=64, le=2048, multiple_of=32)]
    frame_every: Annotated[int, Field(ge=1, le=1800)]
    textures: Path | None
    threads: PositiveInt


def render(order: Order, out: Path, on_done: Callable[[int, str], None]) -> None:
    """`on_done` hears how many of the scenes and days are ready, and the name of the last."""
    photos = _photos(order.textures) if order.textures else []
    with needs_extra("train"):
        from scd_edge.learning.data.rendering.tracing import use_threads
    use_threads(order.threads)
    with _claimed(out, order, photos):
        folder = _Folder(out, order, photos)
        # Spread evenly, so that a run that is stopped early has some of each part.
        parts = (
            (folder.scene, order.scenes),
            (folder.test_scene, order.test_scenes),
            (folder.day, order.days),
        )
        jobs = [
            (index / count, partial(make, index)) for make, count in parts for index in range(count)
        ]
        for done, (_, job) in enumerate(sorted(jobs, key=lambda job: job[0]), 1):
            on_done(done, job())


class _Folder:
    def __init__(self, out: Path, order: Order, photos: list[Path]) -> None:
        self._out, self._order, self._photos = out, order, photos
        self._size_wh = order.width, order.width * 3 // 4

    def scene(self, index: int) -> str:
        from scd_edge.learning.data.rendering.states import render_scene

        if not (path := self._out / f"train/{index:06}.npz").exists():
            scene = render_scene(self._rng(TRAIN, index), self._size_wh, self._photos)
            write_whole(path, scene.packed())
        return f"scene {index}"

    def test_scene(self, index: int) -> str:
        from scd_edge.learning.data.rendering.states import render_scene

        names = [f"t0/{index:06}.jpg", f"t1/{index:06}.jpg", f"mask/{index:06}.png"]
        paths = [
            self._out / "test" / part / name for part in ("changed", "unchanged") for name in names
        ]
        paths.append(self._out / f"test/changed/described/{index:06}.png")
        if not all(path.exists() for path in paths):
            rng = self._rng(TEST, index)
            scene = render_scene(rng, self._size_wh, self._photos)
            changed, unchanged = (draw_pair(scene, rng, is_changed) for is_changed in (True, False))
            images = [
                image
                for pair in (changed, unchanged)
                for image in (pair.before, pair.after, changes.undescribed(pair.mask))
            ]
            for path, image in zip(paths, [*images, changed.mask], strict=True):
                if not path.exists():
                    write_whole(path, encoded(image, path.suffix, JPEG_QUALITY))
        return f"test scene {index}"

    def day(self, index: int) -> str:
        from scd_edge.learning.data.rendering.days import Day

        path, listing = self._out / f"days/{index:04}.mp4", self._out / "days/events.json"
        truths = _read_json(listing) if listing.exists() else {}
        if not path.exists():
            day = Day(self._rng(DAYS, index), self._size_wh, self._photos, self._order.frame_every)
            video, truth = day.rendered()
            # The truth comes first, so that a video with none cannot be one of ours.
            _write_json(listing, dict(sorted((truths | {path.name: truth}).items())))
            write_whole(path, video)
        elif path.name not in truths:
            raise InputError(f"{path} is not in {listing.name}; move it away, to have it rendered")
        return f"day {index}"

    def _rng(self, part: int, index: int) -> np.random.Generator:
        return np.random.default_rng([self._order.seed, part, index])


@contextmanager
def _claimed(out: Path, order: Order, photos: list[Path]) -> Iterator[None]:
    """Only an empty folder, or one that was rendered with the same settings."""
    digest = hashlib.sha256()
    for photo in photos:
        digest.update(photo.read_bytes())
    settings = order.model_dump(include={"seed", "width", "frame_every"})
    settings["textures"] = f"of {len(photos)} photos, {digest.hexdigest()[:12]}" if photos else None
    manifest = out / MANIFEST
    if out.exists() and not manifest.exists() and not _is_empty_folder(out):
        raise InputError(f"{out} holds something that was not rendered; choose a new --out")
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"another scd render is filling {out}; wait, or choose a new --out"
        ) from None
    with lock:
        if not manifest.exists():
            _write_json(manifest, {"format": FORMAT, **settings})
        _require_same(out, _read_json(manifest), settings)
        for draft in out.rglob(".*.part"):  # left by a kill
            if DRAFT.fullmatch(draft.name):
                draft.unlink()
        yield


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and all(entry.name.startswith(".") for entry in path.iterdir())


def _require_same(out: Path, kept: dict[str, Any], settings: dict[str, Any]) -> None:
    if kept.get("format") != FORMAT:
        raise InputError(f"{out} was not rendered by this scd-edge; choose a new --out")
    for key, value in settings.items():
        if kept.get(key) != value:
            option = f"--{key.replace('_', '-')}"
            given = f"no {option}" if kept.get(key) is None else f"{option} {kept[key]}"
            raise InputError(
                f"{out} was rendered with {given}; give the same, or choose a new --out"
            )


def _photos(root: Path) -> list[Path]:
    """Each is opened now, so that a bad one does not stop the run hours later."""
    if not (
        photos := [path for folder in folders_under(root) for path in pictures_with_masks(folder)]
    ):
        raise InputError(f"{root} is not a folder with photos in it; check --textures")
    for photo in photos:
        read_photo(photo, 1)
    return photos


def _read_json(path: Path) -> dict[str, Any]:
    try:
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    except ValueError:
        pass
    raise InputError(f"{path} is damaged; restore it, or choose a new --out")


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_whole(path, json.dumps(content, indent=1).encode() + b"\n")
