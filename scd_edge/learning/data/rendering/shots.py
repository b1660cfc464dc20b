"""A rendered scene on disk: shots whose lights are kept apart, to be mixed when they are used.

A scene is one NumPy archive of JPEG and PNG pictures. The format is in docs/reference/render.md.
"""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from scd_edge.errors import InputError
from scd_edge.inference.spec import Label

FORMAT = 1
MANIFEST = "render.json"

# The numbers in a map of surfaces.
SKY, GRASS, FOLIAGE = 0, 1, 2
GROUND, BULBS, MATTE, WINDOWS = range(3, 14), range(14, 16), range(16, 128), range(128, 256)
SUNS, LAMPS = ("sun0", "sun1"), ("lamp0", "lamp1")

GAMMA = 2.2
BRIGHTEST = 8.0  # of a light's layer, in which an ordinary lit surface has about 1
FARTHEST_M = 1023  # distances are kept as log2(1 + metres), in 255 steps
JPEG_QUALITY = {"albedo": 85, "light": 80}
LOSSLESS = ("instances", "surfaces")

_LINEAR = ((np.arange(256) / 255) ** GAMMA).astype(np.float32)
_METRES = ((FARTHEST_M + 1) ** (np.arange(256) / 255) - 1).astype(np.float32)

# One state from one viewpoint. `albedo` is linear RGB, `distance` is in metres, `instances` and
# `surfaces` are uint8, and the rest are each one light's irradiance.
Shot = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Rendering:
    """Shots 0 and 1 are two states. A shot 2 is state 1 again, from a second viewpoint."""

    place: str
    is_indoors: bool
    labels: list[Label]  # of instances 1, 2 and so on; 0 is all that stays
    states: list[list[int]]  # the instances in each
    shots: list[Shot]

    def packed(self) -> bytes:
        about = {"format": FORMAT, "shots": len(self.shots)}
        facts = {key: value for key, value in vars(self).items() if key != "shots"}
        entries = {"about": np.frombuffer(json.dumps(about | facts).encode(), np.uint8)}
        for number, shot in enumerate(self.shots):
            entries |= {f"{number}/{name}": _encoded(name, layer) for name, layer in shot.items()}
        np.savez(content := io.BytesIO(), **entries)  # type: ignore[arg-type]
        return content.getvalue()


def read_rendering(path: Path) -> Rendering:
    try:
        with np.load(path) as archive:
            entries = dict(archive)
        about = json.loads(entries.pop("about").tobytes())
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
        raise InputError(f"{path} is damaged; delete it, and run scd render again") from None
    if about.pop("format") > FORMAT:
        raise InputError(f"{path} was written by a newer scd-edge; upgrade this one")
    shots: list[dict[str, np.ndarray]] = [{} for _ in range(about.pop("shots"))]
    for key, content in entries.items():
        number, name = key.split("/")
        shots[int(number)][name] = content
    return Rendering(**about, shots=[_StoredShot(shot) for shot in shots])


class _StoredShot(Shot):
    """A picture needs only some of the layers, so each is decoded when it is first used."""

    def __init__(self, contents: dict[str, np.ndarray]) -> None:
        self._contents = contents
        self._layers: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._layers:
            self._layers[name] = _decoded(name, self._contents[name])
        return self._layers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._contents)

    def __len__(self) -> int:
        return len(self._contents)


def to_linear(image: np.ndarray) -> np.ndarray:
    return cv2.LUT(image, _LINEAR)


def to_levels(linear: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(linear.clip(1e-6, 1) ** np.float32(1 / GAMMA), alpha=255)


def _encoded(name: str, layer: np.ndarray) -> np.ndarray:
    if name in LOSSLESS:
        return cv2.imencode(".png", layer, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1]
    if name == "albedo":
        levels = cv2.cvtColor(to_levels(layer), cv2.COLOR_RGB2BGR)
    elif name == "distance":
        levels = cv2.convertScaleAbs(np.log1p(layer), alpha=255 / np.log1p(FARTHEST_M))
    else:
        levels = to_levels(layer / BRIGHTEST)
    quality = JPEG_QUALITY.get(name, JPEG_QUALITY["light"])
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", levels, options)[1]


def _decoded(name: str, content: np.ndarray) -> np.ndarray:
    levels = np.asarray(cv2.imdecode(content, cv2.IMREAD_UNCHANGED))
    if name in LOSSLESS:
        return levels
    if name == "albedo":
        return to_linear(cv2.cvtColor(levels, cv2.COLOR_BGR2RGB))
    return cv2.LUT(levels, _METRES if name == "distance" else _LINEAR * BRIGHTEST)
