"""SimSaC's flow on warps of pictures that it has not seen, beside a flow of zero.

python benchmarks/simsac_flow.py $SCD_DATA/test runs/simsac/weights.safetensors
"""

import sys
from pathlib import Path

import numpy as np
import torch

from scd_edge.io.images import resize, size_of, working_size
from scd_edge.learning.data.batches import WARP_REACH_PX
from scd_edge.learning.data.datasets import Selection, labelled_sets
from scd_edge.learning.data.geometry import follow, random_flow
from scd_edge.learning.data.light import relight
from scd_edge.learning.models.checkpoint import load_checkpoint

PAIRS_PER_SET = 8


@torch.no_grad()
def errors(network, files, rng):
    """Mean end-point errors in pixels. A fixed camera's pair keeps its real light and changes."""
    pair = files.read()
    size = working_size(size_of(pair.after))
    before, after = resize(pair.before, size), resize(pair.after, size)
    if "tsunami" in files.after.parts:  # its two dates have a parallax that nobody has measured
        before = relight(after, rng, strength=1)
    flow = random_flow(size, rng, rng.uniform(0, WARP_REACH_PX))
    found = network.flow(torch.tensor(before[None]), torch.tensor(follow(flow, after)[None]))
    return [np.linalg.norm(flow - x, axis=2).mean() for x in (found[0].permute(1, 2, 0).numpy(), 0)]


if __name__ == "__main__":
    network, rng = load_checkpoint(Path(sys.argv[2])).network, np.random.default_rng(2027)
    everything = []
    for found in labelled_sets(Path(sys.argv[1]), Selection()):
        spread = found.pairs[:: len(found.pairs) // PAIRS_PER_SET][:PAIRS_PER_SET]
        everything += (rows := [errors(network, files, rng) for files in spread])
        print("{}: {:.2f} px, and {:.2f} for zero flow".format(found.name, *np.mean(rows, 0)))
    print("all: {:.2f} px, and {:.2f} for zero flow".format(*np.mean(everything, 0)))
