"""Writes the tools that a server lists down as operations. What the server says never widens what may run."""

import re
from collections import Counter
from typing import Any

import regex
from django.core.exceptions import ValidationError
from django.db import transaction

from actions.connectors.tools import Tool, fingerprint, is_as_imported, order_free_fingerprint
from intents import entries
from intents.engine.policy import NAME, TAG
from intents.engine.reasons import quoted
from intents.models import Connection, Operation, Policy
from intents.models.fields import Named
from intents.tool_names import tool_name

from .apply import Report
from .tool_schemas import enforceable, visible

WORD = r"[[\p{L}\p{M}\p{N}_./:@+\-]--\p{Default_Ignorable_Code_Point}]+"
TOOL_NAME = regex.compile(rf"{WORD}( {WORD})*", regex.VERSION1)
CLAIMS_READ_ONLY, WRITES = "claims-read-only", "writes"


@transaction.atomic
def import_tools(connection: Connection, tools: list[Tool], who: str, check: bool = False) -> Report:
    report = Report()
    known = list(Operation.objects.filter(connection=connection).select_for_update())
    listed = Counter(tool.name for tool in tools)
    for tool in tools:
        try:
            if tool.problem:
                raise ValueError(tool.problem)
            if listed[tool.name] > 1:
                raise ValueError("the server lists it more than once")
            rows = [row for row in known if row.tool == tool.name]
            for row in rows:
                _refresh(row, tool, who, report)
            if not rows:
                _create(connection, tool, not known, who, report)
        except (ValueError, ValidationError) as error:
            cause = " ".join(error.messages) if isinstance(error, ValidationError) else str(error)
            which = f"the tool {quoted(tool.name)}" if tool.name else "a tool"
            report.warnings.append(f"Skipped {which}: {visible(cause)[:300]}")
    for row in known:
        if row.tool not in listed:
            report.warnings.append(f"The server no longer offers {row.tool}, so {row} is denied.")
    if report.changes and not known:
        _starter_intent(connection, who, report)
    transaction.set_rollback(check)
    return report


def _create(connection: Connection, tool: Tool, first: bool, who: str, report: Report) -> None:
    name, short = _names(connection, tool)
    if Operation.objects.filter(name=name).exists():
        raise ValueError(f"there is already an operation named {name}")
    hint = CLAIMS_READ_ONLY if tool.read_only else WRITES
    arguments, dropped = enforceable(tool.schema)
    # Whatever it claims, it is a write: as a read or an idempotent one, Sayso would try it again.
    row = Operation(
        name=name,
        description=visible(tool.description),
        # A later tool would otherwise walk into every intent and permission that names a tag.
        tags=[connection.name, f"{connection}.{hint}"] if first else [],
        connection=connection,
        tool=tool.name,
        imported=f"{tool.fingerprint}.{fingerprint(arguments)}",
        resource=[f"{connection}/{short}"],
        side_effect=tool.side_effect,
        arguments=arguments,
    )
    _save(row, who)
    _warn_of_patterns(tool, dropped, report)
    report.changes.append(f"created operation {row} ({', '.join(row.tags) or 'no tags'})")
    if not first:
        report.warnings.append(f"{row} is new. No rule on a tag covers it until you give it that tag.")


def _names(connection: Connection, tool: Tool) -> tuple[str, str]:
    """The operation's name, and the last segment of its resource."""
    if not TOOL_NAME.fullmatch(tool.name):
        raise ValueError("a name may hold only letters, digits, single spaces and _ . / : @ + -")
    short = re.sub(r"[./:@+ ]", "_", tool.name) if tool.name.isascii() else tool_name(tool.name)
    # The prefix keeps a server from picking a name that an intent allows.
    name = f"{connection.name.replace('.', '_')}_{short}"
    return name if NAME.fullmatch(name) else tool_name(name), short


def _refresh(row: Operation, tool: Tool, who: str, report: Report) -> None:
    """Only the schema follows the server, and only where nobody has edited it."""
    before, written = row.arguments, row.imported.partition(".")[2]
    same_upstream = is_as_imported(tool.sent_schema, row.as_definition())
    if same_upstream and fingerprint(before) != written:
        return
    # Even from the same schema, an earlier release may have made arguments that refuse valid calls.
    arguments, dropped = enforceable(tool.schema)
    same_arguments = order_free_fingerprint(before) == order_free_fingerprint(arguments)
    if same_upstream and same_arguments:
        return
    edited = bool(before) and fingerprint(before) != written and not same_arguments
    row.arguments = before if edited else arguments
    row.imported = f"{tool.fingerprint}.{fingerprint(arguments)}"
    _save(row, who)
    _warn_of_patterns(tool, dropped, report)
    report.changes.append(f"updated operation {row} ({_difference(before, arguments)})")
    if edited:
        report.warnings.append(
            f"The arguments of {row} were edited, and are kept. Check that they still fit."
        )


def _warn_of_patterns(tool: Tool, dropped: list[str], report: Report) -> None:
    for pattern in dropped:
        report.warnings.append(f"{quoted(tool.name)}: Sayso will not check {quoted(pattern)}: it is not RE2.")


def _difference(before: dict[str, Any], after: dict[str, Any]) -> str:
    old, new = before.get("properties", {}), after.get("properties", {})
    words = [
        f"{'new' if name not in old else 'changed' if name in new else 'dropped'} argument {quoted(name)}"
        for name in sorted({*old, *new})
        if old.get(name) != new.get(name)
    ]
    return ", ".join(words) or "its schema has changed"


def _starter_intent(connection: Connection, who: str, report: Report) -> None:
    name = f"{connection}-tools"
    if Policy.objects.filter(name=name).exists():
        return
    tags = {tag for row in Operation.objects.filter(connection=connection) for tag in row.tags}
    intent = Policy(
        name=name,
        type=Policy.Type.INTENT,
        description=f"Use the tools of {connection}",
        verdicts={TAG + tag: "ASK" for tag in sorted(tags - {connection.name})},
    )
    _save(intent, who)
    report.changes.append(f"created intent {intent}, which asks about every call")


def _save(row: Named, who: str) -> None:
    row.full_clean(exclude=["current"])
    row.save()
    entries.saved(row, who)
