"""What a camera's state, alerts and commands look like on MQTT."""

from typing import Any

from scd_edge.errors import InputError
from scd_edge.monitor import Report
from scd_edge.service.protocol import CameraHandle, CameraStatus
from scd_edge.service.receivers.alert import Alert
from scd_edge.service.receivers.home_assistant import zone_key

COMMANDS = ("accept", "dismiss", "reset", "undo", "arm")
SWITCH = {"on": True, "true": True, "1": True, "off": False, "false": False, "0": False}
TAMPERED = ("covered", "blurred", "moved", "frozen")


def state_of(status: CameraStatus | None) -> dict[str, Any]:
    """A camera that this run does not watch has no status. A stuck one's report is stale."""
    report = status.report if status and status.working else Report(blindness="offline")
    zones = sorted({zone for change in report.open for zone in change.zones})
    shares = {zone: round(share, 2) for zone, share in report.zones.items()}
    return {
        "status": report.status,
        "armed": bool(status and status.armed),
        "sees": report.status in ("clear", "changed"),
        "tampered": report.blindness in TAMPERED,
        "changes": [change.id for change in report.open],
        "zones": zones,
        "zone_keys": [zone_key(zone) for zone in zones],
        "shares": shares,
        "shares_by_key": {zone_key(zone): share for zone, share in shares.items()},
        "store_failing": bool(status and status.store_failing),
        "warnings": status.warnings if status else ["it is not being watched"],
    }


def for_people(alert: Alert, has_picture: bool) -> dict[str, Any]:
    """Home Assistant's event entities need an `event_type`."""
    line = alert.to_dict()
    event_type = "reminder" if line.get("reminder") else line["type"]
    return line | {"event_type": event_type, "has_picture": has_picture}


def obey(camera: CameraHandle, command: str, payload: str) -> None:
    if command in ("accept", "dismiss"):
        getattr(camera, command)(None if payload in ("PRESS", "all") else payload)
    elif command != "arm":
        getattr(camera, command)()
    elif payload.lower() in SWITCH:
        camera.arm(SWITCH[payload.lower()])
    else:
        raise InputError("that is neither on nor off; send ON or OFF")
