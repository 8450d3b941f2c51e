"""CEL conditions. One that does not give true or false is an error, and never a guess."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from .cel_text import STRING_OR_COMMENT, masked
from .condition_work import TOO_MUCH, Costs, Meter
from .context import Context, Id, Needs, Total
from .functions import FUNCTIONS, STRING, STRINGS

OBJECT = cel.Type.Map(STRING, cel.Type.DYN)
CALL = {"operation": STRING, "resource": STRING, "args": OBJECT, "actor": STRING, "session": OBJECT}
FACT_PATH = re.compile(r"(?<![\w.])facts\b((?:\s*\.\s*\w+\b(?!\s*\())*)")
TRUSTED = [[STRING, STRING], [STRING, cel.Type.INT]]
TURN = [cel.Type.INT, cel.Type.List(cel.Type.DYN)]  # the number of a loop, and its item if it lends it
OVERSPENT = cel.FunctionDecl("overspent", [cel.Overload("overspent", cel.Type.BOOL, TURN)])

COUNTED = re.compile(r"""counts\s*\.\s*(\w+)|counts\s*\[\s*["']([\w.-]+)""")
# Each name from the context is a CEL variable of its own. So what a condition reads is known before it
# runs, and `has(lists.typo)` cannot be quietly false. Strings and comments are matched only to skip them.
MENTION = re.compile(
    r"""\btrusted\s*\(\s*(?:["'](?P<kind>\w+)["']\s*,)?(?P<trusted>)"""
    r"""|(?P<has>\bhas\s*\(\s*)?(?<![\w.])"""
    r"""(?P<name>(?:lists|session\.labels|session\.totals|actor\.totals)\b(?:\.\w+\b(?!\s*\())*)"""
    f"|{STRING_OR_COMMENT}"
)
UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
SPELLINGS = "lists.NAME, session.labels.NAME, session.totals.NAME or actor.totals.NAME.last_24h"


class ConditionError(Exception):
    pass


def compile_in(environment: Any, source: str) -> Any:
    try:
        return environment.compile(source)
    except RuntimeError as error:
        raise ValueError(str(error).removeprefix("INVALID_ARGUMENT: ")) from None


def with_metered_loops(program: Any, environment: Any, costs: Costs) -> Any:
    """`program` was compiled as it was written, so that an error quotes that."""
    if costs.loops:
        with suppress(RuntimeError):  # it is nested to CEL's limit already, which leaves only CEL's bound
            return environment.compile(costs.source)
    return program


def loop_meter(costs: Costs, meter: Meter) -> list[Any]:
    """The function that a metered loop calls on each turn, if there is such a loop."""

    def overspent(loop: int, lent: list[Any]) -> bool:
        return meter.turn(costs.loops[loop], lent)

    return [cel.Function("overspent", TURN, False, overspent, cel.Type.BOOL)] if costs.loops else []


def evaluate(program: Any, variables: Mapping[str, Any], functions: list[Any]) -> Any:
    try:
        answer = program.eval(data=variables, functions=functions)
    except RuntimeError as error:
        raise ConditionError(str(error)) from None
    if answer.type() == cel.Type.ERROR:  # an error comes back as a value, and a truthy one
        raise ConditionError(answer.value().removeprefix("OUT_OF_RANGE: "))
    return answer


class Expression:
    def __init__(self, source: str, environment: Any) -> None:
        self.source = source
        self._program = compile_in(environment, source)
        if self._program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise ValueError(f"{source!r} does not give true or false")

    def holds(self, variables: Mapping[str, Any], functions: list[Any] | None = None) -> bool:
        answer = evaluate(self._program, variables, functions or [])
        if answer.type() != cel.Type.BOOL:
            raise ConditionError("it is not true or false")
        return bool(answer.value())


class Condition(Expression):
    """A rule's `when`."""

    def __init__(self, source: str) -> None:
        # A CEL map has no default, so each of these is given a zero.
        self.counted = {name for names in COUNTED.findall(source) for name in names if name}
        self._lists: dict[str, str] = {}
        self._labels: dict[str, str] = {}
        self._totals: dict[str, Total] = {}
        kinds = set()
        for mention in MENTION.finditer(source):
            if mention["name"]:
                self._note(mention["name"], bool(mention["has"]))
            elif mention["kind"]:
                kinds.add(mention["kind"])
            elif mention["trusted"] is not None:
                raise ValueError("trusted() takes a name in quotes first, as in trusted('files', args.id)")
        self.needs = Needs(
            lists=frozenset(self._lists.values()),
            labels=frozenset(self._labels.values()),
            totals=frozenset(self._totals.values()),
            trusted=frozenset(kinds),
            facts=fact_paths(source),
        )
        environment = _rules(tuple(self._lists), tuple(self._labels), tuple(self._totals))
        super().__init__(source, environment)
        self._costs = Costs.of(source)
        self._program = with_metered_loops(self._program, environment, self._costs)

    def rests_on_facts(self, arguments_from_facts: Collection[str]) -> bool:
        read = {name for variable, name in self._costs.whole.names if variable == "args"}
        return bool(self.needs.facts or (arguments_from_facts and read & {"", *arguments_from_facts}))

    def _note(self, name: str, tested: bool) -> None:
        if tested:
            raise ValueError(f"{name} is always there, so leave has() out")
        match name.split("."):
            case ["lists", word]:
                self._lists[name] = word
            case ["session", "labels", word]:
                self._labels[name] = word
            case ["session", "totals", word]:
                self._totals[name] = Total(word)
            case ["actor", "totals", word, window]:
                if not (span := re.fullmatch("last_([1-9][0-9]{0,3})([smhd])", window)):
                    raise ValueError(
                        f"{window} is no window: write one such as last_30m, last_24h or last_7d"
                    )
                self._totals[name] = Total(word, int(span[1]) * UNITS[span[2]])
            case _:
                raise ValueError(f"{name} cannot be read like that: write {SPELLINGS}")

    def holds_for(
        self,
        call: Mapping[str, Any],
        context: Context,
        spends: Mapping[str, Fraction],
        trusted: Callable[[str, Id], bool],
        meter: Meter,
    ) -> bool:
        """`call` has a value for each of CALL."""
        meter.start(self._costs)
        if meter.overspent:
            raise ConditionError(TOO_MUCH)
        counts = dict.fromkeys((call["operation"], *self.counted), 0) | dict(context.counts)
        pick = self._costs.whole.pick  # CEL copies all that it is given
        session = {**pick("session", call["session"]), "counts": counts}
        variables = {**call, "args": pick("args", call["args"]), "session": session}
        variables["facts"] = pick("facts", context.facts or {})
        for name, label in self._labels.items():
            variables[name] = label in context.labels
        for name, key in self._lists.items():
            if key in context.lists:
                variables[name] = context.lists[key]
        for name, total in self._totals.items():
            if total in context.totals:
                variables[name] = float(context.totals[total] + spends.get(total.name, 0))
        with meter.running():
            answer = self.holds(variables, self._functions(trusted, meter))
        if meter.overspent:  # a loop was cut short, so its answer means nothing
            raise ConditionError(TOO_MUCH)
        return answer

    def _functions(self, trusted: Callable[[str, Id], bool], meter: Meter) -> list[Any]:
        overloads = TRUSTED if self.needs.trusted else []
        functions = [cel.Function("trusted", types, False, trusted, cel.Type.BOOL) for types in overloads]
        return functions + loop_meter(self._costs, meter)


def fact_paths(source: str) -> frozenset[tuple[str, ...]]:
    """What it reads of `facts`, as far as it is spelt out with dots. The empty path is all of them."""
    return frozenset(tuple(re.findall(r"\w+", steps)) for steps in FACT_PATH.findall(masked(source)))


@lru_cache(maxsize=256)
def _rules(lists: tuple[str, ...], labels: tuple[str, ...], totals: tuple[str, ...]) -> Any:
    variables = (
        CALL | {"facts": OBJECT} | dict.fromkeys(lists, STRINGS) | dict.fromkeys(labels, cel.Type.BOOL)
    )
    overloads = [cel.Overload(f"trusted_{n}", cel.Type.BOOL, types) for n, types in enumerate(TRUSTED)]
    return cel.NewEnv(
        variables=variables | dict.fromkeys(totals, cel.Type.DYN),  # to compare with 500 as with 500.0
        extensions=[ext_strings.ExtStrings(), FUNCTIONS],
        functions=[cel.FunctionDecl("trusted", overloads), OVERSPENT],
    )


@lru_cache(maxsize=256)
def reply_condition(source: str) -> Expression:
    """An operation's `succeeded_when`."""
    variables = {"status": cel.Type.INT, "body": cel.Type.DYN}
    return Expression(source, cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()]))
