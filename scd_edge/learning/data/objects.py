"""Synthetic changes: objects cut from photos, or drawn, and pasted into a picture."""

import json
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.errors import InputError
from scd_edge.inference.spec import Label
from scd_edge.io.images import open_image, resize, size_of
from scd_edge.learning.data.scenes import CACHED_IMAGES, Scene, fit_mask, picture

DRAWN_SHARE = 0.2
MIN_CUTOUT_PIXELS = 600
VEHICLES = {"vehicle", "airplane", "bicycle", "boat", "bus", "car", "motorcycle", "train", "truck"}
CLASS_LABELS: dict[str, Label] = {"person": "person", **dict.fromkeys(VEHICLES, "vehicle")}

Cutout = tuple[np.ndarray, np.ndarray, Label | None]  # its colours, its alpha, and what it is


@dataclass(frozen=True)
class Sprite:
    """An object with its place in a picture. Both arrays are float32; alpha is 0..1."""

    rgb: np.ndarray
    alpha: np.ndarray
    x: int
    y: int
    opacity: float
    tint: float  # how far it takes on the brightness and colour of its surroundings
    label: Label | None

    @property
    def window(self) -> tuple[slice, slice]:
        height, width = self.alpha.shape
        return slice(self.y, self.y + height), slice(self.x, self.x + width)

    def paste_into(self, image: np.ndarray) -> None:
        under = image[self.window].astype(np.float32)
        ambient = (np.array(cv2.mean(under)[:3], np.float32) + 15) / 130
        weight = self.opacity * self.alpha[..., None]
        blended = under + weight * (self.rgb * ambient**self.tint - under)
        image[self.window] = blended.clip(0, 255)

    def camouflaged(self, image: np.ndarray, amount: float) -> "Sprite":
        """With its colour and contrast moved, by 0..1, to those of what it will cover."""
        inside = (self.alpha > 0.5).view(np.uint8)
        own_mean, own_spread = cv2.meanStdDev(self.rgb, mask=inside)
        mean, spread = cv2.meanStdDev(image[self.window], mask=inside)
        gain = np.clip((np.mean(spread) + 8) / (np.mean(own_spread) + 8), 0.5, 1.5)
        change = (gain - 1) * (self.rgb - own_mean.ravel()) + (mean - own_mean).ravel()
        return replace(self, rgb=(self.rgb + amount * change).astype(np.float32), tint=0)

    def in_clutter(self, image: np.ndarray, rng: Generator) -> "Sprite":
        """At the busiest of a few places."""
        room = np.subtract(size_of(image), size_of(self.alpha)) + 1
        moved = [replace(self, x=x, y=y) for x, y in rng.integers(room, size=(3, 2)).tolist()]
        return max(moved, key=lambda sprite: image[sprite.window][::2, ::2, 1].std())

    def cast_shadow(self, image: np.ndarray, rng: Generator) -> None:
        """A shadow is light, not a change, so it stays out of the mask."""
        height = self.alpha.shape[0]
        lean, length = rng.uniform(-1, 1), rng.uniform(-0.4, 0.6)
        to_ground = np.array(
            [[1, -lean, self.x + lean * height], [0, length, self.y + height * (1 - length)]]
        )
        shade = cv2.warpAffine(self.alpha, to_ground, size_of(image))
        shade = cv2.blur(shade, (int(rng.integers(2, 12)),) * 2) * rng.uniform(0.15, 0.55)
        image[:] = image * (1 - shade[..., None])


