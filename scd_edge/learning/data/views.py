"""The views from which a network learns with no labels."""

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.io.images import size_of
from scd_edge.io.pairs import Pair
from scd_edge.learning.data.geometry import follow, random_flow
from scd_edge.learning.data.light import record, relight
from scd_edge.learning.data.masks import UNSCORED

ELASTIC_REACH_PX = 8
JITTER, HUE_JITTER = 0.6, 0.2


def of_one_picture(pair: Pair, rng: Generator) -> Pair:
    """HashSCD's two views. They share their crop and turn, or patches would not correspond."""
    picture = (pair.before, pair.after)[rng.integers(2)]
    bent = follow(random_flow(size_of(picture), rng, ELASTIC_REACH_PX), picture)
    before, after = (record(_speckled(relight(x, rng, 1), rng), rng, 1) for x in (picture, bent))
    return Pair(before, after, np.full_like(pair.mask, UNSCORED))


def of_two_dates(pair: Pair, rng: Generator) -> Pair:
    before, after = (relight(image, rng, strength=0.2) for image in (pair.before, pair.after))
    return Pair(before, after, np.full_like(pair.mask, UNSCORED))


def distorted(pair: Pair, rng: Generator) -> Pair:
    """The thesis's colour distortion and blur, for each date apart."""
    before, after = (_distorted(image, rng) for image in (pair.before, pair.after))
    return Pair(before, after, np.full_like(pair.mask, UNSCORED))


def _distorted(image: np.ndarray, rng: Generator) -> np.ndarray:
    if rng.random() < 0.5:
        brightness, contrast, saturation = rng.uniform(1 - JITTER, 1 + JITTER, 3)
        hsv = cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2HSV)
        hsv[..., 0] = (hsv[..., 0] + 360 * rng.uniform(-HUE_JITTER, HUE_JITTER)) % 360
        hsv[..., 1] = (hsv[..., 1] * saturation).clip(0, 1)
        rgb = 255 * brightness * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
        image = (rgb.mean() + contrast * (rgb - rgb.mean())).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.2:
        image = cv2.transform(image, np.full((3, 3), 1 / 3))
    return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.1, 2)) if rng.random() < 0.5 else image


def _speckled(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Now and then, flakes of snow, or salt and pepper."""
    if rng.random() > 0.2:
        return image
    chance, image = rng.random(image.shape[:2], np.float32) / rng.uniform(0.001, 0.01), image.copy()
    if rng.random() < 0.5:
        image[cv2.dilate((chance < 1).view(np.uint8), np.ones((2, 2), np.uint8)) > 0] = 240
    else:
        image[chance < 2], image[chance < 1] = 0, 255
    return image
