"""Python values as JSON that the gateway takes: arguments exactly or not at all, results at any cost."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from .errors import Refused

MAX_RESULT = 2 * 2**20 - 4096  # the gateway's limit on a body, less room for the rest of the report
MAX_DEPTH = 60
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
TOKEN = re.compile(r"sayso_(?:agent|session)_[\w.-]{16,}", re.ASCII)


def snapshot(envelope: dict[str, Any]) -> dict[str, Any]:
    try:
        return dict(json.loads(json.dumps(envelope, allow_nan=False, default=_mapping)))
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused("invalid_arguments", f"The arguments must be plain JSON: {error}.") from None


def is_json(value: Any) -> bool:
    try:
        snapshot({"value": value})
    except Refused:
        return False
    return True


def encode(value: Any) -> bytes:
    # A lone surrogate goes as its JSON escape, for the gateway to refuse by name.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def redacted(text: str) -> str:
    return TOKEN.sub("[redacted]", text)


def reportable(result: Any) -> Any:
    """The tool has run, so whatever it returned has to go on record."""
    try:
        if isinstance(result, BaseException):
            result = f"{type(result).__name__}: {result}"
        value = _storable(result, frozenset())
    except Exception as error:  # a `__str__` may raise anything
        return f"[a {type(result).__name__} that could not be written down: {type(error).__name__}]"
    if len(encode(value)) <= MAX_RESULT:
        return value
    text = value if isinstance(value, str) else encode(value).decode()
    while (size := len(encode(text))) > MAX_RESULT:
        text = text[: len(text) * MAX_RESULT // size - 64]
    return {"content": text, "truncated": True}


def _mapping(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"one of them is a {type(value).__name__}")


def _storable(value: Any, parents: frozenset[int]) -> Any:
    if value is None or (isinstance(value, int) and -(2**63) <= value < 2**63):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if not isinstance(value, Mapping | list | tuple):
        return _text(value)
    if id(value) in parents or len(parents) >= MAX_DEPTH:
        return "[nested too deeply]"
    parents |= {id(value)}
    if isinstance(value, Mapping):
        return {_text(key): _storable(item, parents) for key, item in value.items()}
    return [_storable(item, parents) for item in value]


def _text(value: object) -> str:
    return UNSTORABLE.sub("\ufffd", redacted(str(value)))
