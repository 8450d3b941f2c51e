"""Reads a server's list of tools. `entries` are the elements of that list, as they were sent."""

from typing import Any

from actions.connectors.protocol import Refused
from actions.connectors.redaction import redact, redact_json
from actions.connectors.tools import Tool, fingerprint
from intents.engine.definitions import OperationDefinition
from intents.engine.reasons import Code, Reason


def tools_of(entries: list[Any], server: str) -> list[Tool]:
    return [
        Tool(
            name=redact(entry["name"]),
            description=redact(entry.get("description") or ""),
            schema=redact_json(entry["inputSchema"]),
            fingerprint=fingerprint(entry["inputSchema"]),
            read_only=bool((entry.get("annotations") or {}).get("readOnlyHint")),
            side_effect=f"Calls the tool {redact(entry['name'])} of the MCP server {server}",
        )
        for entry in entries
    ]


def refusal(operation: OperationDefinition, server: str, entries: list[Any]) -> Refused | None:
    """Why the operation must not be called, if the server does not list its tool as it was imported."""
    name = operation.tool
    offered = {fingerprint(entry["inputSchema"]) for entry in entries if entry["name"] == name}
    if offered == {operation.imported.partition(".")[0]}:
        return None
    what = "does not have the schema that was imported" if offered else "is no longer offered"
    message = f"The tool {name} of {server} {what}. It cannot run until an admin runs `sayso import-tools`."
    return Refused(Reason(Code.DEFINITION_CHANGED, message))
