"""Times and events, as programs and people are given them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from scd_edge.io.sources import Source
from scd_edge.monitor.settings import ZoneSettings

Line = Mapping[str, Any]

THINGS = {"object": "an object", "person": "a person", "vehicle": "a vehicle"}
# For each direction: how a change begins, goes on and is undone.
STORIES = {
    "appeared": ("appeared", "is still there", "and was taken away"),
    "removed": ("disappeared", "is still missing", "and was put back"),
    "replaced": ("changed", "is still changed", "and was back as before"),
}
ENDINGS = {
    "accepted": "this was accepted",
    "dismissed": "this was called a false alarm",
    "reset": "the view was learned afresh",
    "unwatched": "its place was no longer watched",
}
BLINDNESS = {"moved": "showing another view", "too dark": "in the dark"}
SHARE_WORTH_TELLING = 0.1


def iso_date(unix_time: float) -> str:
    """In local time, with its offset."""
    return datetime.fromtimestamp(unix_time).astimezone().isoformat(timespec="seconds")


def clock(time_s: float, source: Source) -> str:
    """One of a source's times: the date where that is known, or else how far into it."""
    if source.dated:
        return f"{datetime.fromtimestamp(time_s + source.origin_s):%Y-%m-%d %H:%M:%S}"
    return elapsed(time_s)


def elapsed(time_s: float) -> str:
    if time_s < 0:
        return "an earlier run"
    minutes, seconds = divmod(round(time_s, 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02}:{seconds:04.1f}" if hours else f"{minutes}:{seconds:04.1f}"


def sentence(line: Line, title: str, zones: Mapping[str, ZoneSettings] | None = None) -> str:
    """An event's line in words, such as "Porch: an object appeared at 14:02."

    `title` is the camera's display name, and `zones` give the zones' own.
    """
    if line["kind"] == "camera":
        return f"{title}: {_of_sight(line)}."
    names = {name: zone.title or name for name, zone in (zones or {}).items()}
    place = ", ".join([title, *(names.get(name, name) for name in line["zones"])])
    shares = [
        f" {share:.0%} of {names.get(name, name)} has changed."
        for name, share in line.get("shares", {}).items()
        if share >= SHARE_WORTH_TELLING
    ]
    return f"{place}: {_of_change(line)}.{''.join(shares)}"


def _of_change(line: Line) -> str:
    thing = THINGS.get(line.get("label") or "", "something")
    came, stays, went = STORIES.get(line.get("direction") or "", STORIES["replaced"])
    start = f"{thing} {came} {_when(line, 'since')}"
    if line["type"] == "new":
        return start
    if line["type"] == "update":
        news = stays if line.get("reminder") else "has changed further"
        return f"{start} and {news}"
    if line["reason"] != "restored":
        return f"{start}, and {ENDINGS[line['reason']]} {_when(line, 'time')}"
    if line.get("label") in ("person", "vehicle"):
        went = {"appeared": "and left", "removed": "and came back"}.get(line["direction"], went)
    return f"{start} {went} {_when(line, 'time')}"


def _of_sight(line: Line) -> str:
    state = BLINDNESS.get(line["state"], line["state"])
    if line["type"] == "end":
        return f"the camera was {state} from {_moment(line, 'since')} until {_moment(line, 'time')}"
    return f"the camera has been {state} since {_moment(line, 'since')}"


def _when(line: Line, key: str) -> str:
    is_known = f"{key}_iso" in line or line[key] >= 0
    return f"{'at' if is_known else 'in'} {_moment(line, key)}"


def _moment(line: Line, key: str) -> str:
    """The day is named where an event spans more than one."""
    if f"{key}_iso" not in line:
        return elapsed(line[key])
    date = datetime.fromisoformat(line[f"{key}_iso"])
    is_one_day = line["since_iso"][:10] == line["time_iso"][:10]
    return f"{date:%H:%M}" if is_one_day else f"{date:%H:%M} on {date.day} {date:%b}"
