"""Hardware decoding, with stand-ins that conceal damage and never report it, as hardware does."""

import sys
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from cameras import encode, reading
from media import demo_frames
from servers import Publisher, Yard, mediamtx, wait_until

from scd_edge.io.sources import hardware, verified
from scd_edge.io.sources.decoding import Decoder
from scd_edge.io.sources.settings import SourceSettings
from scd_edge.io.sources.stream import NetworkCamera, live_pictures

QUIET, BOX_AT = 40, 25


@pytest.fixture(autouse=True)
def small_pictures_will_do(monkeypatch):
    monkeypatch.setattr(verified, "LEAST_PIXELS_FOR_HARDWARE", 1)
    monkeypatch.setattr(hardware, "_has_jetson_decoder", lambda: False)


@pytest.fixture
def nvdec(monkeypatch):
    """FFmpeg's own decoder, giving NV12 with no flags, three pictures late."""
    card = SimpleNamespace(alter=lambda picture: picture)

    def open_decoder(codec):
        decoder, late = av.CodecContext.create(codec.name, "r"), deque()
        decoder.extradata, decoder.thread_count = codec.extradata, 1

        def decode(packet):
            for picture in decoder.decode(packet):
                luma, *chroma = np.split(picture.to_ndarray().ravel(), np.array([4, 5]) * 360 * 160)
                nv12 = np.concatenate([luma, np.stack(chroma, 1).ravel()]).reshape(-1, 640)
                if (nv12 := card.alter(nv12)) is not None:
                    late.append(av.VideoFrame.from_ndarray(nv12, format="nv12"))
            return [late.popleft()] if len(late) > 3 else []

        return SimpleNamespace(decode=decode)

    monkeypatch.setattr(hardware, "NVIDIA_DRIVER", Path(__file__))
    monkeypatch.setattr(hardware, "_open_nvdec", open_decoder)
    return card


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """A quiet scene to which a box comes, in each of the ranges that cameras use."""
    folder, scene = tmp_path_factory.mktemp("clips"), demo_frames(12, 1)
    noise = np.random.default_rng(0).integers(0, 4, (7, *scene[0].shape), np.uint8)
    frames = [cv2.add(scene[0 if n < BOX_AT else 11], noise[n % 7]) for n in range(2 * QUIET)]
    options = {"preset": "ultrafast", "g": "10", "sc_threshold": "0", "crf": "20"}
    return {
        form: encode(frames, folder / f"{form}.ts", "h264", form, **options)
        for form in ("yuv420p", "yuvj420p")
    }


def play(path, may_use_hardware=True):
    """Every picture that a camera would give, were each one due."""
    source = NetworkCamera("yard", 25, "rtsp://unused", SourceSettings())
    with av.open(str(path)) as container:
        offered = live_pictures(container, source, may_use_hardware)
        pictures = [picture() for picture in offered if picture]
    return source, [picture for picture in pictures if picture is not None]


def as_set(pictures):
    return {picture.tobytes() for picture in pictures}


@pytest.mark.parametrize("form", ["yuv420p", "yuvj420p"])
def test_a_quiet_scene_is_left_to_hardware_and_gives_the_same_pixels(
    form, clips, nvdec, monkeypatch
):
    _, wanted = play(clips[form], may_use_hardware=False)
    decoded, decode = [], Decoder.clean_pictures
    monkeypatch.setattr(Decoder, "clean_pictures", lambda *a: decoded.append(1) or decode(*a))
    source, pictures = play(clips[form])
    assert source.decoder == "H.264 with NVDEC"
    assert len(decoded) < len(wanted) / 2 < source.counts["hardware"]
    assert as_set(pictures) <= as_set(wanted)
    assert cv2.PSNR(pictures[BOX_AT + 3], wanted[-1]) > cv2.PSNR(pictures[BOX_AT + 3], wanted[0])


