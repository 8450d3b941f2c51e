"""Makes an action's outcome from what a server answered. A result always comes out as valid MCP."""

import base64
import json
import math
import re
from typing import Any

from mcp import MCPError, SessionNotFoundError, types
from pydantic import TypeAdapter, ValidationError

from actions.connectors.protocol import Failed, Outcome, Refused, Succeeded, Uncertain, Unreached
from actions.connectors.redaction import redact_json
from intents.engine.reasons import Code, Reason

from .connector import McpConnector
from .exchanges import REFUSING_STATUSES, Exchange

MAX_BYTES = McpConnector.max_result_bytes
ROOM_FOR_NOTICES = 20_000
MAX_BLOCKS = 10_000
MAX_NOTICES = 20
MAX_DEPTH = 64
# Not proof that nothing ran: a tool can pass on such an error from a call of its own.
REFUSALS = (
    types.METHOD_NOT_FOUND,
    types.INVALID_PARAMS,
    types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    types.URL_ELICITATION_REQUIRED,
)
STATE_LOST = (
    "The state of {server} was lost: Sayso had to open the server anew, after a crash, a restart or a long "
    "pause. This call ran without what earlier calls had set up there, such as open pages."
)
BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
SURROGATE = re.compile("[\ud800-\udfff]")


def outcome_of(exchange: Exchange, server: str, state_lost: bool, filtered: bool) -> Outcome:
    if not exchange.answered:
        # No path of a result filter reaches into an error's message.
        return _unanswered(exchange, server, exchange.described(quote_server=not filtered))
    notices = [STATE_LOST.format(server=server)] if state_lost else []
    reply = redact_json(_storable(exchange.result, notices))
    if not isinstance(reply, dict):
        reply = {"content": reply}
    result = _result(reply, notices)
    if reply.get("resultType") == "input_required":
        message = f"{server} asked for more input, which Sayso does not pass on."
        return Failed(Reason(Code.TARGET_REFUSED, message), result)
    if "content" not in reply and ("task" in reply or reply.get("resultType") == "task"):
        return Uncertain(f"{server} started a task, which Sayso did not ask for and cannot follow.", result)
    if reply.get("isError") not in (None, False, "false"):
        return Failed(
            Reason(Code.TARGET_REFUSED, f"{server} reported an error. The result says why."), result
        )
    return Succeeded(result)


def _unanswered(exchange: Exchange, server: str, cause: str) -> Outcome:
    error, status = exchange.error, exchange.status or 0
    refusal = Reason(Code.TARGET_REFUSED, f"{server} refused it ({cause}).")
    if exchange.unsent:
        return Unreached(f"{server} could not be reached ({cause}). Try later.")
    if status == 404 and isinstance(error, SessionNotFoundError):
        return Unreached(f"{server} has lost this session's state, and did not take the call. Call it again.")
    if status in REFUSING_STATUSES:
        return Refused(refusal, unauthorized=status == 401)
    if (400 <= status < 500 and status != 408) or (isinstance(error, MCPError) and error.code in REFUSALS):
        return Failed(refusal)
    return Uncertain(f"{server} gave no complete answer ({cause}).")


def _storable(value: Any, notices: list[str], depth: int = 0) -> Any:
    if isinstance(value, str) and not value.isascii() and SURROGATE.search(value):
        notices.append("Characters that are not valid text were replaced by \ufffd.")
        return SURROGATE.sub("\ufffd", value)
    if isinstance(value, float) and not math.isfinite(value):
        notices.append("Numbers that JSON cannot hold were replaced by null.")
        return None
    if isinstance(value, dict | list) and depth == MAX_DEPTH:
        notices.append(f"Values that are nested over {MAX_DEPTH} levels deep were replaced by null.")
        return None
    if isinstance(value, dict):
        return {_storable(key, notices): _storable(item, notices, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item, notices, depth + 1) for item in value]
    return value


def _result(reply: dict[str, Any], notices: list[str]) -> dict[str, Any]:
    content, structured = reply.get("content"), reply.get("structuredContent")
    if content is None and structured is None:  # whatever it gave in their place
        content = {
            k: v for k, v in reply.items() if k not in ("content", "isError", "resultType", "_meta")
        } or []
    given = content if isinstance(content, list) else [] if content is None else [content]
    if len(given) > MAX_BLOCKS:
        notices.append(f"Only the first {MAX_BLOCKS:,} of {len(given):,} parts were kept.")
    parts = [_valid_block(each, notices) for each in given[:MAX_BLOCKS]]
    blocks, room = _fitting(parts, notices)
    result: dict[str, Any] = {"content": blocks}
    if structured is not None and _size(structured) <= room:
        result["structuredContent"] = structured
    elif structured is not None:
        notices.append(_left_out("The structured content", _size(structured)))
    if notices:
        distinct = list(dict.fromkeys(notices))
        more = ["More was left out or replaced."] if distinct[MAX_NOTICES:] else []
        result["notices"] = distinct[:MAX_NOTICES] + more
    return result


def _valid_block(given: Any, notices: list[str]) -> dict[str, Any]:
    try:
        block: dict[str, Any] = BLOCK.dump_python(
            BLOCK.validate_python(given, by_name=False), mode="json", by_alias=True, exclude_none=True
        )
        # Clients refuse a whole result for one bad encoding, which redaction can cause too, or one bad time.
        for holder, key in ((block, "data"), (block.get("resource", {}), "blob")):
            if key in holder:
                holder[key] = _canonical_base64(holder[key])
        if not TIME.fullmatch(block.get("annotations", {}).get("lastModified", "")):
            block.get("annotations", {}).pop("lastModified", None)
    except (ValidationError, ValueError):
        notices.append("A part of the answer is not valid MCP content, so it is given as text.")
        return {"type": "text", "text": given if isinstance(given, str) else _json(given)}
    return block


def _canonical_base64(text: str) -> str:
    bare = "".join(text.split()).rstrip("=")
    return base64.b64encode(base64.b64decode(bare + "=" * (-len(bare) % 4), validate=True)).decode()


def _fitting(blocks: list[dict[str, Any]], notices: list[str]) -> tuple[list[dict[str, Any]], int]:
    """The blocks that fit, in their order, and the room that is left. The small ones get theirs first."""
    room = MAX_BYTES - ROOM_FOR_NOTICES
    kept = {}
    for size, place in sorted((_size(block) + 1, place) for place, block in enumerate(blocks)):
        block = blocks[place]
        if size > room and block["type"] == "text" and room > ROOM_FOR_NOTICES:
            block = _start_of(block["text"], room)
            notices.append(_left_out(f"The end of part {place + 1} (text)", size - _size(block)))
            size = _size(block) + 1
        if size <= room:
            kept[place], room = block, room - size
        else:
            notices.append(_left_out(f"Part {place + 1} ({block['type']})", size))
    return [kept[place] for place in sorted(kept)], room


def _start_of(text: str, room: int) -> dict[str, Any]:
    while (size := _size(block := {"type": "text", "text": text})) >= room:
        text = text[: len(text) * room // size - 64]
    return block


def _left_out(what: str, size: int) -> str:
    return f"{what} was left out: it has {size:,} bytes, and a result may hold {MAX_BYTES >> 20} MiB in all."


def _size(value: Any) -> int:
    return len(_json(value).encode())


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
