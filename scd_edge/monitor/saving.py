"""A whole monitor as bytes, and back.

The settings, references and open events are plain data that any model can go on from. The timers
of waiting changes hold one encoder's codes. They are the attributes that each class lists in SAVED.
"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from scd_edge.errors import InputError
from scd_edge.monitor.events import CameraEvent, ChangeEvent, Event
from scd_edge.monitor.packing import pack_arrays, unpack_arrays

FORMAT_VERSION = 1


@dataclass(frozen=True)
class SavedMonitor:
    options: dict[str, Any]  # the arguments of `Monitor`
    time_s: float | None
    background: bytes | None
    events: list[Event]  # those that are open
    encoder: str
    timers: dict[str, np.ndarray]

    def pack(self) -> bytes:
        lines = [event.to_dict() | {"since": event.since} for event in self.events]
        header = {"format": FORMAT_VERSION, "options": self.options, "time": self.time_s}
        arrays: dict[str, Any] = {
            "header": json.dumps(header | {"encoder": self.encoder, "events": lines}),
            "background": np.frombuffer(self.background or b"", np.uint8),
        }
        arrays |= {f"cells.{e.id}": e.cells for e in self.events if isinstance(e, ChangeEvent)}
        return pack_arrays(arrays | self.timers)

    @classmethod
    def unpack(cls, content: bytes) -> "SavedMonitor":
        arrays = unpack_arrays(content)
        try:
            header = json.loads(arrays.pop("header").item())
            if header["format"] > FORMAT_VERSION:
                raise InputError("this monitor was saved by a newer scd-edge; upgrade this one")
            background = arrays.pop("background").tobytes() or None
        except KeyError:
            raise InputError(
                "these bytes are no saved monitor; give what save() returned"
            ) from None
        events = [event_from(e, arrays.pop(f"cells.{e['id']}", None)) for e in header["events"]]
        return cls(header["options"], header["time"], background, events, header["encoder"], arrays)


def event_from(line: dict[str, Any], cells: np.ndarray | None) -> Event:
    """The opposite of `to_dict`."""
    head = line["type"], line["id"], line["camera"], line["since"], line["time"]
    if line["kind"] == "camera":
        return CameraEvent(*head, line["state"])
    assert cells is not None
    place = tuple(line["box"]), line["area"], tuple(line["zones"])
    return ChangeEvent(*head, *place, line.get("reason"), cells)


def collect_timers(parts: dict[str, Any]) -> dict[str, np.ndarray]:
    timers: dict[str, np.ndarray] = {}
    for path, part in parts.items():
        if hasattr(part, "SAVED"):
            timers |= collect_timers({_key(path, name): getattr(part, name) for name in part.SAVED})
        elif part is not None:
            timers[path] = np.asarray(part)
    return timers


def apply_timers(parts: dict[str, Any], timers: dict[str, np.ndarray]) -> None:
    for path, part in parts.items():
        for name in part.SAVED:
            key, present = _key(path, name), getattr(part, name)
            if hasattr(present, "SAVED"):
                apply_timers({key: present}, timers)
            elif (value := timers.get(key)) is None:
                continue
            elif isinstance(present, list | tuple):
                setattr(part, name, type(present)(value.tolist()))
            else:
                setattr(part, name, value if value.ndim else value.item())


def _key(path: str, name: str) -> str:
    return f"{path}.{name.lstrip('_')}"
