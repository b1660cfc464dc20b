"""What `scd-run` watches and whom it tells: the settings of a --config file and of its options."""

import platform
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import SplitResult

from pydantic import (
    AfterValidator,
    BeforeValidator,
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
from scd_edge.monitor.settings import AlertRules, MonitorSettings, Title, as_many

MAX_CAMERAS = 256


def topic_name(name: str) -> str:
    """A camera's name as part of a topic or an address. One taken from a file may be any text."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "-", name)
    return name if safe == name else f"{safe}-{short_hash(name)}"


def _topic_safe(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError("a name is up to 64 letters, digits, - and _")
    return name


def _shareable(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s@?#]*)?", url):
        raise ValueError("write it as https://HOST, with no login, ? or #")
    return url


Name = Annotated[str, AfterValidator(_topic_safe)]


class CameraDefaults(SourceSettings, MonitorSettings, AlertRules):
    """All of a camera's settings but its source and its title."""

    reference: Annotated[Path, AfterValidator(Path.expanduser)] | None = None
    clips: bool = True


class CameraSettings(CameraDefaults):
    source: SecretStr
    title: Title | None = None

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
    picture: bool = False

    def address(self) -> SplitResult:
        return split_address(self.url.get_secret_value(), ("http", "https"))


class WebSettings(Settings):
    # HOST:PORT, PORT or "off". None: on loopback, if a source is live.
    listen: str | None = None
    token: Annotated[SecretStr, Field(min_length=12)] | None = None
    # Where people reach the page, for the links in alerts. None: where it listens.
    url: Annotated[str, AfterValidator(_shareable)] | None = None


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
    notify: Annotated[list[SecretStr], BeforeValidator(as_many)] = Field(default=[], max_length=16)
    mqtt: MqttSettings | None = None
    webhook: WebhookSettings | None = None
    web: WebSettings = WebSettings()
    retention: Retention = Retention()

    def with_defaults(self, camera: CameraSettings) -> CameraSettings:
        unset = self.defaults.model_fields_set - camera.model_fields_set
        if camera.address_has_login:
            unset -= {"user", "password"}
        return camera.model_copy(update={key: getattr(self.defaults, key) for key in unset})
