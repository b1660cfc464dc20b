"""Real webcams from day into night, each photo held for twice the dwell. `-s` prints the counts."""

import numpy as np
import pytest
from commands import json_lines, new_changes, succeed
from media import BOX_WINDOW, save_image

from scd_edge.io.images import list_images, read_rgb, resize, size_of, working_size
from scd_edge.io.sources.demo import DemoScene

FRAMES_A_PHOTO, INTERVAL_S = 4, 16
PLACE_XY = (0.5, 0.7)
# With the counts that docs/results/watching.md gives. An aircraft crosses one test camera's sky.
TEST_CAMERAS = {"cam1024x737": 1, "cam800x458": 0}
TRAINING_CAMERAS = {
    "cam1280x700": 34,
    "cam640x372": 2,
    "cam800x531": 0,
    "cam800x591": 8,
    "cam800x593": 30,
    "cam857x614": 0,
}


def photos_of(real_data, camera, light):
    if camera in TRAINING_CAMERAS:
        paths = list_images(real_data / "train/webcams" / camera / light)
    else:
        paths = sorted((real_data / "test/unchanged").glob(f"t[01]/{camera}_{light}_*"))
    different = {path.read_bytes(): path for path in paths}.values()
    return [resize(rgb, working_size(size_of(rgb))) for rgb in map(read_rgb, different)]


def with_box(photo):
    """The demo's box, as bright as what it stands on."""
    box, photo = DemoScene().draw(11)[BOX_WINDOW], photo.copy()
    x, y = (np.array(PLACE_XY) * size_of(photo) - np.array(size_of(box)) / 2).astype(int)
    place = photo[y : y + len(box), x : x + box.shape[1]]
    place[:] = (box * (place.mean() + 15) / 130).clip(0, 255)
    return photo


def watch(folder, photos):
    for index, photo in enumerate(photos):
        first = save_image(photo, folder / f"{index}-0.bmp")
        for copy in range(1, FRAMES_A_PHOTO):
            (folder / f"{index}-{copy}.bmp").hardlink_to(first)
    return succeed("scd-run", "--camera", folder, "--interval", INTERVAL_S)


@pytest.mark.parametrize(
    "camera",
    [
        *TEST_CAMERAS,
        *(pytest.param(c, marks=pytest.mark.slow) for c in TRAINING_CAMERAS),
    ],
)
def test_dusk_raises_nothing_and_a_box_left_before_it_lasts_the_night(real_data, tmp_path, camera):
    day, night = (photos_of(real_data, camera, light) for light in ("day", "night"))
    plain = watch(tmp_path / "plain", day + night)
    boxed = watch(tmp_path / "boxed", day[:-1] + list(map(with_box, day[-1:] + night)))
    x, y = PLACE_XY
    found = [
        e
        for e in new_changes(boxed)
        if e["box"][0] < x < e["box"][2] and e["box"][1] < y < e["box"][3]
    ]
    ended = {line["id"] for line in json_lines(boxed) if line["type"] == "end"}
    spells = [line["state"] for line in json_lines(plain) if line["kind"] == "camera"]
    print(
        f"\n{camera}: {len(day)} + {len(night)} photos, {len(new_changes(plain))} events, {spells}"
    )

    # Cars and people do come and go in the training cameras' streets.
    allowed = (TEST_CAMERAS | TRAINING_CAMERAS)[camera]
    assert len(new_changes(plain)) <= allowed
    # The box alters which references are kept, and so which of those are counted.
    assert len(new_changes(boxed)) <= 1 + allowed + bool(allowed)
    # Cars may stand in the box's place before it does.
    left_at_s = (len(day) - 1) * FRAMES_A_PHOTO * INTERVAL_S
    (event,) = (event for event in found if event["since"] == left_at_s)
    assert event["id"] not in ended
    assert spells == []
