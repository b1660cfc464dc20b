"""Print what changed between two photos of one place: python compare_photos.py BEFORE AFTER"""

import argparse
import sys

from scd_edge import Detector, ScdError

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("before")
parser.add_argument("after")
photos = parser.parse_args()

try:
    change = Detector().compare(photos.before, photos.after)
except ScdError as error:
    sys.exit(f"error: {error}")

print(change.verdict)
for region in change.regions:
    # A box is given from 0 to 1, so that it fits the photo at any size.
    x0, y0, x1, y1 = (
        round(edge * side) for edge, side in zip(region.box, change.size_wh * 2, strict=True)
    )
    print(f"pixels ({x0}, {y0}) to ({x1}, {y1}): {region.area:.1%} of the photo")
