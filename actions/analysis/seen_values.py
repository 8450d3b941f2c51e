"""A summary of the arguments of one tool's calls, and the schema that all of them fit.

Its size is bounded whatever the agent sent: what does not fit is left open, and never guessed.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

ENOUGH = 10  # calls, before their absence of something says anything
RARE = 2  # this many times, or fewer
RARE_SHARE = 0.01
FEW_VALUES = 5
MAX_TEXTS = 30  # that are counted in one place, so that a few odd ones do not crowd out the usual ones
NEARLY_ALL = 0.9
MAX_VALUE_LENGTH = 40
MAX_ARGUMENTS = 50
MAX_NESTED = 50  # described members and lists below the arguments
MAX_DEPTH = 4
MAX_MEMBERS = 20  # a nested object with more is a map, whose keys are data
MAX_PER_CALL = 20_000  # nested values. Checking more could exceed `validation_work.MAX_STEPS`
OUTLIER_FACTOR = 10
NOT_KEPT = "not kept"

# Whole numbers are numbers too: an amount that was 12 today may be 12.5 tomorrow.
TYPES = {
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}
# `schemas.check` takes the two keywords for keywords wherever they stand, as it does names with a `$`.
DECLARABLE = re.compile(r"(?!(?:pattern|unevaluated)Properties\Z)[\w.-]{1,64}")
SECRET_NAME = re.compile(
    r"pass|pwd|secret|token|auth(?!or(?!i))|credential|cookie|signature|key|iban|ssn|cv[cv]|otp"
    r"|card|(?<![a-z])pin(?![a-z])",
    re.IGNORECASE,
)
SECRET_VALUE = re.compile(
    r"(?=[a-z0-9]*[0-9])[a-z0-9]{12}|[a-z]{24}|(?:[0-9][ -]?){12}|://[^/]*@"
    r"|(?:pass|pwd|secret|token|key)\w*\W?[=:]|bearer ",
    re.IGNORECASE,
)
SECRET_NUMBERS = range(10**13, 10**19)  # as long as a card's number, and longer than a time in milliseconds


def is_rare(count: int, among: int) -> bool:
    return count <= RARE or count < RARE_SHARE * among


@dataclass(slots=True)
class SeenValues:
    """All that stood in one place: an argument, a member of one, or the elements of a list."""

    secret: bool = False  # by its name, so no value of it is kept
    few: int = FEW_VALUES
    types: Counter[str] = field(default_factory=Counter)
    texts: Counter[str | bool] = field(default_factory=Counter)  # the first ones that may be shown
    long_numbers: int = 0  # which may be secrets, and are only counted
    lowest: list[float] = field(default_factory=list)  # both start from the extreme
    highest: list[float] = field(default_factory=list)
    last_action: dict[str, int] = field(default_factory=dict)  # with each type, and with a value NOT_KEPT
    members: dict[str, "SeenValues"] = field(default_factory=dict)
    undeclared: int = 0  # objects that had a key which is not among the members
    elements: "SeenValues | None" = None

    @property
    def count(self) -> int:
        return self.types.total()

    def note(self, value: Any, action: int) -> None:
        self.types[kind := TYPES[type(value)]] += 1
        self.last_action[kind] = action
        if self.secret:
            return
        if type(value) is int and abs(value) in SECRET_NUMBERS:
            self.long_numbers += 1
            self.last_action[NOT_KEPT] = action
        elif kind == "number":
            self.lowest = sorted([*self.lowest, value])[: RARE + 1]
            self.highest = sorted([*self.highest, value], reverse=True)[: RARE + 1]
        elif kind in ("string", "boolean"):
            if value in self.texts or (len(self.texts) < MAX_TEXTS and _may_be_shown(value)):
                self.texts[value] += 1
            else:
                self.last_action[NOT_KEPT] = action

    @property
    def usual_types(self) -> set[str]:
        return {kind for kind, count in self.types.items() if not is_rare(count, self.count)}

    @property
    def rare_types(self) -> list[str]:
        """Null only stands for an argument that was left out."""
        return sorted(self.types.keys() - self.usual_types - {"null"})

    @property
    def few_values(self) -> list[tuple[str | bool, int]]:
        """The commonest first. Values that seldom repeat are somebody's data, and not a choice."""
        commonest = self.texts.most_common(self.few)
        covered = sum(count for _, count in commonest)
        return commonest if covered >= max(2 * len(commonest), NEARLY_ALL * self._text_count) else []

    @property
    def _text_count(self) -> int:
        return self.types["string"] + self.types["boolean"]

    @property
    def has_range(self) -> bool:
        return bool(self.highest) and 1 - self.long_numbers / self.types["number"] >= NEARLY_ALL

    @property
    def exceptions(self) -> int:
        """How often it had a value that its few values, or its range, leave out."""
        texts = self._text_count - sum(count for _, count in self.few_values) if self.few_values else 0
        return texts + self.long_numbers * self.has_range

    @property
    def has_rare_exceptions(self) -> bool:
        return bool(self.exceptions) and is_rare(self.exceptions, self.count)

    @property
    def outliers(self) -> list[float]:
        """Rare numbers far outside the others, or below zero where no other is."""
        if self.types["number"] < ENOUGH or not self.has_range:
            return []
        low, high = self.lowest[-1], self.highest[-1]
        far = OUTLIER_FACTOR * max(abs(low), abs(high))
        return sorted({each for each in self.lowest + self.highest if abs(each) > far or each < 0 <= low})

    @property
    def usual_range(self) -> tuple[float, float]:
        usual = [each for each in self.lowest + self.highest if each not in self.outliers]
        return min(usual), max(usual)

    @property
    def fields(self) -> dict[str, "SeenValues"]:
        """The members of a nested object."""
        return dict(sorted(self.members.items())) if len(self.members) <= MAX_MEMBERS else {}

    def schema(self, nested: bool) -> dict[str, Any]:
        types = sorted(self.types)
        if types == ["null"]:  # an optional argument that was never given, and may be of any type
            return {}
        schema: dict[str, Any] = {"type": types if types[1:] else types[0]}
        if nested and self.fields:
            schema["properties"] = {name: each.schema(nested) for name, each in self.fields.items()}
        if nested and self.elements:
            schema["items"] = self.elements.schema(nested)
        return schema


