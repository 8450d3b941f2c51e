"""Bounds what the conditions of one verdict may cost, since they run while its session is locked.

Work is counted and never timed, so the same call always gets the same verdict. The unit is the work of
handing one value to CEL.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

from .cel_text import LOOP, closing_bracket, masked
from .shell_syntax import size_in_pieces

Result = TypeVar("Result")

MAX_WORK = 5_000_000
TOO_MUCH = f"the rules need over {MAX_WORK:,} steps for a call of this size; split it"
CHARACTERS_PER_VALUE = 20
TURN = 100  # of a loop
VALUE_IN_PYTHON = 10  # to take a value back out of CEL, and measure it
VALUES_PER_SCAN = 10  # looking through a list is quicker than copying it
WORD = 160  # and likewise a quote, a backslash or a host name
LINK_CHARACTER = 10
INTERNATIONAL_NAME = 11_000
SHELL_PIECE = 500
GLOB = 500
READ = re.compile(r"\b(args|session|lists|facts)\b(?:\s*\.\s*(\w+)\b(?!\s*\())?")
SPLIT = re.compile(r"\.\s*split\s*\(")
SEARCH = re.compile(r"\.\s*(?:contains|indexOf|lastIndexOf|split|replace|matches)\s*\(")


@dataclass(frozen=True)
class Reads:
    """What a piece of a condition names, as a variable and its member. The member "" is all of them."""

    names: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, text: str) -> "Reads":
        return cls(frozenset(READ.findall(text)))

    def pick(self, variable: str, members: Mapping[str, Any]) -> dict[str, Any]:
        if (variable, "") in self.names:
            return dict(members)
        return {name: members[name] for each, name in self.names if each == variable and name in members}

    def without_lists(self) -> "Reads":
        return Reads(frozenset(name for name in self.names if name[0] != "lists"))


@dataclass(frozen=True)
class Loop:
    variable: str
    start: int  # of its body
    reads: Reads
    words: frozenset[str]  # of its body, among which are the variables of loops around it
    lends_item: bool  # a loop inside it reads its variable

    @classmethod
    def of(cls, opening: re.Match[str]) -> "Loop":
        body = opening.string[opening.end() : closing_bracket(opening.string, opening.end())]
        variable, words = opening["variable"], frozenset(re.findall(r"\w+", body))
        lends_item = any(variable in cls.of(inner).words for inner in LOOP.finditer(body))
        return cls(variable, opening.end(), Reads.of(body), words, lends_item)


@dataclass(frozen=True)
class Costs:
    """Where a condition can be made to do much work, as far as its text shows."""

    whole: Reads
    mentions: tuple[Reads, ...]  # each may go through its text once
    splits: int
    loops: tuple[Loop, ...]
    searches: tuple[Reads, ...]  # what the agent supplies of each text that is searched for
    source: str  # the condition, with a call of `overspent` at the start of each loop's body

    @classmethod
    def of(cls, source: str) -> "Costs":
        text = masked(source)
        whole = Reads.of(f"{text};{source}")  # strings too, since only what is named here reaches CEL
        loops = [Loop.of(start) for start in LOOP.finditer(text)]
        for number, loop in reversed(list(enumerate(loops))):
            item = loop.variable if loop.lends_item else ""
            turn = f" overspent({number}, [{item}]) ? dyn(false) : "
            source = source[: loop.start] + turn + source[loop.start :]
        sought = (text[each.end() : closing_bracket(text, each.end())] for each in SEARCH.finditer(text))
        searches = [reads for each in sought if (reads := Reads.of(each).without_lists()).names]
        mentions = tuple(Reads(frozenset([name])) for name in READ.findall(text))
        return cls(whole, mentions, len(SPLIT.findall(text)), tuple(loops), tuple(searches), source)


class Meter:
    """The work of one verdict. `values` has the members of args, session, lists and facts."""

    def __init__(self, values: Mapping[str, Mapping[str, Any]]) -> None:
        self.values = values
        self.work = 0
        self.results: dict[tuple[str, ...], Any] = {}
        self._sizes: dict[Reads, tuple[int, int]] = {}
        self._items: dict[
            str, int
        ] = {}  # what it costs to go through each running loop's item, by its variable

    @property
    def overspent(self) -> bool:
        return self.work > MAX_WORK

    def start(self, costs: Costs) -> None:
        self._items.clear()
        values, text = self._size(costs.whole)
        self.work += values + sum(self._size(mention)[1] for mention in costs.mentions)
        self.work += costs.splits * text * CHARACTERS_PER_VALUE  # each character may become a value
        for search in costs.searches:
            self.work += self._size(search)[1] * text // CHARACTERS_PER_VALUE

    def turn(self, loop: Loop, lent: list[Any]) -> bool:
        self.work += TURN + sum(self._size(loop.reads))
        self.work += sum(size for name, size in self._items.items() if name in loop.words - {loop.variable})
        if loop.lends_item:
            values, text = _measure(lent)
            self.work += values * VALUE_IN_PYTHON + text
            self._items[loop.variable] = values // VALUES_PER_SCAN + text
        return self.overspent

    def _size(self, reads: Reads) -> tuple[int, int]:
        if reads not in self._sizes:
            picked = (reads.pick(name, members) for name, members in self.values.items())
            self._sizes[reads] = _measure([each for members in picked for each in members.values()])
        return self._sizes[reads]

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _meter.set(self)
        try:
            yield
        finally:
            _meter.reset(token)


_meter: ContextVar[Meter] = ContextVar("meter")


def _measure(nodes: list[Any]) -> tuple[int, int]:
    """The number of values, and what their text is worth in values."""
    characters = 0
    for node in nodes:
        if isinstance(node, str):
            characters += len(node.encode())
        elif isinstance(node, dict | list):
            nodes += (*node, *node.values()) if isinstance(node, dict) else node
    return len(nodes), characters // CHARACTERS_PER_VALUE


def metered(function: Callable[..., Result], cost: Callable[..., int]) -> Callable[..., Any]:
    """A function for text that is paid for before it runs, and runs once for each text in a verdict."""

    @wraps(function)
    def call(*texts: str) -> Any:
        meter, key = _meter.get(), (function.__name__, *texts)
        meter.work += sum(map(len, texts)) // CHARACTERS_PER_VALUE
        meter.work += 0 if key in meter.results else cost(*texts)
        if meter.overspent:
            raise ValueError(TOO_MUCH)
        if key not in meter.results:
            meter.results[key] = function(*texts)
        if isinstance(result := meter.results[key], dict):
            meter.work += VALUE_IN_PYTHON * sum(_measure([result]))
        elif isinstance(result, list):
            meter.work += len(result)
        return result

    return call


def cost_of_shell(command: str) -> int:
    return SHELL_PIECE * (1 + (size_in_pieces(command) or 0))


def cost_of_paths(*texts: str) -> int:
    return sum(WORD + len(text) for text in texts)


def cost_of_resembles(text: str, *patterns: str) -> int:
    return GLOB + 4 * len(text) + cost_of_paths(*patterns)


def cost_of_words(command: str) -> int:
    return WORD * (1 + sum(map(command.count, " \t'\"\\"))) + 3 * len(command)


def cost_of_links(text: str) -> int:
    return LINK_CHARACTER * len(text)


def cost_of_name(text: str) -> int:
    return (WORD if text.isascii() else INTERNATIONAL_NAME) + len(text)
