"""Gets a server's answers past the SDK's parser, which would lose one that is complete but odd."""

import json
from typing import Any

from mcp import types
from pydantic import ValidationError

MAX_BYTES = 64 * 2**20  # of one message
TOO_LONG = f"its reply is over {MAX_BYTES >> 20} MiB"
UNPARSED = "sayso/unparsed"


def parse(data: bytes) -> types.JSONRPCMessage | None:
    """None if it is no message, as when a server prints a banner."""
    try:
        return types.jsonrpc_message_adapter.validate_json(data, by_name=False)
    except ValidationError:
        return _with_result_as_text(data)


def result_of(sent: dict[str, Any]) -> Any:
    """The result as the server wrote it, from the one that the SDK hands on."""
    return json.loads(sent[UNPARSED]) if sent.keys() == {UNPARSED} else sent


def _with_result_as_text(data: bytes) -> types.JSONRPCResponse | None:
    """For half a surrogate pair, bytes that are not UTF-8, deep nesting, or a result that is no object."""
    try:
        message = json.loads(data.decode("utf-8-sig", errors="surrogateescape"), strict=False)
        return types.JSONRPCResponse(
            jsonrpc="2.0", id=message["id"], result={UNPARSED: json.dumps(message["result"])}
        )
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
