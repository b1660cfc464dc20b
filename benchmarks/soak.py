"""Eight RTSP cameras for half an hour, with their server killed and restarted: CPU and memory.

PYTHONPATH=tests python benchmarks/soak.py [MINUTES]
"""

import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
import psutil
from servers import Run, mediamtx

from scd_edge.io.sources.demo import DemoScene

CAMERAS, FPS, LOOP_S = 8, 15, 60
KILL_EVERY_MIN, DOWN_S = 4, 20


def write_clip(path):
    """The demo's yard with sensor noise, at 1 Mbit/s. The box comes and goes once a minute."""
    scene, rng = DemoScene(), np.random.default_rng(0)
    noise = rng.integers(0, 9, (17, 360, 640, 3), np.uint8)
    with av.open(path, "w") as out:
        options = {"preset": "veryfast", "g": str(2 * FPS), "bf": "0", "b": "1M"}
        stream = out.add_stream("h264", FPS, options=options)
        codec = stream.codec_context
        codec.width, codec.height = 640, 360
        for index in range(LOOP_S * FPS):
            pixels = cv2.add(scene.draw(max(0, index / FPS - 15)), noise[index % len(noise)])
            out.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        out.mux(stream.encode(None))


def publish(path, port):
    """The clip's packets as they are, to every camera's address, for ever."""
    with av.open(path) as clip:
        template = clip.streams.video[0]
        packets = [(bytes(p), p.is_keyframe) for p in clip.demux(template) if p.size]
        started_s, index = time.monotonic(), 0
        while True:
            with suppress(av.FFmpegError), ExitStack() as stack:
                urls = (f"rtsp://127.0.0.1:{port}/{number}" for number in range(CAMERAS))
                tcp = {"rtsp_transport": "tcp"}
                outs = [
                    stack.enter_context(av.open(u, "w", "rtsp", container_options=tcp))
                    for u in urls
                ]
                streams = [out.add_stream_from_template(template) for out in outs]
                index = int((time.monotonic() - started_s) * FPS)
                while True:
                    index += 1
                    time.sleep(max(0, started_s + index / FPS - time.monotonic()))
                    content, is_key = packets[index % len(packets)]
                    for out, stream in zip(outs, streams, strict=True):
                        packet = av.Packet(content)
                        packet.stream, packet.is_keyframe = stream, is_key
                        packet.pts, packet.dts, packet.time_base = index, index, Fraction(1, FPS)
                        out.mux(packet)
            time.sleep(0.5)


def soak(folder, minutes):
    clip, server = str(folder / "yard.mp4"), mediamtx(folder)
    write_clip(clip)
    threading.Thread(target=publish, args=(clip, server.port), daemon=True).start()
    cameras = [f"--camera=c{n}=rtsp://127.0.0.1:{server.port}/{n}" for n in range(CAMERAS)]
    run = Run(*cameras, "--state", folder / "state", "--dwell", 10, "--listen", 0)
    process = psutil.Process(run.process.pid)

    def totals():
        frames = sum(camera["frames"] for camera in run.cameras().values())
        return np.array([time.monotonic(), sum(process.cpu_times()[:4]), frames])

    try:
        print("minute  cores  frames/s a camera  MB  threads  files")
        for minute in range(1, minutes + 1):
            before, kill = totals(), minute % KILL_EVERY_MIN == 0
            if kill:
                server.stop()
                time.sleep(DOWN_S)
                server.start()
            time.sleep(60 - kill * DOWN_S)
            seconds, cpu_s, frames = totals() - before
            print(
                f"{minute:6} {cpu_s / seconds:6.2f} {frames / seconds / CAMERAS:18.1f} "
                f"{process.memory_info().rss / 1e6:4.0f} {process.num_threads():7} "
                f"{process.num_fds():6}{'  server killed' * kill}",
                flush=True,
            )
    finally:
        server.stop()
        run.stop()
    print(run.log[0].strip(), dict(Counter(run.story)), sep="\n")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        soak(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 30)
