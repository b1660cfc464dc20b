"""A camera as a Home Assistant device, in the form that its MQTT discovery reads."""

import hashlib
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

LONGEST_STATE = 255  # characters; Home Assistant shows nothing of a longer one
ORIGIN = {"name": "scd-edge", "sw_version": version("scd-edge")}


def zone_key(name: str) -> str:
    """A zone's name may be any text, and a template must not have to quote it."""
    return f"zone_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def describe_device(
    device_id: str, title: str, topic: str, box_topic: str, zones: Mapping[str, str]
) -> dict[str, Any]:
    """`zones` has each zone's name and title."""
    online = {"topic": f"{box_topic}/available"}
    # A camera that cannot see leaves its change sensors unavailable, never off.
    seeing = {
        "topic": f"{topic}/state",
        "value_template": "{{ 'online' if value_json.sees else 'offline' }}",
    }

    def sensor(name: str, condition: str, kind: str, *needs: dict[str, str]) -> dict[str, Any]:
        return {
            "platform": "binary_sensor",
            "name": name,
            "device_class": kind,
            "state_topic": f"{topic}/state",
            "value_template": f"{{{{ 'ON' if {condition} else 'OFF' }}}}",
            "availability": [online, *needs],
            "availability_mode": "all",
        }

    def text(name: str, subtopic: str, expression: str) -> dict[str, Any]:
        return {
            "platform": "sensor",
            "name": name,
            "state_topic": f"{topic}/{subtopic}",
            "value_template": f"{{{{ ({expression})[:{LONGEST_STATE}] }}}}",
        }

    def share(name: str, zone: str) -> dict[str, Any]:
        value = f"value_json.shares_by_key.get('{zone_key(zone)}', 0)"
        return {
            "platform": "sensor",
            "name": f"{name} changed",
            "state_topic": f"{topic}/state",
            "value_template": f"{{{{ (100 * {value}) | round | int }}}}",
            "unit_of_measurement": "%",
            "state_class": "measurement",
            "availability": [online, seeing],
            "availability_mode": "all",
        }

    def image(name: str, subtopic: str) -> dict[str, Any]:
        return {"platform": "image", "name": name, "image_topic": f"{topic}/{subtopic}"}

    def button(name: str, command: str) -> dict[str, Any]:
        return {"platform": "button", "name": name, "command_topic": f"{topic}/{command}/set"}

    components: dict[str, dict[str, Any]] = {
        "change": sensor("Change", "value_json.changes", "problem", seeing),
        **{
            zone_key(name): sensor(
                shown, f"'{zone_key(name)}' in value_json.zone_keys", "problem", seeing
            )
            for name, shown in zones.items()
        },
        **{f"{zone_key(name)}_share": share(shown, name) for name, shown in zones.items()},
        "tamper": sensor("Tamper", "value_json.tampered", "tamper"),
        "connected": sensor("Connected", "value_json.status != 'offline'", "connectivity"),
        "storage": sensor("Storage", "value_json.store_failing", "problem"),
        "status": text("Status", "state", "value_json.status"),
        "warnings": text("Warnings", "state", "value_json.warnings | join('; ') or 'all is well'"),
        "result": text(
            "Last command",
            "result",
            "value_json.command ~ (' done' if value_json.done else ' failed: ' ~ value_json.error)",
        ),
        "snapshot": image("Last change", "snapshot"),
        "picture": image("Before and after", "picture"),
        "alert": {
            "platform": "event",
            "name": "Alert",
            "state_topic": f"{topic}/alert",
            "event_types": ["new", "update", "reminder", "end"],
            "availability": [],  # alerts that have waited come before the box is called online
        },
        "armed": {
            "platform": "switch",
            "name": "Armed",
            "state_topic": f"{topic}/state",
            "value_template": "{{ 'ON' if value_json.armed else 'OFF' }}",
            "command_topic": f"{topic}/arm/set",
        },
        "accept": button("Accept changes", "accept"),
        "dismiss": button("False alarm", "dismiss"),
        "reset": button("Reset reference", "reset"),
        "undo": button("Undo", "undo"),
    }
    return {
        "device": {"identifiers": [device_id], "name": title, "manufacturer": "scd-edge"},
        "origin": ORIGIN,
        "components": {
            key: {"availability": [online], "unique_id": f"{device_id}_{key}"} | component
            for key, component in components.items()
        },
    }
