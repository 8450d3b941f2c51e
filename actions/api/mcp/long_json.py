"""JSON for results of many megabytes, during which the other threads still get their turns.

Python's own parser and encoder are C, which keeps the interpreter to itself until it has finished.
"""

import json
from typing import Any


def loads(text: str) -> Any:
    return json.loads(
        text,
        object_hook=lambda value: value,
        parse_int=lambda digits: int(digits),
        parse_float=lambda digits: float(digits),
    )


def dumps(value: Any, **options: Any) -> str:
    return "".join(json.JSONEncoder(**options).iterencode(value))
