"""Reads only JSON that every part of Sayso, and the target after it, will take to mean the same."""

import json
import math
import re
from typing import Any

MAX_DEPTH = 64
TOO_DEEP = f"JSON may be nested at most {MAX_DEPTH} levels deep"
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def loads(text: str | bytes) -> Any:
    """Raises ValueError with the cause."""
    try:
        value = json.loads(
            text, object_pairs_hook=_object, parse_int=_integer, parse_float=_float, parse_constant=_float
        )
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    _check(value, 1)
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError("an object repeats a key")
    return value


def _integer(text: str) -> int:
    if len(text) > 20 or not -(2**63) <= (value := int(text)) < 2**63:
        raise ValueError("integers must fit in 64 bits, signed")
    return value


def _float(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError("numbers must be finite")
    return value


def _check(value: Any, depth: int) -> None:
    if isinstance(value, str):
        if UNSTORABLE.search(value):
            raise ValueError("strings may hold no NUL and no lone surrogate")
    elif isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _check(item, depth + 1)