class ObjectLibrary:
    def __init__(self, scenes: list[Scene], drawn_share: float = DRAWN_SHARE) -> None:
        self._scenes, self._drawn_share = scenes, drawn_share
        self._outlined = [scene for scene in scenes if scene.kind == "photo" and scene.masks]

    def draw(self, rng: Generator, canvas_wh: tuple[int, int], long_side_px: float) -> Sprite:
        rgb, alpha, label = self._cutout(rng) or self._drawn(rng)
        if rng.random() < 0.5:
            rgb, alpha = cv2.flip(rgb, 1), cv2.flip(alpha, 1)
        scale = min(long_side_px, min(canvas_wh) - 6) / max(alpha.shape)
        size = max(3, round(alpha.shape[1] * scale)), max(3, round(alpha.shape[0] * scale))
        rgb = cv2.copyMakeBorder(resize(rgb, size), 2, 2, 2, 2, cv2.BORDER_REPLICATE)
        alpha = np.pad(resize(alpha, size).astype(np.float32) / 255, 2)
        if rng.random() < 0.3:
            rgb = rgb[..., rng.permutation(3)]
        return Sprite(
            rgb=cv2.GaussianBlur(rgb.astype(np.float32), (0, 0), rng.uniform(0.2, 1.0)),
            alpha=cv2.GaussianBlur(alpha, (5, 5), rng.uniform(0.4, 1.4)),
            x=int(rng.integers(canvas_wh[0] - alpha.shape[1] + 1)),
            y=int(rng.integers(canvas_wh[1] - alpha.shape[0] + 1)),
            opacity=rng.uniform(0.65, 1) if rng.random() < 0.1 else 1.0,
            tint=rng.uniform(0, 0.9),
            label=label,
        )

    def _cutout(self, rng: Generator) -> Cutout | None:
        if not self._outlined or rng.random() < self._drawn_share:
            return None
        scene = self._outlined[rng.integers(len(self._outlined))]
        cutouts = _cutouts(scene.images[0], scene.masks[0])
        return cutouts[rng.integers(len(cutouts))] if cutouts else None

    def _drawn(self, rng: Generator) -> Cutout:
        """A box, a lump or a few rods: things that no photo collection outlines."""
        alpha = np.zeros((96, 96), np.uint8)
        corners = rng.integers(0, 96, (int(rng.integers(4, 9)), 2)).astype(np.int32)
        shape = rng.random()
        if shape < 0.4:
            box = ((48, 48), rng.uniform(25, 80, 2).tolist(), rng.normal(0, 10))
            cv2.fillConvexPoly(alpha, cv2.boxPoints(box).astype(np.int32), (255,))
        elif shape < 0.75:
            cv2.fillConvexPoly(alpha, cv2.convexHull(corners), (255,))
        else:
            cv2.polylines(alpha, [corners[:4]], False, (255,), int(rng.integers(5, 12)))
        source = picture(self._scenes[rng.integers(len(self._scenes))].images[0])
        top, left = (rng.integers(side // 2 + 1) for side in source.shape[:2])
        texture = resize(source[top : top + 128, left : left + 128], (96, 96))
        paint = rng.uniform(0, 255) + rng.normal(0, 35, 3)
        rgb = paint + rng.uniform(0.1, 1) * (texture - paint)
        return *_trimmed(rgb.clip(0, 255).astype(np.uint8), alpha), "object"


@lru_cache(maxsize=CACHED_IMAGES)
def _cutouts(image: Path, instances: Path) -> list[Cutout]:
    rgb = picture(image)
    with open_image(instances) as opened:
        # A palette image's indices are its instance numbers.
        numbers = np.asarray(opened if opened.mode == "P" else opened.convert("L"))
    numbers = fit_mask(numbers, size_of(rgb))
    labels = _labels_in(image.parent).get(image.stem, {})
    return [
        (*_trimmed(rgb, (numbers == number) * np.uint8(255)), labels.get(number))
        for number in np.flatnonzero(np.bincount(numbers.ravel()) >= MIN_CUTOUT_PIXELS).tolist()
        if number
    ]


@lru_cache
def _labels_in(folder: Path) -> dict[str, dict[int, Label]]:
    """By photo and instance number, from the classes in FOLDER.json if there is one."""
    if not (listing := folder.with_name(f"{folder.name}.json")).is_file():
        return {}
    try:
        return {
            stem: {
                number: CLASS_LABELS.get(name, "object")
                for number, name in enumerate(entry["instances"], 1)
                if name
            }
            for stem, entry in json.loads(listing.read_bytes()).items()
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f'{listing} does not list classes; write it as {{"PHOTO": {{"instances": ["person"]}}}}'
        ) from None


def _trimmed(rgb: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, width, height = cv2.boundingRect(alpha)
    return rgb[y : y + height, x : x + width], alpha[y : y + height, x : x + width].copy()
