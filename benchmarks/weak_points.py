"""Draws scenes that are hard for the default model, and a sheet of what it makes of them.

python benchmarks/weak_points.py docs/results/weak-points.jpg
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

from scd_edge.io.sources.demo import BOX_XYWH, DemoScene

SHEET_WIDTH = 960


def scenes():
    """Each one's name, its later picture, and where it truly differs from the empty yard."""
    yard, (x, y, width, height) = DemoScene().draw(0), BOX_XYWH
    box, nothing = DemoScene().draw(11)[y : y + height, x : x + width], np.zeros_like(yard[..., 0])

    def placed(*things):
        picture, mask = yard.copy(), nothing.copy()
        for pixels, left, top in things:
            window = np.s_[top : top + pixels.shape[0], left : left + pixels.shape[1]]
            picture[window], mask[window] = pixels, 255
        return picture, mask

    sides = zip((5, 8, 12, 20), range(120, 600, 120), strict=True)
    yield "small-things", *placed(*((cv2.resize(box, (n, n)), left, 290) for n, left in sides))
    ground = yard[y : y + height, x : x + width].mean((0, 1))
    yield "the-grounds-colour", *placed((ground + 0.25 * (box - box.mean((0, 1))), x, y))
    yield "a-plain-cover", *placed((np.full((220, 300, 3), ground), 170, 110))
    yield "out-of-focus", cv2.GaussianBlur(yard, (0, 0), 6), nothing
    shade = np.ones(yard.shape, np.float32)
    cv2.fillPoly(shade, [np.array([[380, 250], [470, 250], [500, 320], [390, 320]])], (0.2,) * 3)
    yield "a-hard-shadow", (yard * shade).astype(np.uint8), nothing


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        folder, out = Path(scratch, "drawn"), Path(scratch, "scores")
        for name, after, mask in scenes():
            for part, pixels in (("t0", DemoScene().draw(0)), ("t1", after), ("mask", mask)):
                (folder / part).mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(folder / part / f"{name}.png")
        command = [sys.executable, "-m", "scd_edge", "eval", folder, "--out", out]
        subprocess.run(command, check=True)
        with Image.open(out / "worst.jpg") as image:
            image.thumbnail((SHEET_WIDTH, 10 * SHEET_WIDTH))
            image.save(sys.argv[1], quality=70, optimize=True)
