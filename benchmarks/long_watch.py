"""What a quiet camera writes in a day, and how long a year of history takes to answer.

    python benchmarks/long_watch.py DAY_AND_NIGHT_PHOTOS

The folder's photos are spread over each day and blended from one to the next.
"""

import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil

from scd_edge.io.images import read_rgb, resize, size_of, working_size
from scd_edge.io.sources.demo import DemoScene
from scd_edge.monitor.jpeg import to_jpeg
from scd_edge.monitor.models import open_detector
from scd_edge.service.camera import Camera
from scd_edge.service.config import CameraSettings, Retention
from scd_edge.service.store.database import Database
from scd_edge.service.store.state import State

HOUR_S, DAY_S = 3600, 86400


def watch(folder, frames):
    """Feeds (time, picture) to a camera. Returns it, and the bytes written by each midnight."""
    model, process, written = open_detector(backend="onnxruntime"), psutil.Process(), []
    with closing(Database(folder / "yard")) as database:
        camera = Camera(
            DemoScene("yard"), CameraSettings(source="demo"), model, State(database), Retention()
        )
        camera.start()
        for time_s, picture in frames:
            if time_s % DAY_S == 0:
                written.append(process.io_counters().write_bytes)
            camera.see(time_s, picture)
    return camera, written


def quiet_days(photos, days=3, step_s=30):
    for time_s in range(0, days * DAY_S + 1, step_s):
        index, share = divmod(time_s % DAY_S / DAY_S * len(photos), 1)
        one, other = photos[int(index)], photos[(int(index) + 1) % len(photos)]
        yield time_s, cv2.addWeighted(one, 1 - share, other, share, 0)


def year_of_the_yard():
    """Hourly. The box stands there for one day in each week."""
    scene = DemoScene()
    empty, with_box = ([scene.draw(t) for t in times] for times in ((0, 0.5, 1), (30, 35, 40)))
    for hour in range(365 * 24):
        yield hour * HOUR_S, (with_box if hour // 24 % 7 == 3 else empty)[hour % 3]


def seconds_to_answer(state, *question):
    command = [Path(sys.executable).with_name("scd"), "history", "--state", state, *question]
    times = []
    for _ in range(5):
        started_s = time.perf_counter()
        rows = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
        times.append(time.perf_counter() - started_s)
    return f"{np.median(times):.2f} s, {len(rows)} rows"


def main(scratch, photo_folder):
    photos = [read_rgb(path) for path in sorted(photo_folder.rglob("*.jpg"))]
    photos = [resize(photo, working_size(size_of(photos[0]))) for photo in photos]
    camera, written = watch(scratch / "quiet", quiet_days(photos))
    print("MB written each day:", (np.diff(written) / 1e6).round(1))
    print("changes reported:", camera.counts["changes"])

    state = scratch / "year"
    watch(state, year_of_the_yard())
    print(f"a year takes {(state / 'yard/store.sqlite').stat().st_size / 1e6:.0f} MB")
    (scratch / "box.jpg").write_bytes(to_jpeg(DemoScene().draw(35)))
    print("when did it change:", seconds_to_answer(state, "--region", "0.5,0.6,0.8,0.9"))
    print("between two dates:", seconds_to_answer(state, "--between", "2000-01-01", "now"))
    print("like a picture:", seconds_to_answer(state, "--like", scratch / "box.jpg"))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder), Path(sys.argv[1]))
