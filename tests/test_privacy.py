"""Nothing under a privacy mask is kept or sent, be it from before the mask or after."""

import re
import sqlite3
from contextlib import closing
from itertools import chain
from pathlib import Path

import av
import numpy as np
from media import clip_frames, drawn_place
from time_lapse import STATE, STORE, Recording, ask, outcomes, stored

from scd_edge.monitor.jpeg import from_jpeg, to_jpeg
from scd_edge.monitor.packing import unpack_background
from scd_edge.monitor.settings import Areas
from scd_edge.service.pictures.clips import redacted_clip, to_clip

MASK = "0.1,0.1, 0.3,0.1, 0.3,0.4, 0.1,0.4"
SECRET_COLOUR = (255, 0, 255)


def paint_secret(image):
    x0, y0, x1, y1 = np.array([68, 40, 188, 140]) * len(image) // 360
    image[y0:y1, x0:x1] = SECRET_COLOUR
    return image


def shows_secret(picture):
    return (np.abs(picture - np.array(SECRET_COLOUR)).max(2) < 60).any()


def stored_blobs():
    """JPEGs, references and clips."""
    queries = [
        "SELECT before FROM pictures UNION ALL SELECT after FROM pictures "
        "UNION ALL SELECT picture FROM end_pictures",
        "SELECT content FROM memories",
        "SELECT clip FROM clips",
    ]
    return [[content for (content,) in stored(query)] for query in queries]


def stored_pictures():
    pictures, backgrounds, clips = stored_blobs()
    references = (look.picture for each in backgrounds for look in unpack_background(each).looks)
    return [*map(from_jpeg, pictures), *references, *chain(*map(clip_frames, clips))]


def leftovers(blobs):
    """How many short pieces of these are in no row any more, but still in a file."""
    files = b"".join(path.read_bytes() for path in STORE.parent.glob("*.*"))
    rows = b"".join(blob for some in stored_blobs() for blob in some)
    pieces = (blob[at : at + 40] for blob in blobs for at in range(0, len(blob) - 40, 2000))
    return sum(piece in files and piece not in rows for piece in pieces)


def test_a_mask_is_black_in_all_that_is_stored_or_sent(watch_yard, peer):
    # The run gives this camera another source, which must not cost it its mask.
    Path("site.yaml").write_text(f"cameras: {{yard: {{source: demo, privacy: ['{MASK}']}}}}")
    # The box comes with a nudge.
    peer.yard.size = (960, 540)  # so that event pictures are finer than the model's
    peer.yard.alter = lambda image: np.roll(paint_secret(image), 24 * peer.yard.box, axis=1)
    run = watch_yard("--config", "site.yaml", *STATE, "--save-video", "seen.mp4").shows("clear")
    peer.yard.box = True
    run.told("new change")
    pictures = [from_jpeg(run.request("api/cameras/yard/frame.jpg")[1])]
    run.stop()
    pictures += stored_pictures()
    with av.open("seen.mp4") as video:
        pictures += [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert len(pictures) > 20 and stored_blobs()[2]
    assert not any(map(shows_secret, pictures))


def test_a_damaged_clip_is_never_passed_as_masked():
    clip, masks = to_clip([(0, drawn_place(0)), (1, drawn_place(1))]), Areas(privacy=[MASK])
    assert len(clip_frames(redacted_clip(clip, masks))) == 2
    for damaged in (b"", clip[:-300], clip.replace(b"stsz", b"stsy")):
        assert redacted_clip(damaged, masks) is None


def test_a_mask_in_the_config_file_erases_the_past():
    record = Recording()
    record("...##..##", alter=paint_secret)
    record("###", "--reset", alter=paint_secret)  # which keeps the references for an undo
    pictures, backgrounds, _ = stored_blobs()
    assert (len(pictures), len(backgrounds)) == (5, 2)
    assert all(map(shows_secret, stored_pictures()))
    pictures.append(to_jpeg(paint_secret(drawn_place(0))))
    with closing(sqlite3.connect(STORE)) as store:  # as 0.4.0 would leave a dropped picture
        store.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA secure_delete = OFF;")
        store.execute("INSERT INTO pictures VALUES ('gone', ?, ?)", pictures[-1:] * 2)
        store.executescript("DELETE FROM pictures WHERE event = 'gone'")
    assert leftovers(pictures) > 0
    STORE.with_name("damaged-20260301-000000.sqlite").write_bytes(STORE.read_bytes())
    steps = ask("--region", "0.5,0.6,0.8,0.9")

    Path("site.yaml").write_text(f"defaults: {{privacy: ['{MASK}']}}")
    result = record("##", "--config", "site.yaml", alter=paint_secret)
    assert re.search("erased .* from 2 events' pictures", result.stderr)
    assert not any(map(shows_secret, stored_pictures()))
    assert leftovers(pictures + backgrounds) == 0
    with closing(sqlite3.connect(STORE)) as store:
        query = "SELECT codes, rows, columns FROM moments JOIN codes ON moment = number ORDER BY 1"
        grids = [np.frombuffer(c, np.uint8).reshape(*s, -1) for c, *s in store.execute(query)]
    # Only moments from after the mask, which saw black there, may have any codes under it.
    assert sum(not grid[6:18, 10:24].any() for grid in grids) >= len(grids) - 3 > 5
    assert (outcomes(), ask("--region", "0.5,0.6,0.8,0.9")) == (["restored", "reset"], steps)


def test_a_drawn_mask_erases_at_once_and_outlasts_a_lost_store(watch_yard, peer):
    peer.yard.alter = paint_secret
    run = watch_yard(*STATE).shows("clear")
    peer.yard.box = True
    run.told("new change")
    pictures, backgrounds, (clip,) = run.until(lambda: stored_blobs()[2] and stored_blobs())
    assert all(map(shows_secret, clip_frames(clip)))
    run.press("yard/areas", "PUT", {"privacy": [MASK]})
    run.kill()
    assert leftovers([*pictures, *backgrounds, clip[1000:]]) == 0  # its header is as it was
    assert len(clip_frames(*stored_blobs()[2])) == len(clip_frames(clip))
    assert not any(map(shows_secret, stored_pictures()))
    assert outcomes() == ["open"]

    STORE.write_bytes(b"")
    run = watch_yard(*STATE).shows("clear")
    assert not shows_secret(from_jpeg(run.request("api/cameras/yard/frame.jpg")[1]))
    assert "the store was damaged" in run.cameras()["yard"]["warnings"][0]
