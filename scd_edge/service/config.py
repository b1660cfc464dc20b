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

MAX_AREAS, MAX_CAMERAS = 64, 256


def _as_points(value: Any) -> Any:
    """Frigate's flat "x,y,x,y,..." is taken too."""
    if isinstance(value, str):
        value = value.split(",")
    if isinstance(value, list) and not any(isinstance(item, list | tuple) for item in value):
        if len(value) == 2:
            raise ValueError("a point stands where a polygon should, so add [ ] around the points")
        return [value[index : index + 2] for index in range(0, len(value), 2)]
    return value


def _enclosing(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    (x0, y0), others = points[0], points[1:]
    if not any((a - x0) * (d - y0) != (b - y0) * (c - x0) for a, b in others for c, d in others):
        raise ValueError("its points must not all lie on one line")
    return points


def topic_name(name: str) -> str:
    """A camera's name as part of a topic or an address. One taken from a file may be any text."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "-", name)
    return name if safe == name else f"{safe}-{short_hash(name)}"


def _topic_safe(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError("a name is up to 64 letters, digits, - and _")
    return name


Unit = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(ge=0, lt=1)]
Polygon = Annotated[
    list[tuple[Unit, Unit]],
    Field(min_length=3, max_length=200),
    BeforeValidator(_as_points),
    AfterValidator(_enclosing),
]
Name = Annotated[str, AfterValidator(_topic_safe)]
Label = Annotated[str, Field(min_length=1, max_length=64)]


class ZoneSettings(Settings):
    points: Polygon
    dwell: NonNegativeFloat | None = None  # None: the camera's
    min_area: Share | None = None


class Areas(Settings):
    """Polygons in 0..1 of the reference view."""

    zones: dict[Label, ZoneSettings] = Field(default={}, max_length=MAX_AREAS)
    ignore: list[Polygon] = Field(default=[], max_length=MAX_AREAS)
    privacy: list[Polygon] = Field(default=[], max_length=MAX_AREAS)


class CameraDefaults(SourceSettings, Areas):
    dwell: NonNegativeFloat = 30
    min_area: Share = 0.001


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
