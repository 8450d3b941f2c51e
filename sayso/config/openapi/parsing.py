"""Turns a file of JSON or YAML from anybody into plain JSON values, in time and space that fit its size."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

MAX_BYTES = 30 * 2**20
MAX_EXPANDED = 2 * MAX_BYTES  # in characters, with every alias written out
MAX_DEPTH = 200
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# YAML 1.2, as OpenAPI asks: `no`, `12:30` and `2024-01-01` are text.
WORDS: dict[str, bool | None] = {"": None, "~": None, "null": None, "Null": None, "NULL": None}
WORDS |= {word: word[0] in "tT" for word in ("true", "True", "TRUE", "false", "False", "FALSE")}
INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def parse(content: bytes) -> Any:
    """Raises ValueError. Parts of the value may be shared, so it must not be changed."""
    if len(content) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES >> 20} MiB")
    try:
        try:
            return json.loads(content, object_pairs_hook=_mapping)
        except (json.JSONDecodeError, UnicodeError):
            return _from_yaml(content)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except yaml.YAMLError as error:
        raise ValueError(f"it is neither JSON nor YAML: {' '.join(str(error).split())}") from None


@dataclass
class _Open:
    """A mapping or a list whose end is yet to come."""

    is_mapping: bool
    anchor: str | None
    size_before: int
    items: list[Any] = field(default_factory=list)  # of a mapping: a key, its value, a key, …


def _from_yaml(content: bytes) -> Any:
    """From the parser's events, since a loader has no bound on aliases or depth, and reads YAML 1.1."""
    stack, size = [_Open(False, None, 0)], 0
    anchors: dict[str | None, tuple[Any, int]] = {}
    for event in yaml.parse(content, LOADER):
        if isinstance(event, yaml.ScalarEvent):
            is_key = stack[-1].is_mapping and len(stack[-1].items) % 2 == 0
            is_plain = event.implicit[0] and not is_key
            value, cost = _plain(event.value) if is_plain else event.value, len(event.value) + 2
            anchors[event.anchor] = value, cost
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Open(isinstance(event, yaml.MappingStartEvent), event.anchor, size))
            if len(stack) > MAX_DEPTH:
                raise RecursionError
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            ended, cost = stack.pop(), 2
            value = _merged(ended.items) if ended.is_mapping else ended.items
            anchors[ended.anchor] = value, size - ended.size_before + cost
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"the alias *{event.anchor} is undefined, or stands inside its own anchor")
            value, cost = anchors[event.anchor]
        else:
            continue
        if (size := size + cost) > MAX_EXPANDED:
            raise ValueError(f"with its aliases written out, it is over {MAX_EXPANDED >> 20} MiB")
        stack[-1].items.append(value)
    documents = [each for each in stack[0].items if each is not None]
    if len(documents) != 1:
        raise ValueError("it holds several YAML documents" if documents else "it is empty")
    return documents[0]


def _plain(text: str) -> Any:
    if text in WORDS:
        return WORDS[text]
    return int(text) if INTEGER.fullmatch(text) else float(text) if FLOAT.fullmatch(text) else text


def _merged(items: list[Any]) -> dict[str, Any]:
    if not all(isinstance(key, str) for key in items[::2]):
        raise ValueError("a key of a mapping is not text")
    own = _mapping(list(zip(items[::2], items[1::2], strict=True)))
    bases = own.pop("<<", [])
    for base in bases if isinstance(bases, list) else [bases]:
        if not isinstance(base, dict):
            raise ValueError("<< can merge only mappings")
        for key, value in base.items():
            own.setdefault(key, value)
    return own


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping and mapping[key] != value:
            raise ValueError(f"the key {key[:100]!r} has two different values in one mapping")
        mapping[key] = value
    return mapping
