"""Splits a bash command line into its simple commands.

tree-sitter finds the tokens, but it is not bash: it skips some characters, joins some lines, and hangs
arguments on the wrong node. So a line is understood only if every node is of a known type, every word fits
KNOWN_WORD, and nothing but blanks lies between the tokens. The steps are put together from the tokens' order.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import regex
import tree_sitter_bash
from tree_sitter import Language, Node, Parser

BASH = Language(tree_sitter_bash.language())
# The parser takes quadratic time on some texts.
MAX_CHARACTERS = 10_000
MAX_PIECES = 2000
PIECE = regex.compile(r"[A-Za-z0-9_]++|[^ ]")
MAX_NESTING = 3  # of the substitutions whose commands are still listed

GROUPS = {"program", "list", "pipeline", "redirected_statement", "command", "command_name", "file_redirect"}
HOLDS_WORDS = {"command", "command_name", "file_redirect"}
SEPARATORS = {"&&", "||", ";", "|", "|&", "&"}
REDIRECTIONS = {"<", ">", ">>", ">|", "&>", "&>>", ">&"}
BLANKS = regex.compile(r"(?:[ \t]\\\n|[ \t\n])*+")
KNOWN_WORD = regex.compile(
    r"""(?! [\#~] | =[^=] )                                    # a comment, a home folder, zsh's =program
    (?: [^\s'"\\;&|<>()$`*?\[{}!~] | (?<![=:])~ | !(?==|\Z)
      | \{\w*+\}                                               # as in HEAD@{1}: no list or range to expand
      | \\[^\n]
      | '[^']*+'
      | "(?: [^"\\$`!] | \\. | !(?=[ ="]) | \$(?=[ "|)]|\\[|)]) )*+"
    )++""",
    regex.VERBOSE | regex.DOTALL,
)
QUOTED = regex.compile(r"""\\(.)|'([^']*+)'|"((?:[^"\\]|\\.)*+)\"""", regex.DOTALL)
ASSIGNMENT = regex.compile(r"\w++\+?=")


@dataclass
class Step:
    """One simple command."""

    follows: str  # the separator before it, with ";" for a new line and for the first step
    start: int = 0
    end: int = 0
    words: list[str] = field(default_factory=list)
    redirections: list[tuple[str, str]] = field(default_factory=list)  # the operator and the file


@dataclass(frozen=True)
class Script:
    steps: list[Step]  # if it is not understood, those that could be made out
    understood: bool
    in_background: bool = False


def size_in_pieces(text: str) -> int | None:
    """None if it is too large to parse."""
    if len(text) > MAX_CHARACTERS or (pieces := len(PIECE.findall(text))) > MAX_PIECES:
        return None
    return pieces


def parse(text: str) -> Script:
    if size_in_pieces(text) is None:
        return Script([], understood=False)
    # The grammar's scanner is written in C, and is kept away from here-documents, whose delimiters it copies
    # into a fixed buffer, and from all but ASCII. This also makes its offsets those of `text`.
    plain = regex.sub("<<+", lambda run: "<".ljust(len(run[0])), regex.sub(r"[^\t\n -~]", "_", text))
    root = Parser(BASH).parse(plain.encode()).root_node
    reader = _Reader(text)
    nested = reader.read(root, 0, len(text))
    for _ in range(MAX_NESTING):
        nested = [inner for node in nested for inner in reader.read(node, node.start_byte, node.end_byte)]
    visible = regex.sub("[\t\n]", " ", text).isprintable()
    understood = reader.understood and visible and not root.has_error and bool(reader.steps)
    return Script(reader.steps, understood, reader.in_background)


def _tokens(root: Node) -> Iterator[tuple[str, Node]]:
    """In the order of the text, each with its kind. A loop, since the agent chooses the tree's depth."""
    stack = [(root, "")]
    while stack:
        node, parent = stack.pop()
        if node.type in SEPARATORS | REDIRECTIONS | {"comment"}:
            yield node.type, node
        elif parent in HOLDS_WORDS and node.type not in GROUPS | {"subshell"}:
            yield "word", node
        else:
            if node.type not in GROUPS:
                yield "unknown", node
            stack += [(child, node.type) for child in reversed(node.children)]


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.steps: list[Step] = []
        self.understood = True
        self.in_background = False
        self.step = Step(";")
        self.redirection = ""  # an operator that waits for its file

    def read(self, root: Node, position: int, end: int) -> list[Node]:
        """Adds the node's steps, and returns the words that may hold further commands."""
        nested, last, here_document = [], "", False
        for kind, node in _tokens(root):
            gap, source = self.text[position : node.start_byte], self.text[node.start_byte : node.end_byte]
            self.require(BLANKS.fullmatch(gap) and (gap or last != "word" or kind not in ("word", "comment")))
            if "\n" in gap.replace("\\\n", ""):
                if here_document:  # the lines that follow are its text
                    break
                self.end_line()
            position, last = node.start_byte if kind == "unknown" else node.end_byte, kind
            if kind == "word":
                self.add_word(source, node)
                nested += [] if KNOWN_WORD.fullmatch(source) else [node]
            elif kind in REDIRECTIONS:
                self.require(not self.redirection)
                arrows = regex.match("<<+", self.text, pos=node.start_byte)  # hidden from the parser
                self.redirection = arrows[0] if arrows else kind
                here_document |= self.redirection == "<<"
                self.extend_step(node)
            elif kind != "comment":
                self.require(kind in SEPARATORS and self.step.end)
                self.in_background |= kind == "&"
                self.end_step(kind if kind in SEPARATORS else ";")
        self.require(
            BLANKS.fullmatch(self.text[position:end]) and (self.step.end or self.step.follows in (";", "&"))
        )
        self.end_step(";")
        return nested

    def require(self, condition: object) -> None:
        self.understood &= bool(condition)

    def add_word(self, source: str, node: Node) -> None:
        self.require(KNOWN_WORD.fullmatch(source))
        self.extend_step(node)
        word = QUOTED.sub(_unquoted, source)
        if self.text.startswith(("<", ">"), node.end_byte) and regex.fullmatch(r"[0-9]+|\{.*", source):
            self.require(len(source) == 1 and not self.redirection)  # the number of a file descriptor
        elif self.redirection:
            self.add_redirection(word)
        elif not self.step.words and (ASSIGNMENT.match(source) or node.type == "variable_assignment"):
            self.understood = False
        else:
            self.step.words.append(word)

    def add_redirection(self, target: str) -> None:
        operator, self.redirection = self.redirection, ""
        if operator == ">&" and target in ("1", "2"):
            return
        self.require(operator in REDIRECTIONS - {">&"})  # bash expands the word after >& a second time
        if operator in REDIRECTIONS:
            self.step.redirections.append((operator, target))

    def extend_step(self, node: Node) -> None:
        if not self.step.end:
            self.step.start = node.start_byte
        self.step.end = node.end_byte

    def end_line(self) -> None:
        if self.step.end:  # otherwise the line is empty, or ends with an operator and goes on
            self.end_step(";")

    def end_step(self, separator: str) -> None:
        self.require(not self.redirection)
        if self.step.end:
            self.steps.append(self.step)
        self.step, self.redirection = Step(separator), ""


def _unquoted(piece: regex.Match[str]) -> str:
    escaped, single, double = piece.groups()
    return regex.sub(r'\\(?:([$`"\\])|\n)', r"\1", double) if double else escaped or single or ""
