"""Home Assistant itself, on a real broker, with the blueprint."""

import json
import shutil
from pathlib import Path

import pytest
from servers import Run, free_port, program, write_site

from scd_edge.monitor.jpeg import from_jpeg

pytestmark = pytest.mark.slow


class HomeAssistant(Run):
    def __init__(self, blueprint, broker):
        python = Path(program("hass")).resolve().with_name("python")
        (folder := Path("hass/blueprints/automation")).mkdir(parents=True)
        shutil.copy(blueprint, folder)
        inputs = {
            "alert": "event.front_door_alert",
            "picture": "image.front_door_before_and_after",
            "phone": "notify.mobile_app_my_phone",
        }
        settings = {
            "http": {"server_host": "127.0.0.1", "server_port": free_port()},
            "automation": [{"use_blueprint": {"path": blueprint.name, "input": inputs}}],
        }
        Path("hass/configuration.yaml").write_text(json.dumps(settings))
        script = Path(__file__).with_name("home_assistant_core.py")
        super().__init__(Path("hass").absolute(), broker.port, command=[python, "-I", script])

    @property
    def messages(self):
        return [line for line in self.lines if "phone" in line]

    def has(self, entity, wanted):
        self.until(lambda: self.state(entity) == wanted)

    def state(self, entity):
        return {line.get("entity"): line.get("state") for line in self.lines}.get(entity)

    def call(self, action, entity):
        print(action, entity, file=self.process.stdin, flush=True)


@pytest.fixture
def hass(pytestconfig, broker):
    core = HomeAssistant(pytestconfig.rootpath / "deploy/home-assistant/phone-alerts.yaml", broker)
    yield core
    core.kill()


def test_its_entities_work_and_the_blueprint_reaches_a_phone(hass, start, peer, broker):
    hass.has("core", "ready")
    zones = {"mat": {"points": "0.55,0.6, 0.72,0.6, 0.72,0.85, 0.55,0.85", "title": "Door mat"}}
    yard = {"source": f"{peer.url}/mjpeg", "title": "Front door", "zones": zones}
    run = start(*write_site(broker, {"yard": yard}))
    hass.has("binary_sensor.front_door_change", "off")
    hass.has("sensor.front_door_door_mat_changed", "0")
    hass.call("switch.turn_off", "switch.front_door_armed")
    hass.has("switch.front_door_armed", "off")

    peer.yard.box = True
    hass.has("binary_sensor.front_door_door_mat", "on")
    assert 20 < int(hass.state("sensor.front_door_door_mat_changed")) < 70
    assert (run.lines, hass.messages) == ([], [])
    hass.call("switch.turn_on", "switch.front_door_armed")
    (first,) = hass.until(lambda: hass.messages)
    assert first["phone"]["message"].startswith("Front door, Door mat: an object appeared at ")
    assert first["phone"]["data"]["url"] == f"{run.page}camera/yard/event/{run.lines[0]['id']}"
    assert from_jpeg(bytes.fromhex(first["picture"])).shape[1] > 1000

    peer.yard.box = False
    hass.until(lambda: "and was taken away at" in hass.messages[-1]["phone"]["message"])
    assert hass.messages[-1]["picture"] != first["picture"]
    hass.has("binary_sensor.front_door_change", "off")
    peer.yard.box = True
    hass.has("binary_sensor.front_door_change", "on")
    hass.call("button.press", "button.front_door_false_alarm")
    hass.has("sensor.front_door_last_command", "dismiss done")
    hass.has("binary_sensor.front_door_change", "off")

    peer.yard.alter = lambda image: image // 64 + 120
    hass.has("binary_sensor.front_door_tamper", "on")
    hass.has("binary_sensor.front_door_change", "unavailable")
    hass.until(lambda: "has been covered since" in hass.messages[-1]["phone"]["message"])
    assert "image" not in hass.messages[-1]["phone"]["data"]
    run.kill()
    hass.has("sensor.front_door_status", "unavailable")
    assert len(hass.messages) == sum(line.get("reason") != "dismissed" for line in run.lines)
    assert "ERROR" not in hass.said
