"""The augmented views from which a network learns with no labels."""

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torchvision.transforms.v2 import functional  # type: ignore[import-untyped]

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
    # ColorJitter itself draws from PyTorch's global generator, which no resumed run repeats.
    pixels = torch.tensor(image).permute(2, 0, 1)
    if rng.random() < 0.5:
        brightness, contrast, saturation = rng.uniform(1 - JITTER, 1 + JITTER, 3)
        pixels = functional.adjust_hue(pixels, rng.uniform(-HUE_JITTER, HUE_JITTER))
        pixels = functional.adjust_saturation(pixels, saturation)
        pixels = functional.adjust_brightness(pixels, brightness)
        pixels = functional.adjust_contrast(pixels, contrast)
    if rng.random() < 0.2:
        pixels = functional.rgb_to_grayscale(pixels, num_output_channels=3)
    image = pixels.permute(1, 2, 0).contiguous().numpy()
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
