"""Print a video's lasting changes as JSON lines: python watch_video.py VIDEO [--dwell SECONDS]"""

import argparse
import json
from pathlib import Path

import av

from scd_edge import Monitor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("video", type=Path)
parser.add_argument("--dwell", type=float, default=30)
options = parser.parse_args()

monitor = Monitor(dwell=options.dwell, name=options.video.stem)
with av.open(str(options.video)) as video:
    start = None
    for frame in video.decode(video=0):
        start = frame.time if start is None else start  # a video's clock need not start at 0
        report = monitor.update(frame.to_ndarray(format="rgb24"), frame.time - start)
        for event in report.events:
            print(json.dumps(event.to_dict()), flush=True)
