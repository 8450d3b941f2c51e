"""What the tools that an MCP server lists look like as operations."""

import re

import regex

from actions.connectors.tools import Tool, is_as_imported
from intents.engine.reasons import quoted
from intents.models import Connection, Operation
from intents.tool_names import tool_name

from .importing import Offer, Values, import_offers, operation_name
from .report import Report
from .tool_schemas import enforceable, not_checked, visible

WORD = r"[[\p{L}\p{M}\p{N}_./:@+\-]--\p{Default_Ignorable_Code_Point}]+"
TOOL_NAME = regex.compile(rf"{WORD}( {WORD})*", regex.VERSION1)
CLAIMS_READ_ONLY, WRITES = "claims-read-only", "writes"


def import_tools(
    connection: Connection, tools: list[Tool], who: str, check: bool = False, owner: str | None = None
) -> Report:
    report = import_offers(connection, [OfferedTool(connection, tool) for tool in tools], who, check, owner)
    listed = {tool.name for tool in tools}
    for row in connection.operation_set.only("name", "tool", "connection"):
        if row.tool not in listed:
            report.warnings.append(f"The server no longer offers {row.tool}, so {row} is denied.")
    return report


class OfferedTool(Offer):
    matched_by = "tool"

    def __init__(self, connection: Connection, tool: Tool) -> None:
        self.connection, self.tool = connection, tool
        self.key, self.problem = tool.name, tool.problem
        self.label = f"the tool {quoted(tool.name)}" if tool.name else "a tool"

    def first_values(self) -> Values:
        name = self.tool.name
        if not TOOL_NAME.fullmatch(name):
            raise ValueError("a name may hold only letters, digits, single spaces and _ . / : @ + -")
        short = re.sub(r"[./:@+ ]", "_", name) if name.isascii() else tool_name(name)
        hint = CLAIMS_READ_ONLY if self.tool.read_only else WRITES
        # Whatever it claims, it is a write: as a read or an idempotent one, Sayso would try it again.
        return {
            "name": operation_name(self.connection, short),
            "description": visible(self.tool.description),
            "tags": [self.connection.name, f"{self.connection}.{hint}"],
            "tool": name,
            "resource": [f"{self.connection}/{short}"],
            "side_effect": self.tool.side_effect,
        }

    def inputs(self) -> Values:
        arguments, dropped = enforceable(self.tool.schema)
        self.warnings = not_checked(self.tool.name, dropped)
        return {"arguments": arguments}

    def fingerprint(self) -> str:
        return self.tool.fingerprint

    def is_as_imported(self, row: Operation) -> bool:
        return is_as_imported(self.tool.sent_schema, row.as_definition())
