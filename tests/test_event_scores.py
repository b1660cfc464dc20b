"""`scd eval` on clips, and what it says of the monitor."""

import json

import numpy as np
import pytest
from commands import json_lines, refusal, succeed

from scd_edge import CameraEvent, ChangeEvent
from scd_edge.learning.evaluation.events import Clip, score_events

HERE, THERE = (0.1, 0.1, 0.3, 0.3), (0.6, 0.6, 0.8, 0.8)
TRUTH = {"point": (0.2, 0.2), "since": 100, "until": 500, "direction": "appeared"}


def lines(id_, raised_s, ended_s=None, box=HERE, direction="appeared"):
    times = {"new": raised_s} | ({"end": ended_s} if ended_s else {})
    rest = box, 0.04, (), None, np.ones((1, 1), bool), direction
    return [ChangeEvent(type_, id_, "", raised_s - 30, s, *rest) for type_, s in times.items()]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("events", "counts"),
    [
        (lines("a", 134, 505), {"found": 1, "ended_on_time": 1, "median_delay_s": 4}),
        (lines("a", 130, 505, direction="removed"), {"found": 1, "right_directions": 0}),
        (lines("a", 130, 300), {"found": 1, "ended_on_time": 0}),
        (lines("a", 130, 900), {"found": 1, "ended_on_time": 0}),
        (lines("a", 130), {"found": 1, "ended_on_time": 0}),
        (lines("a", 400, 505), {"found": 0, "late": 1, "false": 0}),
        (lines("a", 130, 505) + lines("b", 200), {"duplicates": 1, "ended_on_time": 0, "false": 0}),
        (lines("a", 50), {"found": 0, "false": 1}),
        (lines("a", 130, box=(0, 0, 1, 1)), {"recall": 0, "false": 1}),
        (lines("a", 130, box=THERE) + lines("b", 600, box=THERE), {"found": 0, "false": 1}),
        ([CameraEvent("new", "a", "", 0, 5, "moved")], {"false_tampers": 1, "false": 0}),
    ],
)
def test_each_way_to_be_right_or_wrong_is_counted(events, counts):
    score = score_events(events, Clip(events=[TRUTH], optional=[(0.7, 0.7)])).to_dict()
    score["false"] = len(score["false_events"])
    assert {key: score[key] for key in counts} == counts


@pytest.mark.parametrize(
    ("content", "cause"),
    [("{", "not JSON"), ('{"a.mp4": {"events": []}}', "names a.mp4"), ('{"a": {}}', "events")],
)
def test_a_faulty_listing_is_named(tmp_path, content, cause):
    (tmp_path / "events.json").write_text(content)
    assert cause in refusal("scd", "eval", tmp_path)


@pytest.fixture(scope="module")
def webcam_score(real_data, tmp_path_factory, pytestconfig):
    """Neither model was trained on this camera, and nothing but pasted things comes or goes."""
    script, out = pytestconfig.rootpath / "benchmarks/time_lapses.py", tmp_path_factory.mktemp("a")
    succeed("python", script, real_data / "open", out, real_data / "light/train/hpwren-06")
    assert "Recall is" in succeed("scd", "eval", out, "--out", out).stdout
    return json.loads((out / "scores.json").read_text())["all"]


@pytest.mark.slow
def test_changing_light_raises_nothing_and_events_end_on_time(webcam_score):
    score = webcam_score
    assert (score["false_events"], score["false_tampers"]) == ([], 0)
    assert score["found"] == score["ended_on_time"] == score["right_directions"] >= 6


@pytest.mark.slow
@pytest.mark.xfail(reason="the verifier calls a tall, thin bottle a person")
def test_every_thing_is_found_under_changing_light(webcam_score):
    assert webcam_score["missed"] == []


@pytest.mark.slow
@pytest.mark.parametrize("clip", ["visitors.mp4", "car-park.mp4"])
def test_people_who_stand_about_are_no_events(real_data, clip):
    result = succeed("scd-run", "--camera", real_data / "clips" / clip, "--dwell", 5)
    assert json_lines(result) == []
