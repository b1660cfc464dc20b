"""A pinhole camera."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

BASELINE = 0.015, 0.06  # of a second viewpoint, against the distance to the target


@dataclass(frozen=True)
class Camera:
    eye: np.ndarray
    target: np.ndarray
    fov_deg: float  # across
    size_wh: tuple[int, int]
    roll: float = 0.0

    @cached_property
    def axes(self) -> np.ndarray:
        """Rows: right, down and forward."""
        forward = unit(self.target - self.eye)
        right = unit(np.cross(forward, (self.roll, 0, 1)))
        return np.array([right, np.cross(forward, right), forward])

    @property
    def distance_m(self) -> float:
        return float(np.linalg.norm(self.target - self.eye))

    @property
    def focal_px(self) -> float:
        return float(self.size_wh[0] / 2 / np.tan(np.radians(self.fov_deg) / 2))

    @cached_property
    def rays(self) -> np.ndarray:
        """float32 (height, width, 3): the direction through each pixel's centre."""
        x, y = np.meshgrid(*(np.arange(side) + 0.5 - side / 2 for side in self.size_wh))
        return unit(np.dstack([x, y, np.full_like(x, self.focal_px)]) @ self.axes).astype(
            np.float32
        )

    def project(self, points: np.ndarray) -> np.ndarray:
        """(n, 3) -> (n, 2) in pixels. A point behind the camera lands far outside the picture."""
        local = (points - self.eye) @ self.axes.T
        return local[:, :2] / local[:, 2:].clip(1e-3) * self.focal_px + np.divide(self.size_wh, 2)

    def stepped_aside(self, rng: Generator) -> "Camera":
        """Aimed at the same point, so the views differ by parallax that no alignment removes."""
        step = rng.uniform(*BASELINE) * self.distance_m
        return replace(self, eye=self.eye + step * unit(rng.normal(0, (1, 0.3, 0.4))) @ self.axes)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
