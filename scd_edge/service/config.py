"""What `scd-run` watches and whom it tells: the settings of a --config file and of its options."""

import platform
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import SplitResult

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    SecretStr,
    model_validator,
)

from scd_edge.inference.catalogue import DEFAULT_MODEL
from scd_edge.io.addresses import short_hash, split_address
from scd_edge.io.settings import Settings
from scd_edge.io.sources.settings import SourceSettings
from scd_edge.monitor.settings import MonitorSettings

MAX_CAMERAS = 256


def topic_name(name: str) -> str:
    """A camera's name as part of a topic or an address. One taken from a file may be any text."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "-", name)
    return name if safe == name else f"{safe}-{short_hash(name)}"


def _topic_safe(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError("a name is up to 64 letters, digits, - and _")
    return name


Name = Annotated[str, AfterValidator(_topic_safe)]


class CameraDefaults(SourceSettings, MonitorSettings):
    """All of a camera's settings but its source."""

    reference: Annotated[Path, AfterValidator(Path.expanduser)] | None = None


class CameraSettings(CameraDefaults):
    source: SecretStr

    @property
    def address_has_login(self) -> bool:
        return "@" in self.source.get_secret_value()

    @model_validator(mode="before")
    @classmethod
    def _from_source_alone(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value


class MqttSettings(Settings):
    url: SecretStr
    user: str | None = None
    password: SecretStr | None = None
    prefix: Name = "scd"
    # Home Assistant's discovery prefix, or null to announce nothing.
    discovery: Name | None = "homeassistant"

    def address(self) -> SplitResult:
        return split_address(self.url.get_secret_value(), ("mqtt", "mqtts"))


class WebhookSettings(Settings):
    url: SecretStr
    token: SecretStr | None = None

    def address(self) -> SplitResult:
        return split_address(self.url.get_secret_value(), ("http", "https"))


class WebSettings(Settings):
    # HOST:PORT, PORT or "off". None: on loopback, if a source is live.
    listen: str | None = None
    token: Annotated[SecretStr, Field(min_length=12)] | None = None


class Retention(Settings):
    days: PositiveFloat = 400
    max_mb: PositiveFloat = 2000
    min_free_mb: NonNegativeFloat = 200


def _host_name() -> str:
    return topic_name(platform.node().split(".")[0][:50] or "box")


class Site(Settings):
    name: Name = Field(default_factory=_host_name)
    model: str = DEFAULT_MODEL
    backend: str = "auto"
    threshold: float | None = None
    state: Path | None = None
    defaults: CameraDefaults = CameraDefaults()
    cameras: dict[Name, CameraSettings] = Field(default={}, max_length=MAX_CAMERAS)
    mqtt: MqttSettings | None = None
    webhook: WebhookSettings | None = None
    web: WebSettings = WebSettings()
    retention: Retention = Retention()

    def with_defaults(self, camera: CameraSettings) -> CameraSettings:
        unset = self.defaults.model_fields_set - camera.model_fields_set
        if camera.address_has_login:
            unset -= {"user", "password"}
        return camera.model_copy(update={key: getattr(self.defaults, key) for key in unset})
