"""Large inputs for the benchmarks, drawn with the grain and detail of a real camera's."""

import av
import cv2
import numpy as np
from PIL import Image

from scd_edge.io.sources.demo import DemoScene


def grain(size, rng):
    """Fine detail that stays put, as leaves and gravel do. A drawing alone decodes too easily."""
    coarse = rng.normal(0, 14, (size[1] // 3, size[0] // 3)).astype(np.float32)
    return cv2.merge([cv2.resize(coarse, size).astype(np.int16)] * 3)


def photographed(picture, detail):
    scaled = cv2.resize(picture, detail.shape[1::-1])
    return cv2.add(scaled, detail, dtype=cv2.CV_8U)


def save_photo_pairs(folder, size, count):
    """The yard in before/, and with its box in after/. The pairs are links to one."""
    scene, detail = DemoScene(), grain(size, np.random.default_rng(0))
    for side, time_s in (("before", 0), ("after", 40)):
        (folder / side).mkdir(parents=True)
        first = folder / side / "0.jpg"
        Image.fromarray(photographed(scene.draw(time_s), detail)).save(first, quality=92)
        for number in range(1, count):
            first.with_stem(str(number)).hardlink_to(first)
    return folder / "before", folder / "after"


def save_clip(path, size, length_s, slices=1, fps=30, bits_per_pixel=0.1):
    """H.264 with B-frames: ten seconds in which the box is left, then ten of a walker, repeated."""
    scene, rng = DemoScene(), np.random.default_rng(0)
    detail = grain(size, rng)
    details = [detail + rng.integers(-4, 5, detail.shape, np.int16) for _ in range(7)]

    def ten_seconds(start_s):
        with av.open(name := str(path.with_stem(f"from{start_s}")), "w") as container:
            stream = container.add_stream("h264", fps, options={"preset": "superfast", "g": "60"})
            codec = stream.codec_context
            codec.width, codec.height = size
            codec.thread_type, codec.thread_count = (
                ("SLICE", slices) if slices > 1 else ("FRAME", 0)
            )
            codec.bit_rate = int(bits_per_pixel * fps * size[0] * size[1])
            for index in range(10 * fps):
                picture = photographed(scene.draw(start_s + index / fps), details[index % 7])
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            container.mux(stream.encode(None))
        return name

    parts = [ten_seconds(2)] + ([ten_seconds(16)] * (length_s // 10 - 1) if length_s > 10 else [])
    with av.open(str(path), "w") as container:
        for repeat, name in enumerate(parts):
            with av.open(name) as part:
                video = part.streams.video[0]
                if not repeat:
                    stream = container.add_stream_from_template(video)
                offset = round(10 * repeat / video.time_base)
                for packet in (packet for packet in part.demux(video) if packet.size):
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    packet.stream = stream
                    container.mux(packet)
    return path
