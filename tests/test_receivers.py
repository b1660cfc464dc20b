"""MQTT on a real broker, the webhook, and systemd's socket."""

import json
import resource
import socket
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from commands import patched_run
from jinja2 import Template
from paho.mqtt import client as paho
from playwright.sync_api import expect
from servers import Listener, mosquitto, self_signed, story, wait_until, write_site

from scd_edge.service.config import MqttSettings, Site
from scd_edge.service.receivers.mqtt import Mqtt


def test_home_assistant_finds_a_camera_and_presses_its_buttons(start, peer, broker):
    heard = broker.listen()
    heard.client.publish("scd/box/yard/reset/set", "PRESS", retain=True)
    zones = {
        name: {"points": f"{x},0,{x + 0.5},0,{x + 0.5},1,{x},1"}
        for name, x in (("it's {{ left", 0), ("right/#", 0.5))
    }
    run = start(*write_site(broker, {"yard": {"source": f"{peer.url}/mjpeg", "zones": zones}}))
    device = json.loads(wait_until(lambda: heard.last("/config")))
    parts = {part["name"]: part for part in device["components"].values()}
    assert device["device"]["identifiers"] and device["origin"]["name"]
    assert len({part["unique_id"] for part in parts.values()}) == len(parts)

    def shown(name):
        """What Home Assistant would show for an entity."""

        def value(topic, template="{{ value }}"):
            text = (heard.last(topic) or b"{}").decode()
            return Template(template).render(
                value=text, value_json=text[0] == "{" and json.loads(text)
            )

        part = parts[name]
        needs = [value(*need.values()) for need in part["availability"]]
        return (
            value(part["state_topic"], part["value_template"]) if set(needs) == {"online"} else None
        )

    wait_until(lambda: shown("Change") == "OFF")
    peer.yard.box = True
    wait_until(lambda: shown("right/#") == "ON")
    assert (shown("Change"), shown("it's {{ left"), shown("Tamper")) == ("ON", "OFF", "OFF")
    assert wait_until(lambda: heard.last(parts["Last change"]["image_topic"]))[:2] == b"\xff\xd8"
    heard.client.publish(parts["Accept changes"]["command_topic"], "PRESS")
    wait_until(lambda: shown("Change") == "OFF")
    peer.yard.alter = lambda image: image // 64 + 120
    wait_until(lambda: shown("Tamper") == "ON")
    assert (shown("Change"), shown("Status")) == (None, "covered")
    assert wait_until(lambda: heard.events() == run.lines)
    assert run.story == ["new change", "end accepted", "new covered"]
    assert run.cameras()["yard"]["undo"] == "accept"  # the retained reset was not obeyed

    heard.messages.clear()
    heard.client.publish("homeassistant/status", "online")
    wait_until(lambda: heard.last("/config"))
    run.kill()
    wait_until(lambda: heard.last("/available") == b"offline")
    latecomer = broker.listen()
    wait_until(lambda: latecomer.last("/state") and latecomer.last("/available"))
    assert latecomer.events() == []


def test_cameras_and_zones_that_are_gone_leave_home_assistant(start, peer, broker):
    heard, source = broker.listen(), f"{peer.url}/mjpeg"
    yard = {"source": source, "zones": {"gate": {"points": "0,0,1,0,1,1"}}}
    run = start(*write_site(broker, {"yard": yard, "shed": source}))
    wait_until(lambda: len(heard.on("/config")) == 2)
    run.stop()
    assert wait_until(lambda: heard.last("/available") == b"offline")
    heard.messages.clear()
    run = start(*write_site(broker, {"yard": yard, "shed": source}), "--camera", "yard")
    wait_until(lambda: b"offline" in (heard.last("shed/state") or b""))
    run.stop()
    assert all(message.payload for message in heard.messages)
    start(*write_site(broker, {"yard": source}))
    wait_until(lambda: heard.last("shed/state") == b"")

    def stubs():
        configs = map(json.loads, filter(None, heard.on("/config")))
        return [p for c in configs for p in c["components"].values() if list(p) == ["platform"]]

    assert sorted(stub["platform"] for stub in wait_until(stubs)) == ["binary_sensor", "sensor"]
    (removed,) = (m.topic for m in heard.messages if not m.payload and "config" in m.topic)
    assert "shed" in removed


