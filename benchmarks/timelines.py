"""`scd timeline` on series that are made from real views: a growing wall, shifts, and real light.

python benchmarks/timelines.py $SCD_DATA [--develop]
"""

import argparse
import json
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

from scd_edge.io.images import list_images, read_rgb

SIZE, WALL, BOX = (640, 400), np.s_[250:330, 80:560], np.s_[270:330, 380:450]
DAYS, SHIFTED_FRAMES, MOST_SHIFT = 80, 18, 0.06


def day(index):
    return date(2026, 3, 1) + timedelta(index)


def bricks(rng):
    wall = rng.normal(0, 10, (SIZE[1] // 10, SIZE[0] // 20, 1)).repeat(10, 0).repeat(20, 1)
    wall = wall + np.array([160, 80, 60])
    wall[::10] = wall[:, ::20] = 190
    return wall


def growing_wall(views, rng):
    """It grows by 6 pixels a day, after five days of nothing."""
    wall, (rows, columns) = bricks(rng), WALL
    for index in range(DAYS + 8):
        frame, end = views[0].copy(), columns.start + 6 * min(max(index - 4, 0), DAYS)
        frame[rows, columns.start : end] = wall[rows, columns.start : end]
        yield frame


def shifted_box(views, rng):
    """The box comes with the tenth frame."""
    for index, frame in enumerate(with_box([views[0]] * SHIFTED_FRAMES, rng)):
        move = np.column_stack(
            [np.eye(2), rng.uniform(-MOST_SHIFT, MOST_SHIFT, 2) * SIZE * bool(index)]
        )
        yield cv2.warpAffine(frame, move, SIZE, borderMode=cv2.BORDER_REFLECT)


def with_box(views, rng):
    """Each view has its own real light. The box comes halfway, and is lit as its place is."""
    for index, view in enumerate(views):
        frame = view.copy()
        if index >= len(views) // 2:
            frame[BOX] = np.array([1.5, 0.9, 0.4]) * view[BOX].mean()
            frame[BOX][:, 30:40] *= 0.6
        yield frame


def scored(frames, truth, rng):
    """The share of the truth that each change covers, and when it came."""
    with TemporaryDirectory() as folder:
        series, out = Path(folder, "series"), Path(folder, "out")
        series.mkdir()
        for index, frame in enumerate(frames):
            lit = frame * rng.uniform(0.8, 1.1) + rng.normal(0, 2, (*frame.shape[:2], 1))
            Image.fromarray(lit.clip(0, 255).astype(np.uint8)).save(
                series / f"{day(index)}.jpg", quality=88
            )
        command = [sys.executable, "-m", "scd_edge", "timeline", series, "--out", out]
        lines = map(json.loads, subprocess.check_output(command).splitlines())
        return [
            {
                "covers": round(
                    float((read_rgb(out / f"masks/{line['number']}.png")[truth] > 0).mean()), 3
                ),
                **{key: line[key] for key in ("area", "came_by", "went_by")},
            }
            for line in lines
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--develop", action="store_true")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    places = (
        ["train/tilde-stlouis", "train/hpwren-01"]
        if arguments.develop
        else ["test/amos-1024x737", "test/amos-800x458", "test/hpwren-00"]
    )
    for place in places:
        views = [
            np.float32(cv2.resize(read_rgb(path), SIZE))
            for path in list_images(arguments.data / "light" / place)
        ]
        # Two of the series keep to one light.
        brightest = [max(views, key=np.mean)]
        for make, used, truth in (
            (growing_wall, brightest, WALL),
            (shifted_box, brightest, BOX),
            (with_box, views, BOX),
        ):
            print(place, make.__name__, json.dumps(scored(make(used, rng), truth, rng)), flush=True)
