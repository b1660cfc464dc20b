"""`scd render`: what it writes, that its labels are true, and that it can be stopped."""

import json
import shutil
from dataclasses import replace

import av
import numpy as np
import pytest
from commands import refusal, succeed
from filelock import FileLock
from media import save_image

from scd_edge.errors import InputError
from scd_edge.io.images import read_rgb
from scd_edge.learning.data import changes
from scd_edge.learning.data.changes import code
from scd_edge.learning.data.masks import UNCHANGED, UNSCORED
from scd_edge.learning.data.rendering import folder, shots
from scd_edge.learning.data.rendering.pairs import described_mask, draw_pair
from scd_edge.learning.data.rendering.shots import Rendering, read_rendering

SMALL = {"scenes": 1, "test_scenes": 0, "days": 0, "seed": 0, "width": 64, "frame_every": 1800}
LEFT, MIDDLE, RIGHT = np.s_[16:32, 4:16], np.s_[16:32, 24:40], np.s_[16:32, 48:60]


def render(out, on_done=lambda *_: None, **options):
    order = folder.Order(**SMALL | {"textures": None, "threads": 1} | options)
    folder.render(order, out, on_done)
    return out


def contents(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("[!.]*.*")}


def complaint(out, **options):
    with pytest.raises(InputError, match=r"\A.*; .*\Z") as caught:
        render(out, **options)
    return str(caught.value)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    out = tmp_path_factory.mktemp("small")
    succeed("scd", "render", "--out", out, "--scenes", 6, "--width", 64, "--frame-every", 1800)
    return out


@pytest.fixture
def copy(small, tmp_path):
    return shutil.copytree(small, tmp_path / "copy")


@pytest.fixture(scope="module")
def scenes(small):
    return [read_rendering(path) for path in sorted(small.glob("train/*"))]


def flat_scene(labels, *states):
    """Pale patches on a dark wall. A state gives each of its instances a window."""
    made = []
    for state in states:
        instances, ones = np.zeros((48, 64), np.uint8), np.ones((48, 64), np.float32)
        for number, window in state.items():
            instances[window] = number
        shot = dict.fromkeys(["ambient", "beam", "distance", *shots.SUNS, *shots.LAMPS], ones)
        albedo = np.dstack([np.where(instances, 0.8, 0.1).astype(np.float32)] * 3)
        surfaces = np.full_like(instances, shots.MATTE[0])
        made.append(shot | {"albedo": albedo, "instances": instances, "surfaces": surfaces})
    return Rendering("room", True, labels, [list(state) for state in states], made)


def test_a_run_that_is_stopped_and_resumed_on_other_cores_writes_the_same_bytes(small, tmp_path):
    def stop(done, _):
        if done == 3:
            raise KeyboardInterrupt

    out = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        render(out, stop, scenes=4, test_scenes=1)
    written = {path: path.stat().st_mtime_ns for path in out.rglob("[!.]*.*")}
    assert {path.parent.name for path in written} >= {"train", "t0"}
    (draft := out / f"train/.{'0' * 32}.part").touch()

    render(out, scenes=6, test_scenes=1, threads=3)
    assert contents(out) == contents(small)
    assert {path: path.stat().st_mtime_ns for path in written} == written
    assert not draft.exists()


def test_a_deleted_picture_is_rendered_again(small, copy):
    (copy / "test/changed/t1/000000.jpg").unlink()
    assert contents(render(copy, test_scenes=1)) == contents(small)


def test_no_two_scenes_seeds_or_textures_are_alike(small, tmp_path, empty_yard):
    save_image(empty_yard, tmp_path / "photos/yard.jpg")
    paths = [
        *small.glob("train/*"),
        *render(tmp_path / "seeded", seed=1).glob("train/*"),
        *render(tmp_path / "textured", textures=tmp_path / "photos").glob("train/*"),
    ]
    assert len({path.read_bytes() for path in paths}) == 8


def test_a_test_scene_is_no_training_scene(small, scenes):
    described, plain = (
        read_rgb(small / f"test/changed/{name}/000000.png")[..., 0]
        for name in ("described", "mask")
    )
    np.testing.assert_array_equal(changes.undescribed(described), plain)
    assert (described >= changes.FIRST_CODE).any()
    assert not any(np.array_equal(described_mask(scene, 0, 1) > 0, plain > 0) for scene in scenes)


def test_a_mask_is_where_the_traced_surfaces_differ(scenes):
    inside, outside = [], []
    for scene in scenes:
        is_changed = described_mask(scene, 0, 1) != UNCHANGED
        one, other = (shots.to_levels(shot["albedo"]).astype(int) for shot in scene.shots[:2])
        differs = np.abs(one - other).max(2) > 20
        inside.extend(differs[is_changed])
        outside.extend(differs[~is_changed])
    # Not all and none: some things are camouflaged, edges are soft, and albedo is kept as JPEG.
    assert np.mean(inside) > 0.6
    assert np.mean(outside) < 0.02


@pytest.mark.parametrize(("direction", "sign"), [("appeared", -1), ("removed", 1)])
def test_what_appears_is_nearer_than_what_it_hides(scenes, direction, sign):
    for scene in scenes:
        for earlier, later in ((0, 1), (1, 0)):
            found = changes.directions(described_mask(scene, earlier, later))
            step_m = scene.shots[later]["distance"] - scene.shots[earlier]["distance"]
            if (where := found == changes.DIRECTIONS.index(direction)).sum() > 30:
                assert sign * step_m[where].mean() > 0


