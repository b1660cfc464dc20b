"""The rules of an event."""

from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest
from stage import AROUND, BESIDE, BOX, HEIGHT, MOVING, WIDTH, Stage, edges, shot

from scd_edge import Detector, Monitor
from scd_edge.learning.data.lens import Clock, with_drops, with_web

NEW, UPDATE, END = "new change", "update change", "end change"
LEFT, RIGHT = "0,0, 0.4,0, 0.4,1, 0,1", "0.4,0, 1,0, 1,1, 0.4,1"
ON_THE_LEFT = (80, 240, 64, 56)


def near(where, shift=(0, 0)):
    return pytest.approx(edges(where, shift), abs=0.025)


@pytest.fixture
def stage(detector):
    """It has learned the empty place."""
    return Stage(detector).play(3)


@pytest.mark.quick
def test_a_change_is_reported_once_after_the_dwell_and_ends_when_undone(stage):
    stage.play(10, (BOX, 1))
    assert (stage.story, stage.report.pending) == ([], [pytest.approx(edges(BOX), abs=0.04)])
    stage.play(60, (BOX, 1)).play(6)
    new, end = stage.events
    assert (stage.story, new.since, new.time) == ([NEW, END], 3, 13)
    assert (new.box, new.id, new.direction, new.label) == (near(BOX), end.id, "appeared", "object")
    assert 0.9 < new.confidence < 1


def test_a_thing_that_is_taken_is_removed(detector):
    (event,) = Stage(detector).play(3, (BOX, 1)).play(11).events
    assert (event.box, event.direction) == (near(BOX), "removed")


def test_without_a_verifier_a_change_has_no_words():
    stage = Stage(Detector(backend="onnxruntime", verify=False)).play(3).play(11, (BOX, 1)).play(6)
    assert stage.story == [NEW, END]
    assert stage.events[0].direction is stage.events[0].label is None


@pytest.mark.quick
def test_a_still_view_is_seldom_encoded_and_a_creeping_change_is_seen(stage, monkeypatch):
    backend, calls = stage.monitor.models.codes.backend, []
    encode = backend.encode
    monkeypatch.setattr(backend, "encode", lambda *given: calls.append(1) or encode(*given))
    stage.play(120)
    assert len(calls) <= 4
    full = shot((BOX, 1))
    for share in np.linspace(0, 1, 80):  # no step is enough for the gate
        stage.play(1, through=lambda image, s=share: cv2.addWeighted(image, 1 - s, full, s, 0))
    assert stage.play(21, (BOX, 1)).story[0] == NEW


def test_a_busy_pavement_and_repeated_short_stays_are_no_change(stage):
    stage.play(30, (BOX, MOVING))
    for _ in range(4):
        stage.play(8, (BOX, 1)).play(1)
    assert stage.story == []


@pytest.mark.parametrize("passer_by", [MOVING, 7])
def test_an_occlusion_neither_resets_the_timer_nor_ends_the_event(stage, passer_by):
    stage.play(3, (BOX, 1)).play(3, (AROUND, passer_by)).play(6, (BOX, 1))
    stage.play(8, (AROUND, passer_by)).play(20, (BOX, 1))
    assert (stage.story, stage.events[0].since, stage.events[0].time) == ([NEW], 3, 13)


def test_someone_in_the_first_frames_leaves_no_ghost_and_no_blind_spot(detector):
    stage = Stage(detector).play(1, (AROUND, 5)).play(3, (AROUND, MOVING)).play(30)
    assert stage.story == []
    assert stage.play(11, (BOX, 1)).story == [NEW]


@pytest.mark.parametrize("busy", [AROUND, (200, 216, 300, 100)])
def test_a_box_in_or_beside_endless_movement_is_reported(detector, busy):
    stage = Stage(detector, 6).play(14, (busy, MOVING)).play(20, (busy, MOVING), (BOX, 1))
    (event,) = stage.events
    # It is outlined by its still cells, and a thing steadies the codes up to three cells off.
    overshoot_px = (event.box - edges(BOX)) * (-WIDTH, -HEIGHT, WIDTH, HEIGHT)
    assert all(-8 <= round(px) <= 24 for px in overshoot_px)


