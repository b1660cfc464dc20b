"""Runs in Home Assistant's own Python: its core with MQTT and automations, and no front end.

Each line of stdin is an action to call. Each line of stdout is a new state, or a phone's message.
"""

import asyncio
import json
import logging
import sys
from types import MappingProxyType
from unittest.mock import AsyncMock

from homeassistant import auth, bootstrap, config, config_entries, core, loader
from homeassistant.components import http
from homeassistant.setup import async_setup_component


def say(**line):
    print(json.dumps(line, default=str), flush=True)


async def started(folder, broker_port):
    http.async_get_source_ip = AsyncMock(return_value="127.0.0.1")  # it would look for a network
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    assert await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    for domain in ("homeassistant", "http", "automation"):
        assert await async_setup_component(hass, domain, settings), domain
    broker = config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        data={"broker": "127.0.0.1", "port": broker_port, "protocol": "5"},
        source="user",
        version=2,
        minor_version=1,
        options={},
        unique_id=None,
        discovery_keys=MappingProxyType({}),
        subentries_data=None,
    )
    await hass.async_start()
    await hass.config_entries.async_add(broker)
    return hass


async def main(folder, broker_port):
    @core.callback
    def on_state(event):
        state = event.data["new_state"]
        say(entity=event.data["entity_id"], state=state and state.state)

    async def on_message(call):
        entity = call.data["data"].get("image", "").rpartition("/")[2]
        picture = entity and await hass.data["image"].get_entity(entity).async_image()
        say(phone=call.data, picture=picture and picture.hex())

    logging.basicConfig(level=logging.WARNING)
    hass = await started(folder, int(broker_port))
    hass.bus.async_listen("state_changed", on_state)
    hass.services.async_register("notify", "mobile_app_my_phone", on_message)
    say(entity="core", state="ready")
    while line := await asyncio.to_thread(sys.stdin.readline):
        action, entity = line.split()
        await hass.services.async_call(*action.split("."), {"entity_id": entity}, blocking=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
