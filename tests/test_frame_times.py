"""Folders as recorders save them: which files are played, in what order, and at what times."""

import os
import random
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import cv2
import numpy as np
import pytest
from commands import attempt, new_changes
from media import cut_off, save_image, save_video
from PIL import ExifTags, Image

from scd_edge import InputError
from scd_edge.io.sources import open_source
from scd_edge.io.sources.settings import SourceSettings

pytestmark = pytest.mark.quick

HOUR, DAY = 3600, 86400
UTC = timezone.utc
NEW_YORK, BERLIN = "EST5EDT,M3.2.0,M11.1.0", "CET-1CEST,M3.5.0,M10.5.0/3"
START = datetime(2026, 3, 1, 23, 50, 5)


@pytest.fixture(autouse=True)
def local_zone():
    with pytest.MonkeyPatch.context() as patch:

        def move_to(zone):
            patch.setenv("TZ", zone)
            time.tzset()

        move_to(BERLIN)
        yield move_to
    time.tzset()


def save(names, folder="cam", first=0):
    """Each picture's grey level is its place in `names`. The files' own dates tell nothing."""
    for index, name in enumerate(names, first):
        path = save_image(np.full((4, 4), index, np.uint8), Path(folder, f"{name}.png"))
        os.utime(path, (0, 0))


def opened(folder="cam", **settings):
    return open_source(str(folder), SourceSettings(**settings))


def played(source):
    return [(int(frame.rgb.max()), round(frame.time_s, 3)) for frame in source.frames()]


def series(pattern, start=START, step_s=300, count=6):
    moments = (start + timedelta(seconds=step_s * index) for index in range(count))
    return [m.strftime(pattern).replace("#", f"{i + 1:04}") for i, m in enumerate(moments)]


def steadily(step_s=300, count=6):
    return [(index, index * step_s) for index in range(count)]


@pytest.mark.parametrize(
    ("names", "times"),
    [
        (["f9", "f10", "f11"], [0, 7, 14]),
        (["20261231_235959", "20270101000001"], [0, 2]),
        (["cam2_2026-03-01T14-30", "cam2_2026-03-01T15-30"], [0, HOUR]),
        (["2026-03-01_14h30m05s", "2026-03-01_14h30m09s"], [0, 4]),
        (["2026-03-01 at 11.30.00 AM", "2026-03-01 at 1.30.00 PM"], [0, 2 * HOUR]),
        (["2026-10-25T02-50-00+0200", "2026-10-25T02-10-00+0100"], [0, 1200]),
        (["20260301_120000-9", "20260301_120000-10", "20260301_120001-1"], [0, 0.5, 1]),
        (["20260301_120000-0399", "20260301_120001-0400", "20260301_120002-0401"], [0, 1, 2]),
        (["1772375400", "1772375460500"], [0, 60.5]),
        (["2026-02-28", "2026-03-01"], [0, DAY]),
        (["2024-06-01", "2025-06-01", "2026-06-01"], [0, 365 * DAY, 730 * DAY]),
        (["20260301_0058", "20260301_0059", "20260301_0060"], [0, 7, 14]),
        (["20260301_000058", "20260301_000059", "20260301_000060"], [0, 7, 14]),
        (["20260301_000001", "20260301_000002", "20260301_000003"], [0, 7, 14]),
        (["20260301_1430", "20260301_1431"], [0, 7]),
        (["31-01-2026_1", "31-01-2026_2", "01-02-2026_1"], [0, 7, 14]),
    ],
)
def test_names_give_order_and_times(names, times):
    save(names)
    source = opened(interval=7)
    assert played(source) == list(enumerate(times))
    assert not source.counts["skipped"]


