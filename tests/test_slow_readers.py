"""Readers of stdout, stderr and the page that stall, while the cameras go on."""

import fcntl
import http.client
import json
import os
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import psutil
import pytest
from commands import command_line, json_lines, patched_run, succeed
from media import save_video
from servers import story, wait_until

from scd_edge.io.sources.demo import DemoScene


@pytest.fixture
def stalled():
    """Starts `scd-run` with stdout and stderr on one pipe, which is full."""
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    with ExitStack() as stack:

        def start(*arguments):
            run = subprocess.Popen(
                command_line("scd-run", *arguments), stdout=writer, stderr=writer
            )
            stack.enter_context(run)
            stack.callback(run.kill)
            os.close(writer)
            return run, stack.enter_context(os.fdopen(reader))

        yield start


@pytest.mark.slow
def test_unread_output_stops_nothing_and_its_lines_come_at_the_next_start(
    stalled, watch_yard, peer
):
    camera = ["--camera", f"yard={peer.url}/mjpeg", "--dwell", 1, "--listen", "off"]
    run, _ = stalled(*camera, "--webhook", f"{peer.url}/hook")
    wait_until(lambda: peer.yard.count > 50)
    peer.yard.box = True
    wait_until(lambda: peer.posts)
    peer.yard.box = False
    wait_until(lambda: story(peer.posts) == ["new change", "end restored"])
    run.terminate()
    assert run.wait(30) == 0
    watch_yard().told("new change", "end restored")


@pytest.mark.slow
def test_a_recording_waits_for_its_reader_and_loses_no_line(stalled, peer, tmp_path):
    empty, with_box = DemoScene().draw(0), DemoScene().draw(11)
    clip = save_video(([empty] * 8 + [with_box] * 6) * 2, tmp_path / "a.mp4", fps=2)
    options = ["--camera", clip, "--dwell", 1]
    wanted = story(json_lines(succeed("scd-run", *options)))
    assert wanted == ["new change", "end restored", "new change"]
    run, output = stalled(*options, "--webhook", f"{peer.url}/hook")
    wait_until(lambda: story(peer.posts) == wanted)
    time.sleep(6)  # longer than a stop would wait
    text = output.read()
    assert story(json.loads(line) for line in text.splitlines() if line[:1] == "{") == wanted
    assert (run.wait(), "frames analysed" in text) == (0, True)


def test_lines_that_can_go_nowhere_fail_the_run():
    line = command_line("scd-run", "--camera", "demo", "--dwell", 2, "--fps", 1)
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        run.stdout.close()
        assert "with no --state they are lost" in run.stderr.read()
    assert run.returncode == 2


def test_an_unread_log_keeps_its_newest_lines_and_says_how_many_it_dropped():
    program = (
        "import logging, os; from scd_edge.cli.console import log_in_background as start; start();"
        "[logging.warning('%d %s', n, 'x' * 200) for n in range(5000)]; os.write(1, b'done');"
        "input()"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command_line("python", "-c", program), **pipes) as run:
        assert run.stdout.read(4) == b"done"
        lines = run.communicate(b"\n")[1].decode().splitlines()
    gaps = [int(line.split()[0]) for line in lines if "dropped" in line]
    assert lines[-1].startswith("4999 ")
    assert gaps and sum(gaps) + len(lines) - len(gaps) == 5000


def is_closed(connection):
    """By the other side. What it sent first is thrown away."""
    try:
        while connection.recv(1 << 20, socket.MSG_DONTWAIT):
            pass
    except BlockingIOError:
        return False
    except ConnectionResetError:
        pass
    return True


def test_idle_and_slow_clients_neither_use_up_the_files_nor_lock_a_user_out(watch_yard, peer):
    few_files = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))"
    run = watch_yard(command=patched_run(few_files)).shows("clear")
    address = "127.0.0.1", urlsplit(run.page).port
    put = b"PUT /api/cameras/yard/areas HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"
    unfinished = [b"", b"GET / HT", put + b"Content-Type: application/json\r\n\r\n{"]
    with ExitStack() as held:
        for index in range(600):
            held.enter_context(socket.create_connection(address)).sendall(unfinished[index % 3])
        assert run.request("healthz")[0] == 200
        assert psutil.Process(run.process.pid).num_fds() < 100
        peer.yard.box = True
        run.told("new change")
    assert "Traceback" not in run.said and "Too many" not in run.said


def test_a_slow_client_is_closed_but_a_slow_command_is_not(watch_yard):
    slow = (
        "from scd_edge.service.web import connections; connections.CLIENT_WITHIN_S = 0.7;"
        "from scd_edge.service.camera import Camera; Camera.reset = lambda _: time.sleep(2)"
    )
    run = watch_yard(command=patched_run(slow)).shows("clear")
    address = "127.0.0.1", urlsplit(run.page).port

    def drip(connection):
        with suppress(OSError):
            while connection.send(b"G"):
                time.sleep(0.1)

    with socket.create_connection(address) as idle, socket.create_connection(address) as dripping:
        threading.Thread(target=drip, args=(dripping,), daemon=True).start()
        run.press("yard/reset")
        wait_until(lambda: is_closed(idle) and is_closed(dripping), 5)
    regular = http.client.HTTPConnection(*address)
    for _ in range(15):
        regular.request("GET", "/healthz")
        assert regular.getresponse().read() == b'{"working": true}'
        time.sleep(0.1)
    regular.close()
