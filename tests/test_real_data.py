"""The shipped model's promises, on images and clips that it was not trained on."""

import json
import os
import subprocess
import sys

import pytest
from commands import command_line, json_lines, new_changes, succeed

CLIPS = ["bottles.mp4", "hall.mp4", "car-park.mp4", "visitors.mp4"]
DIRECTIONS = {"bottles.mp4": "removed", "hall.mp4": "appeared"}


def test_accuracy(real_data):
    (result,) = json_lines(succeed("scd", "eval", real_data / "test", "--json", "--no-verify"))
    assert "int8" in result["model"]
    assert result["mean_f1"] >= 0.83
    assert result["sets"]["unchanged"]["flagged"] <= 0.0006


@pytest.mark.slow
def test_verified_accuracy_and_false_alarms(real_data):
    usual, lit = (
        json_lines(succeed("scd", "eval", real_data / folder, "--json"))[0]
        for folder in ("test", "light/pairs")
    )
    assert "verified by scd-base" in usual["model"]
    assert usual["sets"]["fixed"]["f1"] >= 0.89
    assert usual["mean_f1"] >= 0.86
    assert lit["mean_f1"] >= 0.81
    assert sum(result["sets"]["unchanged"]["false_alarms"] for result in (usual, lit)) <= 4


@pytest.mark.slow
def test_hand_held_photos(real_data, pytestconfig):
    script = pytestconfig.rootpath / "benchmarks/hand_held.py"
    result = json.loads(succeed("python", script, real_data).stdout)
    assert result["fixed, re-framed"]["F1 in the overlap"] >= result["fixed"]["F1"] - 0.05
    assert result["tsunami"]["F1"] >= result["tsunami"]["F1, not aligning"]
    assert result["fixed"]["F1 against itself, swapped"] >= 0.98
    places = result["places"]
    assert list(places["cameras"]) == ["no match"]
    others = places["other streets"].items()
    assert sum(count for said, count in others if said.startswith(("no match", "not sure"))) >= 17
    assert "no match" not in places["same streets"]
    assert result["pairing"]["train, right"] + result["pairing"]["test, right"] >= 76


def holds(event, point):
    x0, y0, x1, y1 = event["box"]
    inside = x0 - 0.03 <= point[0] <= x1 + 0.03 and y0 - 0.03 <= point[1] <= y1 + 0.03
    return inside and (x1 - x0) * (y1 - y0) <= 1 / 3


@pytest.fixture(params=[*CLIPS, "rendered"])
def labelled_clip(request):
    if request.param == "rendered":
        return request.getfixturevalue("rendered_day")
    clips = request.getfixturevalue("real_data") / "clips"
    return clips / request.param, json.loads((clips / "events.json").read_text())[request.param]


def test_each_labelled_event_is_reported_and_nothing_else(labelled_clip):
    clip, truth = labelled_clip
    result = succeed("scd-run", "--camera", clip, "--dwell", truth["dwell"])
    assert all(line["kind"] == "change" for line in json_lines(result))
    left = new_changes(result)
    for wanted in truth["events"]:
        found = [
            event
            for event in left
            if holds(event, wanted["point"]) and abs(event["since"] - wanted["since"]) <= 2.5
        ]
        assert len(found) == 1, wanted["what"]
        assert found[0]["direction"] == wanted.get("direction", DIRECTIONS.get(clip.name))
        left.remove(found[0])
    for point in truth["optional"]:
        if allowed := next((event for event in left if holds(event, point)), None):
            left.remove(allowed)
    assert left == []


@pytest.fixture
def long_clip(request):
    """Memory hardly depends on what a clip shows, so a rendered one does where no real one is."""
    if os.environ.get("SCD_DATA"):
        return request.getfixturevalue("real_data") / "clips/visitors.mp4"
    return request.getfixturevalue("rendered_day")[0]


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
@pytest.mark.slow
def test_watching_a_clip_stays_under_300_mb(long_clip):
    # A child's peak starts at its parent's, so a small process has to stand between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    run = command_line("scd-run", "--camera", long_clip, "--save-video", "a.mp4")
    kilobytes = subprocess.check_output([sys.executable, "-c", measure, *run]).split()[-1]
    assert 50e6 < int(kilobytes) * 1024 < 300e6
