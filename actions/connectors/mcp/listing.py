"""Reads a server's list of tools. `entries` are the elements of that list, as they were sent.

Each entry is judged alone, so that a malformed one costs no other tool.
"""

from typing import Any

from actions.connectors.protocol import Refused
from actions.connectors.redaction import redact, redact_json
from actions.connectors.tools import Tool, is_as_imported, order_free_fingerprint
from intents.engine.definitions import OperationDefinition
from intents.engine.reasons import Code, Reason
from intents.strict_json import MAX_DEPTH


def tools_of(entries: list[Any], server: str) -> list[Tool]:
    return [_tool(entry, number, server) for number, entry in enumerate(entries, 1)]


def refusal(operation: OperationDefinition, server: str, entries: list[Any]) -> Refused | None:
    """Why the operation must not be called, if the server does not list its tool as it was imported."""
    listed = [entry for entry in entries if isinstance(entry, dict) and entry.get("name") == operation.tool]
    advice = "It cannot run until an admin runs `sayso import-tools`."
    if not listed:
        what = f"is no longer offered. {advice}"
    elif problem := next(filter(None, map(_why_not_callable, listed)), ""):
        what = f"cannot run: {problem}."
    elif not all(is_as_imported(entry["inputSchema"], operation) for entry in listed):
        what = f"does not have the schema that was imported. {advice}"
    else:
        return None
    return Refused(Reason(Code.DEFINITION_CHANGED, f"The tool {operation.tool} of {server} {what}"))


def _tool(entry: Any, number: int, server: str) -> Tool:
    if not isinstance(entry, dict):
        return _unusable("", f"entry {number} of the list is not an object")
    if not isinstance(entry.get("name"), str) or not entry["name"]:
        return _unusable("", f"entry {number} of the list has no text as its name")
    name, annotations = redact(entry["name"]), entry.get("annotations")
    if not isinstance(entry.get("description"), str | None):
        return _unusable(name, "its description is not text")
    if problem := _why_not_callable(entry):
        return _unusable(name, problem)
    shown = f'"{name}"' if " " in name else name  # or its words would read as part of the card's sentence
    return Tool(
        name=name,
        description=redact(entry.get("description") or ""),
        schema=redact_json(entry["inputSchema"]),
        fingerprint=order_free_fingerprint(entry["inputSchema"]),
        read_only=isinstance(annotations, dict) and annotations.get("readOnlyHint") is True,
        side_effect=f"Calls the tool {shown} of the MCP server {server}",
        sent_schema=entry["inputSchema"],
    )


def _unusable(name: str, problem: str) -> Tool:
    return Tool(name, "", {}, fingerprint="", read_only=False, side_effect="", problem=problem)


def _why_not_callable(entry: dict[str, Any]) -> str:
    schema, execution = entry.get("inputSchema"), entry.get("execution")
    if not isinstance(schema, dict):
        return "it has no inputSchema" if schema is None else "its inputSchema is not an object"
    if _is_too_deep(schema):
        return f"its inputSchema is nested more than {MAX_DEPTH} levels deep"
    if isinstance(execution, dict) and execution.get("taskSupport") == "required":
        return "it must be called as an MCP task, and Sayso does not support tasks"
    return ""


def _is_too_deep(schema: dict[str, Any]) -> bool:
    level: list[Any] = [schema]
    for _ in range(MAX_DEPTH):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return False
    return True
