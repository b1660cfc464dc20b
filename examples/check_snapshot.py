"""Add one photo to a watch that lives in a file, as from cron: python check_snapshot.py PHOTO STATE

Each new change is printed, and its pictures from before and after are saved beside STATE.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from scd_edge import Monitor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo", type=Path)
parser.add_argument("state", type=Path)
options = parser.parse_args()

state = options.state
monitor = Monitor.load(state.read_bytes()) if state.exists() else Monitor(dwell=60)
with Image.open(options.photo) as photo:
    report = monitor.update(np.asarray(photo.convert("RGB")), options.photo.stat().st_mtime)

for event in report.events:
    if event.kind == "change" and event.type == "new":
        for when, picture in ("before", monitor.picture_before(event)), ("after", monitor.picture):
            Image.fromarray(picture).save(state.with_name(f"{event.id}-{when}.jpg"))
        print(f"new change {event.id}: {event.area:.1%} of the view")
print(report.status)

# A power cut must not leave half a file.
draft = state.with_name(f"{state.name}.part")
draft.write_bytes(monitor.save())
draft.replace(state)
