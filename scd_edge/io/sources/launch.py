"""GStreamer in a process of its own: it works with any OpenCV, and can be ended when it hangs."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from scd_edge.io.addresses import without_secrets

LAUNCHER = "gst-launch-1.0"
PRIVATE_LAUNCHER = Path(__file__).with_name("private_launcher.py")
# An address, or a property such as user-pw, passphrase, key or extra-headers.
MAY_BE_SECRET = re.compile(r"://|(pw|pass|key|token|secret|auth|header|cookie)[\w-]*=", re.I)
STOP_WITHIN_S = 5.0
MAX_ERROR_LENGTH = 200


class Launch:
    """A running pipeline that ends in an fdsink. It may start with an fdsrc that reads fd 0."""

    def __init__(self, words: list[str], timeout_s: float) -> None:
        # Not its stdout, on which NVIDIA's elements chatter.
        self.output, their_output = socket.socketpair()
        self._input, their_input = socket.socketpair()
        self._input.settimeout(timeout_s)
        self._error, self._stopping = "", threading.Lock()
        words = [*words, f"fd={their_output.fileno()}"]
        self._is_private = bool(MAY_BE_SECRET.search(re.sub(r"\s*=", "=", " ".join(words))))
        self._words, command, environment = words, [LAUNCHER, "-q", *words], None
        if self._is_private:  # anyone can read a command line, and only its owner an environment
            command = [sys.executable, "-I", str(PRIVATE_LAUNCHER)]
            environment = os.environ | {"SCD_PIPELINE": json.dumps(words)}
        with their_input, their_output:
            self._process = subprocess.Popen(
                command,
                stdin=their_input.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[their_output.fileno()],
                env=environment,
                # With SIGPIPE still ignored, it shuts down in good order even if we are killed.
                restore_signals=False,
                # A second SIGINT would kill it, so that of Ctrl-C must not reach it.
                start_new_session=True,
            )
        self._listener = threading.Thread(target=self._listen, name="read GStreamer", daemon=True)
        self._listener.start()

    @property
    def error_text(self) -> str:
        """Its first error, in brackets after a space, or nothing. Complete once it has stopped."""
        text = self._error
        if self._is_private:  # errors repeat what properties were set to
            values = (word.rpartition("=")[2] for word in self._words if "=" in word)
            for value in sorted(filter(None, values), key=len, reverse=True):
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "...", text)
        return f" ({without_secrets(text)[:MAX_ERROR_LENGTH]})" if text else ""

    def send(self, data: bytes) -> None:
        self._input.sendall(data)

    def fill(self, buffer: memoryview) -> bool:
        """Wait for enough of its output. Return False if it has ended."""
        try:
            return self.output.recv_into(buffer, 0, socket.MSG_WAITALL) == buffer.nbytes
        except OSError:
            return False

    def interrupt(self) -> None:
        """Ask it to stop, and wake whoever is reading from it."""
        if self._stopping.acquire(blocking=False):
            self._process.send_signal(signal.SIGINT)
            with suppress(OSError):
                self.output.shutdown(socket.SHUT_RDWR)

    def stop(self) -> None:
        """SIGKILL is the last resort: it can leave a Jetson's camera daemon stuck."""
        self.interrupt()
        try:
            self._process.wait(STOP_WITHIN_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._listener.join(1)
        self._input.close()
        self.output.close()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if not self._error and re.search(rb"error|erroneous", line, re.I):
                    self._error = _plain(line)


def _plain(line: bytes) -> str:
    text = line.decode(errors="replace").strip()
    return re.sub(r"^(ERROR|WARNING): (from element \S*:(?=\S+: ))?", "", text)
