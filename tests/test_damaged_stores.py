"""A damaged store is set aside and read as far as it can be, and stops no camera."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from commands import attempt, json_lines, refusal
from servers import story
from time_lapse import STATE, STORE, Recording, outcomes, save_frames, watch

from scd_edge.service.store.database import Database
from scd_edge.service.store.state import State


@pytest.fixture(scope="module")
def sound_state(tmp_path_factory, base_install):
    """With an ended event and an open one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("sound"))
        Recording()("...##..##")
    return folder / "state"


@pytest.fixture
def content(sound_state):
    shutil.copytree(sound_state, "state")
    save_frames("##...", first_hour=9)
    return bytearray(STORE.read_bytes())


def flip_inside(content, query):
    """One bit, near the start of a stored value."""
    with closing(sqlite3.connect(STORE)) as store:
        (value,) = store.execute(query).fetchone()
    content[content.rindex(value[:60]) + 2] ^= 1
    return content


def in_references(content):
    return flip_inside(content, "SELECT substr(content, 5000) FROM memories")


def in_the_open_event(content):
    return flip_inside(content, "SELECT CAST(line AS BLOB) FROM events WHERE ended IS NULL")


@pytest.mark.parametrize(
    ("spoil", "saved"),
    [
        (lambda content: b"", []),
        pytest.param(lambda content: b"not SQLite" * 99, [], marks=pytest.mark.slow),
        (in_references, ["restored", "reset"]),
        (in_the_open_event, ["restored"]),
    ],
)
def test_what_can_be_read_is_saved_and_the_camera_goes_on(content, spoil, saved):
    STORE.write_bytes(damaged := spoil(content))
    save_frames("#####..", first_hour=9)
    result = watch()
    assert (result.returncode, result.stderr.count("the store was damaged")) == (0, 1)
    assert [path.read_bytes() for path in STORE.parent.glob("damaged-*")] == [damaged]
    *earlier, _ = outcomes()
    assert earlier == saved
    assert "new change" in story(json_lines(result))


def test_a_store_that_is_cut_off_keeps_its_events(content):
    STORE.write_bytes(content[:-20_000])
    assert "start scd-run on it again" in refusal("scd", "history", *STATE)
    assert story(json_lines(watch())) == ["end restored"]
    assert outcomes() == ["restored", "restored"]


def test_a_store_that_cannot_be_used_stops_only_its_own_camera(content):
    with closing(sqlite3.connect(STORE)) as store:
        store.execute("PRAGMA user_version = 99")
    newer = STORE.read_bytes()
    assert "newer scd-edge" in watch().stderr
    result = attempt("scd-run", "--camera", "yard=frames", "--camera", "shed=frames", *STATE)
    assert (result.returncode, "yard is not being watched" in result.stderr) == (2, True)
    assert "shed: 5 frames analysed" in result.stderr
    assert STORE.read_bytes() == newer


def test_and_so_does_a_file_where_its_folder_should_be(content):
    Path("state/shed").touch()
    result = attempt("scd-run", "--camera", "yard=frames", "--camera", "shed=frames", *STATE)
    assert (result.returncode, "shed is not being watched" in result.stderr) == (2, True)
    assert "yard: 5 frames analysed" in result.stderr


def test_any_flipped_bit_in_the_tables_leaves_a_store_that_opens(content):
    rng = random.Random(0)
    # The first pages hold the schema and the small tables. Most of them is empty.
    places = [place for place in range(16 * 4096) if content[place]]
    for number, place in enumerate(rng.sample(places, 40)):
        flipped = content.copy()
        flipped[place] ^= 1 << rng.randrange(8)
        (folder := Path(str(number))).mkdir()
        (folder / STORE.name).write_bytes(flipped)
        with closing(Database(folder)) as database:
            state = State(database)
            state.latest(-1)
            state.commit()
            assert not database.failing, place
