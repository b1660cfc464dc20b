"""RTSP cameras that show the sample clips, played to and fro so that they last."""

import os
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av
import numpy as np

from scd_edge.learning.evaluation.events import Truth

FPS, KEY_FRAME_EVERY_S = 15, 2
FOLDER = Path(__file__).parents[1] / ".benchmarks/streams"


@dataclass(frozen=True)
class Story:
    clip: str
    turns_s: tuple[float, ...]  # the clip's times at which it turns around
    event: Truth | None = None


# Each begins with an empty view. A thing is left or taken, which playing backwards undoes.
HALL = Story(
    "hall",
    (0, 0.3) * 25 + (0, 2.9, 0) + (11.5, 6.4) * 5 + (0, 1.3) * 12 + (0,),
    Truth(point=(0.34, 0.58), since=25.8, until=79.6),
)
BOTTLE = Story(
    "bottles",
    (0, 4.3) * 2 + (0,) + (11.8, 7) * 5 + (0, 6.2) * 3 + (0,),
    Truth(point=(0.15, 0.6), since=24, until=72.4),
)
BUSY = HALL, Story("visitors", (0, 4.3) * 2 + (0, 60, 0)), BOTTLE, Story("car-park", (0, 60, 0))
ROOM, SHAKEN = CALM = Story("visitors", (0, 4.3) * 5 + (0,)), Story("bottles", (0, 4.3) * 5 + (0,))


def recorded(story, size=(640, 360), fps=FPS):
    """As a camera sends it: H.264 with no B-frames, at 0.3 bits a pixel or else 4 Mbit/s."""
    name = f"{story.clip}-{max(story.turns_s)}-{size[1]}p.mp4"
    if (path := FOLDER / name).exists():
        return path
    FOLDER.mkdir(parents=True, exist_ok=True)
    with av.open(f"{os.environ['SCD_DATA']}/clips/{story.clip}.mp4") as clip:
        frames = [frame for frame in clip.decode(video=0) if frame.time <= max(story.turns_s)]
    own_times = np.array([frame.time for frame in frames])
    legs = [np.arange(a, b, np.sign(b - a) / fps) for a, b in pairwise(story.turns_s)]
    bit_rate = min(4_000_000, int(0.3 * fps * size[0] * size[1]))
    options = {"preset": "veryfast", "g": str(KEY_FRAME_EVERY_S * fps), "sc_threshold": "0"}
    with av.open(path, "w") as out:
        stream = out.add_stream("h264", fps, options=options | {"bf": "0", "b": str(bit_rate)})
        codec = stream.codec_context
        (codec.width, codec.height), codec.thread_type = size, "FRAME"
        for index, time_s in enumerate(np.concatenate(legs)):
            rgb = frames[np.abs(own_times - time_s).argmin()].to_ndarray(format="rgb24")
            spare = (len(rgb) - rgb.shape[1] * size[1] // size[0]) // 2
            frame = av.VideoFrame.from_ndarray(rgb[spare : len(rgb) - spare].copy(), "rgb24")
            frame = frame.reformat(*size, "yuv420p")
            frame.pts, frame.time_base = index, Fraction(1, fps)
            out.mux(stream.encode(frame))
        out.mux(stream.encode(None))
    return path


def publish(paths, leads_s, port, started_s, fps=FPS):
    """Each clip at /0, /1 and so on, for ever, and from `started_s` less its lead."""
    clips = {path: av.open(path) for path in set(paths)}
    packets = {
        path: [(bytes(p), p.is_keyframe) for p in clip.demux(video=0) if p.size]
        for path, clip in clips.items()
    }
    while True:
        with suppress(av.FFmpegError), ExitStack() as stack:
            outs, tcp = [], {"rtsp_transport": "tcp"}
            for number, path in enumerate(paths):
                url = f"rtsp://127.0.0.1:{port}/{number}"
                out = stack.enter_context(av.open(url, "w", "rtsp", container_options=tcp))
                outs.append((out, out.add_stream_from_template(clips[path].streams.video[0])))
            index = int((time.monotonic() - started_s) * fps)
            while True:
                index += 1
                time.sleep(max(0, started_s + index / fps - time.monotonic()))
                for path, lead_s, (out, stream) in zip(paths, leads_s, outs, strict=True):
                    own = packets[path]
                    content, is_key = own[(index + round(lead_s * fps)) % len(own)]
                    packet = av.Packet(content)
                    packet.stream, packet.is_keyframe = stream, is_key
                    packet.pts, packet.dts, packet.time_base = index, index, Fraction(1, fps)
                    out.mux(packet)
        time.sleep(0.5)