def test_each_thing_has_its_own_direction_and_label():
    labels = ["person", "object", "vehicle", "vehicle", "object"]
    stays = np.s_[:8, :8]
    scene = flat_scene(labels, {1: LEFT, 2: MIDDLE, 5: stays}, {3: MIDDLE, 4: RIGHT, 5: stays})
    forwards, backwards = np.zeros((2, 48, 64), np.uint8)
    forwards[LEFT], backwards[LEFT] = code("removed", "person"), code("appeared", "person")
    forwards[MIDDLE], backwards[MIDDLE] = code("replaced", "vehicle"), code("replaced", "object")
    forwards[RIGHT], backwards[RIGHT] = code("appeared", "vehicle"), code("removed", "vehicle")
    np.testing.assert_array_equal(described_mask(scene, 0, 1), forwards)
    np.testing.assert_array_equal(described_mask(scene, 1, 0), backwards)


def test_a_pairs_direction_is_that_of_its_pictures():
    scene, rng, seen = flat_scene(["object"], {}, {1: MIDDLE}), np.random.default_rng(0), set()
    for _ in range(40):
        pair = draw_pair(scene, rng)
        shown = tuple(x[MIDDLE].mean() > 1.15 * x[LEFT].mean() for x in (pair.before, pair.after))
        (found,) = np.unique(pair.mask[MIDDLE])
        if found != UNSCORED:
            seen.add((*shown, found))
    assert seen == {
        (False, True, code("appeared", "object")),
        (True, False, code("removed", "object")),
        (False, False, UNCHANGED),
        (True, True, UNCHANGED),
    }


def test_a_change_that_nobody_could_see_is_not_scored():
    scene = flat_scene(["object"], {}, {1: MIDDLE})
    empty, full = scene.shots
    scene = replace(scene, shots=[empty, full | {"albedo": empty["albedo"]}])
    mask = draw_pair(scene, np.random.default_rng(0), is_changed=True).mask
    assert (mask[MIDDLE] == UNSCORED).all()
    assert np.count_nonzero(mask) == mask[MIDDLE].size


def test_a_day_is_24_hours_of_h264_that_changes_where_and_when_its_events_say(rendered_day):
    clip, truth = rendered_day
    with av.open(clip) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        frames = {f.time: f.to_ndarray(format="rgb24") for f in container.decode(video=0)}
    step_s = truth["frame_every"]
    assert list(frames) == list(range(0, 24 * 3600, step_s))
    assert len(truth["events"]) >= 3
    for event in truth["events"]:
        height, width = frames[0].shape[:2]
        x0, y0, x1, y1 = np.rint(np.multiply(event["box"], (width, height) * 2)).astype(int)
        assert x0 < event["point"][0] * width < x1
        assert y0 < event["point"][1] * height < y1
        for time_s in filter(None, (event["since"], event["until"])):
            step = np.abs(frames[time_s].astype(int) - frames[time_s - step_s]).max(2)
            assert step[y0:y1, x0:x1].mean() > 2 * np.median(step), event


@pytest.mark.slow
def test_a_day_is_seeded_and_keeps_its_truth_when_resumed(tmp_path):
    first = contents(out := render(tmp_path / "out", scenes=0, days=1))
    (out / "days/0000.mp4").unlink()
    assert contents(render(out, scenes=0, days=1, threads=2)) == first
    (out / "days/events.json").write_text("{}")
    assert "0000.mp4 is not in events.json" in complaint(out, scenes=0, days=1)


@pytest.mark.slow
def test_an_event_that_starts_unseen_is_optional(tmp_path, monkeypatch):
    from scd_edge.learning.data.rendering import days

    monkeypatch.setattr(days, "lit", lambda *_: np.zeros((48, 64, 3), np.uint8))
    out = render(tmp_path / "out", scenes=0, days=1)
    truth = json.loads((out / "days/events.json").read_text())["0000.mp4"]
    assert truth["events"] == []
    assert truth["optional"] == [event["point"] for event in truth["faint"]] != []


@pytest.mark.parametrize(
    "typed", [("--width", 100), ("--scenes", -1), ("--frame-every", 0), ("--textures", "gone")]
)
def test_a_bad_option_gets_one_line_and_writes_nothing(typed, tmp_path):
    said = refusal("scd", "render", "--out", "out", *typed)
    assert typed[0] in said
    assert not (tmp_path / "out").exists()


def test_it_writes_only_where_it_cannot_spoil_anything(small, copy, tmp_path):
    (tmp_path / "mine").mkdir()
    (notes := tmp_path / "mine/notes.txt").write_text("mine")
    assert "not rendered" in complaint(notes.parent)
    assert "not rendered" in complaint(notes)
    assert list(notes.parent.iterdir()) == [notes]
    assert "with --seed 0" in complaint(copy, seed=1)
    assert "with --width 64" in complaint(copy, width=96)
    with FileLock(copy / folder.LOCK):
        assert "another scd render" in complaint(copy)
    assert contents(copy) == contents(small)
    (copy / "render.json").write_text("[")
    assert "render.json is damaged" in complaint(copy)


def test_a_damaged_photo_is_refused_before_anything_is_rendered(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.jpg").write_text("not a photo")
    assert "a.jpg" in complaint(tmp_path / "out", textures=tmp_path / "photos")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("kept", [0, 10, 3000, -30])
def test_a_damaged_scene_is_named(copy, kept):
    path = copy / "train/000000.npz"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"000000\.npz is damaged; "):
        read_rendering(path)
