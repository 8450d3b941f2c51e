"""An operation's `fixed` arguments, which Sayso works out and the agent neither chooses nor sees."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from .condition_work import Meter
from .conditions import ConditionError
from .definitions import OperationDefinition
from .mistakes import NEARLY_THE_SAME, near_name
from .reasons import Code, Denied, quoted
from .subschemas import Schema, branches, members, rewritten
from .values import compiled, sources_of


def filled_in(
    operation: OperationDefinition,
    arguments: dict[str, Any],
    actor: str,
    session: Mapping[str, Any],
    facts: Mapping[str, Any] | None,
) -> dict[str, Any]:
    """The agent's arguments and the fixed ones. Without `facts`, those that need them are left out."""
    by_folded_name = {name.casefold(): name for name in operation.fixed}  # many targets ignore a key's case
    for given in arguments:
        if name := by_folded_name.get(given.casefold()):
            what = "it" if given == name else quoted(given)
            raise Denied(Code.INVALID_ARGUMENTS, f"Sayso sets the argument {name} itself. Leave {what} out.")
    meter, values = Meter({"args": arguments, "session": session, "facts": facts or {}}), {}
    for name, source in operation.fixed.items():
        try:
            if facts is not None or not compiled(source).fact_paths:
                values[name] = compiled(source).of(actor, meter)
        except ConditionError as error:
            message = f"The fixed argument {name} of {operation.name} cannot be worked out: {error}."
            raise Denied(Code.CONDITION_ERROR, message) from None
    return arguments | values


def from_facts(operation: OperationDefinition) -> frozenset[str]:
    return frozenset(name for name, source in operation.fixed.items() if compiled(source).fact_paths)


def chosen(operation: OperationDefinition, arguments: dict[str, Any]) -> dict[str, Any]:
    """Of an action's arguments, those that the agent gave."""
    return {name: value for name, value in arguments.items() if name not in operation.fixed}


def may_hold_agents_text(operation: OperationDefinition) -> bool:
    values = map(compiled, operation.fixed.values())
    return any(each.reads("args") or each.reads("session") & {"", "params"} for each in values)


def namesakes(operation: OperationDefinition) -> Iterator[str]:
    """A warning for each of the agent's arguments that a target could take for a fixed one."""

    def sent_as(name: str) -> str:
        place = operation.send.get(name)
        return str(place.get("name", name) if isinstance(place, dict) else name).casefold()

    by_name = {name.casefold(): name for name in operation.fixed}
    by_sent_name = {sent_as(name): name for name in operation.fixed}
    names = {name for branch in branches(operation.arguments) for name in members(branch, "properties")}
    for other in sorted((names | operation.send.keys()) - operation.fixed.keys()):
        if name := by_name.get(other.casefold()):
            yield f"{other} differs from {name} only in case, so a call that gives it is denied"
        elif name := by_sent_name.get(sent_as(other)):
            yield f"the agent still chooses {other}, which is sent under the same name as {name}. Fix it too"


def agents_schema(operation: OperationDefinition) -> Schema:
    return schema_without(operation.fixed, operation.arguments)


def schema_without(names: Collection[str], schema: Schema) -> Schema:
    def leave_out(every: list[Schema]) -> None:
        for branch in branches(every[0]):
            for name in names:
                members(branch, "properties").pop(name, None)
            if isinstance(branch.get("required"), list):
                branch["required"] = [name for name in branch["required"] if name not in names]

    return rewritten(schema, leave_out) if names else schema


def declared(fixed: object, schema: Schema, imported: bool) -> tuple[dict[str, str], Schema]:
    """Checks `fixed` as it was written. Gives it as CEL, and the schema with each of its arguments."""
    sources = sources_of(fixed, "{sender: actor}")
    names = {name for branch in branches(schema) for name in members(branch, "properties")}
    for name, source in sources.items():
        near = name not in names and near_name(name, names - sources.keys(), NEARLY_THE_SAME)
        if near or (imported and name not in names):
            hint = f". Did you mean {near}? If not, declare {name} under `arguments`" if near else ""
            raise ValueError(f"{name} is not one of the arguments{hint}")
        for other in sorted(compiled(source).reads("args") & sources.keys()):
            raise ValueError(f"{name}: args.{other} is fixed too, and `args` holds only what the agent sent")
    if missing := sources.keys() - names:
        schema = {**schema, "properties": members(schema, "properties") | {n: {} for n in sorted(missing)}}
    return sources, schema
