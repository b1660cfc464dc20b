import json
import signal
import subprocess
import sys
import time

import av
import numpy as np
import pytest
from commands import attempt, command_line, json_lines, new_changes, on_terminal, refusal, succeed
from media import BOX, cut_off, demo_frames, save_image, save_video
from PIL import ExifTags, Image
from servers import Yard, story

from scd_edge.detection.drawing import RED


@pytest.fixture(scope="module")
def frames():
    return demo_frames()


def assert_box_reported(result, since_s=7.0, tolerance_s=0.7):
    (event,) = new_changes(result)
    assert event["box"] == pytest.approx(BOX, abs=0.03)
    assert event["since"] == pytest.approx(since_s, abs=tolerance_s)
    return event


def test_the_demo_reports_the_box_and_leaves_a_video():
    result = succeed("scd-run", "--camera", "demo")
    event = assert_box_reported(result)
    assert event["camera"] == "demo"
    assert event["time"] - event["since"] == pytest.approx(30, abs=0.5)
    assert {line["id"] for line in json_lines(result)} == {event["id"]}
    assert "scd-nano (int8) on onnxruntime" in result.stderr

    with av.open("scd-demo.mp4") as video:
        assert video.duration / av.time_base == pytest.approx(45, abs=0.3)
        red = [
            np.count_nonzero(np.abs(frame.to_ndarray(format="rgb24") - np.array(RED)).max(2) < 30)
            for frame in video.decode(video=0)
            if round(frame.time, 2) in (30, 44)
        ]
    assert red[0] == 0
    assert red[1] > 500


def test_a_terminal_gets_words(frames, tmp_path):
    clip = save_video(frames, tmp_path / "yard.mp4")
    assert "yard: CHANGE, object appeared at" in on_terminal(
        "scd", "run", "--camera", clip, "--dwell", 2
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.mp4", {}),
        ("my clip: é.mkv", {"sound_s": 15}),
        ("old.avi", {"codec": "mpeg4"}),
        ("recorder.ts", {}),
        ("reordered.avi", {}),
        ("raw.h264", {}),
    ],
)
def test_video_files(frames, tmp_path, name, options):
    clip = save_video(frames, tmp_path / name, **options)
    assert_box_reported(succeed("scd-run", "--camera", clip.name, "--dwell", 2))


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_phone_video_is_turned_upright(frames, tmp_path, degrees):
    stored = [np.ascontiguousarray(np.rot90(frame, -degrees // 90)) for frame in frames]
    clip = save_video(stored, tmp_path / "phone.mp4", rotation=degrees)
    assert_box_reported(succeed("scd-run", "--camera", clip, "--dwell", 2))


def test_hdr_video_gives_its_events_and_a_warning(frames, tmp_path):
    clip = save_video(frames, tmp_path / "hlg.mp4", color_trc=18)
    result = succeed("scd-run", "--camera", clip, "--dwell", 2)
    assert "is HDR" in result.stderr
    assert_box_reported(result)


def test_joined_recordings_keep_one_clock(frames, tmp_path):
    parts = [save_video(frames[i : i + 30], tmp_path / f"{i}.ts").read_bytes() for i in (0, 30)]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    assert_box_reported(attempt("scd-run", "--camera", "joined.ts", "--dwell", 2))


def test_frames_of_another_shape_are_reported_once_and_passed_over(frames, tmp_path):
    for index, frame in enumerate(frames):
        save_image(np.rot90(frame, int(20 <= index < 25)), tmp_path / f"yard/{index}.jpg")
    result = attempt("scd-run", "--camera", "yard", "--interval", 0.2, "--dwell", 2)
    assert (result.returncode, result.stderr.count("error: ")) == (2, 1)
    assert_box_reported(result)


def test_a_folder_with_one_bad_frame(frames, tmp_path):
    for index, frame in enumerate(frames):
        save_image(frame[:359, :639], tmp_path / f"yard/frame{index}.jpg")
    cut_off(tmp_path / "yard/frame20.jpg")
    arguments = ["--camera", "yard", "--interval", 0.2, "--dwell", 2, "--save-video", "new/a.mkv"]
    result = attempt("scd-run", *arguments)
    assert result.returncode == 2
    assert "frame20.jpg is cut off" in result.stderr
    assert_box_reported(result)
    with av.open("new/a.mkv") as video:
        assert sum(1 for _ in video.decode(video=0)) == len(frames) - 1


@pytest.mark.parametrize("dated_by", ["name", "exif"])
def test_a_time_lapse_takes_its_own_times(tmp_path, empty_yard, yard_with_box, dated_by):
    for hour in range(6):
        exif, name = Image.Exif(), f"cam_2026-03-01_{hour:02}-30-00.jpg"
        if dated_by == "exif":
            taken = f"2026:03:01 {hour:02}:30:00"
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
            name = f"IMG_{9 - hour}.jpg"
        save_image(empty_yard if hour < 3 else yard_with_box, tmp_path / "yard" / name, exif=exif)
    assert_box_reported(succeed("scd-run", "--camera", "yard"), since_s=3 * 3600)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("a.mp4", lambda path: path.unlink(), "does not exist"),
        ("a.mp4", lambda path: path.write_bytes(b""), "is empty"),
        ("a.mp4", cut_off, "is cut off"),
        ("a.mp4", lambda path: path.write_text("a shopping list\n" * 999), "not a video"),
        ("a.txt", lambda path: path.write_text("a shopping list\n" * 999), "holds no video"),
        ("a.png", lambda path: save_image(np.zeros((9, 9), np.uint8), path), "scd compare"),
    ],
)
def test_a_bad_file_gets_one_line(frames, tmp_path, name, spoil, cause):
    path = save_video(frames[:10], tmp_path / "a.mp4").rename(tmp_path / name)
    spoil(path)
    assert cause in refusal("scd-run", "--camera", path)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {"codec": "mpeg4"})],
)
def test_a_video_that_breaks_off_gives_its_events_and_says_so(frames, tmp_path, name, options):
    clip = cut_off(save_video(frames + frames[-1:] * 60, tmp_path / name, **options), 0.75)
    result = attempt("scd-run", "--camera", clip, "--dwell", 2)
    assert result.returncode == 2
    assert "cut off" in result.stderr
    assert_box_reported(result)