def test_damage_that_hardware_conceals_is_not_shown(clips, nvdec):
    with av.open(str(clips["yuv420p"])) as container:
        packets = [bytes(packet) for packet in container.demux()]
    packets[40] = packets[40][: len(packets[40]) // 2]  # as when the network loses its end
    Path("bad.h264").write_bytes(b"".join(packets))
    concealed = []

    def smear(nv12):
        concealed.append(nv12)
        if 30 < len(concealed) <= 40:  # hardware starts at the second key frame, 10
            nv12[200:360] = nv12[199]
        return nv12

    _, clean = play(clips["yuv420p"], may_use_hardware=False)
    nvdec.alter = smear
    source, pictures = play("bad.h264")
    assert source.counts["damaged"]
    assert source.counts["hardware"] > 20
    assert as_set(pictures) <= as_set(clean)


def test_hardware_that_gives_wrong_pictures_is_never_used(clips, nvdec):
    _, wanted = play(clips["yuv420p"], may_use_hardware=False)
    nvdec.alter = np.zeros_like
    source, pictures = play(clips["yuv420p"])
    assert source.decoder == "H.264 in software"
    assert as_set(pictures) == as_set(wanted)


def test_hardware_that_is_stuck_does_not_hide_a_change(clips, nvdec, monkeypatch):
    monkeypatch.setattr(verified, "MAX_UNCHECKED_PICTURES", 20)
    _, wanted = play(clips["yuv420p"], may_use_hardware=False)
    seen = []
    nvdec.alter = lambda nv12: seen.append(nv12) or seen[0]
    source, pictures = play(clips["yuv420p"])
    assert source.counts["hardware"] == 20
    assert np.array_equal(pictures[-1], wanted[-1])


def test_hardware_that_falls_silent_is_given_up(clips, nvdec, monkeypatch, caplog):
    monkeypatch.setattr(verified, "DEAD_PACKETS", 30)
    _, wanted = play(clips["yuv420p"], may_use_hardware=False)
    seen = []
    nvdec.alter = lambda nv12: nv12 if len(seen.append(1) or seen) < 10 else None
    source, pictures = play(clips["yuv420p"])
    assert "NVDEC gives no pictures; decoding in software" in caplog.text
    assert (source.counts["hardware"] > 0, source.decoder) == (True, "H.264 in software")
    assert as_set(wanted[QUIET:]) <= as_set(pictures)


@pytest.mark.skipif(hardware.NVIDIA_DRIVER.exists(), reason="this needs NVDEC to be absent")
def test_a_gpu_that_cannot_be_opened_leaves_it_to_software(clips, monkeypatch, caplog):
    monkeypatch.setattr(hardware, "NVIDIA_DRIVER", Path(__file__))
    source, pictures = play(clips["yuv420p"])
    assert caplog.text.count("NVDEC") == caplog.text.count("decoding in software") == 1
    assert (source.decoder, len(pictures)) == ("H.264 in software", 2 * QUIET)


JETSON = """
import sys
open("asked", "w").write(" ".join(sys.argv))
import av, os
output, decoder = open(int(sys.argv[-1][3:]), "wb"), av.CodecContext.create("h264", "r")
decoder.thread_count = 1
while data := os.read(0, 65536):
    for packet in decoder.parse(data):
        for picture in decoder.decode(packet):
            output.write(picture.to_ndarray().tobytes())
            output.flush()
            if os.path.exists("fail"):
                sys.exit("ERROR: from element /GstPipeline:p/nvv4l2decoder:d: Failed to process")
"""


def test_a_jetson_decodes_an_rtsp_camera_until_its_decoder_fails(tmp_path, monkeypatch, caplog):
    server = mediamtx(tmp_path, "hunter2")
    publisher = Publisher(server.port, Yard())
    launcher = tmp_path / "gst-launch-1.0"
    launcher.write_text(f"#!{sys.executable}{JETSON}")
    launcher.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(hardware, "_has_jetson_decoder", lambda: True)
    url = f"rtsp://viewer:hunter2@127.0.0.1:{server.port}/yard"
    try:
        with reading(url) as (source, seen), reading(url, decoder="software") as (other, _):
            wait_until(lambda: source.counts["hardware"] > 2 and other.decoder)
            assert (source.decoder, other.decoder) == (
                "H.264 with nvv4l2decoder",
                "H.264 in software",
            )
            Path("fail").touch()
            wait_until(lambda: source.decoder == "H.264 in software")
            count = len(seen)
            wait_until(lambda: len(seen) > count)
    finally:
        publisher.stop()
        server.stop()
    assert "nvv4l2decoder has stopped (d: Failed to process); decoding in software" in caplog.text
    asked = Path("asked").read_text()
    assert "h264parse ! nvv4l2decoder" in asked
    assert "hunter2" not in asked
