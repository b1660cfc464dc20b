"""Aligning, "no match" and pairing by appearance, on the public data.

python benchmarks/hand_held.py $SCD_DATA
"""

import json
import shutil
import subprocess
import sys
from collections import Counter
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from scd_edge import Detector
from scd_edge.io.images import read_rgb, size_of
from scd_edge.learning.data.datasets import Selection, labelled_sets
from scd_edge.learning.data.masks import UNSCORED
from scd_edge.learning.evaluation.scoring import score_set

CORNER_REACH = 0.12


def f1(detector, pairs):
    scored = ((detector.compare(before, after).coarse_score, mask) for before, after, mask in pairs)
    return round(score_set(scored, [detector.threshold]).f1.item(), 4)


def reframed(pair, rng):
    """The pair with its earlier image seen from elsewhere, and its mask within the overlap."""
    size = size_of(pair.before)
    corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
    moved = corners + rng.uniform(-CORNER_REACH, CORNER_REACH, (4, 2))
    matrix = cv2.getPerspectiveTransform(*(np.float32(x * size) for x in (corners, moved)))
    seen = cv2.warpPerspective(np.ones_like(pair.mask), matrix, size, flags=cv2.WARP_INVERSE_MAP)
    return cv2.warpPerspective(pair.before, matrix, size), np.where(seen, pair.mask, UNSCORED)


def alignment(sets):
    aligning, plain, rng = (
        Detector(verify=False),
        Detector(align=False, verify=False),
        np.random.default_rng(0),
    )
    result = {}
    for name, pairs in sets.items():
        changes = [
            (aligning.compare(p.before, p.after), aligning.compare(p.after, p.before))
            for p in pairs
        ]
        masks = [(one.mask > 0, other.mask > 0) for one, other in changes]
        result[name] = {
            "no match": sum(one.verdict == "no match" for one, _ in changes),
            "aligned": sum(one.aligned for one, _ in changes),
            "F1 against itself, swapped": np.mean(
                [(2 * (a & b).sum() + 1) / (a.sum() + b.sum() + 1) for a, b in masks]
            ).round(4),
        }
        if name != "unchanged":
            as_taken = [(pair.before, pair.after, pair.mask) for pair in pairs]
            result[name] |= {"F1": f1(aligning, as_taken), "F1, not aligning": f1(plain, as_taken)}
    moved = [(pair, *reframed(pair, rng)) for pair in sets["fixed"]]
    within = [(before, pair.after, mask) for pair, before, mask in moved]
    result["fixed, re-framed"] = {
        "F1 in the overlap": f1(aligning, within),
        "F1 over the whole image": f1(aligning, [(b, p.after, p.mask) for p, b, _ in moved]),
        "F1, not aligning": f1(plain, within),
    }
    return result


def zoomed(picture, rng):
    """By 8%, with a shift of up to 4% and a turn of up to 3 degrees."""
    size = size_of(picture)
    move = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.uniform(-3, 3), 1.08)
    move[:, 2] += rng.uniform(-0.04, 0.04, 2) * size
    return cv2.warpAffine(picture, move, size, borderMode=cv2.BORDER_REFLECT)


def places(files):
    """Every two test cameras, and each panorama against another, its own, and its own zoomed."""
    detector, rng, streets = Detector(), np.random.default_rng(0), files["tsunami"]
    cameras = {pair.name.split("_")[0]: pair for pair in files["fixed"] + files["unchanged"]}
    groups = {
        "cameras": [(a.before, b.after) for a, b in combinations(cameras.values(), 2)],
        "other streets": [
            (a.before, b.after) for a, b in zip(streets, streets[7:] + streets[:7], strict=True)
        ],
        "same streets": [(pair.before, pair.after) for pair in streets],
        "zoomed streets": [(zoomed(read_rgb(pair.before), rng), pair.after) for pair in streets],
    }

    def outcome(change):
        moved = ", aligned" * change.aligned + ", out of line" * change.placement.is_out_of_line
        return change.verdict + moved

    return {
        name: Counter(outcome(detector.compare(*pair)) for pair in pairs)
        for name, pairs in groups.items()
    }


def pairing(data):
    """All 80 panoramas, shuffled and renamed, through `scd compare`."""
    pairs = [
        (side, pair)
        for side in ("train", "test")
        for pair in labelled_sets(data / side / "tsunami", Selection())[0].pairs
    ]
    rng, truth = np.random.default_rng(0), {}
    with TemporaryDirectory() as folder:
        old, new = Path(folder, "old"), Path(folder, "new")
        old.mkdir(), new.mkdir()
        for (side, pair), a, b in zip(pairs, rng.permutation(80), rng.permutation(80), strict=True):
            truth[f"b{b}"] = side, str(shutil.copy(pair.before, old / f"a{a}.jpg"))
            shutil.copy(pair.after, new / f"b{b}.jpg")
        output = subprocess.check_output(
            [sys.executable, "-m", "scd_edge", "compare", old, new, "--no-verify"]
        )
    found = Counter()
    for line in map(json.loads, output.splitlines()):
        side, partner = truth[line["name"]]
        found[f"{side}, {'right' if line['before'] == partner else 'wrong'}"] += 1
        found[f"{line['verdict']}, {'right' if line['before'] == partner else 'wrong'}"] += 1
    return found


if __name__ == "__main__":
    data = Path(sys.argv[1])
    files = {found.name: found.pairs for found in labelled_sets(data / "test", Selection())}
    sets = {name: [pair.read() for pair in pairs] for name, pairs in files.items()}
    results = alignment(sets) | {"places": places(files), "pairing": pairing(data)}
    print(json.dumps(results, indent=1))
