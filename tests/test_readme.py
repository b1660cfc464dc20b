"""The README's commands, as they stand there, with stand-ins for the cameras and the broker."""

import re
import shlex
import subprocess
from pathlib import Path

import cv2
import pytest
from commands import json_lines, new_changes, patched_run, succeed
from media import demo_frames, save_image, save_video
from servers import Publisher, Yard, mediamtx, mosquitto

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text()
COMMANDS = [
    shlex.split(line, comments=True)
    for block in re.findall(r"```sh\n(.*?)```", README, re.DOTALL)
    for line in block.splitlines()
]
STARTS = [
    *("make demo", "make test", "scd-run --camera 0", "scd-run --notify"),
    *("scd-run --camera yard=rtsp:", "scd-run --camera clip.mp4", "scd history", "scd compare"),
    *("scd timeline", "scd adapt", "scd-export"),
]


def command(start):
    (found,) = (line for line in COMMANDS if " ".join(line).startswith(start))
    return found


def test_every_command_has_a_test_here():
    assert [command(start) for start in STARTS] == COMMANDS


def test_the_make_targets():
    """`make test` is what runs this, so of that only the recipe can be checked."""
    recipes = [
        subprocess.check_output([*command(start), "-n", "--no-print-directory"], cwd=ROOT)
        for start in ("make demo", "make test")
    ]
    demo, test = (shlex.split(recipe.decode().splitlines()[-1]) for recipe in recipes)
    assert test == [".venv/bin/pytest", "-n", "2", "--dist", "loadfile"]
    assert len(new_changes(succeed(Path(demo[0]).name, *demo[1:]))) == 1
    assert Path("scd-demo.mp4").stat().st_size


def test_a_device_camera(start, tmp_path, empty_yard):
    clip = save_video([empty_yard] * 300, tmp_path / "a.mp4")
    device = (
        f"import cv2, types; c = cv2.VideoCapture({str(clip)!r}); cv2.VideoCapture = {{0: "
        "types.SimpleNamespace(isOpened=c.isOpened, retrieve=c.retrieve, release=c.release, "
        "get=c.get, set=lambda *_: False, grab=lambda: time.sleep(0.1) or c.grab())}.get"
    )
    run = start(*command("scd-run --camera 0")[1:], command=patched_run(device))
    run.shows("clear", "camera0").stop()


def test_network_cameras_and_their_history(start, tmp_path):
    server, broker = mediamtx(tmp_path), mosquitto(tmp_path)
    publisher = Publisher(server.port, Yard())
    try:
        line = " ".join(command("scd-run --camera yard=")[1:])
        line = line.replace("rtsp://...", f"rtsp://127.0.0.1:{server.port}/yard")
        run = start(*line.replace("//broker", f"//127.0.0.1:{broker.port}").split())
        run.shows("clear", "yard").shows("clear", "shed").stop()
    finally:
        for each in (publisher, server, broker):
            each.stop()
    assert "mqtt: connected" in run.said
    assert json_lines(succeed(*command("scd history"))) == []


def test_a_clip():
    save_video(demo_frames(14), "clip.mp4")
    assert len(new_changes(succeed(*command("scd-run --camera clip.mp4")))) == 1
    assert Path("seen.mp4").stat().st_size


def test_two_photos_from_the_shell_and_from_python(empty_yard, yard_with_box):
    save_image(empty_yard, Path("before.jpg"))
    save_image(yard_with_box, Path("after.jpg"))
    assert json_lines(succeed(*command("scd compare")))[0]["verdict"] == "changed"
    assert Path("result/report.html").is_file()
    (program,) = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    assert succeed("python", "-c", program).stdout.startswith("changed [Region(")


def test_alerts_are_set_up_as_shown():
    """test_alerts.py sends real ones."""
    shown = " ".join(command("scd-run --notify")).replace("HOST/TOPIC", "127.0.0.1:1/porch")
    assert "valid" in succeed(*shown.replace("camera 0", "camera demo").split(), "--check").stderr


def test_a_series(empty_yard, yard_with_box):
    for day, picture in enumerate([empty_yard] * 2 + [yard_with_box] * 2, 1):
        save_image(picture, Path(f"site/2026-03-0{day}.jpg"))
    assert [line["direction"] for line in json_lines(succeed(*command("scd timeline")))] == [
        "appeared"
    ]


@pytest.mark.slow
def test_adapting(empty_yard):
    for day in range(8):
        light = cv2.convertScaleAbs(empty_yard, alpha=0.6 + day / 10)
        save_image(light, Path(f"quiet-week/{day}.jpg"))
    succeed(*command("scd adapt"), "--steps", 20)
    assert Path("my-yard/manifest.json").is_file()


@pytest.mark.slow
def test_exporting():
    assert "scd-run --model lswvanet-hl" in succeed(*command("scd-export")).stdout
