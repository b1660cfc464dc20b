"""The rules of an event, on made-up codes whose score is their plain Hamming distance."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from scd_edge import Monitor
from scd_edge.monitor.cells import differing_share
from scd_edge.monitor.health import BLURRED_BELOW, FreezeDetector, examine

pytestmark = pytest.mark.quick

SHAPE = (40, 40, 16)
SHARP = np.random.default_rng(0).integers(0, 256, (320, 320, 3), np.uint8)
PICTURES = {
    None: SHARP,
    "offline": None,
    "too dark": np.zeros_like(SHARP),
    "covered": np.full_like(SHARP, 128),
    "blurred": cv2.resize(SHARP[:12, :12], (320, 320), interpolation=cv2.INTER_CUBIC),
}
BOX, BESIDE, AROUND = np.s_[10:16, 20:28], np.s_[10:16, 28:34], np.s_[6:24, 16:32]
NUDGED = "the background, one cell to the right"
BOX_EDGES = (0.5, 0.25, 0.7, 0.4)


def look(seed):
    return np.random.default_rng(seed).integers(0, 256, SHAPE, np.uint8)


def flipped(codes, share, seed):
    return codes ^ np.packbits(np.random.default_rng(seed).random((*SHAPE[:2], 128)) < share, -1)


class MadeUpModel:
    """A detector and its back end in one, whose codes for the next frame are set by the test."""

    spec = SimpleNamespace(name="scd-nano", working_side=320, cell_px=8, score="probability")
    threshold, bundle, encoder_id, codes = 0.5, True, "made-up", look(0)

    @property
    def backend(self):
        return self

    unverified = backend

    def encode(self, picture):
        return self.codes

    def compare(self, before, after):
        score = np.interp(differing_share(before, after), [0, 0.275, 0.3, 1], [0, 0.25, 0.5, 1])
        return score.astype(np.float32).repeat(2, 0).repeat(2, 1)


class Stage:
    def __init__(self, dwell_s=10, step_s=0.2, reloading=False, **areas):
        self.model, self.reloading = MadeUpModel(), reloading
        self.monitor = Monitor(dwell_s, min_area=0.003, detector=self.model, **areas)
        self.step_s, self.frame, self.events = step_s, 0, []

    def play(self, seconds, *things, light=0.0, shift=(0, 0), blindness=None):
        """Each thing is (cells, seed); one with no seed moves, so it looks new in every frame."""
        for _ in range(round(seconds / self.step_s)):
            codes = look(0)
            for cells, seed in things:
                if seed == NUDGED:
                    codes[cells] = np.roll(codes[cells], 1, axis=1)
                else:
                    codes[cells] = look(1000 + self.frame if seed is None else seed)[cells]
            self.model.codes = np.roll(flipped(codes, light, seed=1), shift, (0, 1))
            self.report = self.monitor.update(PICTURES[blindness], self.frame * self.step_s)
            self.events += self.report.events
            self.frame += 1
            if self.reloading:
                self.monitor = Monitor.load(self.monitor.save(), self.model)
        return self

    @property
    def story(self):
        return [f"{event.type} {getattr(event, 'state', 'change')}" for event in self.events]


def test_a_change_is_reported_once_after_the_dwell_and_ends_when_undone():
    stage = Stage().play(3).play(9.8, (BOX, 1))
    assert (stage.story, stage.report.pending) == ([], [BOX_EDGES])
    stage.play(60, (BOX, 1)).play(6)
    new, end = stage.events
    assert stage.story == ["new change", "end change"]
    assert (new.since, new.time) == pytest.approx((3, 13))
    assert (new.box, new.id) == (BOX_EDGES, end.id)


def test_the_reference_is_usable_within_two_seconds():
    stage = Stage().play(2).play(11, (BOX, 1))
    assert stage.events[0].since == pytest.approx(2)


def test_a_busy_pavement_is_no_change():
    assert Stage().play(3).play(60, (BOX, None)).story == []


def test_repeated_short_stays_do_not_add_up():
    stage = Stage().play(3)
    for _ in range(6):
        stage.play(8, (BOX, 1)).play(0.4)
    assert stage.story == []


@pytest.mark.parametrize("passer_by", [None, 7])
def test_an_occlusion_neither_resets_the_timer_nor_ends_the_event(passer_by):
    stage = Stage().play(3).play(2, (BOX, 1)).play(4, (AROUND, passer_by)).play(5, (BOX, 1))
    stage.play(8, (AROUND, passer_by)).play(20, (BOX, 1))
    assert stage.story == ["new change"]
    assert (stage.events[0].since, stage.events[0].time) == pytest.approx((3, 13))


def test_someone_in_the_first_frames_leaves_no_ghost_and_no_blind_spot():
    stage = Stage().play(0.6, (AROUND, 5)).play(2, (AROUND, None)).play(30)
    assert stage.story == []
    assert stage.play(11, (BOX, 1)).story == ["new change"]


def test_a_box_beside_endless_movement_is_still_reported():
    stage = Stage().play(3).play(21, (BOX, 1), (np.s_[16:30, 5:35], None))
    assert [event.box for event in stage.events] == [BOX_EDGES]


def test_a_second_object_beside_the_first_is_its_own_event():
    stage = Stage().play(3).play(15, (BOX, 1)).play(15, (BOX, 1), (BESIDE, 2)).play(6, (BOX, 1))
    assert stage.story == ["new change", "new change", "end change"]
    assert stage.events[2].id == stage.events[1].id


def test_an_object_that_settles_in_parts_is_one_event():
    stage = Stage().play(3).play(3, (BOX, 1), (BESIDE, None)).play(15, (BOX, 1), (BESIDE, 2))
    assert stage.story == ["new change", "update change"]


def test_what_a_van_leaves_behind_is_reported():
    stage = Stage().play(3).play(15, (AROUND, 1)).play(15, (BOX, 2))
    assert stage.story == ["new change", "end change", "new change"]
    assert (stage.events[2].box, stage.events[2].since) == (BOX_EDGES, pytest.approx(18))


def test_a_thing_put_back_a_little_off_ends_its_event_and_can_be_taken_again():
    stage = Stage().play(3).play(15, (BOX, 1)).play(30, (np.s_[10:14, 20:29], NUDGED))
    assert stage.story == ["new change", "end change"]
    assert stage.play(11, (BOX, 1)).story == ["new change", "end change", "new change"]


def test_a_sliver_counts_again_once_its_place_has_been_clear():
    sliver = (np.s_[10:12, 20:26], 2)
    stage = Stage().play(3).play(15, (BOX, 1)).play(90, sliver)
    assert stage.story == ["new change", "end change"]
    assert stage.play(61).play(11, sliver).story[2:] == ["new change"]


def test_a_speck_is_not_reported():
    assert Stage().play(3).play(30, (np.s_[5:7, 5:7], 1)).story == []


def test_a_nudged_camera_raises_nothing_and_boxes_follow_the_frame():
    stage = Stage().play(3).play(30, shift=(2, -3))
    assert stage.story == []
    stage.play(11, (BOX, 1), shift=(2, -3))
    assert stage.events[0].box == pytest.approx((0.425, 0.3, 0.625, 0.45))


def test_light_that_drifts_far_is_followed_without_absorbing_a_change():
    stage = Stage().play(3).play(2, (BOX, 1))
    for light in (0.14, 0.28, 0.42):
        stage.play(6, (BOX, 1), light=light)
    assert [change.box for change in stage.report.open] == [BOX_EDGES]
    assert [line for line in stage.play(6).story if line != "update change"] == [
        "new change",
        "end change",
    ]


@pytest.mark.parametrize(
    ("how", "state"),
    [
        ({"blindness": "covered"}, "covered"),
        ({"shift": (0, 12)}, "moved"),
        ({"blindness": "blurred"}, "blurred"),
    ],
)
def test_a_camera_that_cannot_see_says_so_once_and_keeps_its_events(how, state):
    stage = Stage().play(3).play(11, (BOX, 1)).play(60, **how).play(20, (BOX, 1))
    assert stage.story == ["new change", f"new {state}", f"end {state}"]
    assert stage.events[1].since == pytest.approx(14)


def test_time_in_the_dark_is_not_dwell_time():
    stage = Stage().play(3).play(0.2, (BOX, 1)).play(11, blindness="too dark")
    assert "new change" not in stage.play(2, (BOX, 1)).story


def test_a_camera_that_starts_dark_learns_when_it_can_see():
    stage = Stage().play(8, (np.s_[:], 9), blindness="too dark").play(8).play(11, (BOX, 1))
    assert stage.story == ["new too dark", "end too dark", "new change"]


def test_a_camera_that_is_mostly_black_is_blind_and_one_that_seldom_is_is_not():
    def story(black_s, lit_s):
        stage = Stage().play(3)
        for _ in range(40):
            stage.play(black_s, blindness="too dark").play(lit_s)
        return stage.story

    assert (story(0.6, 0.2), story(0.2, 0.6)) == (["new too dark"], [])


def test_a_view_that_never_holds_still_is_announced():
    assert Stage().play(20, (np.s_[:], None)).story == ["new unsteady"]


def test_featureless_pictures(empty_yard):
    noise = np.random.default_rng(0).integers(0, 20, empty_yard.shape, np.uint8)
    assert examine(noise)[0] == "too dark"
    clock = cv2.putText(noise.copy(), "2026-03-01 14:30", (9, 26), 0, 0.8, (255, 255, 255), 2)
    assert examine(clock)[0] == "too dark"
    assert examine(noise + 120)[0] == "covered"
    assert examine(empty_yard // 4)[0] is None


def test_blur_lowers_sharpness_and_dim_light_does_not(empty_yard):
    sharpness = examine(empty_yard)[1]
    assert examine(empty_yard // 4)[1] > 0.9 * sharpness
    assert examine(cv2.GaussianBlur(empty_yard, (0, 0), 3))[1] < BLURRED_BELOW * sharpness


def test_repeats_mean_frozen_soon_from_a_noisy_camera_and_late_from_a_quiet_one():
    def frozen_at_s(lively_s, key_frame_every_s=10**6):
        freezes = FreezeDetector()
        for time_s in np.arange(0, 400, 0.5):
            shown = time_s if time_s < lively_s else -(time_s // key_frame_every_s)
            if freezes.is_frozen(time_s, np.array(shown)):
                return time_s
        return None

    assert (frozen_at_s(lively_s=20), frozen_at_s(lively_s=0)) == (30, 300)
    assert frozen_at_s(lively_s=0, key_frame_every_s=60) is None
    restarted = FreezeDetector(was_frozen=True)
    assert [restarted.is_frozen(t, np.array(x)) for t, x in enumerate("aab")] == [True, True, False]


LEFT, RIGHT = "0,0, 0.45,0, 0.45,1, 0,1", "0.45,0, 1,0, 1,1, 0.45,1"


def test_each_zone_has_its_own_dwell_and_least_size():
    zones = {"left": {"points": LEFT, "min_area": 0.1}, "right": {"points": RIGHT, "dwell": 3}}
    stage = Stage(zones=zones | {"all": {"points": "0,0,1,0,1,0.5,0,0.5", "dwell": 20}})
    stage.play(3).play(30, (BOX, 1), (np.s_[30:36, 2:8], 2))
    assert [(e.type, round(e.time), e.zones) for e in stage.events] == [
        ("new", 6, ("right",)),
        ("update", 23, ("all", "right")),
    ]


@pytest.mark.parametrize(
    "areas", [{"zones": {"left": {"points": LEFT}}}, {"ignore": [RIGHT]}, {"privacy": [RIGHT]}]
)
def test_what_is_not_watched_raises_nothing_even_after_a_nudge(areas):
    # The nudge carries the box into the left of the frame, but not of the place.
    stage = Stage(**areas).play(3).play(30, (np.s_[10:16, 19:28], 1), shift=(0, -3))
    assert (stage.story, stage.report.pending) == ([], [])
    assert stage.play(11, (np.s_[10:16, 6:12], 1), shift=(0, -3)).story == ["new change"]


def test_an_accepted_thing_is_normal_under_every_light_and_its_going_is_a_change():
    stage = Stage().play(3).play(3, light=0.2).play(11, (BOX, 1), light=0.2)
    assert stage.monitor.accept(stage.events[0].id).events[0].reason == "accepted"
    assert stage.play(30, (BOX, 1)).story == ["new change"]
    assert stage.play(11).story == ["new change"] * 2


def test_someone_passing_a_thing_as_it_is_accepted_is_not_accepted_with_it():
    stage = Stage().play(3).play(11, (BOX, 1)).play(0.4, (AROUND, None))
    stage.monitor.accept(stage.events[0].id)
    assert stage.play(0.4, (AROUND, None)).play(30, (BOX, 1)).story == ["new change"]
    assert stage.play(11).story == ["new change"] * 2


def test_the_status_is_never_clear_before_a_frame_is_compared_or_while_blind():
    stage = Stage()
    statuses = [
        stage.play(s, blindness=b).report.status for s, b in [(1, None), (2, None), (6, "offline")]
    ]
    assert statuses == ["learning", "clear", "offline"]


@pytest.mark.parametrize("seed", range(12))
def test_exactly_the_stays_longer_than_the_dwell_are_reported(seed):
    rng = np.random.default_rng(seed)
    step_s = float(rng.choice([0.25, 1, 60]))
    stage, expected = Stage(dwell_s=8 * step_s, step_s=step_s).play(10 * step_s), []
    for thing in range(1, 7):
        (y, x), (height, width) = rng.integers(0, 30, 2), rng.integers(3, 10, 2)
        frames = int(rng.integers(1, 20))
        if frames > 8:
            expected.append(stage.frame * step_s)
        stage.play(frames * step_s, (np.s_[y : y + height, x : x + width], thing)).play(6 * step_s)
    assert stage.story == ["new change", "end change"] * len(expected)
    assert [event.since for event in stage.events[::2]] == expected


@pytest.mark.parametrize("seed", range(3))
def test_saving_and_loading_after_every_frame_changes_no_event(seed):
    def lines(reloading):
        rng, stage = np.random.default_rng(seed), Stage(4, 1, reloading).play(4)
        stage.play(2, (BOX, 1)).play(1, (AROUND, None)).play(3, (BOX, 1)).play(3)
        for thing in range(2, 7):
            cells = [BOX, BESIDE, AROUND][rng.integers(3)]
            how = [{}, {}, {"light": 0.2}, {"shift": (1, 2)}, {"blindness": "offline"}]
            stage.play(rng.integers(2, 8), (cells, thing), **how[rng.integers(5)])
        ids = list(dict.fromkeys(event.id for event in stage.events))
        return [event.to_dict() | {"id": ids.index(event.id)} for event in stage.events]

    assert len(plain := lines(reloading=False)) >= 2
    assert lines(reloading=True) == plain
