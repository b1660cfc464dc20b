"""The `scd` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Callable
from typing import NoReturn

import typer

import scd_edge
from scd_edge.cli.adapt import adapt
from scd_edge.cli.compare import compare
from scd_edge.cli.console import report_error, show_log
from scd_edge.cli.convert import convert
from scd_edge.cli.doctor import doctor
from scd_edge.cli.evaluate import evaluate
from scd_edge.cli.export import export
from scd_edge.cli.history import history
from scd_edge.cli.label_study import label_study
from scd_edge.cli.models import models
from scd_edge.cli.render import render
from scd_edge.cli.run import run
from scd_edge.cli.timeline import timeline
from scd_edge.cli.train import train
from scd_edge.errors import ScdError
from scd_edge.io.addresses import without_secrets

COMMANDS: dict[str, Callable[..., None]] = {
    "run": run,
    "compare": compare,
    "timeline": timeline,
    "history": history,
    "adapt": adapt,
    "eval": evaluate,
    "export": export,
    "render": render,
    "train": train,
    "label-study": label_study,
    "convert": convert,
    "models": models,
    "doctor": doctor,
}


def main() -> NoReturn:
    _invoke("scd", COMMANDS, sys.argv[1:] or ["--help"])


def main_run() -> NoReturn:
    _invoke("scd-run", {"run": run}, sys.argv[1:])


def main_export() -> NoReturn:
    _invoke("scd-export", {"export": export}, sys.argv[1:])


def _invoke(program: str, commands: dict[str, Callable[..., None]], args: list[str]) -> NoReturn:
    if args == ["--version"]:
        print(f"scd-edge {scd_edge.__version__}")
        sys.exit(0)
    # Searching the libraries' own objects for garbage, as they load and at exit, finds none.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    show_log()
    # We say in one line why a camera did not open; OpenCV would add a dozen.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # or it reads every package's metadata
    warnings.filterwarnings("ignore", module="PIL")  # they name no file, and we judge each one
    warnings.filterwarnings("ignore", "The demuxer did not use")  # RTSP's options, over HTTP
    app = typer.Typer(
        help="Tell what has changed in a place, and when." if len(commands) > 1 else None,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    if len(commands) > 1:
        app.callback()(lambda: None)  # keeps it a group, though only one command is built
    for name in args[:1] if args and args[0] in commands else commands:
        app.command(name)(commands[name])
    try:
        sys.exit(app(args, prog_name=program, standalone_mode=False))
    except typer.TyperException as error:
        if len(commands) > 1 and args[0] in commands:
            program += f" {args[0]}"
        report_error(f"{without_secrets(error.format_message()).rstrip('.')}; see {program} --help")
    except ScdError as error:
        report_error(error)
    except OSError as error:
        if not error.strerror:
            raise
        subject = without_secrets(str(error.filename or "a file"))
        report_error(f"cannot use {subject}: {error.strerror}; check the path, rights and space")
    sys.exit(2)


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # its Triton would list all that was not collected as leaks
        gc.freeze()
