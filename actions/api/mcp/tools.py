"""How an operation becomes an MCP tool, and how a call of the tool becomes an envelope."""

from typing import Any

from actions.api.replies import OperationReply, session_reply
from intents import catalog
from intents.engine.definitions import Definition
from intents.engine.reasons import Denied
from intents.models import Session
from intents.models.operations import defined_operations
from intents.problems import Problem
from intents.tool_names import HASHED, tool_name


def listing(session: Session) -> list[dict[str, Any]]:
    return [_tool(each) for each in session_reply(session)["operations"] if each["runner"] == "sayso"]


def _tool(operation: OperationReply) -> dict[str, Any]:
    """Its schema has the arguments, and the fields of the envelope that a model must fill."""
    fields, schema = {}, operation["arguments"]
    if repositories := ", ".join(operation["repositories"]):
        fields["resource"] = f"<repository>/<path>. The repositories are: {repositories}."
    if operation["revisioned"]:
        fields["baseRevision"] = "The exact revision that you read and that this change is based on."
    properties = {name: {"type": "string", "description": text} for name, text in fields.items()}
    return {
        "name": operation["toolName"],
        "description": operation["description"] or operation["sideEffect"] or operation["name"],
        "inputSchema": {
            **schema,
            "type": "object",
            "properties": {**properties, **schema.get("properties", {})},
            "required": list(dict.fromkeys([*schema.get("required", []), *fields])),
        },
        "annotations": {"readOnlyHint": operation["effect"] == "read"},
    }


def envelope(session: Session, name: str, given: dict[str, Any]) -> dict[str, Any]:
    """Without its `actionId`."""
    definition = _definition(name)
    if definition is None:  # submitted all the same, so that the attempt is on record
        return {"operation": name, "arguments": given}
    operation = definition.operation
    if definition.connection is None and operation.name in (
        each.operation.name for each in catalog.usable(session)
    ):
        raise Problem(400, "caller_runs_it", f"{name} has no connection, so there is nothing here to run it.")
    needed = {"resource": definition.builtin, "baseRevision": operation.needs_base_revision}
    fields = {field: given[field] for field in needed if needed[field] and field in given}
    own = operation.arguments.get("properties", {})
    arguments = {key: value for key, value in given.items() if key in own or key not in fields}
    return {"operation": operation.name, "arguments": arguments, **fields}


def _definition(name: str) -> Definition | None:
    """`name` is the operation's own, or the one that it is listed under."""
    try:
        return catalog.definition_of(name, None)
    except Denied:
        names = [each.name for each in defined_operations()] if HASHED.fullmatch(name) else ()
        return next((_definition(each) for each in names if each != name == tool_name(each)), None)