@pytest.mark.slow
def test_the_broker_keeps_nothing_under_a_privacy_mask(start, peer, tmp_path):
    def retained_columns():
        """The mean brightness of each tenth of the snapshot that a new subscriber gets."""
        heard = Listener(broker.port)
        try:
            content = wait_until(lambda: heard.on("/snapshot"))[0]
        finally:
            heard.client.disconnect()
        grey = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)
        return cv2.resize(grey, (10, 1), interpolation=cv2.INTER_AREA)[0]

    def left(share):
        return [[[0, 0], [share, 0], [share, 1], [0, 1]]]

    broker, source = mosquitto(tmp_path), f"{peer.url}/mjpeg"
    try:
        run = start(*write_site(broker, {"yard": source})).shows("clear")
        peer.yard.box = True
        assert retained_columns().min() > 30
        peer.stop()
        run.press("yard/areas", "PUT", {"privacy": left(0.1)})
        run.stop()
        assert list(retained_columns()[:3] < 3) == [True, False, False]

        masked = {"yard": {"source": source, "privacy": left(0.3)}}
        run = start(*write_site(broker, masked))
        run.until(lambda: retained_columns()[:3].max() < 3)
        assert retained_columns()[5:].min() > 30

        # A broker that comes back from its own disk has a copy that is older than the mask.
        heard = Listener(broker.port)
        for state in ([], ["--state", "empty"]):
            run.stop()
            heard.client.publish("scd/box/yard/snapshot", b"old", 1, True).wait_for_publish(5)
            wait_until(lambda: heard.last("/snapshot") == b"old")
            run = start(*write_site(broker, masked), *state)
            run.until(lambda: heard.last("/snapshot") != b"old")
            assert heard.last("/snapshot")[:2] == (b"" if state else b"\xff\xd8")
        heard.client.disconnect()
    finally:
        broker.stop()


def test_a_mask_reaches_a_broker_that_was_away_and_commands_say_how_they_went(start, peer, broker):
    run = start(*write_site(broker, {"yard": f"{peer.url}/mjpeg"})).shows("clear")
    peer.yard.box = True
    run.told("new change")
    run.until(lambda: run.metric("events_waiting") == 0)
    broker.stop()
    run.press("yard/areas", "PUT", {"privacy": [[[0, 0], [0.48, 0], [0.48, 1], [0, 1]]]})
    broker.start()
    heard = broker.listen()
    content = np.frombuffer(run.until(lambda: heard.last("/snapshot")), np.uint8)
    assert cv2.imdecode(content, cv2.IMREAD_GRAYSCALE)[:, :100].max() < 5
    content = np.frombuffer(run.until(lambda: heard.last("/picture")), np.uint8)
    assert cv2.imdecode(content, cv2.IMREAD_GRAYSCALE)[100:, :50].max() < 5

    device = json.loads(wait_until(lambda: heard.last("/config")))

    def shown(key):
        part = device["components"][key]
        value = json.loads(wait_until(lambda: heard.last(part["state_topic"])))
        return Template(part["value_template"]).render(value_json=value)

    heard.client.publish("scd/box/yard/accept/set", "all")
    assert (shown("result"), shown("storage")) == ("accept done", "OFF")
    assert shown("warnings") == "all is well"
    limit = resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE)[1]
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (0, limit))
    heard.client.publish("scd/box/yard/undo/set", "PRESS")
    run.until(lambda: shown("result").startswith("undo failed: ") and shown("storage") == "ON")
    assert "could not be stored" in shown("result") and "make room" in shown("warnings")


def test_a_broker_that_hangs_up_on_snapshots_still_gets_the_events(start, peer, tmp_path):
    broker = mosquitto(tmp_path, settings=["max_packet_size 8000"])
    try:
        heard = Listener(broker.port)
        heard.client.publish("scd/box/yard/snapshot", b"of an older change", retain=True)
        run = start(*write_site(broker, {"yard": f"{peer.url}/mjpeg"})).shows("clear")
        peer.yard.box = True
        run.until(lambda: heard.last("/snapshot") == b"" and "hangs up on snapshots" in run.said)
        run.until(lambda: heard.last("/available") == b"online" and heard.events())
        assert heard.events()[0] == run.lines[0]
        heard.client.disconnect()
    finally:
        broker.stop()


