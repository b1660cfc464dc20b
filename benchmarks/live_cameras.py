"""What live cameras cost. It needs SCD_DATA, mediamtx, and for `motion` that program.

    PYTHONPATH=tests python benchmarks/live_cameras.py motion     # eight streams, beside Motion
    PYTHONPATH=tests python benchmarks/live_cameras.py large      # a calm 1080p one, beside PyAV
    PYTHONPATH=tests python benchmarks/live_cameras.py site       # 64, with outages

The programs that are compared read the same streams at the same time.
"""

import argparse
import multiprocessing
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from servers import Run, mediamtx, program, story
from streams import BUSY, CALM, FPS, ROOM, SHAKEN, publish, recorded

SETTLE_S, STORY_S = 15, 100
LONGEST_LEAD_S = 8  # cameras are not in step
KILL_EVERY_MIN, DOWN_S = 4, 20
MOTION = "framerate 5\npicture_output off\nmovie_output off\nwebcontrol_port 0\nstream_port 0\n"
DECODE = """import av, sys
for _ in av.open(sys.argv[1], options={'rtsp_transport': 'tcp'}).decode(video=0): pass"""


class Rig(ExitStack):
    """A server with a camera for each story."""

    def __init__(self, stories, size=(640, 360), fps=FPS):
        super().__init__()
        self.stories, paths = stories, [recorded(each, size, fps) for each in stories]
        self.folder = Path(self.enter_context(TemporaryDirectory()))
        self.server = mediamtx(self.folder)
        self.callback(self.server.stop)
        self.leads_s = np.random.default_rng(0).uniform(0, LONGEST_LEAD_S, len(stories))
        self.started = time.time()
        arguments = paths, self.leads_s, self.server.port, time.monotonic(), fps
        publisher = multiprocessing.get_context("fork").Process(target=publish, args=arguments)
        publisher.start()
        self.callback(publisher.kill)
        time.sleep(2)

    def url(self, number):
        return f"rtsp://127.0.0.1:{self.server.port}/{number}"

    def watch(self, numbers):
        cameras = [f"--camera={number}={self.url(number)}" for number in numbers]
        state = self.enter_context(TemporaryDirectory())
        run = Run(*cameras, "--state", state, "--listen", 0)
        self.callback(run.stop)
        return run

    def start(self, *line):
        process = subprocess.Popen(line, stderr=subprocess.DEVNULL)
        self.callback(process.kill)
        return process

    def motion(self, numbers):
        folder = Path(self.enter_context(TemporaryDirectory()))
        for number in numbers:
            own = f"netcam_url {self.url(number)}\nwidth 640\nheight 360\n"
            (folder / f"{number}.conf").write_text(own)
        cameras = "".join(f"camera {folder}/{number}.conf\n" for number in numbers)
        (folder / "motion.conf").write_text(f"{MOTION}target_dir {folder}\n{cameras}")
        return self.start(program("motion"), "-n", "-c", folder / "motion.conf")

    def delays_s(self, run):
        """For each camera with an event, from the thing's arrival to the first line's arrival."""
        delays = {}
        for line, read_at in zip(run.lines, run.read_at, strict=False):
            number = int(line["camera"])
            if story([line]) == ["new change"] and (event := self.stories[number].event):
                came = self.started + event.since - self.leads_s[number]
                delays.setdefault(number, round(float(read_at - came), 1))
        return {n: delays.get(n) for n, each in enumerate(self.stories) if each.event}


def cores(processes, seconds):
    def spent_s():
        return np.array([sum(psutil.Process(each.pid).cpu_times()[:4]) for each in processes])

    before = spent_s()
    time.sleep(seconds)
    return (spent_s() - before) / seconds


def mixed(busy, calm):
    return [*islice(cycle(BUSY), busy), *islice(cycle(CALM), calm)]


def beside_motion(_):
    trials = {"half busy": mixed(4, 4), "calm": [ROOM] * 8, "calm but shaken": [SHAKEN] * 8}
    for name, stories in trials.items():
        with Rig(stories) as rig:
            run, motion = rig.watch(range(8)), rig.motion(range(8))
            time.sleep(SETTLE_S)
            ours, theirs = cores([run.process, motion], STORY_S if BUSY[0] in stories else 32)
        print(f"{name}: {ours:.3f} cores, and Motion {theirs:.3f}; ratio {ours / theirs:.2f}")
        print(f"  {dict(Counter(run.story))}; delays: {rig.delays_s(run)}")


def large(_):
    with Rig([ROOM], (1920, 1080), 30) as rig:
        run, decoder = rig.watch([0]), rig.start(sys.executable, "-c", DECODE, rig.url(0))
        time.sleep(SETTLE_S)
        ours, theirs = cores([run.process, decoder], 40)
    print(f"1080p: {ours:.3f} cores, and PyAV {theirs:.3f}; ratio {ours / theirs:.2f}; {run.story}")


def site(minutes):
    stories = mixed(16, 48)
    with Rig(stories) as rig:
        run, alone = rig.watch(range(64)), {n: rig.watch([n]) for n in (0, 2)}
        while any(each["status"] != "clear" for each in run.cameras().values()):
            time.sleep(1)
        print(f"all are clear after {time.time() - rig.started - 2:.1f} s")
        process = psutil.Process(run.process.pid)
        print("minute  cores    MB  threads  files")
        for minute in range(1, minutes + 1):
            if kill := minute % KILL_EVERY_MIN == 0:
                rig.server.stop()
                time.sleep(DOWN_S)
                rig.server.start()
            (used,) = cores([process], 60 - kill * DOWN_S)
            print(
                f"{minute:6} {used:6.2f} {process.memory_info().rss / 1e6:5.0f} "
                f"{process.num_threads():8} {process.num_fds():6}{'  server killed' * kill}",
                flush=True,
            )
        print(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0], "kB")
    print(dict(Counter(run.story)))
    print(f"delays: {rig.delays_s(run)}")
    print("alone:", {number: rig.delays_s(each)[number] for number, each in alone.items()})


def main():
    trials = {"motion": beside_motion, "large": large, "site": site}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--minutes", type=int, default=30)
    arguments = parser.parse_args()
    trials[arguments.trial](arguments.minutes)


if __name__ == "__main__":
    main()
