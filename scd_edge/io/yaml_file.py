"""A YAML file of settings -> plain values, with no secret in any message."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import yaml

from scd_edge.errors import InputError
from scd_edge.io.files import existing_file

MAX_FILE_BYTES = 1_000_000
MAX_VALUES = 200_000  # with every alias written out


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


def read_yaml(path: Path) -> dict[str, Any]:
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
