"""An operation's `fixed` arguments, which Sayso works out and the agent neither chooses nor sees."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from .condition_work import TOO_MUCH, Costs, Meter
from .conditions import OBJECT, OVERSPENT, TURN, ConditionError
from .definitions import OperationDefinition
from .functions import FUNCTIONS, STRING
from .mistakes import NEARLY_THE_SAME, near_name
from .reasons import Code, Denied
from .subschemas import Schema, branches, members, rewritten

SESSION_FIELDS = ("id", "agent", "intent", "params")
ENVIRONMENT = cel.NewEnv(
    variables={"actor": STRING, "session": OBJECT, "args": OBJECT},
    extensions=[ext_strings.ExtStrings(), FUNCTIONS],
    functions=[OVERSPENT],
)


class Value:
    """A CEL expression that gives a JSON value."""

    def __init__(self, source: str) -> None:
        try:
            self._program = ENVIRONMENT.compile(source)  # as it was written, so that an error quotes that
        except RuntimeError as error:
            hint = " (put constant text in quotes of its own, as in \"'main'\")" * source.isidentifier()
            raise ValueError(str(error).removeprefix("INVALID_ARGUMENT: ") + hint) from None
        self.costs = Costs.of(source)
        if self.costs.loops:
            with suppress(RuntimeError):  # it is nested to CEL's limit already
                self._program = ENVIRONMENT.compile(self.costs.source)

    def of(self, actor: str, meter: Meter) -> Any:
        """`meter` holds `args` and `session`."""

        def overspent(loop: int, lent: list[Any]) -> bool:
            return meter.turn(self.costs.loops[loop], lent)

        meter.start(self.costs)
        given = {name: self.costs.whole.pick(name, members) for name, members in meter.values.items()}
        functions = [cel.Function("overspent", TURN, False, overspent, cel.Type.BOOL)]
        try:
            with meter.running():
                answer = self._program.eval(data={**given, "actor": actor}, functions=functions)
        except RuntimeError as error:
            raise ConditionError(str(error)) from None
        if meter.overspent:
            raise ConditionError(TOO_MUCH)
        if answer.type() == cel.Type.ERROR:
            raise ConditionError(answer.value())
        try:
            return json.loads(json.dumps(answer.plain_value(), allow_nan=False))
        except (TypeError, ValueError):
            raise ConditionError("it is not a JSON value") from None


@lru_cache(maxsize=1024)
def compiled(source: str) -> Value:
    return Value(source)


def filled_in(
    operation: OperationDefinition, arguments: dict[str, Any], actor: str, session: Mapping[str, Any]
) -> dict[str, Any]:
    """The agent's arguments and the fixed ones. May raise Denied."""
    for name in sorted(operation.fixed.keys() & arguments.keys()):
        raise Denied(Code.INVALID_ARGUMENTS, f"Sayso sets the argument {name} itself. Leave it out.")
    meter, values = Meter({"args": arguments, "session": session}), {}
    for name, source in operation.fixed.items():
        try:
            values[name] = compiled(source).of(actor, meter)
        except ConditionError as error:
            message = f"The fixed argument {name} of {operation.name} cannot be worked out: {error}."
            raise Denied(Code.CONDITION_ERROR, message) from None
    return arguments | values


def chosen(operation: OperationDefinition, arguments: dict[str, Any]) -> dict[str, Any]:
    """Of an action's arguments, those that the agent gave."""
    return {name: value for name, value in arguments.items() if name not in operation.fixed}


def may_hold_agents_text(operation: OperationDefinition) -> bool:
    read = {name for source in operation.fixed.values() for name in compiled(source).costs.whole.names}
    return bool(read - {("session", "id"), ("session", "agent"), ("session", "intent")})


def agents_schema(operation: OperationDefinition) -> Schema:
    """The operation's schema without the fixed arguments."""

    def leave_out(every: list[Schema]) -> None:
        for branch in branches(every[0]):
            for name in operation.fixed:
                members(branch, "properties").pop(name, None)
            if isinstance(branch.get("required"), list):
                branch["required"] = [name for name in branch["required"] if name not in operation.fixed]

    return rewritten(operation.arguments, leave_out) if operation.fixed else operation.arguments


def declared(fixed: object, schema: Schema, imported: bool) -> tuple[dict[str, str], Schema]:
    """Checks `fixed` as it was written. Gives it as CEL, and the schema with each of its arguments."""
    if not isinstance(fixed, dict):
        raise ValueError("it must map arguments to CEL, as in {sender: actor}")
    names = {name for branch in branches(schema) for name in members(branch, "properties")}
    sources = {name: each if isinstance(each, str) else json.dumps(each) for name, each in fixed.items()}
    for name, source in sources.items():
        near = name not in names and near_name(name, names - sources.keys(), NEARLY_THE_SAME)
        if near or (imported and name not in names):
            hint = f". Did you mean {near}? If not, declare {name} under `arguments`" if near else ""
            raise ValueError(f"{name} is not one of the arguments{hint}")
        try:
            fault = next(_unreadable(compiled(source), sources), "")
        except ValueError as error:
            fault = str(error)
        if fault:
            raise ValueError(f"{name}: {fault}")
    if missing := sources.keys() - names:
        schema = {**schema, "properties": members(schema, "properties") | {n: {} for n in sorted(missing)}}
    return sources, schema


def _unreadable(value: Value, fixed: Mapping[str, str]) -> Iterator[str]:
    for variable, member in sorted(value.costs.whole.names):
        if variable == "args" and member in fixed:
            yield f"args.{member} is fixed too, and `args` holds only what the agent sent"
        if variable == "session" and member in ("counts", "totals", "labels"):
            yield f"it can read only these of the session: {', '.join(SESSION_FIELDS)}"
