"""Whether the verifier says rightly what happened, and how far its confidence can be trusted.

    python benchmarks/descriptions.py $SCD_DATA [MODEL]

The truth comes from the pairs' names. In `fixed`, one frame of each camera is empty and is in all
of its pairs, and a camera counts for labels only if it shows one kind of thing. For things that
are not people, the cut-outs of light/objects are pasted into unchanged pairs.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from scd_edge import Detector
from scd_edge.detection.regions import joined_components
from scd_edge.inference.catalogue import DEFAULT_MODEL
from scd_edge.io.images import size_of
from scd_edge.io.pairs import pictures_with_masks
from scd_edge.learning.data.datasets import Selection, labelled_sets
from scd_edge.learning.data.masks import CHANGED, UNSCORED
from scd_edge.learning.data.objects import ObjectLibrary
from scd_edge.learning.data.scenes import Scene, fit_mask
from scd_edge.learning.training.confidence import LEAST_REAL_SHARE
from scd_edge.learning.training.validation import with_object

SETS = "test/fixed", "test/relit", "test/unchanged", "light/pairs/changed", "light/pairs/unchanged"
SHOWS = {
    **dict.fromkeys(["caviar2", "hallandmonitor", "pedestrians"], "person"),
    "highwayii": "vehicle",
}
BANDS = 0.9, 0.97


def truth_of(folder, name, frames):
    """The direction and the label of what changed, each None where the name does not tell."""
    if folder == "light/pairs/changed":
        return name.split("_")[-2], None
    if folder != "test/fixed":
        return None, None
    camera, first, second = name.split("_")
    is_first_empty = frames[camera, first] > frames[camera, second]
    return "appeared" if is_first_empty else "removed", SHOWS.get(camera)


def masks_under(change, mask):
    """Each region, with the true mask's values at its pixels."""
    mask = fit_mask(mask, size_of(change.coarse_score))
    truths = (part.of(mask) for part in joined_components(change.coarse_score, change.threshold))
    return zip(change.regions, sorted(truths, key=lambda truth: -truth.size), strict=True)


def examples(data):
    """Each pair with its set, its true direction and its true label."""
    for folder in SETS:
        (found,) = labelled_sets(data / folder, Selection())
        names = [files.name.split("_") for files in found.pairs]
        frames = Counter((camera, frame) for camera, *both in names for frame in both)
        for files in found.pairs:
            yield folder, files.read(), *truth_of(folder, files.name, frames)
    outlined = pictures_with_masks(data / "light/objects").items()
    things = ObjectLibrary([Scene("photo", "", (image,), (mask,)) for image, mask in outlined], 0)
    (quiet,) = labelled_sets(data / "light/pairs/unchanged", Selection())
    rng = np.random.default_rng(0)
    for files in quiet.pairs * 2:
        yield "light/objects", with_object(files.read(), things, rng), "appeared", "no person"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    detector = Detector(arguments.model, "onnxruntime")
    directions, labels, bands = Counter(), Counter(), Counter()
    for folder, pair, direction, label in examples(arguments.data):
        for region, truth in masks_under(detector.compare(pair.before, pair.after), pair.mask):
            if not (scored := truth[truth != UNSCORED]).size:
                continue
            is_real = bool((scored == CHANGED).mean() > LEAST_REAL_SHARE)
            bands[int(np.digitize(region.confidence, BANDS)), is_real] += 1
            if is_real and direction:
                directions[folder, region.direction == direction] += 1
            if is_real and label:
                labels[label, region.label] += 1

    print(detector)
    for folder in dict.fromkeys(folder for folder, _ in directions):
        right, wrong = directions[folder, True], directions[folder, False]
        print(f"{folder}: {right} of {right + wrong} found regions have the right direction")
    for (true, given), count in sorted(labels.items()):
        print(f"{true} labelled {given}: {count}")
    for band, (low, high) in enumerate(zip((0, *BANDS), (*BANDS, 1), strict=True)):
        real, false = bands[band, True], bands[band, False]
        print(f"confidence {low} to {high}: {real} of {real + false} regions are real")


if __name__ == "__main__":
    main()
