"""Reading recipes, config files and manifests into checked objects."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from scd_edge.errors import InputError

SECRET_KEYS = {"notify", "password", "token", "source", "url", "user"}


class Settings(BaseModel):
    """Frozen values that refuse unknown keys."""

    # What messages call values that came from no file. None: each has an option of its name.
    ORIGIN: ClassVar[str | None] = None
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict) or cls.model_config["extra"] != "forbid":
            return values
        fields = cls.model_fields
        for key in values.keys() - fields.keys():
            raise _UnknownKeyError(str(key), list(fields), bool(SECRET_KEYS & values.keys()))
        # A heading with nothing under it leaves its defaults.
        headings = {k for k, f in fields.items() if isinstance(f.default, dict | list | Settings)}
        return {k: value for k, value in values.items() if value is not None or k not in headings}


class _UnknownKeyError(ValueError):
    def __init__(self, key: str, known: list[str], beside_secret: bool) -> None:
        close = get_close_matches(key, known, 1, cutoff=0.7)
        self.remedy = (
            f"did you mean {close[0]!r}?" if close else f"use {', '.join(known) or 'none'}"
        )
        # `password:secret`, with no space, is one key; so is what follows a comma in a secret.
        is_safe = re.fullmatch(r"[\w -]+", key) and (close or not beside_secret)
        self.key = f"the unknown key {key!r}" if is_safe else "an unknown key"


SettingsT = TypeVar("SettingsT", bound=Settings)


def read_recipe(kind: type[SettingsT], path: Path | None, /, **overrides: Any) -> SettingsT:
    """Read a YAML file, if there is one. Overrides that are not None win over it."""
    from scd_edge.io.yaml_file import read_yaml  # most commands have no use for PyYAML

    return checked(kind, _merged(read_yaml(path) if path else {}, overrides), path or kind.ORIGIN)


def checked(kind: type[SettingsT], values: Any, origin: object = None) -> SettingsT:
    """With no `origin`, the values are taken to be options. No message repeats a secret."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
    place = [str(part) for part in first["loc"] if part != "[key]"]
    key, cause = ".".join(place), first.get("ctx", {}).get("error")
    if isinstance(cause, _UnknownKeyError):
        raise InputError(f"{origin} has {cause.key}{key and f' in {key}'}; {cause.remedy}")
    if first["type"] == "missing":
        raise InputError(f"{origin or 'the command'} lacks {key}; add it")
    reason = str(cause) if cause else first["msg"].lower()
    if first["type"] == "model_type":
        reason = "it must hold `key: value` lines"
    if not origin:
        key = f"--{place[-1].replace('_', '-')}"
    value = first["input"]
    if value is None:
        raise InputError(f"{key} is empty; give it a value, or leave it out")
    is_plain = isinstance(value, float | int) or re.fullmatch(r"[\w .,+-]{0,40}", str(value))
    shown = is_plain and not SECRET_KEYS.intersection(place) and first["type"] != "model_type"
    raise InputError(f"{key} {f'cannot be {value!r}' if shown else 'is not valid'}; {reason}")


def _merged(values: Any, overrides: dict[str, Any]) -> Any:
    for key, value in overrides.items():
        if isinstance(value, dict):
            value = _merged(values.get(key) or {}, value) if isinstance(values, dict) else None
        if isinstance(values, dict) and value not in (None, {}):
            values = values | {key: value}
    return values
