"""CEL expressions that give a value, for fixed arguments and for the arguments of a look-up."""

import json
from functools import lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from .condition_work import TOO_MUCH, Costs, Meter
from .conditions import (
    OBJECT,
    OVERSPENT,
    ConditionError,
    compile_in,
    evaluate,
    fact_paths,
    loop_meter,
    with_metered_loops,
)
from .functions import FUNCTIONS, STRING

SESSION_FIELDS = ("id", "agent", "intent", "params")
ENVIRONMENT = cel.NewEnv(
    variables={"actor": STRING, "session": OBJECT, "args": OBJECT, "facts": OBJECT},
    extensions=[ext_strings.ExtStrings(), FUNCTIONS],
    functions=[OVERSPENT],
)


class Value:
    """A CEL expression that gives a JSON value."""

    def __init__(self, source: str) -> None:
        try:
            program = compile_in(ENVIRONMENT, source)
        except ValueError as error:
            hint = " (put constant text in quotes of its own, as in \"'main'\")" * source.isidentifier()
            raise ValueError(f"{error}{hint}") from None
        self.costs, self.fact_paths = Costs.of(source), fact_paths(source)
        self._program = with_metered_loops(program, ENVIRONMENT, self.costs)
        for variable, member in self.costs.whole.names:
            if variable == "session" and member in ("counts", "totals", "labels"):
                raise ValueError(f"it can read only these of the session: {', '.join(SESSION_FIELDS)}")

    def reads(self, variable: str) -> set[str]:
        """The members that it names. The empty name stands for all of them."""
        return {member for each, member in self.costs.whole.names if each == variable}

    def of(self, actor: str, meter: Meter) -> Any:
        """`meter` holds `args`, `session` and `facts`."""
        meter.start(self.costs)
        given = {name: self.costs.whole.pick(name, members) for name, members in meter.values.items()}
        with meter.running():
            answer = evaluate(self._program, {**given, "actor": actor}, loop_meter(self.costs, meter))
        if meter.overspent:
            raise ConditionError(TOO_MUCH)
        try:
            return json.loads(json.dumps(answer.plain_value(), allow_nan=False))
        except (TypeError, ValueError):
            raise ConditionError("it is not a JSON value") from None


@lru_cache(maxsize=1024)
def compiled(source: str) -> Value:
    return Value(source)


def sources_of(given: object, example: str) -> dict[str, str]:
    """Checks a map from names to CEL. A number or a boolean is taken for the CEL that spells it."""
    if not isinstance(given, dict):
        raise ValueError(f"it must map arguments to CEL, as in {example}")
    sources = {name: each if isinstance(each, str) else json.dumps(each) for name, each in given.items()}
    for name, source in sources.items():
        try:
            compiled(source)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return sources
