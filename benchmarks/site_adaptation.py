"""`scd adapt` on half of a webcam's photos, scored on pairs made from the other half.

python benchmarks/site_adaptation.py $SCD_DATA CAMERA [OPTION ...]

The objects pasted in are COCO's, which `scd adapt` never sees.
"""

import hashlib
import shutil
import subprocess
import sys
import time
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from scd_edge import Detector
from scd_edge.io.images import read_rgb, resize, size_of, working_size
from scd_edge.io.pairs import Pair
from scd_edge.learning.data.objects import ObjectLibrary
from scd_edge.learning.data.scenes import find_scenes
from scd_edge.learning.evaluation.scoring import score_set
from scd_edge.learning.training.recipe import TrainingRecipe
from scd_edge.learning.training.validation import with_object

PAIRS = 120


def photos_of(data, camera):
    """By time of day, with no photo twice."""
    for light in ("day", "night"):
        paths = sorted(data.glob(f"test/unchanged/t?/{camera}_{light}_*"))
        paths += sorted(data.glob(f"train/webcams/{camera}/{light}/*"))
        yield light, list({hashlib.sha256(p.read_bytes()).digest(): p for p in paths}.values())


def pairs_of(paths):
    pictures = [resize(image, working_size(size_of(image))) for image in map(read_rgb, paths)]
    return [Pair(a, b, np.zeros(b.shape[:2], np.uint8)) for a, b in permutations(pictures, 2)]


if __name__ == "__main__":
    data, camera, rng = Path(sys.argv[1]), sys.argv[2], np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        footage, bundle, unseen = Path(folder, "footage"), Path(folder, "bundle"), []
        for light, paths in photos_of(data, camera):
            (footage / light).mkdir(parents=True)
            for number, path in enumerate(paths[::2]):
                shutil.copy(path, footage / light / f"{number}{path.suffix}")
            unseen += pairs_of(paths[1::2])
        started = time.monotonic()
        adapt = [sys.executable, "-m", "scd_edge", "adapt", footage, "--out", bundle]
        subprocess.run([*adapt, *sys.argv[3:]], check=True)
        print(f"{time.monotonic() - started:.0f} s for {len(list(footage.glob('*/*')))} photos")

        scenes = find_scenes(data / "train", TrainingRecipe())
        objects = ObjectLibrary([s for s in scenes if s.name.startswith("photos/coco")], 0)
        quiet = [unseen[index] for index in rng.integers(len(unseen), size=PAIRS)]
        changed = [with_object(pair, objects, rng) for pair in quiet]
        for name, model in {"shipped": "scd-nano", "adapted": bundle}.items():
            detector = Detector(model, "onnxruntime", verify=False)
            without, with_objects = (
                score_set(
                    ((detector.compare(p.before, p.after).coarse_score, p.mask) for p in pairs),
                    [detector.threshold],
                )
                for pairs in (quiet, changed)
            )
            print(f"{name}: F1 {with_objects.f1.item():.3f}, flagged {without.flagged.item():.4%}")