def test_a_second_object_beside_the_first_is_its_own_event(stage):
    stage.play(15, (BOX, 1)).play(15, (BOX, 1), (BESIDE, 2)).play(6, (BOX, 1))
    assert stage.story == [NEW, NEW, END]
    assert stage.events[2].id == stage.events[1].id


def test_an_object_that_settles_in_parts_is_one_event(stage):
    stage.play(3, (BOX, 1), (BESIDE, MOVING)).play(15, (BOX, 1), (BESIDE, 2))
    assert [line for line in stage.story if line != UPDATE] == [NEW]
    assert stage.report.open[0].box == near((320, 160, 112, 56))


def test_a_wall_that_grows_for_weeks_is_one_event(detector):
    stage = Stage(detector, 30, step_s=86400).play(3 * 86400)
    wall = shot(((100, 150, 240, 90), 3))
    for day in range(1, 15):

        def built(image, right=100 + 16 * day):
            image[:, :right] = wall[:, :right]
            return cv2.convertScaleAbs(image, alpha=1 - 0.2 * (right % 3 == 0))

        stage.play(86400, through=built)
    assert (stage.story[0], set(stage.story[1:])) == (NEW, {UPDATE})
    assert stage.report.open[0].direction == "appeared"
    assert stage.report.open[0].box == pytest.approx(edges((100, 150, 224, 90)), abs=0.04)


@pytest.mark.parametrize("left", [BOX, (330, 170, 20, 20)])
def test_what_a_van_leaves_behind_is_reported(stage, left):
    stage.play(15, (AROUND, 1)).play(15, (left, 2))
    assert stage.story == [NEW, END, NEW]
    assert stage.events[2].box == near(left)


@pytest.mark.parametrize("swapped", [lambda _: shot((BOX, 2)), lambda _: recoloured((BOX, 1))])
def test_a_swap_inside_an_open_event_is_an_update(stage, swapped):
    stage.play(15, (BOX, 1)).play(25, through=swapped)
    assert (stage.story, stage.events[1].direction) == ([NEW, UPDATE], "replaced")


def recoloured(thing):
    image, (x, y, width, height) = shot(thing), thing[0]
    image[y : y + height, x : x + width] = np.roll(image[y : y + height, x : x + width], 1, axis=2)
    return image


def test_a_thing_put_back_a_little_off_ends_its_event_and_can_be_taken_again(detector):
    stage = Stage(detector).play(3, (BOX, 1)).play(15).play(30, ((323, 161, 64, 56), 1))
    assert stage.story == [NEW, END]
    assert stage.play(11).story == [NEW, END, NEW]
    assert stage.events[2].since == 48


def test_many_things_at_once_are_one_event_that_covers_them(stage):
    crates = [((x, y, 28, 28), x + y) for x in range(40, 640, 120) for y in (40, 170, 300)]
    (event,) = stage.play(11, *crates).events
    assert event.box == near((40, 40, 508, 288))


def test_a_speck_is_not_reported(stage):
    assert stage.play(30, ((320, 160, 7, 7), 1)).story == []


@pytest.mark.parametrize("shift", [(-24, 16), (70, -36)])
def test_a_shifted_camera_raises_nothing_and_boxes_follow_the_frame(stage, shift):
    assert stage.play(30, shift=shift).story == []
    (event,) = stage.play(11, (BOX, 1), shift=shift).events
    assert event.box == near(BOX, shift)