def test_bad_usage_gets_one_line(frames, tmp_path):
    clip = save_video(frames[:10], tmp_path / "a.mp4")
    assert "--camera" in refusal("scd-run")
    assert "camera 63 is absent" in refusal("scd-run", "--camera", 63)
    (tmp_path / "empty").mkdir()
    assert "0 images" in refusal("scd-run", "--camera", "empty")
    assert "dwell" in refusal("scd-run", "--camera", clip, "--dwell", -1)
    assert "dwell" in refusal("scd-run", "--camera", clip, "--dwell", "nan")
    assert ".mp4" in refusal("scd-run", "--camera", clip, "--save-video", "a.doc")
    assert "overwrite" in refusal("scd-run", "--camera", clip, "--save-video", "a.mp4")


@pytest.mark.parametrize(("share", "level"), [(0.33, 8), (0.53, 130), (0.75, 130), (0.75, 8)])
@pytest.mark.parametrize("restart", [False, True])
def test_a_plain_cover_over_part_of_the_view_is_never_passed_over(tmp_path, share, level, restart):
    yard = Yard()
    for index in range(16):
        frame = yard.frame()
        if index >= 6:
            cover = np.s_[:, -round(640 * share) :]
            frame[cover] = np.random.default_rng(index).normal(level, 2, frame[cover].shape).clip(0)
        save_image(frame, tmp_path / f"{restart and index >= 6}/{index}.bmp")
    for folder in sorted({"False", str(restart)}):
        result = succeed("scd-run", "--camera", f"yard={folder}", "--dwell", 3, "--state", "state")
    assert set(story(json_lines(result))) in ({"new change"}, {"new moved"}, {"new covered"})


def test_too_short_a_video_is_not_called_unchanged(frames, tmp_path):
    clip = save_video(frames[:4], tmp_path / "a.mp4")
    assert "nothing could be compared" in succeed("scd-run", "--camera", clip).stderr


@pytest.mark.slow
def test_a_live_camera_runs_on_unix_time_until_it_is_stopped(frames, tmp_path):
    """OpenCV's real capture class plays a file in place of the device, at the file's own pace."""
    clip = save_video(frames[:1] * 30 + frames[-1:] * 300, tmp_path / "a.mp4", fps=10)
    program = f"""
import time, cv2, scd_edge.cli
capture = cv2.VideoCapture({str(clip)!r})
class Device:
    isOpened, retrieve, release = capture.isOpened, capture.retrieve, capture.release
    get, set = capture.get, lambda *_: False
    def grab(self):
        time.sleep(0.1)
        return capture.grab()
cv2.VideoCapture = {{0: Device()}}.get
scd_edge.cli.main_run()
"""
    arguments = ["--camera", "0", "--dwell", "1", "--save-video", "live.mp4"]
    with subprocess.Popen(
        [sys.executable, "-c", program, *arguments], stdout=subprocess.PIPE
    ) as run:
        event = json.loads(run.stdout.readline())
        run.send_signal(signal.SIGINT)
        assert run.wait() == 0
    assert (event["camera"], event["type"]) == ("camera0", "new")
    assert event["time"] == pytest.approx(time.time(), abs=30)
    with av.open("live.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) > 30


def test_a_closed_pipe_ends_the_run_without_a_traceback():
    line = command_line("scd-run", "--camera", "demo", "--dwell", 2)
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.close()
        assert b"Traceback" not in run.stderr.read()
