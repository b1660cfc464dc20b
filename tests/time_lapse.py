"""Dated folders of the drawn yard, a run of `scd-run` on them, and questions to its history."""

import shutil
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

from commands import attempt, json_lines, succeed
from media import save_image

from scd_edge.io.sources.demo import DemoScene

START = datetime(2026, 3, 1)
STATE = ("--state", "state")
STORE = Path("state/yard/store.sqlite")
SHOWN_AT_S = {".": 0, "w": 4, "#": 40}


@cache
def picture(mark):
    """A dot is the empty yard, # has the box, and a walker passes in w."""
    return DemoScene().draw(SHOWN_AT_S[mark])


def save_frames(pattern, first_hour=0, step_h=1, folder="frames", alter=None):
    paths = []
    for index, mark in enumerate(pattern):
        name = f"{START + timedelta(hours=first_hour + index * step_h):%Y%m%d_%H%M%S}.bmp"
        pixels = alter(picture(mark).copy()) if alter else picture(mark)
        paths.append(save_image(pixels, Path(folder, name)))
    return paths


def watch(*options):
    return attempt("scd-run", "--camera", "yard=frames", *STATE, *options)


class Recording:
    """Each call watches the next frames, which replace the earlier ones in the folder."""

    def __init__(self, step_h=1):
        self._step_h, self._hour = step_h, 0

    def save(self, pattern, alter=None):
        shutil.rmtree("frames", ignore_errors=True)
        save_frames(pattern, self._hour, self._step_h, alter=alter)
        self._hour += len(pattern) * self._step_h

    def __call__(self, pattern, *options, alter=None):
        self.save(pattern, alter)
        result = watch(*options)
        assert result.returncode == 0, result.stderr
        return result


def stored(query):
    with closing(sqlite3.connect(STORE)) as store:
        return store.execute(query).fetchall()


def ask(*question):
    return json_lines(succeed("scd", "history", *STATE, *question))


def outcomes(*question):
    return [event["outcome"] for event in ask(*question, "--events")]


def hour(text):
    return (datetime.fromisoformat(text).replace(tzinfo=None) - START) / timedelta(hours=1)


def at(hours):
    return (START + timedelta(hours=hours)).isoformat()
