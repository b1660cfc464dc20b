"""Reading recipes and manifests into checked objects."""

from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from scd_edge.errors import InputError
from scd_edge.images import existing_file

MAX_RECIPE_BYTES = 1_000_000


class Settings(BaseModel):
    """Frozen values that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


SettingsT = TypeVar("SettingsT", bound=Settings)


def read_recipe(kind: type[SettingsT], path: Path | None, **overrides: Any) -> SettingsT:
    """Read a YAML recipe, if there is one. Overrides that are not None win over it."""
    values = _read_yaml(path) if path else {}
    values |= {key: value for key, value in overrides.items() if value is not None}
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise InputError(
                f"{path} has the unknown key {key!r}; use {', '.join(kind.model_fields)}"
            ) from None
        if not path:
            key = f"--{key.replace('_', '-')}"
        raise InputError(f"{key} cannot be {first['input']!r}; {first['msg'].lower()}") from None


def _read_yaml(path: Path) -> dict[str, Any]:
    if existing_file(path).stat().st_size > MAX_RECIPE_BYTES:
        raise InputError(f"{path} is over 1 MB; give a YAML recipe")
    try:
        values = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{path} is not valid YAML ({reason}); correct it") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no settings; write one `key: value` on each line")
    return values
