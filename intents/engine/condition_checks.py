"""Finds conditions that compile but cannot work: a misspelt name, or a value of the wrong type.

It reads their text, and speaks only of forms that leave no doubt.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import shapes
from .cel_text import LOOP, STRING_OR_COMMENT, closing_bracket
from .mistakes import NEARLY_THE_SAME, Mistake, did_you_mean, invisible_character, near_name
from .paths import AMBIGUOUS, path_globs
from .shapes import Shape
from .shell_commands import FIELDS as SHELL_FIELDS

# These read the text with each string replaced by its number, as in "0".
STEP = re.compile(r'\.\s*(?P<field>\w+)\b(?!\s*\()|\[\s*"(?P<string>\d+)"\s*\]|\[\s*\d+\s*\]')
PATH = re.compile(rf"(?<![\w.])(?P<root>args|session|actor|operation|facts)\b(?:\s*(?:{STEP.pattern}))*")
LITERAL = r'"\d+"|-?\d+(?:\.\d+)?|true|false'
COMPARISON = r"\s*(?:[<>=!]=|[<>])\s*"
START, END = r"(?:^|&&|\|\||[(?:,])\s*", r"\s*(?:$|&&|\|\||[)?:,])"
COMPARED_WITH = re.compile(rf"(?:{COMPARISON}({LITERAL})|\s+in\s*\[((?:\s*(?:{LITERAL})\s*,?)+)\]){END}")
COMPARED_TO = re.compile(rf"{START}({LITERAL}){COMPARISON}$")
KEY_TEST = re.compile(
    rf'(?P<start>{START})(?P<key>"\d+")\s+in\s+(?P<map>args|session\.params|session\.counts)(?={END})'
)
USED_AS_TEXT = re.compile(
    r"\s+in\s+lists\.|\s*\.\s*(?:startsWith|endsWith|contains|matches|lowerAscii|upperAscii|split|trim"
    r"|inside|resembles)\s*\("
)
TEXT_FUNCTION = re.compile(r"\b(?:host|domain|links|words|shell|path)\s*\(\s*$")
SHELL = re.compile(r"(?<![\w.])shell\s*\(")
PATH_TEST = re.compile(r"\.\s*(inside|resembles)\s*\(")
TEXT = {"type": "string"}
SESSION = {"id": TEXT, "agent": TEXT, "intent": TEXT, "params": {}, "counts": {}, "totals": {}, "labels": {}}


@dataclass(frozen=True)
class Scope:
    """What the conditions of one entry of a policy can read."""

    operations: Collection[str]  # those that are defined, and those that the policy lists
    arguments: Sequence[Shape]  # of each defined operation that the entry covers
    params: Mapping[str, Any] | None
    shared: bool  # a tag or "*", which operations that are defined later will join
    facts: Sequence[Shape] = ()  # as `arguments`


def mistakes_in(source: str, scope: Scope) -> Iterator[Mistake]:
    strings: list[str] = []

    def numbered(match: re.Match[str]) -> str:
        if match[0].startswith("//"):
            return ""
        strings.append(match[0].lstrip("rR")[1:-1])
        return f'"{len(strings) - 1}"'

    text = re.sub(STRING_OR_COMMENT, numbered, source)
    lines = (line for each in strings for line in re.split("[\n\t]", each))
    yield from (Mistake("when", cause) for cause in map(invisible_character, lines) if cause)
    text = KEY_TEST.sub(r"\g<start> has(\g<map>[\g<key>])", text)  # the same question, in the form read below
    yield from _unknown_shell_fields(text)
    yield from _path_tests_that_never_hold(text, strings)
    shadowed = LOOP.findall(text)
    for path in PATH.finditer(text):
        if path["root"] not in shadowed:
            yield from _Mention(path, strings, scope).mistakes()


def _unknown_shell_fields(text: str) -> Iterator[Mistake]:
    for call in SHELL.finditer(text):
        field = re.match(r"\)\s*\.\s*(\w+)\b(?!\s*\()", text[closing_bracket(text, call.end()) :])
        if field and field[1] not in SHELL_FIELDS:
            hint = did_you_mean(field[1], SHELL_FIELDS) or _listed(SHELL_FIELDS)
            yield Mistake("when", f"shell() has no {field[1]}{hint}")


def _path_tests_that_never_hold(text: str, strings: list[str]) -> Iterator[Mistake]:
    for call in PATH_TEST.finditer(text):
        given = text[call.end() : closing_bracket(text, call.end())]
        for number in re.findall(r'(?:^\s*\[?|,)\s*"(\d+)"(?=\s*(?:$|[,\]]))', given):
            literal = strings[int(number)]
            if call[1] == "resembles":
                try:
                    path_globs((literal,))
                except ValueError as error:
                    yield Mistake("when", str(error))
            elif not literal or "*" in literal or AMBIGUOUS.search(literal):
                cause = f"inside() takes a folder such as 'docs', '.' or '/srv/app', and {literal!r} is none"
                yield Mistake("when", cause)


class _Mention:
    """One place where a condition reads a value, such as `args.customer.email`."""

    def __init__(self, path: re.Match[str], strings: list[str], scope: Scope) -> None:
        self.root, self.strings, self.scope = path["root"], strings, scope
        self.text, self.before, self.after = (
            path.string,
            path.string[: path.start()],
            path.string[path.end() :],
        )
        # None stands for an element of a list.
        self.steps = [
            strings[int(step["string"])] if step["string"] else step["field"]
            for step in STEP.finditer(path[0])
        ]
        self.name = self.root + "".join("[…]" if step is None else f".{step}" for step in self.steps)

    def mistakes(self) -> Iterator[Mistake]:
        known = self.scope.operations
        match [self.root, *self.steps]:
            case ["session", "counts", str(name), *_] if name not in known:
                cause = f"there is no operation {name}{did_you_mean(name, known)}, so {self.name} is always 0"
                yield Mistake("when", cause)
            case ["session" | "actor", "counts" | "totals", _, *_]:
                yield from self.mismatches([Shape({"type": "number"}, {})])
            case ["operation"]:
                for name in [each for each in self.literals() if isinstance(each, str)]:
                    if name not in known and near_name(name, known, NEARLY_THE_SAME):
                        yield Mistake(
                            "when", f"there is no operation {name}{did_you_mean(name, known)}", False
                        )
            case ["session", "params", *steps] if self.scope.params:
                yield from self.follow([Shape.of(self.scope.params)], steps, "session.params")
            case ["session", *steps]:
                yield from self.follow([Shape.of({"properties": SESSION})], steps, "session")
            case ["args", *steps]:
                yield from self.follow(self.scope.arguments, steps, "args")
            case ["facts", *steps]:
                yield from self.follow(self.scope.facts, steps, "facts")

    def follow(self, found: Sequence[Shape], steps: Sequence[str | None], place: str) -> Iterator[Mistake]:
        for step in steps:
            inner = [each for shape in found for each in shape.child(step)]
            if found and not inner and step is not None:
                yield from self.missing(step, place, {name for shape in found for name in shape.fields})
            found, place = inner, f"{place}[…]" if step is None else f"{place}.{step}"
        if found:
            yield from self.mismatches([each for shape in found for each in shape.alternatives()])

    def missing(self, field: str, place: str, fields: set[str]) -> Iterator[Mistake]:
        hint = did_you_mean(field, fields)
        guarded = re.search(r"\b(has|operation)\b", self.text)
        may_come_later = self.root in ("args", "facts") and self.scope.shared and guarded
        if hint or not may_come_later:
            yield Mistake("when", f"{place} has no {field}{hint or _listed(fields)}", not may_come_later)

    def mismatches(self, found: Sequence[Shape]) -> Iterator[Mistake]:
        kinds = {kind for shape in found for kind in shape.kinds}
        described = f"{self.name} is {' or '.join(sorted(kinds - {'null'}))}"
        as_text = USED_AS_TEXT.match(self.after) or (
            TEXT_FUNCTION.search(self.before) and re.match(r"\s*[),]", self.after)
        )
        if as_text and shapes.TEXT not in kinds:
            yield Mistake("when", f"{described}, but is used as text. Write string({self.name})")
        choices = [each for shape in found for each in shape.choices]
        for literal in self.literals():
            if shapes.kind_of(literal) not in kinds:
                hint = "Leave the quotes out" if isinstance(literal, str) else "Put text in quotes"
                yield Mistake("when", f"{described}, but is compared with {shapes.kind_of(literal)}. {hint}")
            elif (
                isinstance(literal, str) and all(shape.choices for shape in found) and literal not in choices
            ):
                texts = [each for each in choices if isinstance(each, str)]
                cause = f"{self.name} is never {literal!r}{did_you_mean(literal, texts) or _listed(texts)}"
                yield Mistake("when", cause, certain=bool(near_name(literal, texts, NEARLY_THE_SAME)))

    def literals(self) -> Iterator[str | float | bool]:
        """The constants that it is compared with, or looked for among."""
        written = ""
        if re.search(rf"{START}$", self.before) and (right := COMPARED_WITH.match(self.after)):
            written = right[1] or right[2]
        elif re.match(END, self.after) and (left := COMPARED_TO.search(self.before)):
            written = left[1]
        for literal in re.findall(LITERAL, written):
            if literal.startswith('"'):
                yield self.strings[int(literal[1:-1])]
            else:
                yield literal == "true" if literal.isalpha() else float(literal)


def _listed(names: Collection[str]) -> str:
    return f" (known: {', '.join(sorted(names)[:20]) or 'none'})"
