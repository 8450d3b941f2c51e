"""Makes what an upstream MCP server says about a tool fit to store, to enforce and to show a model."""

import json
import unicodedata
from typing import Any

import re2

from actions import strict_json
from intents.engine import schemas

MAX_SCHEMA_BYTES = 100_000
MAX_TEXT = 4000
BY_NAME = {"properties", "$defs", "definitions", "dependentSchemas", "dependencies"}  # their keys are names
DATA = {"const", "default", "enum", "examples"}


def visible(text: str) -> str:
    """Without the characters that a model reads and a person does not see."""
    kept = (each for each in text[:MAX_TEXT] if each in "\n\t" or unicodedata.category(each)[0] != "C")
    return "".join(kept).strip()


def enforceable(schema: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The schema as Sayso can check it, and the patterns that it leaves out. Raises ValueError."""
    text = json.dumps(schema)
    if len(text) > MAX_SCHEMA_BYTES:
        raise ValueError(f"its schema is over {MAX_SCHEMA_BYTES:,} bytes")
    dropped: list[str] = []
    root = strict_json.loads(text)
    draft = {"$schema": root.pop("$schema")} if "$schema" in root else {}
    arguments = draft | _adapt(root, dropped)
    schemas.check(arguments)
    return arguments, dropped


def _adapt(node: Any, dropped: list[str]) -> Any:
    if isinstance(node, list):
        return [_adapt(item, dropped) for item in node]
    if not isinstance(node, dict):
        return node
    kept: dict[str, Any] = {}
    for key, value in node.items():
        if key in ("patternProperties", "$schema"):  # each would run the server's patterns in Python's `re`
            raise ValueError(f"its schema uses {key} in a way that Sayso cannot check in linear time")
        if key == "pattern" and isinstance(value, str) and not _is_re2(value):
            dropped.append(value)
        elif key in ("description", "title") and isinstance(value, str):
            kept[key] = visible(value)
        elif key in BY_NAME and isinstance(value, dict):
            kept[key] = {name: _adapt(child, dropped) for name, child in value.items()}
        else:
            kept[key] = value if key in DATA else _adapt(value, dropped)
    return kept


def _is_re2(pattern: str) -> bool:
    try:
        re2.compile(pattern, schemas.RE2)
    except re2.error:
        return False
    return True