def test_a_thing_that_comes_with_the_dark_is_found_and_outlasts_it(stage):
    stage.play(11, (BOX, 1), light=0.3)
    for light in (0.2, 0.6, 1.4):
        stage.play(8, (BOX, 1), light=light)
    assert (stage.story, stage.events[0].since) == ([NEW], 3)
    assert stage.play(6).story == [NEW, END]


def test_a_clock_that_passes_the_new_year_needs_no_mask(detector):
    stage, clock = Stage(detector), Clock(np.random.default_rng(1), (WIDTH, HEIGHT))
    start = datetime(2030, 12, 31, 23, 59, 55)
    stage.play(25, through=lambda i: clock.stamped(i, start + timedelta(seconds=stage.frame))[0])
    assert stage.story == []


@pytest.mark.parametrize("on_the_lens", [with_drops, with_web])
def test_what_is_on_the_lens_is_not_in_the_scene(stage, on_the_lens):
    def through(image):
        return on_the_lens(image, np.random.default_rng(0))[0]

    assert stage.play(12, through=through).story == []


@pytest.fixture(scope="module")
def person(real_data):
    """Pastes a real one into a shot."""
    folder = real_data / "train/sequences/cavignal"
    masks = {path: cv2.imread(str(path), 0) == 255 for path in sorted(folder.glob("*.png"))}
    path = max(masks, key=lambda path: masks[path].sum())
    photo, (y, x) = cv2.imread(str(path.with_suffix(".jpg")))[..., ::-1], np.nonzero(masks[path])

    def pasted(image):
        image[y - y.max() + 290, x - x.max() + 330] = photo[y, x]
        return image

    return pasted


def test_people_are_reported_only_when_asked_for(detector, person):
    def labels(**options):
        return [e.label for e in Stage(detector, **options).play(3).play(25, through=person).events]

    assert (labels(), labels(labels=["person"])) == ([], ["person"])


def test_a_bag_is_its_own_event_when_its_owner_leaves(stage, person):
    bag = (315, 255, 36, 36)
    (event,) = stage.play(45, (bag, 1), through=person).play(8, (bag, 1)).events
    assert (event.box, event.label, event.since) == (near(bag), "object", 3)


def test_someone_who_was_there_at_the_start_leaves_no_event_and_no_blind_spot(detector, person):
    stage = Stage(detector).play(5, through=person).play(25)
    assert stage.story == []
    assert [e.box for e in stage.play(11, ((270, 200, 48, 48), 1)).events] == [
        near((270, 200, 48, 48))
    ]


def test_each_zone_has_its_own_rules_and_share(detector):
    zones = {"left": {"points": LEFT, "min_area": 0.1}, "right": {"points": RIGHT, "dwell": 3}}
    zones["all"] = {"points": "0,0,1,0,1,0.6,0,0.6", "dwell": 20}
    zones["thefts"] = {"points": RIGHT, "directions": "removed"}
    zones["sure"] = {"points": RIGHT, "threshold": 0.99999}
    stage = Stage(detector, zones=zones).play(3).play(30, (BOX, 1), (ON_THE_LEFT, 2))
    assert [(e.type, e.time, e.zones) for e in stage.events] == [
        ("new", 6, ("right",)),
        ("update", 23, ("all", "right")),
    ]
    assert stage.report.zones["right"] == pytest.approx(64 * 56 / (0.6 * WIDTH * HEIGHT), rel=0.4)


@pytest.mark.parametrize(
    "areas", [{"zones": {"left": {"points": LEFT}}}, {"ignore": [RIGHT]}, {"privacy": [RIGHT]}]
)
def test_what_is_not_watched_raises_nothing_even_after_a_nudge(detector, areas):
    # The nudge carries the box into the left of the frame, but not of the place.
    stage = Stage(detector, **areas).play(3).play(30, ((280, 160, 64, 56), 1), shift=(-24, 0))
    assert (stage.story, stage.report.pending) == ([], [])
    assert stage.play(11, (ON_THE_LEFT, 1), shift=(-24, 0)).story == [NEW]


