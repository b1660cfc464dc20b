"""Lay the public data out as the folder that the verifier's recipe trains on.

    python training/prepare_data.py $SCD_DATA OUT       # needs: pip install transformers

The classes that the outlines in train/photos/coco lack are model-labelled, by DETR.
`make shipped-base` runs this, and then renders scenes into OUT/renders.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image
from torchvision.ops import box_iou, masks_to_boxes

DETECTOR, DETECTED_SIDE_PX = "facebook/detr-resnet-50", 320
LEAST_SCORE, LEAST_OVERLAP = 0.8, 0.5
# This video shows the room of the sample clip visitors.mp4.
LEFT_OUT = "people-detection-*"


def classes_of(path, processor, model):
    """Of each outlined instance in a photo. None for one that the detector does not find."""
    photo = Image.open(path).convert("RGB")
    outputs = model(**processor(photo, return_tensors="pt"))
    (found,) = processor.post_process_object_detection(outputs, LEAST_SCORE, [photo.size[::-1]])
    names = [model.config.id2label[label] for label in found["labels"].tolist()]
    instances = torch.from_numpy(np.array(Image.open(path.with_suffix(".png"))))
    classes = [None] * int(instances.max())
    for number in instances.unique()[1:].tolist() if names else []:
        overlaps = box_iou(masks_to_boxes((instances == number)[None]), found["boxes"])[0]
        if overlaps.max() > LEAST_OVERLAP:
            classes[number - 1] = names[overlaps.argmax()]
    return classes


@torch.inference_mode()
def annotate(folder):
    """Write FOLDER.json, which names each photo's instances."""
    size = {"shortest_edge": DETECTED_SIDE_PX, "longest_edge": 2 * DETECTED_SIDE_PX}
    processor = transformers.AutoImageProcessor.from_pretrained(DETECTOR, size=size)
    model = transformers.DetrForObjectDetection.from_pretrained(DETECTOR).eval()
    found = {
        path.stem: {"instances": classes_of(path, processor, model)}
        for path in sorted(folder.glob("*.jpg"))
    }
    folder.with_suffix(".json").write_text(json.dumps(found))


def copy(source, target):
    for path in sorted(source.rglob("*")):
        if path.is_file() and not path.match(LEFT_OUT):
            (to := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, to)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    data, out = arguments.data, arguments.out

    copy(data / "train", out)
    copy(data / "open", out / "photos/open")
    copy(data / "light/train", out / "webcams/light")
    # Day against night is a pair too.
    for picture in (data / "train/webcams").glob("*/*/*.jpg"):
        camera, time = picture.parent.parent.name, picture.parent.name
        (both := out / "webcams" / camera / "both").mkdir(exist_ok=True)
        shutil.copyfile(picture, both / f"{time}-{picture.name}")
    annotate(out / "photos/coco")


if __name__ == "__main__":
    main()
