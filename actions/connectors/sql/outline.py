"""Gives sqlglot's tree of a statement, having refused the calls that it may not make.

sqlglot reads a copy with no comments, in which every string, quoted name and function is a plain word
such as `_7`: the number of its token. So its own lexer and its ideas about functions play no part.
"""

import re
from collections.abc import Collection
from functools import cache

from sqlglot import Dialect as SqlglotDialect
from sqlglot import ParseError, Parser, exp

from intents.engine.reasons import quoted

from . import functions
from .names import PRODUCTS, Dialect, lower_ascii
from .tokens import Token, refusal

MAX_DEPTH = 30
STEPS_PER_TOKEN, SPARE_STEPS = 8, 20_000
ADVICE = "Correct or simplify it, and put a name that is also a keyword in double quotes."
STAND_IN = re.compile(r"_([0-9]+)")
PLAIN_WORD = re.compile(r"[a-z][a-z0-9_]*")
# Clauses that sqlglot does not know, and that bear on neither tables nor values.
SKIPPED = re.compile(
    r"(?<=\bupdate) or (abort|fail|ignore|replace|rollback)\b"
    r"| overriding (system|user) value\b| not indexed\b"
)
REPLACE = re.compile(r"(?<!\bor) replace into\b")


class _StepLimit(Parser):
    """sqlglot tries alternatives, which some statements make it do exponentially often.

    Its own `max_nodes` counts no literals, and an alternative that exceeds it only leads to the next one.
    """

    steps_left = 0

    def _advance(self, times: int = 1) -> None:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise RecursionError  # which ends the parse, as a ParseError would not
        super()._advance(times)


@cache
def _limited(parser: type[Parser]) -> type[_StepLimit]:
    return type(parser.__name__, (_StepLimit, parser), {})


class Outline:
    def __init__(self, tokens: list[Token], dialect: Dialect, listed: Collection[str]) -> None:
        self.tokens, self.dialect, self.listed = tokens, dialect, listed
        self._check_depth()
        # By the number of its token, each name before a "(" that is no table of an INSERT.
        self.paths = {
            index: path
            for index, token in enumerate(tokens)
            if token.is_name and self.syntax(index + 1) == "("
            if self.syntax(index + 1 - 2 * len(path := self._path(index))) != "into"
        }
        self.calls = {index: path for index, path in self.paths.items() if not self._is_syntax(index)}
        self.tree = self._parse()
        self._check_calls()

    def syntax(self, index: int) -> str:
        return self.tokens[index].syntax if 0 <= index < len(self.tokens) else ""

    def index_of(self, node: exp.Expr) -> int | None:
        match = STAND_IN.fullmatch(node.name)
        return int(match[1]) if match else None

    def name_of(self, node: exp.Expr) -> str:
        """Of an identifier. SQLite takes a string for one too."""
        index = self.index_of(node)
        name = node.name if index is None else self.tokens[index].value
        return lower_ascii(name) if index is None or self.dialect == "sqlite" else name

    def is_virtual(self, call: exp.Expr | None) -> bool:
        """SQLite searches a full-text table with `FROM notes('word')`."""
        if self.dialect != "sqlite" or not isinstance(call, exp.Anonymous):
            return False
        return isinstance(call.parent, exp.Table) and not functions.is_harmless(
            (self.name_of(call),), self.dialect
        )

    def _check_depth(self) -> None:
        depth = 0
        for token in self.tokens:
            depth += (token.syntax in ("(", "[")) - (token.syntax in (")", "]"))
            if depth > MAX_DEPTH:
                raise refusal(f"Brackets may be nested at most {MAX_DEPTH} deep. Use WITH to name the parts.")

    def _path(self, index: int) -> tuple[str, ...]:
        first = index
        while self.syntax(first - 1) == "." and first >= 2:
            first -= 2
        return tuple(token.value for token in self.tokens[first : index + 1 : 2])

    def _is_syntax(self, index: int) -> bool:
        """A keyword, or a type or an alias, since no expression follows AS or `::`."""
        before = self.syntax(index - 1)
        return before in ("as", "::") or (before != "." and self.syntax(index) in functions.KEYWORDS)

    def _parse(self) -> exp.Expr:
        text = SKIPPED.sub("", "".join(map(self._spelling, range(len(self.tokens)))))
        text = REPLACE.sub(" insert into", text)
        dialect = SqlglotDialect.get_or_raise(self.dialect)
        parser = _limited(dialect.parser_class)(dialect=dialect)
        parser.steps_left = STEPS_PER_TOKEN * len(self.tokens) + SPARE_STEPS
        try:
            (tree,) = parser.parse(dialect.tokenize(text), text)
        except Exception as error:  # on malformed text, sqlglot raises more than its own errors
            raise refusal(f"The statement cannot be parsed{self._place(error)}. {ADVICE}") from None
        if tree is None:
            raise refusal(f"The statement cannot be parsed. {ADVICE}")
        return tree

    def _spelling(self, index: int) -> str:
        token = self.tokens[index]
        if token.kind == "symbol":
            joined = (
                index
                and self.tokens[index - 1].kind == "symbol"
                and self.tokens[index - 1].end == token.start
            )
            return token.value if joined or token.value == "." else f" {token.value}"
        if token.kind in ("string", "parameter"):
            return f" '_{index}'"
        if token.kind == "number":
            return " 1" if self.syntax(index - 1) != "." else "1"
        is_plain = token.kind == "word" and PLAIN_WORD.fullmatch(token.value) and index not in self.calls
        return f" {token.value}" if is_plain and self.syntax(index - 1) != "." else f" _{index}"

    def _place(self, error: Exception) -> str:
        if not (isinstance(error, ParseError) and error.errors):
            return ""
        found = error.errors[0]
        near = f"{found['start_context'][-40:].partition(' ')[2]}{found['highlight']}"
        return " at the end of " + quoted(
            re.sub(r"\b_([0-9]+)", lambda match: self.tokens[int(match[1])].value[:30], near)
        )

    def _check_calls(self) -> None:
        no_calls = {self.index_of(alias) for alias in self.tree.find_all(exp.TableAlias)}
        no_calls |= {self.index_of(c) for c in self.tree.find_all(exp.Anonymous) if self.is_virtual(c)}
        for index, path in self.calls.items():
            allowed = functions.is_harmless(path, self.dialect) or functions.is_listed(path, self.listed)
            if not allowed and index not in no_calls:
                raise refusal(
                    f"The function {quoted('.'.join(path))} does not exist in {PRODUCTS[self.dialect]}, or "
                    "is not known to be harmless. Use a usual function of that dialect, or ask an admin to "
                    "add it to the connection's `functions`."
                )
