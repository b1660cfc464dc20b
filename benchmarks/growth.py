"""Each command's time and peak memory on a usual input, and on ten times as much.

python benchmarks/growth.py
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

# A child's peak memory starts at its parent's, so the inputs are drawn in a process of their own.
DRAW = "from pathlib import Path; from inputs import *; {}"


def draw(call):
    path = {"PYTHONPATH": str(Path(__file__).parent.absolute())}
    subprocess.run([sys.executable, "-c", DRAW.format(call)], env=os.environ | path, check=True)


def measure(label, *arguments):
    started = time.perf_counter()
    line = [sys.executable, "-m", "scd_edge", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, line
    seconds, megabytes = time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6
    print(f"| {label} | {seconds:.1f} s | {megabytes:.0f} MB |", flush=True)


def photos(label, size, count, *options):
    folder = Path(f"{size[0]}x{count}")
    if not folder.exists():
        draw(f"save_photo_pairs(Path('{folder}'), {size}, {count})")
    measure(label, "compare", folder / "before", folder / "after", "--no-verify", *options)


def clip(label, size, length_s, cameras=1):
    path = Path(f"{size[0]}x{length_s}.mp4")
    if not path.exists():
        draw(f"save_clip(Path('{path}'), {size}, {length_s})")
    measure(label, "run", *(f"--camera=c{n}={path}" for n in range(cameras)))


def main():
    for count in (1000, 10_000):
        photos(f"{count:,} pairs of 160x90 thumbnails", (160, 90), count)
    for count in (100, 1000):
        photos(f"{count:,} pairs paired by appearance", (640, 360), count, "--pair-by=appearance")
    for size in ((4000, 3000), (12650, 9488)):
        label = f"A pair of {size[0] * size[1] / 1e6:.0f} megapixels, with mask, overlay and report"
        photos(label, size, 1, f"--out=out{size[0]}")
    clip("10 s of 1080p at 30 FPS", (1920, 1080), 10)
    clip("100 s of it", (1920, 1080), 100)
    clip("10 s of 4K", (3840, 2160), 10)
    for cameras in (16, 160):
        clip(f"{cameras} recordings at once, 10 s of 640x360 each", (640, 360), 10, cameras)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
