"""Events, each camera's state and its commands over MQTT, announced to Home Assistant."""

import json
import logging
import math
import ssl
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from scd_edge.errors import ScdError
from scd_edge.io.addresses import short_hash
from scd_edge.service.config import MqttSettings, Site, topic_name
from scd_edge.service.protocol import CameraHandle
from scd_edge.service.receivers.alert import Alert
from scd_edge.service.receivers.delivery import DeliveryError
from scd_edge.service.receivers.home_assistant import describe_device
from scd_edge.service.receivers.mqtt_messages import COMMANDS, for_people, obey, state_of
from scd_edge.service.receivers.snapshot import PICTURES, Snapshot
from scd_edge.service.store.outbox import Line

log = logging.getLogger(__name__)

KEEPALIVE_S = 20
CONNECT_WITHIN_S, ANSWER_WITHIN_S = 3.0, 10.0
STATE_EVERY_S = 0.5
HANG_UPS_ON_A_PICTURE = 2  # one may be chance


class Mqtt:
    """State is retained. Events are not, and a retained command is ignored."""

    name = "mqtt"

    def __init__(
        self,
        settings: MqttSettings,
        site: Site,
        cameras: Sequence[CameraHandle],
        unwatched: Sequence[str] = (),
    ) -> None:
        self._url = url = settings.address()
        self._topic, self._discovery = f"{settings.prefix}/{site.name}", settings.discovery
        self._available = f"{self._topic}/available"
        self._cameras = {topic_name(camera.name): camera for camera in cameras}
        # Of this run, by --camera or because they could not be started.
        self._left_out = {*site.cameras, *map(topic_name, unwatched)} - self._cameras.keys()
        self._connected, self._closed = threading.Event(), threading.Event()
        self._lock = threading.Lock()
        self._retained: dict[str, Any] = {}
        self._unanswered: dict[str, tuple[Line, paho.MQTTMessageInfo]] = {}
        self._snapshots = {
            name: {t: Snapshot(camera, t, partial(self._retain_picture, name, t)) for t in PICTURES}
            for name, camera in self._cameras.items()
        }
        self._masked_left_out = [
            name
            for name, camera in site.cameras.items()
            if name in self._left_out and site.with_defaults(camera).privacy
        ]
        self._connections = 0
        self._picture_sent_s, self._hang_ups = -math.inf, 0  # in a row, each just after a picture

        self._client = client = paho.Client(CallbackAPIVersion.VERSION2)
        password = settings.password.get_secret_value() if settings.password else None
        if user := settings.user or unquote(url.username or ""):
            client.username_pw_set(user, password or unquote(url.password or ""))
        if url.scheme == "mqtts":
            client.tls_set()
        client.will_set(self._available, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 15)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_disconnect, client.on_connect_fail = self._on_disconnect, self._on_connect_fail
        self._complaint: str | None = None

    def open(self) -> None:
        port = self._url.port or (8883 if self._url.scheme == "mqtts" else 1883)
        self._client.connect_async(self._url.hostname or "", port, KEEPALIVE_S)
        self._client.loop_start()
        # A snapshot waits for its camera's disk, which no other camera must.
        refreshes = [partial(self._refresh, name) for name in self._cameras]
        for task in (self._publish_state, *refreshes):
            threading.Thread(target=self._repeat, args=(task,), name="mqtt", daemon=True).start()

    def deliver(self, alert: Alert) -> None:
        if not self._connected.wait(CONNECT_WITHIN_S):
            raise DeliveryError("there is no connection")
        line, name = alert.line, topic_name(alert.camera.name)
        earlier, message = self._unanswered.pop(name, (None, None))
        if earlier is not line or not message:
            message = self._announce(name, alert)
        try:
            message.wait_for_publish(ANSWER_WITHIN_S)
            if message.is_published():
                return
        except (RuntimeError, ValueError):
            raise DeliveryError("there is no connection") from None
        # After a lost connection paho sends it again by itself, so the next try only waits.
        self._unanswered[name] = line, message
        raise DeliveryError("the broker does not answer")

    def close(self) -> None:
        self._closed.set()
        if self._connected.is_set():
            for name in self._cameras:
                self._refresh(name)
            self._publish_state()
            last = self._client.publish(self._available, "offline", qos=1, retain=True)
            with suppress(RuntimeError):
                last.wait_for_publish(CONNECT_WITHIN_S)
        self._client.disconnect()

    def _announce(self, name: str, alert: Alert) -> paho.MQTTMessageInfo:
        """Pictures go first, so that whoever hears of an event finds them."""
        snapshots, publish = self._snapshots[name], partial(self._client.publish, qos=1)
        if alert.line["type"] != "end":  # an old change must not replace the newest one's
            snapshots["snapshot"].show(alert.line, self._connections)
        if alert.is_news:
            has_picture = snapshots["picture"].show(alert.line, self._connections)
            publish(f"{self._topic}/{name}/alert", json.dumps(for_people(alert, has_picture)))
        return publish(f"{self._topic}/events", json.dumps(alert.to_dict()))

    def _on_connect(self, client: paho.Client, _: Any, __: Any, result: Any, ___: Any) -> None:
        if result.is_failure:
            self._complain(f"the broker refused us ({result})")
            return
        log.info("mqtt: connected, as %s", self._topic)
        client.subscribe([(f"{self._topic}/+/+/set", 0), (self._available, 0)])
        if self._discovery:
            client.subscribe([(f"{self._discovery}/{t}", 0) for t in ("status", "device/+/config")])
        for name in self._masked_left_out:
            self._clear_pictures(name)
        self._retained, self._complaint = {}, None
        self._connections += 1
        self._connected.set()

    def _on_disconnect(self, *_: Any) -> None:
        self._connected.clear()
        # A broker hangs up on a packet that is too large, and would do so on every connection.
        after_picture = time.monotonic() < self._picture_sent_s + 2 * STATE_EVERY_S
        self._hang_ups = self._hang_ups + 1 if after_picture else 0
        if self._hang_ups == HANG_UPS_ON_A_PICTURE:
            log.warning("mqtt: the broker hangs up on snapshots; raise its limit on packet size")

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exc_info()[1]  # paho does not pass it, but calls this while handling it
        if isinstance(error, ssl.SSLCertVerificationError):
            self._complain(f"the broker's certificate is not trusted ({error.verify_message})")
        else:
            self._complain("the broker cannot be reached")

    def _complain(self, cause: str) -> None:
        if cause != self._complaint:
            log.warning("mqtt: %s; trying again", cause)
        self._complaint = cause

    def _on_message(self, _: paho.Client, __: Any, message: paho.MQTTMessage) -> None:
        if message.topic == f"{self._discovery}/status":
            self._retained = {}
        elif message.topic == self._available:
            # An earlier connection's will comes when the broker gives up on it, which may be now.
            if message.payload != b"online":
                self._retained.pop(self._available, None)
        elif message.topic.endswith("/config"):
            # Anyone may have written it.
            with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
                if message.retain:
                    self._remove_stale(message.topic, json.loads(message.payload)["components"])
        elif not message.retain:
            name, command = message.topic.split("/")[-3:-1]
            # A command waits for its camera's frame, which this thread must not.
            payload = message.payload.decode(errors="replace").strip()
            threading.Thread(target=self._obey, args=(name, command, payload), daemon=True).start()

    def _obey(self, name: str, command: str, payload: str) -> None:
        camera = self._cameras.get(name)
        if not (camera and command in COMMANDS and payload):
            return
        result: dict[str, Any] = {"command": command, "done": True}
        try:
            obey(camera, command, payload)
        except ScdError as error:
            log.warning("mqtt: %s of %s failed: %s", command, camera.name, error)
            result |= {"done": False, "error": str(error)}
        self._client.publish(f"{self._topic}/{name}/result", json.dumps(result), qos=1)

    def _repeat(self, task: Callable[[], None]) -> None:
        while not self._closed.wait(STATE_EVERY_S):
            if self._connected.is_set():
                task()

    def _refresh(self, name: str) -> None:
        for snapshot in self._snapshots[name].values():
            snapshot.refresh(self._connections, self._hang_ups < HANG_UPS_ON_A_PICTURE)

    def _clear_pictures(self, name: str) -> None:
        for topic in PICTURES:
            self._retain_picture(name, topic, b"")

    def _retain_picture(self, name: str, topic: str, picture: bytes) -> None:
        if picture:
            self._picture_sent_s = time.monotonic()
        # At QoS 1 paho would send it again after a break, by when it may lack a mask.
        self._client.publish(f"{self._topic}/{name}/{topic}", picture, qos=0, retain=True)

    def _publish_state(self) -> None:
        with self._lock:
            for name, camera in self._cameras.items():
                if self._discovery:
                    topic, device = self._config_topic(name), self._device(name)
                    if topic in self._retained:
                        self._remove_components(topic, self._retained[topic]["components"], device)
                    self._retain(topic, device)
                self._retain(f"{self._topic}/{name}/state", state_of(camera.status()))
            for name in self._left_out:
                self._retain(f"{self._topic}/{name}/state", state_of(None))
            # Last, so that a state left from the last run is never taken for this one's.
            if not self._closed.is_set():
                self._retain(self._available, "online")

    def _retain(self, topic: str, content: Any) -> None:
        retained = self._retained
        if retained.get(topic) != content:
            retained[topic] = content
            text = content if isinstance(content, str) else json.dumps(content)
            self._client.publish(topic, text, retain=True)

    def _device_id(self, name: str) -> str:
        box = self._topic.replace("/", "_")
        return f"{box}_{name}_{short_hash(f'{self._topic}/{name}')}"

    def _config_topic(self, name: str) -> str:
        return f"{self._discovery}/device/{self._device_id(name)}/config"

    def _device(self, name: str) -> dict[str, Any]:
        status, topic = self._cameras[name].status(), f"{self._topic}/{name}"
        zones = {name: zone.title or name for name, zone in status.areas.zones.items()}
        return describe_device(self._device_id(name), status.title, topic, self._topic, zones)

    def _remove_stale(self, topic: str, components: dict[str, Any]) -> None:
        """Take away what an earlier run of this box announced, and this one no longer has."""
        state_topic = components["status"]["state_topic"]
        name = state_topic.removeprefix(f"{self._topic}/").removesuffix("/state")
        if topic != self._config_topic(name):
            return
        if name in self._cameras:
            self._remove_components(topic, components, self._device(name))
            self._retained.pop(topic, None)
        elif name not in self._left_out:
            for stale in (topic, state_topic):
                self._client.publish(stale, retain=True)
            self._clear_pictures(name)

    def _remove_components(
        self, topic: str, earlier: dict[str, Any], device: dict[str, Any]
    ) -> None:
        """Home Assistant drops a component that has nothing but its platform."""
        if gone := earlier.keys() - device["components"].keys():
            stubs = {key: {"platform": earlier[key]["platform"]} for key in gone}
            # First, as it stops reading at a component that it is still updating.
            emptied = device | {"components": stubs | device["components"]}
            self._client.publish(topic, json.dumps(emptied))