@pytest.mark.parametrize(
    "pattern",
    [
        "#-%Y%m%d%H%M%S-snapshot",  # Motion
        "%Y-%m-%d/%H-%M-%S",  # motionEye
        "192.168.1.64_01_%Y%m%d%H%M%S123_MOTION_DETECTION",  # Hikvision
        "3J07C6/%Y-%m-%d/001/jpg/%H/%M/%S[M][0@0][0]",  # Dahua
        "%Y-%m-%d/001/jpg/%H/%M.%S[M][0@0][0]",
        "%Y-%m-%d/001/dav/%H/%H.%M.%S-23.59.59[M][0@0][0]",
        "%Y-%m-%d/pic_001/%H.%M.%S[R][0@0][0]",
        "%Y/%m/%d/Porch_00_%Y%m%d%H%M%S",  # Reolink
        "%Y-%m-%d/RecM01_%Y%m%d_%H%M%S_235959_6D28808_1A468F9",
        "image%y-%m-%d_%H-%M-%S-42",  # Axis
        "12/%y/%m/%d/%H/%M/%S/00001-capture",  # ZoneMinder
        "porch-%s.000000-a1b2c3",  # Frigate's snapshots
        "%s000000000",
        "IMG_%Y%m%d_%H%M%S",  # phones
        "Screenshot %Y-%m-%d at %-I.%M.%S\u202f%p",
        "%Y-%m-%d_%p_%I-%M-%S",
        "%Y%m%d/%Y%m%d_%H%M%S",
        "%Y%m%d/%H%M%S",
        "%Y%m%d/%H/%H%M%S",
        "Img_%Y-%m-%d/Snap_%H%M%S_021_1",
        "%Y-%m-%d_01_%H-%M-%S",
        "%Y-%-m-%-d-%-H-%M-%S",
        "%Y%m%d_%H%M%S/snapshot",
        "%y%m%d%H%M%S",
        "%d-%m-%Y_%H.%M.%S",
        "%m-%d-%Y %I.%M.%S %p",
        "%d%m%Y_%H%M%S",
        "%d.%m.%y/%H-%M-%S",
        "%d-%b-%Y %H.%M.%S",
        "%B %-d, %Y %H.%M.%S",
        "%H-%M-%S_%Y-%m-%d",
    ],
)
def test_recorders_names_give_true_dates(pattern):
    save(series(pattern))
    source = opened()
    assert played(source) == steadily()
    assert (source.dated, source.origin_s, source.counts["skipped"]) == (True, START.timestamp(), 0)


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d/%H/porch/%M.%S", "PXL_%Y%m%d_%H%M%S123", "%Y-%m-%dT%H-%M-%S.000Z"]
)
def test_some_names_are_in_utc(pattern):
    save(series(pattern))
    source = opened()
    assert (played(source), source.origin_s) == (steadily(), START.replace(tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    "pattern", ["%Y%m%d_%H%M", "%Y%m%d%H%M", "%Y%m%d/%H/%M", "%H-%M-%S", "%H%M%S"]
)
def test_names_with_less_in_them_still_give_times(pattern):
    save(series(pattern))
    source = opened()
    assert (played(source), source.dated) == (steadily(), "%Y" in pattern)


def test_the_date_may_be_in_the_name_of_the_folder_itself():
    start = datetime(2026, 3, 1, 14)
    save(series("%H-%M-%S", start), "2026-03-01")
    source = opened("2026-03-01")
    assert (played(source), source.origin_s) == (steadily(), start.timestamp())


@pytest.mark.parametrize("seed", range(20))
def test_any_order_of_date_is_read_rightly_or_refused_until_it_is_named(seed):
    rng = random.Random(seed)
    order, year = rng.choice(["ymd", "dmy", "mdy"]), rng.choice(["%y", "%Y"])
    day = rng.choice(["-", ".", "_", ""]).join(year if c == "y" else f"%{c}" for c in order)
    pattern = day + rng.choice("_ /") + rng.choice(["-", ".", ""]).join(["%H", "%M", "%S"])
    start = datetime(rng.randint(2015, 2025), rng.choice([1, 6, 12]), rng.randint(1, 16), 9, 7, 5)
    step_s = rng.choice([10, 3 * HOUR, DAY])
    save(series(pattern, start, step_s))
    try:
        source = opened()
    except InputError as error:
        assert "--date-order" in str(error) and order in str(error)
        source = opened(date_order=order)
    assert (played(source), source.origin_s) == (steadily(step_s), start.timestamp())


@pytest.mark.parametrize(
    ("names", "remedy"),
    [
        (["01-02-2026_09.05.00", "01-02-2026_09.06.00"], "February 2026 or 2 January.*dmy or mdy"),
        (["01.02.2026", "01.03.2026"], "--date-order dmy or mdy"),
        (["250315_090500", "250315_090600"], "--date-order ymd or dmy"),
        (["01-03-26", "02-03-26"], "date or a time of day.*--date-order"),
        (["20260301_1430", "20260301_1431"], "time or a counter.*--interval"),
        (["day1 14.30.00x 99", "day2 24.61.00x 99"], "cannot be read.*--interval"),
    ],
)
def test_names_that_can_be_read_in_two_ways_or_none_are_refused(names, remedy):
    save(names)
    with pytest.raises(InputError, match=remedy):
        opened()


@pytest.mark.parametrize("pattern", ["{:06}", "frame_{:04}", "2026-03-01/{:06}", "20260301_{:04}"])
@pytest.mark.parametrize("numbers", [range(1, 5), range(0, 50, 10), range(40, 140, 20)])
def test_a_counter_is_not_taken_for_a_time(pattern, numbers):
    if pattern.startswith("2026-") and numbers.step == 10:
        pattern = pattern.replace("/", "/frame")  # else it is ten seconds past midnight
    save([pattern.format(number) for number in numbers])
    assert played(opened()) == steadily(1, len(numbers))


def test_a_second_picture_on_one_day_does_not_cost_the_days_their_dates(caplog):
    save(["2026-03-01", "2026-03-02_1", "2026-03-02_2", "2026-03-03"])
    assert played(opened()) == list(enumerate([0, DAY, DAY + 1, 2 * DAY]))
    assert "--interval" in caplog.text


def test_zoneminders_numbered_frames_take_their_files_dates():
    for index, name in enumerate(["9/00001-capture", "9/00002-capture", "10/00001-capture"]):
        save([f"2026-03-01/{name}"], first=index)
        os.utime(f"cam/2026-03-01/{name}.png", (0, START.timestamp() + 20 * index))
    save([f"2026-03-01/9/{name}" for name in ("snapshot", "alarm", "00001-analyse")], first=9)
    source = opened()
    assert (played(source), source.counts["skipped"]) == (steadily(20, 3), 0)


def save_with_exif(names, dates, offset=None):
    for index, (name, date) in enumerate(zip(names, dates, strict=True)):
        exif, tags = Image.Exif(), {ExifTags.Base.DateTimeOriginal: date}
        exif[ExifTags.IFD.Exif] = tags | (
            {ExifTags.Base.OffsetTimeOriginal: offset} if offset else {}
        )
        save_image(np.full((4, 4), index, np.uint8), Path(f"cam/{name}.png"), exif=exif)


@pytest.mark.parametrize(
    "names",
    [["100MEDIA/IMAG9999", "101MEDIA/IMAG0001"], ["01-03-2026_235005", "01-03-2026_235505"]],
)
def test_exif_dates_serve_trail_cameras_and_settle_doubtful_names(names):
    save_with_exif(names, series("%Y:%m:%d %H:%M:%S", count=2), "-05:00")
    source = opened()
    assert played(source) == steadily(count=2)
    assert source.origin_s == START.replace(tzinfo=UTC).timestamp() + 5 * HOUR


def through_autumn(pattern, step_s=1200):
    """From 00:00 to 02:59 in New York, on the night when 01:00 comes twice."""
    first = datetime(2026, 11, 1, 4, tzinfo=UTC)
    moments = [(first + timedelta(seconds=s)).astimezone() for s in range(0, 4 * HOUR, step_s)]
    return [m.strftime(pattern).replace("#", str(index)) for index, m in enumerate(moments)]


@pytest.mark.parametrize("step_s", [1200, HOUR])
@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m-%dT%H-%M-%S%z", "#-%Y%m%d%H%M%S", "%Y%m%d_%H%M%S_#", "%Y%m%d_%H%M%S_%Z", "EXIF"],
)
def test_the_repeated_hour_keeps_its_order(local_zone, pattern, step_s):
    local_zone(NEW_YORK)
    if pattern == "EXIF":
        save_with_exif(through_autumn("IMG_#", step_s), through_autumn("%Y:%m:%d %H:%M:%S", step_s))
    else:
        save(through_autumn(pattern, step_s))
    assert played(opened()) == steadily(step_s, 4 * HOUR // step_s)


def test_a_repeated_hour_with_no_counter_needs_the_files_dates(local_zone, caplog):
    local_zone(NEW_YORK)
    save(names := through_autumn("%Y%m%d_%H%M%S", 1140))
    source = opened()
    assert [index for index, _ in played(source)] == [0, 1, 2, 3, 10, 11, 12]
    assert (source.counts["skipped"], "came twice" in caplog.text) == (6, True)
    for index, name in enumerate(names):
        os.utime(f"cam/{name}.png", (0, index))
    assert played(opened()) == steadily(1140, 13)


def test_a_clock_that_ignores_summer_time_stays_steady():
    save(series("%Y%m%d_%H%M%S", datetime(2026, 3, 29, 1, 30), 1800))
    assert played(opened()) == steadily(1800)


@pytest.mark.parametrize(
    "odd",
    [
        ["20960207_000000"],
        ["19700101_010203", "20000101_000000", "20960207_000000"],
        ["20250301_235005"],
        [f"20000101_00{minute}00" for minute in range(10, 19)],
        ["20260301_256161"],
        ["holiday"],
    ],
)
def test_files_with_wild_dates_are_named_and_skipped(odd, caplog):
    save([*series("%Y%m%d_%H%M%S"), *odd])
    source = opened()
    assert (played(source), source.origin_s) == (steadily(), START.timestamp())
    assert source.counts["skipped"] == len(odd)
    assert all(f"{name}.png" in caplog.text for name in odd)


def test_a_long_pause_or_a_wrong_clock_throughout_loses_nothing():
    earlier = series("%Y%m%d_%H%M%S", START.replace(year=2024))
    save(earlier + series("%Y%m%d_%H%M%S"), "pause")
    save(series("%Y%m%d_%H%M%S", START.replace(year=2096)), "ahead")
    save(series("%Y%m%d_%H%M%S", datetime.now() - timedelta(days=1), DAY), "straddling")
    assert [len(played(opened(name))) for name in ("pause", "ahead", "straddling")] == [12, 6, 6]


@pytest.mark.parametrize(
    ("after_s", "first", "skipped"),
    [(600, 3, 0), (1500, 6, 0), (100 * 365 * DAY, 0, 0), (30 * DAY, 6, 1), (-DAY, 0, 0)],
)
def test_a_state_goes_on_where_it_stopped_and_unseen_frames_are_an_error(after_s, first, skipped):
    save(series("%Y%m%d_%H%M%S"))
    source = opened()
    source.resume_after(START.timestamp() + after_s)
    assert (played(source), source.counts["skipped"]) == (steadily()[first:], skipped)


def test_frames_that_arrive_late_are_an_error_once():
    names, stock, errors = series("%Y%m%d_%H%M%S"), None, []
    for arrivals in (names[::2], [], names[1:2], [], names[5:]):
        save(arrivals)
        source = opened()
        source.resume_after(START.timestamp() + 1200)
        stock = source.take_stock(stock)
        errors.append(source.counts["skipped"])
    assert errors == [0, 0, 1, 0, 0]


@pytest.mark.parametrize("pattern", ["01-%Y%m%d%H%M%S-00", "snap#"])
def test_a_recorders_extra_files_are_no_frames(pattern):
    save(names := series(pattern))
    save([f"{names[1]}m", "latest", "thumbs/a", "thumbs/b", ".hidden", "@eaDir/1"], first=9)
    Path("cam/lastsnap.png").symlink_to(f"{names[-1]}.png")
    Path("cam/1").symlink_to(".")
    source = opened(interval=300)
    assert (played(source), source.counts["skipped"]) == (steadily(), 0)


def test_raw_files_are_named_unless_a_copy_can_be_read(caplog):
    save(["1", "2"])
    for name in ("2.DNG", "3.cr2"):
        Path("cam", name).write_bytes(b"raw")
    assert opened().counts["skipped"] == 1
    assert "3.cr2 is in a raw" in caplog.text


@pytest.mark.parametrize("pattern", ["%Y-%m-%d/%H/cam{}/%M.%S", "nvr_0{}_%Y%m%d%H%M%S"])
def test_two_cameras_are_never_played_as_one(pattern):
    save(series(pattern.format(1)) + series(pattern.format(2)))
    with pytest.raises(InputError, match=r"two cameras.*--files"):
        opened()
    assert played(opened(files="*cam1/*" if "cam" in pattern else "nvr_01_*")) == steadily()


def test_deep_frames_keep_their_values():
    Path("cam").mkdir()
    for value in (29000, 29100):
        cv2.imwrite(f"cam/{value}.png", np.full((4, 4), value, np.uint16))
    assert [level for level, _ in played(opened())] == [29000, 29100]


def save_clips(names, length_s=4):
    Path("cam").mkdir(exist_ok=True)
    frames = [np.zeros((32, 32, 3), np.uint8)] * length_s
    return [save_video(frames, Path(f"cam/{name}.mp4"), fps=1) for name in names]


def times_of(source):
    return [round(frame.time_s, 2) for frame in source.frames()]


@pytest.mark.parametrize(
    ("pattern", "step_s", "times"),
    [
        ("%Y%m%d_%H%M%S", 4, range(8)),
        ("%Y%m%d_%H%M%S", 60, [0, 1, 2, 3, 60, 61, 62, 63]),
        ("%Y%m%d_%H%M%S", 3, range(7)),
        ("clip#", 60, range(8)),
    ],
)
def test_clips_play_as_one_recording(pattern, step_s, times):
    save_clips(series(pattern, step_s=step_s, count=2))
    source = opened()
    assert (times_of(source), source.counts["skipped"]) == (list(times), 0)
    assert source.dated == ("%" in pattern)


def test_clips_resume_partway_and_a_bad_one_costs_only_itself(caplog):
    clips = save_clips(series("%Y%m%d_%H%M%S", step_s=4, count=4))
    cut_off(clips[2])
    source = opened()
    source.resume_after(START.timestamp() + 5)
    assert (times_of(source), source.counts["skipped"]) == ([6, 7, 12, 13, 14, 15], 1)
    assert clips[2].name in caplog.text


def test_a_thing_left_between_two_clips_is_reported_from_then(empty_yard, yard_with_box):
    Path("cam").mkdir()
    for index, name in enumerate(series("%Y%m%d_%H%M%S", step_s=4, count=3)):
        save_video([yard_with_box if index else empty_yard] * 4, Path(f"cam/{name}.mp4"), fps=1)
    result = attempt("scd-run", "--camera", "cam", "--dwell", 5)
    assert (result.returncode, [event["since"] for event in new_changes(result)]) == (0, [4])
