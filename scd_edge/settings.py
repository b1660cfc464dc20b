"""Reading recipes, config files and manifests into checked objects."""

import os
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from scd_edge.errors import InputError
from scd_edge.images import existing_file

MAX_FILE_BYTES = 1_000_000
MAX_VALUES = 200_000  # with every alias written out
SECRET_KEYS = {"password", "token", "source", "url", "user"}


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
        aliases = (getattr(field.validation_alias, "choices", ()) for field in fields.values())
        for key in values.keys() - set(fields).union(*aliases):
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
    return checked(kind, _merged(_read_yaml(path) if path else {}, overrides), path or kind.ORIGIN)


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


class _Loader(yaml.SafeLoader):
    """Leaves values as text for their fields to read, so a password of 0123 or `no` stays one."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise InputError(
                    f"line {key.start_mark.line + 1} repeats a key; remove one of them"
                )
            seen.add(key.value if isinstance(key, yaml.ScalarNode) else None)
        return node

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        if anchor and not node.value:
            line = node.start_mark.line + 1
            raise InputError(f"a value at line {line} starts with &; put quotes around it")
        return node

    def construct_scalar(self, node: Any) -> Any:
        return re.sub(r"\$\{(\w+)\}", _from_environment, super().construct_scalar(node))


def _from_environment(found: re.Match[str]) -> str:
    if found[1] not in os.environ:
        raise InputError(f"the environment has no {found[1]}; set it")
    return os.environ[found[1]]


def _read_yaml(path: Path) -> dict[str, Any]:
    with existing_file(path).open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over 1 MB; give a YAML file of settings")
    try:
        loader = _Loader(content)
        root = loader.get_single_node()
        if any(count == MAX_VALUES for count, _ in enumerate(_nodes(root))):
            raise InputError(f"it has over {MAX_VALUES} values; give fewer")
        values = root and loader.construct_document(root)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        # PyYAML's own message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}; save it as "
            "UTF-8, indent it with spaces, and put quotes around values that hold symbols"
        ) from None
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no settings; write one `key: value` on each line")
    return values


def _nodes(node: yaml.Node | None) -> Iterator[object]:
    yield node
    for child in node.value if isinstance(node, yaml.CollectionNode) else []:
        yield from _nodes(child[1] if isinstance(child, tuple) else child)
