"""Files that the tests make for themselves, and what is known about them."""

import csv
import io
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import ExifTags, Image

from scd_edge.io.sources.demo import BOX_XYWH, HEIGHT, WIDTH, DemoScene

_X, _Y, _W, _H = BOX_XYWH
BOX = (_X / WIDTH, _Y / HEIGHT, (_X + _W) / WIDTH, (_Y + _H) / HEIGHT)
BOX_WINDOW = np.s_[_Y : _Y + _H, _X : _X + _W]


def box_mask():
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[BOX_WINDOW] = 255
    return mask


def f1(mask, truth):
    return 2 * np.count_nonzero(mask & truth) / (np.count_nonzero(mask) + np.count_nonzero(truth))


def drawn_place(seed, size=(640, 360)):
    """A picture full of shapes, which shares nothing with another seed's."""
    rng = np.random.default_rng(seed)
    picture = cv2.resize(rng.integers(60, 200, (3, 4, 3), np.uint8), size)
    for _ in range(size[0] * size[1] // 2500):
        corners = rng.uniform(0, 1, 2) * size + rng.normal(0, 22, (4, 2))
        cv2.fillPoly(picture, [corners.astype(np.int32)], rng.integers(0, 256, 3).tolist())
    return cv2.GaussianBlur(picture, (3, 3), 0)


def reframed(image, rng, reach=0.12):
    """As if taken from another spot."""
    size, corners = image.shape[1::-1], np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    moved = corners + rng.uniform(-reach, reach, (4, 2))
    matrix = cv2.getPerspectiveTransform(*(np.float32(x * size) for x in (corners, moved)))
    return cv2.warpPerspective(image, matrix, size, borderMode=cv2.BORDER_REPLICATE)


def at(south, west=70.0, taken="2026:03:01 09:30:00"):
    exif, gps = Image.Exif(), ExifTags.GPS
    exif[ExifTags.IFD.GPSInfo] = {
        gps.GPSLatitudeRef: "S",
        gps.GPSLatitude: (int(south), 0, round(south % 1 * 3600, 3)),
        gps.GPSLongitudeRef: "W",
        gps.GPSLongitude: (west, 0, 0),
    }
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken}
    return exif


def csv_rows(path):
    """As Excel reads it, which takes a file with no byte order mark for a Windows code page."""
    content = Path(path).read_bytes()
    encoding = "utf-8-sig" if content.startswith(b"\xef\xbb\xbf") else "cp1252"
    return list(csv.DictReader(content.decode(encoding).splitlines()))


def save_image(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def save_labelled_pair(folder, name, before, after, mask):
    for part, pixels in (("t0", before), ("t1", after), ("mask", mask)):
        save_image(pixels, folder / part / f"{name}.png")


def clip_frames(content):
    with av.open(io.BytesIO(content)) as clip:
        return [frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0)]


def demo_frames(length_s=12, fps=5):
    """The start of the demo, in which the box is left at 7 s."""
    scene = DemoScene()
    return [scene.draw(index / fps) for index in range(length_s * fps)]


def save_video(
    frames, path, fps=5, codec="h264", rotation=0, sound_s=0, color_trc=2, **container_options
):
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, fps, options={"g": "10"})
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.color_trc = color_trc
        if rotation:
            stream.set_display_rotation(rotation)
        if sound_s:
            sound = container.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(
                np.zeros((1, 8000 * sound_s), "f4"), "fltp", "mono"
            )
            silence.sample_rate, silence.pts, silence.time_base = 8000, 0, Fraction(1, 8000)
            container.mux(sound.encode(silence) + sound.encode(None))
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode(None))
    return path


def cut_off(path, share=0.5):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)])
    return path