def test_a_camera_that_is_not_being_watched_is_never_shown_as_clear(start, peer, broker, page):
    def state(name):
        return json.loads(heard.last(f"{name}/state") or "{}")

    Path("state/shed/store.sqlite").mkdir(parents=True)  # which cannot be opened
    hang = (
        "import os; from scd_edge.service import camera; camera.STALLED_AFTER_S = 1;"
        "update = camera.Monitor.update; camera.Monitor.update = "
        "lambda *args: time.sleep(99) if os.path.exists('hang') else update(*args)"
    )
    cameras = [f"--camera={name}={peer.url}/mjpeg" for name in ("yard", "shed")]
    heard = broker.listen()
    run = start(*write_site(broker, {}), *cameras, "--state", "state", command=patched_run(hang))
    page.goto(run.page)
    expect(page.locator("#unwatched")).to_contain_text("Not being watched: shed.")
    run.until(lambda: state("yard").get("sees") and state("shed").get("status") == "offline")
    assert run.request("healthz")[0] == 503
    Path("hang").touch()
    expect(page.locator(".status")).to_have_text("Not being watched")
    run.until(lambda: not state("yard")["sees"] and not run.metric("working"))


def open_mqtt(url):
    receiver = Mqtt(MqttSettings(url=url), Site(name="box", cameras={"yard": "demo"}), [])
    receiver.open()
    return receiver


def test_the_will_of_an_earlier_connection_does_not_leave_the_box_offline(broker):
    earlier = paho.Client(paho.CallbackAPIVersion.VERSION2)
    earlier.will_set("scd/box/available", "offline", qos=1, retain=True)
    earlier.connect("127.0.0.1", broker.port)
    heard = broker.listen()
    with closing(open_mqtt(f"mqtt://127.0.0.1:{broker.port}")):
        wait_until(lambda: heard.last("/available") == b"online")
        earlier.socket().close()
        wait_until(lambda: heard.on("/available") == [b"online", b"offline", b"online"], 10)
    wait_until(lambda: heard.last("/available") == b"offline")


def test_a_broker_with_a_certificate_and_a_login(tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO")
    certificate = self_signed(tmp_path)
    broker = mosquitto(tmp_path, certificate, ("me", "hunter#2"))

    def says(password, wanted):
        with closing(open_mqtt(f"mqtts://me:{password}@127.0.0.1:{broker.port}")):
            wait_until(lambda: wanted in caplog.text, 10)

    try:
        says("hunter%232", "not trusted (self-signed certificate)")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
        says("hunter3", "refused us (Not authorized)")
        says("hunter%232", "mqtt: connected")
    finally:
        broker.stop()
    assert "hunter" not in caplog.text


@pytest.mark.slow
def test_events_wait_for_dead_receivers_even_across_a_kill(watch_yard, peer, broker):
    broker.stop()
    peer.hook_status = 302
    hook = peer.url.replace("//", "//me:hunter2@") + "/hook"
    options = ["--mqtt", f"mqtt://127.0.0.1:{broker.port}", "--webhook", hook]
    first = watch_yard(*options).shows("clear")
    peer.yard.box = True
    first.told("new change")
    peer.yard.box = False
    first.told("new change", "end restored")
    first.until(lambda: first.metric("events_waiting") == 2 * len(first.lines))
    first.kill()
    assert ("it answered 302" in first.said, "hunter2" in first.said) == (True, False)

    broker.start()
    heard = broker.listen()
    second = watch_yard(*options).shows("clear")
    peer.yard.box = True
    second.told("new change")
    peer.hook_status = 200
    second.until(lambda: len(story(peer.posts)) == len(story(heard.events())) == 3)
    assert heard.events()[: len(first.lines)] == first.lines
    assert story(peer.posts) == story(heard.events()) == [*first.story, "new change"]
    assert peer.posts[0]["login"] == "Basic bWU6aHVudGVyMg=="

    broker.stop()
    peer.yard.box = False
    second.told("new change", "end restored")
    broker.start()
    heard = broker.listen()
    second.until(lambda: second.metric("events_waiting") == 0)
    second.until(lambda: heard.last("/available") == b"online" and heard.last("/config"))


def test_systemd_hears_that_it_is_ready_alive_and_stopping(watch_yard, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        manager.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", str(Path("notify").absolute()))
        run = watch_yard()
        assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        assert run.request("healthz")[0] == 200
        run.stop()
        assert wait_until(lambda: manager.recv(99) == b"STOPPING=1")


def test_a_stalled_camera_stops_the_watchdog_and_fails_the_health_check(watch_yard, monkeypatch):
    hang = "camera.STALLED_AFTER_S = 0.3; camera.Monitor.update = lambda *_: time.sleep(99)"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        manager.settimeout(2)
        monkeypatch.setenv("NOTIFY_SOCKET", str(Path("notify").absolute()))
        run = watch_yard(command=patched_run(f"from scd_edge.service import camera; {hang}"))
        run.until(lambda: run.request("healthz")[0] == 503)
        with pytest.raises(TimeoutError):
            for _ in range(20):
                manager.recv(99)
