"""Splits a statement into tokens exactly where its database would, and numbers its placeholders.

A string or a comment that ended elsewhere for Sayso than for the database could hide anything.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from intents.engine.reasons import Code, Denied, quoted

from .names import Dialect, lower_ascii

Params = Sequence[Any] | Mapping[str, Any]

MAX_LENGTH = 100_000
MAX_TOKENS = 10_000
MAX_POSTGRES_NAME = 63  # bytes, after which it ignores the rest

LETTER = r"A-Za-z_\x80-\U0010ffff"
NAME = rf"[{LETTER}][{LETTER}0-9$]*+"
END = rf"(?![{LETTER}0-9$'])"
COMMON = rf"""
    | (?P<word> {NAME} )
    | (?P<number> (?> 0[xX][0-9a-fA-F]+ | [0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)? ) {END} )
    | (?P<symbol> :: | (?!/\*) [-+*/%<>=~!@\#^&|?:;,.()\[\]] )
"""
PATTERNS = {
    "postgres": re.compile(
        rf"""
          (?P<space> [ \t\n\r\f]+ | --[^\n\r]* )
        | (?P<nested_comment> /\* )
        | (?P<string> [eE]'(?:[^'\\]|\\.|'')*+' | [bBxXnN]?'(?:[^']|'')*+'
                    | (?P<tag>\$(?:[{LETTER}][{LETTER}0-9]*+)?\$) .*? (?P=tag) )
        | (?P<unreadable> [eE]' | [uU]&['"] )
        | (?P<quoted> "(?:[^"]|"")++" )
        | (?P<numbered> \$[0-9]{{1,5}} {END} )
        {COMMON}""",
        re.VERBOSE | re.DOTALL,
    ),
    "sqlite": re.compile(
        rf"""
          (?P<space> [ \t\n\r\f\ufeff]+ | --[^\n]* | /\*.*?\*/ )
        | (?P<string> [xX]'[^']*' | '(?:[^']|'')*+' )
        | (?P<quoted> "(?:[^"]|"")*+" | `(?:[^`]|``)*+` | \[[^\]]*\] )
        | (?P<numbered> [$?][0-9]{{1,5}} {END} )
        | (?P<named> [:@$]{NAME} )
        | (?P<unreadable> [:@\#\[] )
        {COMMON}""",
        re.VERBOSE | re.DOTALL,
    ),
}
COMMENT_EDGE = re.compile(r"/\*|\*/")
# In the order in which they are tried, since `%` and `?` can be operators too.
POSITIONAL = (re.compile(rf"%s{END}"), re.compile(r"\?(?![|&](?!\|))"))
NAMED = re.compile(rf"[:@$]({NAME})|%\(({NAME})\)s{END}")


@dataclass(frozen=True)
class Token:
    kind: str  # word, quoted, string, number, symbol or parameter
    start: int
    end: int
    value: str  # a name as the database folds it, a string's content, a symbol, or a parameter's number

    @property
    def is_name(self) -> bool:
        return self.kind in ("word", "quoted")

    @property
    def syntax(self) -> str:
        """To compare with a keyword or a symbol."""
        return self.value if self.kind in ("word", "symbol") else ""


def refusal(message: str) -> Denied:
    return Denied(Code.INVALID_ARGUMENTS, message)


def split(text: str, dialect: Dialect) -> list[Token]:
    """Without spaces, comments and final semicolons. May raise Denied."""
    if len(text) > MAX_LENGTH:
        raise refusal(f"A statement may have at most {MAX_LENGTH:,} characters. Put long values in `params`.")
    if re.search(r"[\x00\ud800-\udfff]", text):
        raise refusal("The statement holds a NUL or half of a surrogate pair. Remove it.")
    tokens: list[Token] = []
    for token in _scan(text, dialect):
        if len(tokens) == MAX_TOKENS:
            raise refusal(f"A statement may have at most {MAX_TOKENS:,} words and symbols. Split it.")
        # PostgreSQL would continue an E'…' string in the next one, backslashes and all.
        if tokens and tokens[-1].kind == token.kind == "string" and text[tokens[-1].start] in "eE":
            raise refusal("Two strings stand side by side. Join them with ||.")
        tokens.append(token)
    while tokens and tokens[-1].syntax == ";":
        tokens.pop()
    return tokens


def _scan(text: str, dialect: Dialect) -> Iterator[Token]:
    position = int(text.startswith("\ufeff"))
    while position < len(text):
        match = PATTERNS[dialect].match(text, position)
        if not match or match.lastgroup == "unreadable":
            raise _unreadable(text, position)
        kind, position = match.lastgroup or "", match.end()
        if kind == "nested_comment":
            position = _end_of_comment(text, match.start())
        elif kind != "space":
            yield Token(kind, match.start(), position, _value(kind, match[0], dialect))


def _end_of_comment(text: str, start: int) -> int:
    depth = 0
    for edge in COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    raise _unreadable(text, start)


def _unreadable(text: str, position: int) -> Denied:
    if text.startswith("::", position):
        return refusal("SQLite has no :: for a cast. Write CAST(value AS type).")
    return refusal(
        f"The statement cannot be read from {quoted(text[position:], 30)} on. Close each quote and comment, "
        "put a space after a number, and use no U& escape or quoting of another database."
    )


def _value(kind: str, text: str, dialect: Dialect) -> str:
    if kind == "string":
        return text[1:-1].replace("''", "'")
    if kind not in ("word", "quoted"):
        return text
    if kind == "quoted":
        text = text[1:-1] if text[0] == "[" else text[1:-1].replace(text[0] * 2, text[0])
    if kind == "word" or dialect == "sqlite":
        text = lower_ascii(text)
    return text.encode()[:MAX_POSTGRES_NAME].decode(errors="ignore") if dialect == "postgres" else text


def bind(text: str, tokens: list[Token], params: Params, dialect: Dialect) -> tuple[list[Token], list[Any]]:
    """Makes one `parameter` of each placeholder, and gives the values in the order of their numbers."""
    if isinstance(params, Mapping) and params:
        found, values = _named(text, tokens, params), list(params.values())
    else:
        found, values = _positional(text, tokens, len(params)), list(params)
    bound: list[Token] = []
    for token in tokens:
        if not bound or token.start >= bound[-1].end:
            bound.append(found.get(token.start, token))
    for token in bound:
        if token.kind in ("numbered", "named") or (dialect == "sqlite" and token.syntax == "?"):
            raise refusal(
                f"`params` has no value for {quoted(token.value)}. Use one style of placeholder: "
                "$1 or ? with a list, or :name with a map."
            )
    return bound, values


def _named(text: str, tokens: list[Token], params: Mapping[str, Any]) -> dict[int, Token]:
    numbers = {name: str(number) for number, name in enumerate(params, 1)}
    found = {
        match.start(): Token("parameter", *match.span(), numbers[name])
        for match in _matches(NAMED, text, tokens)
        if (name := match[1] or match[2]) in numbers
    }
    used = {token.value for token in found.values()}
    if unused := [name for name, number in numbers.items() if number not in used]:
        raise refusal(
            f"`params` has {quoted(unused[0])}, but the statement has no such :name outside quotes."
        )
    return found


def _positional(text: str, tokens: list[Token], count: int) -> dict[int, Token]:
    found = [
        replace(token, kind="parameter", value=str(int(token.value[1:])))
        for token in tokens
        if token.kind == "numbered"
    ]
    for pattern in POSITIONAL if count else ():
        found = found or [
            Token("parameter", *match.span(), str(number))
            for number, match in enumerate(_matches(pattern, text, tokens), 1)
        ]
    numbers = {int(token.value) for token in found}
    if numbers != set(range(1, count + 1)):
        raise refusal(
            f"The placeholders do not match `params`: there are {len(numbers)} and {count}. With a list, "
            "write $1, $2 and so on, outside quotes. For :name, give a map."
        )
    return {token.start: token for token in found}


def _matches(pattern: re.Pattern[str], text: str, tokens: list[Token]) -> list[re.Match[str]]:
    starts = (token.start for token in tokens if token.kind in ("symbol", "named"))
    return [match for start in starts if (match := pattern.match(text, start))]


def native_text(text: str, tokens: list[Token], dialect: Dialect) -> str:
    """The agent's text from its first token to its last, with the database's own placeholders."""
    parts, position = [], tokens[0].start
    for token in tokens:
        if token.kind == "parameter":
            parts += [text[position : token.start], f" {'$' if dialect == 'postgres' else '?'}{token.value} "]
            position = token.end
    return "".join([*parts, text[position : tokens[-1].end]])


def sqlite_words(sql: str) -> list[str]:
    """Of a definition that SQLite has taken, in lower case and without their quotes."""
    return [lower_ascii(_value(match.lastgroup or "", match[0], "sqlite")) for match in _parts(sql)]


def _parts(sql: str) -> Iterator[re.Match[str]]:
    return (match for match in PATTERNS["sqlite"].finditer(sql) if match.lastgroup != "space")


def uses_replace(sql: str) -> bool:
    """SQLite's REPLACE, in a statement, a trigger or a table. It deletes the rows that are in its way."""
    words = " ".join(lower_ascii(match[0]) if match.lastgroup == "word" else "_" for match in _parts(sql))
    return bool(re.search(r"\b(replace into|(insert|update) or replace|on conflict replace)\b", words))
