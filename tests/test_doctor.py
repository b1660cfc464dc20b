"""`scd doctor`, and the warning about a GPU that goes unused."""

import re
import socket
import sys
from pathlib import Path

import pytest
from commands import attempt
from media import save_video
from typer import Exit

from scd_edge import Detector
from scd_edge.cli.doctor import doctor
from scd_edge.cli.options import announce
from scd_edge.inference.backends import nvidia


@pytest.fixture
def report(monkeypatch, capsys):
    """The doctor's lines by subject, as a base install gives them, and whether it passed."""
    for module in ("torch", "openvino", "tensorrt"):
        monkeypatch.setitem(sys.modules, module, None)

    def run(**options):
        try:
            doctor(**options)
            passed = True
        except Exit:
            passed = False
        rows = (re.split(r"  +", line, maxsplit=2) for line in capsys.readouterr().out.splitlines())
        return {subject: f"{status} {detail}" for status, subject, detail in rows}, passed

    return run


def test_it_checks_and_times_each_back_end_and_reads_a_camera(
    report, monkeypatch, tmp_path, empty_yard
):
    monkeypatch.setenv("HOME", str(tmp_path))
    lines, passed = report(test=True, camera=str(save_video([empty_yard] * 8, Path("a.mp4"))))
    assert passed
    assert [subject for subject in lines if subject.startswith("test")] == ["test onnxruntime"]
    assert re.match(
        r"ok .* known answer; .* [\d.]+ ms a frame at 672x384", lines["test onnxruntime"]
    )
    assert lines["camera"].startswith("ok 5 pictures of 640x360")
    assert lines["cache folder"] == "ok ~/cache-home/scd-edge"


def test_a_live_camera_names_its_decoder(report, peer, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    lines, _ = report(camera=f"{peer.url}/mjpeg")
    assert re.match(r"ok 5 pictures of \d+x\d+, decoding \w", lines["camera"])


@pytest.mark.parametrize("scheme", ["rtsp://", "ftp://", "rtsp:/"])
def test_a_camera_that_fails_gives_away_no_secret(report, monkeypatch, caplog, scheme):
    monkeypatch.setattr("scd_edge.io.sources.live.READ_TIMEOUT_S", 0.5)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        port = unheard.getsockname()[1]
        lines, passed = report(camera=f"{scheme}alice:hunter2@127.0.0.1:{port}/yard?key=s3cret")
    assert (passed, lines["camera"][:5]) == (False, "FAULT")
    assert not re.search(r"alice|hunter2|s3cret|127.0.0.1", f"{lines} {caplog.text}")


def test_a_broken_install_is_shown_with_its_real_error(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    (tmp_path / "tensorrt.py").write_text("raise ImportError('libnvdla_compiler.so: no such file')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = attempt("scd", "doctor")
    (line,) = (line for line in result.stdout.splitlines() if line.startswith("FAULT   tensorrt"))
    assert (result.returncode, "libnvdla_compiler.so" in line) == (1, True)
    assert "gives its known answer" in result.stdout


@pytest.mark.parametrize(
    ("setting", "remedy"),
    [("JETSON_RELEASE", "--system-site-packages"), ("DESKTOP_DRIVER_FILES", "tensorrt-cu13")],
)
def test_a_gpu_that_goes_unused_is_a_warning_with_the_remedy(
    report, monkeypatch, caplog, setting, remedy
):
    monkeypatch.setattr(nvidia, "JETSON_RELEASE", Path("absent"))
    monkeypatch.setattr(nvidia, "DESKTOP_DRIVER_FILES", [])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert Detector().backend.warning is None

    (sign := Path("sign")).write_text("# R36 (release)")
    monkeypatch.setattr(nvidia, setting, sign if setting == "JETSON_RELEASE" else [sign])
    announce(Detector())
    (warning,) = (record.message for record in caplog.records if record.levelname == "WARNING")
    assert "GPU is not being used" in warning
    assert remedy in warning
    assert re.match(f"warn .*{remedy}", report()[0]["scd-nano"])

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert Detector().backend.warning is None


def test_a_user_outside_the_render_group_is_told_so(gpu, monkeypatch):
    gpu.is_reachable = False
    Path("dri").mkdir()
    Path("dri/renderD128").touch()
    monkeypatch.setattr(nvidia, "is_jetson", lambda: True)
    monkeypatch.setattr(nvidia, "DEVICES", Path())
    monkeypatch.setattr("os.access", lambda path, mode: "renderD" not in str(path))
    assert "render groups" in Detector(threads=1).backend.warning
