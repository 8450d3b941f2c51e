"""What a rule may know beyond the call itself, as plain values, and how a call adds to it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from typing import Any

from .reasons import Code, Denied

Id = str | int
WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")  # so that CEL can spell it after a dot
FIELD = re.compile(r"(\*|[^\s.*\[\]]+)(\.(\*|[^\s.*\[\]]+))*")
MAX_AMOUNT = 10**15  # CEL's doubles hold every whole number below it
MAX_CANDIDATES = 2000
MAX_TRUSTED = 10_000


@dataclass(frozen=True, order=True)
class Total:
    name: str
    seconds: int = 0  # 0: the session's. Otherwise the actor's, over that many seconds


@dataclass(frozen=True)
class Needs:
    """The names that some conditions read. Nothing else is fetched for them."""

    lists: frozenset[str] = frozenset()
    labels: frozenset[str] = frozenset()
    totals: frozenset[Total] = frozenset()
    trusted: frozenset[str] = frozenset()
    facts: frozenset[tuple[str, ...]] = frozenset()  # paths, each from a fact's name down

    @classmethod
    def of(cls, several: Iterable["Needs"]) -> "Needs":
        columns = zip(*(vars(one).values() for one in several), strict=True)
        return cls(*(frozenset().union(*column) for column in columns))


@dataclass(frozen=True)
class Context:
    """A list or a total that a condition reads, and that is not here, is an error."""

    counts: Mapping[str, int] = field(default_factory=dict)  # without this call
    totals: Mapping[Total, Fraction] = field(default_factory=dict)  # without this call
    labels: frozenset[str] = frozenset()
    lists: Mapping[str, list[str]] = field(default_factory=dict)
    trusted: frozenset[tuple[str, Id]] = frozenset()  # (kind, id), at least for the call's `candidates`
    facts: Mapping[str, Any] | None = field(default_factory=dict)  # None until they have been looked up


def check_word(name: object) -> None:
    if not isinstance(name, str) or not WORD.fullmatch(name):
        raise ValueError(
            f"a rule could not spell {name!r}: use up to 64 letters, digits and '_', and no digit first"
        )


def amounts(spends: Mapping[str, str | float], arguments: Mapping[str, Any]) -> dict[str, Fraction]:
    """What a call adds to each total: an argument, or a fixed number. Raises Denied."""
    found = {}
    for total, source in spends.items():
        value = arguments.get(source) if isinstance(source, str) else source
        if not is_amount(value):
            message = f"The argument {source} counts toward a budget. Give a number from 0 to under 10^15."
            raise Denied(Code.INVALID_ARGUMENTS, message)
        found[total] = Fraction(str(value))  # as it is written, so that 0.1 + 0.2 is 0.3
    return found


def is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < MAX_AMOUNT


def candidates(arguments: Any) -> list[Id]:
    """The values in the arguments of which a rule may ask whether they are trusted."""
    return list(islice(dict.fromkeys(_ids(arguments)), MAX_CANDIDATES))


def trusted_ids(trusts: Mapping[str, str | list[str]], result: Any) -> list[tuple[str, Id]]:
    """The strings and integers that stand exactly where an operation says that its result has ids."""
    found = (
        (kind, value)
        for kind, fields in trusts.items()
        for path in ([fields] if isinstance(fields, str) else fields)
        for value in at(path, result)
        if type(value) in (str, int)
    )
    return list(islice(dict.fromkeys(found), MAX_TRUSTED))


def at(path: str, result: Any) -> list[Any]:
    """The values that stand at a path such as `body.*.id`."""
    nodes = [result]
    for step in path.split("."):
        if step == "*":
            nodes = [item for node in nodes if isinstance(node, list) for item in node]
        else:
            nodes = [node[step] for node in nodes if isinstance(node, dict) and step in node]
    return nodes


def _ids(arguments: Any) -> Iterator[Id]:
    nodes = [arguments]
    for node in nodes:  # level by level, so that a long list cannot crowd out the argument beside it
        if isinstance(node, dict | list):
            nodes += node.values() if isinstance(node, dict) else node
        elif type(node) in (str, int):
            yield node
