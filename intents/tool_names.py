"""The name under which a model is offered an operation.

Model APIs refuse a whole list of tools if one name has a dot or is over 64 characters long.
"""

import hashlib
import re
from collections.abc import Iterable

VALID = re.compile(r"[A-Za-z0-9_-]{1,64}")
HASHED = re.compile(r".+_[0-9a-f]{8}")
# Short enough to leave room for a prefix that an MCP client adds, such as `mcp__sayso__`.
KEPT_START, KEPT_END = 16, 24


def tool_name(operation_name: str) -> str:
    """A valid name stays as it is. The result depends on no other operation, so it never changes."""
    if VALID.fullmatch(operation_name):
        return operation_name
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", operation_name)
    if len(stem) > KEPT_START + 1 + KEPT_END:
        stem = f"{stem[:KEPT_START]}_{stem[-KEPT_END:]}"
    return f"{stem}_{hashlib.sha256(operation_name.encode(errors='replace')).hexdigest()[:8]}"


def check_unambiguous(name: str, others: Iterable[str]) -> None:
    """Raises ValueError if a model could not tell this operation from one of the others."""
    offered = tool_name(name)
    if HASHED.fullmatch(offered):  # no other name can be shared, so `others` is seldom read
        for other in others:
            if other != name and tool_name(other) == offered:
                raise ValueError(f"models would be offered both this operation and {other} as {offered}")