def test_an_accepted_thing_is_normal_under_every_light_and_its_going_is_a_change(stage):
    stage.play(3, light=0.3).play(11, (BOX, 1), light=0.3)
    assert stage.monitor.accept(stage.events[0].id).events[0].reason == "accepted"
    assert stage.play(30, (BOX, 1)).story == [NEW]
    assert stage.play(11).story == [NEW, NEW]


def test_someone_passing_a_thing_as_it_is_accepted_is_not_accepted_with_it(stage):
    stage.play(11, (BOX, 1)).play(1, (AROUND, MOVING))
    stage.monitor.accept(stage.events[0].id)
    assert stage.play(1, (AROUND, MOVING)).play(30, (BOX, 1)).story == [NEW]
    assert stage.play(11).story == [NEW, NEW]


def test_after_a_dismissal_both_looks_are_normal_and_a_third_is_not(stage):
    stage.play(11, (BOX, 1))
    assert stage.monitor.dismiss(stage.events[0].id).events[0].reason == "dismissed"
    stage.monitor = Monitor.load(stage.monitor.save(), stage.detector)
    stage.play(12, (BOX, 1)).play(12).play(12, (BOX, 1), light=0.5).play(12, light=0.5)
    assert (stage.story, stage.report.pending) == ([NEW], [])
    assert stage.play(11, (BOX, 2)).story == [NEW, NEW]


def test_a_reference_photo_finds_what_was_there_from_the_start(detector):
    photo = cv2.resize(shot(shift=(30, -20), light=1.2), (1280, 720))
    stage = Stage(detector, reference=photo).play(12, (BOX, 1)).play(6)
    assert stage.story == [NEW, END]
    assert (stage.events[0].box, stage.events[0].direction) == (near(BOX), "appeared")
    assert Stage(detector, reference=shot(seed=1)).play(8).story == ["new moved"]


def test_a_patrol_has_a_memory_for_each_preset(detector):
    stage = Stage(detector)
    for things in [[], [], [(BOX, 1)], [(BOX, 1)]]:
        stage.play(7).play(7, *things, seed=1)
    stage.monitor = Monitor.load(stage.monitor.save(), detector)
    stage.play(7).play(7, seed=1)
    assert stage.story == ["new moved", "end moved", NEW, END]
    assert (stage.events[2].preset, stage.events[2].box) == (1, near(BOX))
    stage.step_s, stage.frame = 60, 2
    assert stage.play(900, seed=1).report.status == "moved"


@pytest.mark.parametrize("seed", range(4))
def test_exactly_the_stays_longer_than_the_dwell_are_reported(detector, seed):
    rng = np.random.default_rng(seed)
    step_s = float(rng.choice([0.25, 1, 60]))
    stage, expected = Stage(detector, 8 * step_s, step_s).play(10 * step_s), []
    for thing in range(1, 5):
        where = (*rng.integers(0, (570, 280)).tolist(), *rng.integers(32, 100, 2).tolist())
        if (frames := int(rng.integers(1, 16))) > 8:
            expected.append(stage.frame * step_s)
        stage.play(frames * step_s, (where, thing)).play(6 * step_s)
    assert stage.story == [NEW, END] * len(expected)
    assert [event.since for event in stage.events[::2]] == expected


def test_saving_and_loading_after_every_frame_changes_no_event(detector):
    def lines(reloading):
        stage = Stage(detector, 4, reloading=reloading).play(4).play(2, (BOX, 1))
        stage.play(1, (AROUND, MOVING)).play(3, (BOX, 1)).play(3, (BOX, 1), light=0.4)
        stage.play(5, through=lambda _: None).play(6, (ON_THE_LEFT, 2), shift=(16, 8))
        return list(zip(stage.story, [(e.since, e.time) for e in stage.events], strict=True))

    assert len(plain := lines(reloading=False)) == 5
    assert lines(reloading=True) == plain