def _may_be_shown(value: str | bool) -> bool:
    return isinstance(value, bool) or (len(value) <= MAX_VALUE_LENGTH and not SECRET_VALUE.search(value))


class SeenArguments:
    def __init__(self) -> None:
        self.root = SeenValues()
        self.nested = True  # False once a call was too large to describe below its arguments
        self._room = MAX_NESTED  # never given back, so each place has seen every value that stood there
        self._visited = self._action = 0  # of the call that is being added

    @property
    def calls(self) -> int:
        return self.root.count

    def add(self, arguments: dict[str, Any], action: int) -> None:
        self._visited, self._action = 0, action
        self._add(self.root, arguments, 0)

    def _add(self, place: SeenValues, value: Any, depth: int) -> None:
        place.note(value, self._action)
        if depth and isinstance(value, dict | list):
            self._visited += len(value)
            self.nested &= self._visited <= MAX_PER_CALL
            if not self.nested or depth == MAX_DEPTH:
                return
        if isinstance(value, dict):
            self._add_members(place, value, depth + 1)
        elif isinstance(value, list) and value:
            if not place.elements and self._take_room(place):
                place.elements = SeenValues(place.secret)
            if place.elements:
                for element in value:
                    self._add(place.elements, element, depth + 1)

    def _add_members(self, place: SeenValues, members: dict[str, Any], depth: int) -> None:
        for name, value in members.items():
            if name not in place.members and self._may_declare(name, place) and self._take_room(place):
                place.members[name] = SeenValues(place.secret or bool(SECRET_NAME.search(name)))
            if name in place.members:
                self._add(place.members[name], value, depth)
        place.undeclared += not members.keys() <= place.members.keys()

    def _may_declare(self, name: str, parent: SeenValues) -> bool:
        """A nested key may be data, and leaving it out costs nothing: nested objects are open."""
        if not DECLARABLE.fullmatch(name):
            return False
        return parent is self.root or not (parent.secret or SECRET_VALUE.search(name))

    def _take_room(self, parent: SeenValues) -> bool:
        if parent is self.root:
            return len(parent.members) < MAX_ARGUMENTS
        if len(parent.members) > MAX_MEMBERS or not self._room:
            return False
        self._room -= 1
        return True

    def schema(self) -> dict[str, Any]:
        """Types only. Sayso closes it to other arguments, and leaves nested objects open."""
        members = sorted(self.root.members.items())
        schema = {
            "properties": {name: each.schema(self.nested) for name, each in members},
            "required": [name for name, each in members if each.count == self.calls >= ENOUGH],
            "additionalProperties": bool(self.root.undeclared or not self.calls),
        }
        return {key: value for key, value in schema.items() if value}

    def places(self) -> Iterator[tuple[str, SeenValues]]:
        """Each argument and what is nested in it, under a path such as `lines[].price`."""
        for name, each in sorted(self.root.members.items()):
            yield from self._places(name, each)

    def _places(self, path: str, place: SeenValues) -> Iterator[tuple[str, SeenValues]]:
        yield path, place
        if self.nested:
            for name, each in place.fields.items():
                yield from self._places(f"{path}.{name}", each)
            if place.elements:
                yield from self._places(f"{path}[]", place.elements)
