"""Running the installed commands as a user does."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path


def command_line(program, *arguments):
    return [str(Path(sys.executable).with_name(program)), *map(str, arguments)]


def attempt(program, *arguments):
    return subprocess.run(command_line(program, *arguments), capture_output=True, text=True)


def succeed(program, *arguments):
    result = attempt(program, *arguments)
    assert result.returncode == 0, result.stderr
    return result


def refusal(program, *arguments):
    """The one line, cause then remedy, with which a command turns its input down."""
    result = attempt(program, *arguments)
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    assert "; " in line
    return line


def on_terminal(program, *arguments):
    """Everything that a person would see."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(command_line(program, *arguments), stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    try:
        while chunk := os.read(ours, 4096):
            shown += chunk
    except OSError:  # how Linux says that the other end has closed
        pass
    os.close(ours)
    assert process.wait() == 0, shown
    return shown.decode()


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def new_changes(result):
    return [e for e in json_lines(result) if (e["kind"], e["type"]) == ("change", "new")]


def patched_run(statements):
    """`scd-run`, after some Python that alters the world around it."""
    return [
        sys.executable,
        "-c",
        f"import time, scd_edge.cli; {statements}; scd_edge.cli.main_run()",
    ]
