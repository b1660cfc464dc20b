"""What is dropped from a store, and what never is. The frames are a day apart."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from commands import json_lines, new_changes, patched_run
from servers import story
from time_lapse import STATE, STORE, Recording, ask, outcomes, stored

pytestmark = pytest.mark.quick

CONFIG = ("--config", "site.yaml")


@pytest.fixture
def record():
    """An event of two weeks ago, one of this week, and an open one."""
    record = Recording(step_h=24)
    assert len(new_changes(record("...##..........##..##"))) == 3
    return record


@pytest.mark.parametrize(
    ("limit", "kept", "cause"),
    [
        ("days: 0.5", ["open"], "they are over 0.5 days old"),
        ("max_mb: 0.01", ["restored", "open"], "the store is over its 0.01 MB"),
    ],
)
def test_the_oldest_goes_but_no_reference_or_open_event(record, limit, kept, cause):
    size = STORE.stat().st_size
    Path("site.yaml").write_text(f"retention: {{{limit}}}")
    result = record("##..", *CONFIG)
    assert story(json_lines(result)) == ["end restored"]
    assert f"dropped {3 - len(kept)} events and" in result.stderr
    assert cause in result.stderr
    assert STORE.stat().st_size < 0.8 * size
    with closing(sqlite3.connect(STORE)) as store:
        assert store.execute("SELECT count(*) FROM pictures").fetchone() == (len(kept),)
    assert len(outcomes()) == len(kept)
    ((began, ended),) = stored("SELECT began, ended FROM watched")  # both runs, with no gap
    assert (ended - began) / 86400 == pytest.approx(24, abs=0.1)


def test_a_disk_that_someone_else_fills_costs_only_what_helps(record):
    def watch_when_short_by(size):
        """The disk gains the room that the store gives up."""
        room = 200_000_000 - size + STORE.stat().st_size
        disk = patched_run(
            "import os, shutil, types; shutil.disk_usage = lambda _: "
            f"types.SimpleNamespace(free={room} - os.path.getsize('{STORE}'))"
        )
        record.save("##")
        line = [*disk, "--camera", "yard=frames", *STATE]
        return subprocess.run(line, capture_output=True, text=True, check=True).stderr

    steps = ask()
    said = watch_when_short_by(30_000_000)
    assert ("make room" in said, "dropped" in said) == (True, False)
    assert ask() == steps

    assert "dropped 0 events and 1 moments" in watch_when_short_by(20_000)
    assert outcomes() == ["restored", "restored", "open"]
