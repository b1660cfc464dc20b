"""A whole monitor as bytes, and back.

The settings, references and open events are plain data that any model can go on from. The timers
of waiting changes hold one encoder's codes. They are the attributes that each class lists in SAVED,
where a name that ends in `_at_s` is a time on the monitor's clock.
"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from scd_edge.detection.regions import Box
from scd_edge.errors import InputError
from scd_edge.monitor.events import CameraEvent, ChangeEvent, Event
from scd_edge.monitor.packing import pack_arrays, pack_picture, unpack_arrays, unpack_picture

FORMAT_VERSION = 1


@dataclass(frozen=True)
class SavedMonitor:
    options: dict[str, Any]  # the arguments of `Monitor`
    time_s: float | None
    background: bytes | None
    events: list[Event]  # those that are open
    pictures: dict[str, np.ndarray]  # of open changes by their ids, and the user's as "reference"
    timers: bytes
    pending: list[Box]

    def pack(self) -> bytes:
        lines = [event.to_dict() | {"since": event.since} for event in self.events]
        header = {"format": FORMAT_VERSION, "options": self.options, "time": self.time_s}
        arrays: dict[str, Any] = {
            "header": json.dumps(header | {"events": lines, "pending": self.pending}),
            "background": np.frombuffer(self.background or b"", np.uint8),
            "timers": np.frombuffer(self.timers, np.uint8),
        }
        arrays |= {f"cells.{e.id}": e.cells for e in self.events if isinstance(e, ChangeEvent)}
        arrays |= {f"picture.{key}": pack_picture(rgb) for key, rgb in self.pictures.items()}
        return pack_arrays(arrays)

    @classmethod
    def unpack(cls, content: bytes) -> "SavedMonitor":
        arrays = unpack_arrays(content)
        try:
            header = json.loads(arrays["header"].item())
            if header["format"] > FORMAT_VERSION:
                raise InputError("this monitor was saved by a newer scd-edge; upgrade this one")
            background, timers = (arrays[key].tobytes() for key in ("background", "timers"))
        except KeyError:
            raise InputError(
                "these bytes are no saved monitor; give what save() returned"
            ) from None
        events = [event_from(e, arrays.get(f"cells.{e['id']}")) for e in header["events"]]
        pictures = {
            key.removeprefix("picture."): unpack_picture(packed)
            for key, packed in arrays.items()
            if key.startswith("picture.")
        }
        head, pending = (header["options"], header["time"]), list(map(tuple, header["pending"]))
        return cls(*head, background or None, events, pictures, timers, pending)


def event_from(line: dict[str, Any], cells: np.ndarray | None) -> Event:
    """The opposite of `to_dict`."""
    head = line["type"], line["id"], line["camera"], line["since"], line["time"]
    if line["kind"] == "camera":
        return CameraEvent(*head, line["state"])
    assert cells is not None
    place = tuple(line["box"]), line["area"], tuple(line["zones"])
    words = line.get("direction"), line.get("label"), line.get("confidence")
    return ChangeEvent(*head, *place, line.get("reason"), cells, *words, line.get("preset", 0))


def pack_timers(parts: dict[str, Any], encoder: str, origin_s: float) -> bytes:
    """`origin_s` is the clock's zero, on a clock that a later run shares."""
    return pack_arrays(_collected(parts) | {"encoder": encoder, "origin": origin_s})


def apply_timers(content: bytes, parts: dict[str, Any], encoder: str, origin_s: float) -> None:
    """Those of another encoder mean nothing, and are left out."""
    timers = unpack_arrays(content)
    if timers["encoder"] == encoder:
        _apply(parts, timers, timers["origin"].item() - origin_s)


def _collected(parts: dict[str, Any]) -> dict[str, Any]:
    timers: dict[str, Any] = {}
    for path, part in parts.items():
        if hasattr(part, "SAVED"):
            timers |= _collected({_key(path, name): getattr(part, name) for name in part.SAVED})
        elif part is not None:
            timers[path] = part
    return timers


def _apply(parts: dict[str, Any], timers: dict[str, np.ndarray], later_s: float) -> None:
    for path, part in parts.items():
        for name in part.SAVED:
            key, present = _key(path, name), getattr(part, name)
            if hasattr(present, "SAVED"):
                _apply({key: present}, timers, later_s)
            elif (value := timers.get(key)) is not None and value.shape == np.shape(present):
                value = value + later_s if name.endswith("_at_s") else value
                setattr(part, name, value if value.ndim else value.item())


def _key(path: str, name: str) -> str:
    return f"{path}.{name.lstrip('_')}"
