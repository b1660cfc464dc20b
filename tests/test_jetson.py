"""Whole commands on a stand-in for an Orin, where importing ONNX Runtime aborts the process."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from commands import command_line, patched_run, refusal
from jetson_stand_in import write_jetson
from servers import wait_until

from scd_edge import ModelError
from scd_edge.inference.backends import onnx_runtime
from scd_edge.inference.backends.tensor_rt import builder
from scd_edge.inference.bundle import Bundle
from scd_edge.inference.catalogue import SHIPPED

psutil = pytest.importorskip("psutil")
pytest.importorskip("tensorrt_rtx_bindings", reason="NVIDIA's bindings are for x86-64 Linux")

HANG = "machine.while_building = lambda _: (here / 'building').touch() or time.sleep(600)"
SLOW_FOR_4_3 = """
def build_until_told(shape):
    if shape == (1, 448, 576, 3):
        (here / "building").touch()
        while (here / "building").exists():
            time.sleep(0.1)

machine.while_building = build_until_told
"""


@pytest.fixture
def jetson(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "jetson"))
    return lambda statements="": write_jetson(tmp_path / "jetson", statements)


def test_wanting_the_cpu_names_the_power_mode(jetson):
    jetson("machine.is_reachable = False")
    assert "nvpmodel" in refusal("scd-export")
    both = refusal("scd-run", "--camera", "demo")
    assert "cudaErrorNoDevice" in both
    assert "nvpmodel" in both


def test_cores_that_are_off_do_not_bar_a_release_that_survives_them(tmp_path, monkeypatch):
    (tmp_path / "online").write_text("0-7\n")
    (tmp_path / "present").write_text("0-11\n")
    monkeypatch.setattr(onnx_runtime, "CORES", tmp_path)
    assert onnx_runtime.import_fault.__wrapped__() is None


@pytest.mark.parametrize(
    ("statements", "limit_s", "message"),
    [
        (HANG, 1, "did not finish an engine"),
        ("machine.while_building = lambda _: os.kill(os.getpid(), 9)", 60, "status -9"),
        ("machine.can_build = False", 60, "^TensorRT could not build an engine; free"),
    ],
    ids=["hangs", "is killed", "fails"],
)
def test_a_build_that_goes_wrong_ends_in_an_error(
    jetson, monkeypatch, statements, limit_s, message
):
    jetson(statements)
    monkeypatch.setattr(builder, "BUILD_LIMIT_S", limit_s)
    graph = Bundle(SHIPPED / "scd-nano").graph("tensorrt", "encoder")
    with pytest.raises(ModelError, match=message):
        builder.build_in_child(graph, (1, 64, 64, 3), Path("timings"))


@pytest.mark.slow
def test_the_watchdog_is_fed_all_through_a_slow_build(jetson, watch_yard, peer, monkeypatch):
    folder, peer.yard.size = jetson(SLOW_FOR_4_3), (640, 480)
    impatient = "import scd_edge.service.camera as camera; camera.STALLED_AFTER_S = 0.5"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        manager.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", str(Path("notify").absolute()))
        run = watch_yard(command=patched_run(impatient))
        wait_until(lambda: manager.recv(99) and (folder / "building").exists())
        assert {manager.recv(99) for _ in range(4)} == {b"WATCHDOG=1"}
        assert run.request("healthz")[0] == 200
    (folder / "building").unlink()
    run.shows("clear").stop()
    assert "on tensorrt" in run.said


def test_a_builder_does_not_outlive_its_command(jetson):
    folder = jetson(HANG)
    with subprocess.Popen(command_line("scd-run", "--camera", "demo")) as run:
        try:
            wait_until((folder / "building").exists)
            (child,) = psutil.Process(run.pid).children()
        finally:
            os.kill(run.pid, signal.SIGKILL)

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_until(has_ended)
