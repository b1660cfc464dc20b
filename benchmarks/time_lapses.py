"""Makes clips for `scd eval` from webcams' photos: real light, and pasted things that come and go.

    python benchmarks/time_lapses.py $SCD_DATA/open OUT $SCD_DATA/light/train/hpwren-06 ...

Each place is a folder of photos from one spot, in which only the light should differ.
"""

import argparse
import json
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from scd_edge.io.images import read_rgb, resize, size_of, working_size

FRAME_S, FRAMES_A_PHOTO = 10, 12
KINDS = {"backpack", "bottle", "chair", "handbag", "laptop", "microwave", "suitcase", "vase"}
SIDE_PX, LEAST_CONTRAST = (48, 100), 20


def cut_outs(folder):
    """RGBA, of things that are large and not hidden."""
    for name, entry in json.loads((folder / "coco.json").read_text()).items():
        numbers = [n for n, kind in enumerate(entry["instances"], 1) if kind in KINDS]
        instances = cv2.imread(str(folder / f"coco/{name}.png"), 0) if numbers else None
        for mask in (np.uint8(instances == number) for number in numbers):
            x, y, width, height = cv2.boundingRect(mask)
            if mask.sum() > max(4000, width * height / 2):
                whole = np.dstack([read_rgb(folder / f"coco/{name}.jpg"), 255 * mask])
                yield whole[y : y + height, x : x + width]


def pasted(photo, thing, window):
    """As bright as what it stands on."""
    photo, alpha = photo.copy(), thing[..., 3:] / 255
    lit = (thing[..., :3] * (photo[window].mean() + 5) / 110).clip(0, 255)
    photo[window] = alpha * lit + (1 - alpha) * photo[window]
    return photo


def placed(rng, things, photos, half):
    """A thing and its window, in one half of the view, that can be seen in all these photos."""
    width, height = size_of(photos[0])
    for _ in range(50):
        thing = things[rng.integers(len(things))]
        scale = rng.uniform(*SIDE_PX) / max(size_of(thing))
        thing = cv2.resize(thing, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        rows, columns = thing.shape[:2]
        x = half * width // 2 + rng.integers(16, width // 2 - 16 - columns)
        y = rng.integers(height // 3, height - rows)
        window, solid = np.s_[y : y + rows, x : x + columns], thing[..., 3] > 127
        contrasts = (cv2.absdiff(p, pasted(p, thing, window))[window][solid].mean() for p in photos)
        if min(contrasts) >= LEAST_CONTRAST:
            return thing, window
    return None


def time_lapse(rng, things, photos):
    """Every other thing comes with a jump in the light. Each outlasts the next jump."""
    frames, truths = [photo for photo in photos for _ in range(FRAMES_A_PHOTO)], []
    for index in range(1, len(photos) - 1):
        if found := placed(rng, things, photos[index : index + 2], half=index % 2):
            first = index * FRAMES_A_PHOTO + 4 * (index % 2)
            last = (index + 1) * FRAMES_A_PHOTO + 6
            frames[first:last] = [pasted(frame, *found) for frame in frames[first:last]]
            rows, columns = found[1]
            corners = np.array([[columns.start, rows.start], [columns.stop, rows.stop]])
            corners = corners / size_of(photos[0])
            truth = {"point": corners.mean(0).tolist(), "box": corners.ravel().tolist()}
            times = {"since": first * FRAME_S, "until": last * FRAME_S}
            truths.append(truth | times | {"direction": "appeared"})
    return frames, truths


def write_video(path, frames):
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "qp": "24", "threads": "1"}
        stream = container.add_stream("libx264", Fraction(1, FRAME_S), options)
        stream.width, stream.height = size_of(frames[0])
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("things", type=Path, help="the folder that holds coco.json")
    parser.add_argument("out", type=Path)
    parser.add_argument("places", type=Path, nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    things, listing = list(cut_outs(given.things)), {}
    given.out.mkdir(parents=True, exist_ok=True)
    for place in given.places:
        photos = [read_rgb(path) for path in sorted(place.rglob("*.jpg"))]
        photos = [resize(photo, working_size(size_of(photos[0]))) for photo in photos]
        frames, truths = time_lapse(np.random.default_rng(given.seed), things, photos)
        write_video(given.out / f"{place.name}.mp4", frames)
        listing[f"{place.name}.mp4"] = {"events": truths}
    (given.out / "events.json").write_text(json.dumps(listing, indent=1))


if __name__ == "__main__":
    main()
