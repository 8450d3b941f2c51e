"""Gets a server's answers past the SDK's parser, which would lose one that is complete but odd."""

import json
import math
from contextlib import suppress
from typing import Any

from mcp import types
from pydantic import ValidationError

MAX_BYTES = 64 * 2**20  # of one message
TOO_LONG = f"its reply is over {MAX_BYTES >> 20} MiB"
MAX_DIGITS = 4000  # Python refuses to read an integer that is much longer
UNPARSED = "sayso/unparsed"


def parse(data: bytes) -> types.JSONRPCMessage | None:
    """None if it is no message, as when a server prints a banner."""
    return _valid(data) or _repaired(data)


def parsable(data: bytes) -> bytes:
    """The same message, in a form that the SDK's own parser takes."""
    repaired = None if _valid(data) else _repaired(data)
    return repaired.model_dump_json(exclude_none=True).encode() if repaired else data


def _valid(data: bytes) -> types.JSONRPCMessage | None:
    try:
        return types.jsonrpc_message_adapter.validate_json(data, by_name=False)
    except ValidationError:
        return None


def result_of(sent: dict[str, Any]) -> Any:
    """The result as the server wrote it, from the one that the SDK hands on."""
    return json.loads(sent[UNPARSED]) if sent.keys() == {UNPARSED} else sent


def _repaired(data: bytes) -> types.JSONRPCResponse | types.JSONRPCError | None:
    """For half a surrogate pair, bytes that are not UTF-8, deep nesting, or a part of the wrong shape."""
    text = data.decode("utf-8-sig", errors="surrogateescape")
    with suppress(ValueError, RecursionError):
        message = json.loads(text, strict=False, parse_int=_integer)
        match message[0] if isinstance(message, list) and len(message) == 1 else message:
            case {"id": id, "error": {"code": int(code), **rest}}:
                said = str(rest.get("message", "")).encode(errors="replace").decode()
                return types.JSONRPCError(
                    jsonrpc="2.0", id=id, error=types.ErrorData(code=code, message=said)
                )
            case {"id": id, "result": result}:
                return types.JSONRPCResponse(jsonrpc="2.0", id=id, result={UNPARSED: json.dumps(result)})
    return None


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) <= MAX_DIGITS else math.inf
