"""HashSCD's codes on labelled pairs: change, retrieval, size, and what is left of the global code.

python benchmarks/hashscd_codes.py $SCD_DATA/test/tsunami hashscd [WEIGHTS ...]
"""

import sys
from pathlib import Path

import numpy as np
import torch

from scd_edge import Detector, hamming
from scd_edge.inference.catalogue import find_weights
from scd_edge.io.images import resize, size_of, working_size
from scd_edge.learning.data.datasets import Selection, labelled_sets
from scd_edge.learning.evaluation.scoring import score_set
from scd_edge.learning.models.checkpoint import load_checkpoint

THRESHOLDS = (np.arange(1, 64) / 64).tolist()


def mean_average_precision(before, after):
    """Each t1 has one right answer, so this is the mean of 1 / its rank. Ties count against it."""
    distances = hamming.distance(after[:, None], before[None])
    return np.mean(1 / (distances <= distances.diagonal()[:, None]).sum(1))


def report(weights, pairs):
    detector = Detector(weights, "torch", align=False)
    signatures = [(detector.encode(pair.before), detector.encode(pair.after)) for pair in pairs]
    scores = (detector.compare(*two).coarse_score for two in signatures)
    score = score_set(zip(scores, (p.mask for p in pairs), strict=True), [detector.threshold])
    before, after = (np.stack([two[side].codes for two in signatures]) for side in (0, 1))
    patches = [codes.reshape(len(pairs), -1) for codes in (before, after)]
    whole = [np.bitwise_xor.reduce(codes, axis=(1, 2)) for codes in (before, after)]
    # One grey level brighter: no eye could tell.
    twin = np.stack([detector.encode(pair.before.clip(0, 254) + 1).codes for pair in pairs])
    flips = np.unpackbits(twin ^ before, axis=-1)
    print(
        f"{weights}: {detector.spec.channels} bits, threshold {detector.threshold}, "
        f"F1 {score.f1.item():.3f}, IoU {score.iou_under('per-pair').item():.3f}, "
        f"{patches[0].shape[1]} bytes an image\n"
        f"  mAP by patches {mean_average_precision(*patches):.3f}, "
        f"by the global code {mean_average_precision(*whole):.3f}, "
        f"by chance {np.mean(1 / np.arange(1, len(pairs) + 1)):.3f}\n"
        f"  one grey level flips {flips.mean():.2%} of the patch bits, "
        f"and {(flips.sum((1, 2)) % 2).mean():.1%} of the global ones"
    )


@torch.no_grad()
def report_untrained(weights, pairs):
    """The same head with random weights, centred on these very images, at its best threshold."""
    network = load_checkpoint(find_weights(weights)).network
    images = [x for pair in pairs for x in (pair.before, pair.after)]
    images = [torch.tensor(resize(x, working_size(size_of(x)))[None]) for x in images]
    maps = [network.backbone(network.normalise(image)) for image in images]
    for seed in range(3):
        torch.manual_seed(seed)
        for layer in (*network.projections, network.norm):
            layer.reset_parameters()
        logits = torch.cat([network.project(levels) for levels in maps])
        bits = logits > logits.mean((0, 2, 3), keepdim=True)
        scores = (bits[::2] != bits[1::2]).float().mean(1).numpy()
        curve = score_set(zip(scores, (p.mask for p in pairs), strict=True), THRESHOLDS).f1
        print(f"untrained head, seed {seed}: F1 {curve.max():.3f}")


if __name__ == "__main__":
    pairs = [pair.read() for pair in labelled_sets(Path(sys.argv[1]), Selection())[0].pairs]
    for weights in sys.argv[2:]:
        report(weights, pairs)
    report_untrained(sys.argv[2], pairs)
