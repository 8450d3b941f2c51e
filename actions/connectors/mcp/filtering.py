"""Applies an operation's result filter to an MCP result, which often holds the same data twice."""

import json
from contextlib import suppress
from typing import Any

from actions.connectors import result_filter
from actions.connectors.result_filter import WITHHELD, Misfit
from intents import strict_json
from intents.engine.definitions import OperationDefinition

STRUCTURED = "structuredContent"


def check_paths(operation: OperationDefinition) -> None:
    for path in (path for paths in operation.result.values() for path in paths):
        if path.partition(".")[0] != STRUCTURED:
            raise ValueError(f"an MCP result has its fields under {STRUCTURED}, so write {STRUCTURED}.{path}")


def filtered(operation: OperationDefinition, result: dict[str, Any]) -> dict[str, Any]:
    """`content` is written anew from what is left, since it would repeat what was taken out."""
    notices = result.get("notices", [])
    if not result["content"] and STRUCTURED not in result:
        return result
    try:
        left = result_filter.applied(operation.result, {STRUCTURED: _structured(result)})[STRUCTURED]
    except Misfit:
        return {"content": [], "notices": [*notices, WITHHELD]}
    content = [{"type": "text", "text": json.dumps(left, ensure_ascii=False)}]
    return {"content": content, STRUCTURED: left, **({"notices": notices} if notices else {})}


def _structured(result: dict[str, Any]) -> Any:
    if STRUCTURED in result:
        return result[STRUCTURED]
    match result["content"]:
        case [{"type": "text", "text": text}]:  # how servers give JSON that do not know structuredContent
            with suppress(ValueError):
                return strict_json.loads(text)
    raise Misfit
