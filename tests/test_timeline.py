"""`scd timeline`"""

from pathlib import Path

import cv2
import numpy as np
import pytest
from commands import attempt, json_lines, refusal, succeed
from media import BOX, box_mask, csv_rows, cut_off, drawn_place, save_image, save_video
from PIL import Image
from playwright.sync_api import expect

WALL = np.s_[230:290, 60:300]


def save_days(frames):
    return [
        save_image(frame, Path(f"site/2026-03-{day:02}.jpg")) for day, frame in enumerate(frames, 1)
    ]


def test_a_shifting_series_tells_when_a_box_came_and_went(yard_with_box):
    """The box stays for days 5 to 8, and passes on day 2. Days 4, 7 and 11 show nothing of use."""
    rng, place, frames = np.random.default_rng(0), drawn_place(0), []
    for day, mark in enumerate(".#.-##?#..!."):
        view = {"-": 0 * place, "?": drawn_place(1)}.get(mark, place)
        view = np.where(box_mask()[..., None] * (mark == "#"), yard_with_box, view)
        move = np.column_stack([np.eye(2), rng.uniform(-0.06, 0.06, 2) * (640, 360) * bool(day)])
        frames.append(cv2.warpAffine(view, move, (640, 360), borderMode=cv2.BORDER_REFLECT))
    cut_off(save_days(frames)[10])
    result = attempt("scd", "timeline", "site", "--out", "out")
    assert result.returncode == 2 and "03-11.jpg is cut off" in result.stderr
    (line,) = json_lines(result)
    assert (line["direction"], line["box"]) == ("appeared", pytest.approx(BOX, abs=0.03))
    days = [line[key] for key in ("came_after", "came_by", "went_after", "went_by")]
    assert days == ["2026-03-03", "2026-03-05", "2026-03-08", "2026-03-09"]
    assert [row["went_by"] for row in csv_rows("out/report.csv")] == ["2026-03-09"]
    curve = [row["not_compared"] or float(row["changed"]) > 0 for row in csv_rows("out/curve.csv")]
    assert curve == [*[False] * 3, "too dark", True, True, "another view", True, *[False] * 3]
    assert "too dark (1), another view (1)" in Path("out/report.html").read_text()


def test_a_growing_wall_is_one_change(empty_yard, page):
    bricks, frames = np.full_like(empty_yard, (160, 70, 50)), []
    bricks[::10] = bricks[:, ::20] = 190
    for length in (0, 0, *range(30, 241, 30), 240):
        frames.append(empty_yard.copy())
        frames[-1][WALL][:, :length] = bricks[WALL][:, :length]
    save_days(frames)
    (line,) = json_lines(succeed("scd", "timeline", "site", "--out", "out"))
    assert (line["direction"], line["came_by"], line["went_by"]) == ("appeared", "2026-03-03", None)
    assert line["grew_until"] >= "2026-03-09"
    assert (np.asarray(Image.open("out/masks/1.png"))[WALL] > 0).mean() >= 0.9
    curve = [float(row["changed"]) for row in csv_rows("out/curve.csv")]
    assert curve == sorted(curve) and curve[1] == 0 < curve[5] < curve[-1] == line["area"]

    (first_changes,) = Path("out/report-pictures").glob("*-map.jpg")
    colours = np.asarray(Image.open(first_changes).resize((640, 360)), int)
    early, late, never = colours[260, 75], colours[260, 280], colours[100, 500]
    assert early[2] > early[0] and late[0] > late[2] and np.ptp(never) < 5
    page.goto(Path("out/report.html").absolute().as_uri())
    expect(page.locator("h2")).to_have_text(["1. Object appeared"])
    for part in (".map-of-changes img", ".curve", ".slider", ".close-up"):
        expect(page.locator(part)).to_be_visible()


def test_what_only_a_videos_last_frame_shows_is_reported_as_that(empty_yard, yard_with_box):
    video = save_video([empty_yard] * 70 + [yard_with_box], Path("lapse.mp4"), fps=1)
    (line,) = json_lines(succeed("scd", "timeline", video, "--out", "out", "--every", 35))
    assert (line["came_after"], line["came_by"], line["frames"]) == ("0:35", "1:10", 1)
    assert "only 1 of the frames" in refusal(
        "scd", "timeline", video, "--out", "out", "--every", 99
    )
    assert not Path("out/report.html").exists()


def test_bad_usage_gets_one_line():
    assert "does not exist" in refusal("scd", "timeline", "site", "--out", "out")
    assert "outside it" in refusal("scd", "timeline", ".", "--out", "out")
