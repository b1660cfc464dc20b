"""Events with the gate, the pace and skimming, and with all three turned off.

    python benchmarks/economies.py [FOLDER]

FOLDER holds clips with an events.json. Without one, the live cameras' stories are scored.
"""

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from streams import BUSY, CALM, recorded

from scd_edge.io.sources.pace import Pace
from scd_edge.learning.evaluation import events
from scd_edge.monitor.gate import Gate
from scd_edge.monitor.models import open_detector


def clips_in(folder):
    if folder:
        return [(folder / name, clip) for name, clip in events.read_clips(folder).items()]
    return [
        (recorded(story), events.Clip(events=[story.event] if story.event else []))
        for story in BUSY + CALM
    ]


def main(folder):
    clips, detector = clips_in(folder), open_detector(backend="onnxruntime", threads=1)
    for name in ("on", "off"):
        with ExitStack() as stack:
            if name == "off":
                stack.enter_context(patch.object(Gate, "has_moved", lambda *_, **__: True))
                stack.enter_context(patch.object(events, "Pace", lambda _, fps: Pace(0, fps)))
            started_s = time.process_time()
            scores = (events.score_clip(path, clip, detector) for path, clip in clips)
            total = sum(scores, events.EventScore())
        print(
            f"{name}: found {len(total.delays_s)} of {total.events}, {total.ended_on_time} ended "
            f"on time, {len(total.false_events)} false; {time.process_time() - started_s:.0f} s"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
