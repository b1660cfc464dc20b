"""Small things in 12-megapixel pairs: how many are found, the false regions, and the CPU time.

python benchmarks/full_resolution.py $SCD_DATA [--develop] [--pairs 10] [--kind exposure]

No real pairs of this size are at hand, so each is a collage of real photos, seen twice with other
shifts and grain. --develop takes the photos and the things from the training data.
"""

import argparse
import json
import time
from collections import Counter
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image, ImageOps

from scd_edge import Detector
from scd_edge.io.images import list_images, read_rgb
from scd_edge.io.pairs import pictures_with_masks

SIZE, ACROSS, THINGS, THING_PX = (4000, 3000), 5, 10, 32
# exposure: a small shift, a turn, other exposure and white balance. parallax: the same, but each
# photo of the collage lies at its own depth. light: each is a real pair under two lights.
KINDS = ("exposure", "parallax", "light")


def sources(data, develop):
    """Photos, photos of one place under several lights, and cut-outs with their masks."""
    if develop:
        photos = (
            list_images(data / "train/photos/camvid")
            + sorted(data.glob("train/photos/coco/*.jpg"))[:200]
        )
        lit = [
            list_images(f)
            for f in sorted(data.glob("light/train/*"))
            if f.name[:3] in ("hpw", "mef", "fgc", "phe")
        ]
        things = list(pictures_with_masks(data / "train/photos/ecssd").items())[:200]
    else:
        photos = [
            p
            for s in ("test/fixed", "test/tsunami", "light/pairs/unchanged")
            for p in list_images(data / s / "t0")
        ]
        lit = [
            list_images(f) for f in sorted(data.glob("light/test/*")) if "panorama" not in f.name
        ]
        things = list(pictures_with_masks(data / "light/objects").items())
    return photos, lit, things


def one_of(rng, items):
    return items[rng.integers(len(items))]


def filled(path, size):
    """The photo's middle, at this size and in its own proportions."""
    return np.asarray(ImageOps.fit(Image.fromarray(read_rgb(path)), size, Image.Resampling.BICUBIC))


def collages(rng, kind, photos, lit):
    before, after = np.empty((2, *SIZE[::-1], 3), np.uint8)
    width, height = size = SIZE[0] // ACROSS, SIZE[1] // ACROSS
    for row, column in product(range(ACROSS), repeat=2):
        window = np.s_[row * height : (row + 1) * height, column * width : (column + 1) * width]
        if kind == "light":
            place = one_of(rng, lit)
            first = rng.integers(len(place) - 1)
            before[window], after[window] = (filled(p, size) for p in place[first : first + 2])
            continue
        before[window] = after[window] = filled(one_of(rng, photos), size)
        if kind == "parallax":
            move = np.float32([[1, 0, rng.uniform(-12, 12)], [0, 1, rng.uniform(-3, 3)]])
            before[window] = cv2.warpAffine(
                after[window], move, size, borderMode=cv2.BORDER_REFLECT
            )
    return before, after


def paste(picture, centre, photo, mask):
    """At the size at which its box has the area of a square of THING_PX."""
    mask = (read_rgb(mask)[..., 0] > 0) * np.uint8(255)
    x, y, width, height = cv2.boundingRect(mask)
    size = (np.array([width, height]) * THING_PX / np.sqrt(width * height)).round().astype(int)
    thing, cover = (
        cv2.resize(image[y : y + height, x : x + width], size, interpolation=cv2.INTER_AREA)
        for image in (read_rgb(photo), mask)
    )
    (left, top), cover = centre - size // 2, cover[..., None] / 255
    spot = picture[top : top + size[1], left : left + size[0]]
    spot[:] = spot * (1 - cover) + thing * cover


def shot(rng, picture, path):
    grain = rng.normal(0, 3, (SIZE[1] // 4, SIZE[0] // 4, 1)).round().astype(np.int16)
    grainy = cv2.add(picture, np.tile(grain.repeat(3, 2), (4, 4, 1)), dtype=cv2.CV_8U)
    Image.fromarray(grainy).save(path, quality=92)
    return path


def save_pair(folder, seed, kind, photos, lit, things):
    """Half of the things appear, and half go. Returns the two paths and the things' centres."""
    rng = np.random.default_rng(seed)
    before, after = collages(rng, kind, photos, lit)
    spots = rng.permutation(list(product(range(300, 3701, 340), range(300, 2701, 300))))[:THINGS]
    centres = spots + rng.integers(-80, 81, spots.shape)
    for index, centre in enumerate(centres):
        paste((after, before)[index % 2], centre, *one_of(rng, things))
    move = cv2.getRotationMatrix2D((2000, 1500), rng.uniform(-0.5, 0.5), rng.uniform(0.99, 1.01))
    move[:, 2] += rng.uniform(-40, 40, 2)
    before = cv2.warpAffine(before, move, SIZE, borderMode=cv2.BORDER_REFLECT)
    gains = 2 ** rng.uniform(-0.4, 0.3) * rng.uniform(0.95, 1.05, 3)
    tones = 255 * (np.arange(256)[:, None] / 255) ** rng.uniform(0.85, 1.15) * gains
    before = cv2.LUT(before, tones.clip(0, 255).astype(np.uint8)[None])
    paths = [
        shot(rng, p, folder / f"{kind}{seed}{side}.jpg")
        for side, p in (("a", before), ("b", after))
    ]
    return paths, centres


def counted(change, centres):
    """The things that were found, and the regions that are none of them."""
    boxes = np.reshape([region.box for region in change.regions], (-1, 1, 2, 2)) * SIZE
    near = ((boxes[:, :, 0] - 16 <= centres) & (centres <= boxes[:, :, 1] + 16)).all(2)
    near &= ((boxes[:, :, 1] - boxes[:, :, 0]) < 4 * THING_PX).all(2)
    return {
        "things": len(centres),
        "found": int(near.any(0).sum()),
        "false": int((~near.any(1)).sum()),
    }


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def measure(data, develop, pairs, kind):
    detectors = {"default": None, "imgsz 512": 512}
    detectors = {
        name: Detector(backend="onnxruntime", threads=1, imgsz=side)
        for name, side in detectors.items()
    }
    detectors["imgsz 512, unverified"] = detectors["imgsz 512"].unverified
    made_of, totals, decoding_s = sources(data, develop), {name: Counter() for name in detectors}, 0
    with TemporaryDirectory() as folder:
        for seed in range(pairs):
            paths, centres = save_pair(Path(folder), seed, kind, *made_of)
            decoding_s += sum(timed(Image.open(path).load)[1] for path in paths)
            for name, detector in detectors.items():
                _ = detector.verifier and detector.verifier.backend  # opening it is not timed
                change, spent_s = timed(detector.compare, *paths)
                totals[name].update(counted(change, centres) | {"cpu_s": spent_s})
    return {
        name: {**total, "times Pillow": total["cpu_s"] / decoding_s}
        for name, total in totals.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--kind", choices=KINDS, default=KINDS[0])
    cv2.setNumThreads(1)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=1))
