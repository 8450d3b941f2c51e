"""Reads one simple command's arguments by the table in shell_programs.py."""

from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import dropwhile, pairwise

import regex

from .paths import joined
from .shell_programs import (
    FILTERS_BY_NAME,
    FIND,
    GIT_COMMANDS,
    GIT_STARTS_A_PROGRAM,
    OPENS_ITS_FILES,
    PROGRAMS,
    RUNS_ITS_ARGUMENTS,
    Program,
)


class NotReadOnly(Exception):
    pass


def files_read(words: list[str]) -> list[str]:
    """Raises NotReadOnly unless the table says that the command only reads and prints."""
    name, *arguments = words
    if name == "echo":
        return []
    if name == "find":
        return _find(deque(arguments))
    if name == "git":
        return _git(deque(arguments))
    if name not in PROGRAMS:
        raise NotReadOnly
    return _files(PROGRAMS[name], deque(arguments))


def possible_files(words: list[str]) -> Iterator[str]:
    """For any other command, each argument may be one, and so may the end of --file=a, -fa, HEAD:a or @a."""
    if "/" in words[0]:
        yield words[0]
    for word in words[1:]:
        if not word.startswith("-"):
            yield word
        if attached := regex.match(r"(?s)(?:[^\s=:@]*+(?:=@?|@|:(?!//))|-\w(?=\w*+[./~]))(.+)", word):
            yield attached[1]


def files_opened(words: list[str]) -> list[str]:
    """The files whose contents the command plainly reads, copies or replaces. It may well open others."""
    name, *arguments = list(dropwhile(RUNS_ITS_ARGUMENTS.__contains__, words)) or [""]
    name = name.rpartition("/")[2]
    subcommands = (word for before, word in pairwise(["", *arguments]) if before != "-C" and word[:1] != "-")
    if (f"git-{next(subcommands, '')}" if name == "git" else name) not in OPENS_ITS_FILES.split():
        return []
    try:
        return files_read([name, *arguments])
    except NotReadOnly:
        kept = [
            word
            for before, word in pairwise(["", *arguments])
            if before not in FILTERS_BY_NAME and word.partition("=")[0] not in FILTERS_BY_NAME
        ]
        if name in PROGRAMS and PROGRAMS[name].text:  # the first operand is a pattern or a script
            operands = [word for word in kept if not word.startswith("-")]
            kept = operands[1:] + [word for word in kept if word.startswith(("-f", "--file="))]
        return list(possible_files([name, *kept]))


@cache
def _options(program: Program) -> dict[str, str]:
    """What each option takes: "", "=", "=FILE" or "[=]"."""
    return dict(regex.findall(r"([^\s=\[]+)(\S*)", program.options))


def _files(program: Program, arguments: deque[str]) -> list[str]:
    used: set[str] = set()
    files: list[str] = []
    operands: list[str] = []
    while arguments:
        word = arguments.popleft()
        if word == "-" or not word.startswith("-"):
            operands.append(word)
        elif operands and not program.options_anywhere:
            raise NotReadOnly
        elif word == "--":
            operands += arguments
            break
        else:
            for option, value in _read_options(word, arguments, _options(program)):
                used.add(option)
                files += [value] if _options(program)[option] == "=FILE" else []
    operands = _file_operands(program, operands, used)
    folder = program.reads_folder
    if not operands and (used & set(folder.split()) if isinstance(folder, str) else folder):
        operands = ["."]
    return files + operands


def _file_operands(program: Program, operands: list[str], used: set[str]) -> list[str]:
    if program.max_operands is not None and len(operands) > program.max_operands:
        raise NotReadOnly
    if program.text and not used & set(program.text_unless.split()):
        if not operands or not regex.fullmatch(program.text, operands[0]):
            raise NotReadOnly
        operands = operands[1:]
    return operands if program.operands_are_files else []


def _read_options(word: str, rest: deque[str], known: dict[str, str]) -> Iterator[tuple[str, str]]:
    """The options in one word such as -rnA3 or --include=a, with their values."""
    if regex.fullmatch("-[0-9]+", word) and "-NUMBER" in known:
        return
    if word.startswith("--"):
        option, equals, value = word.partition("=")
        if option not in known or (equals and not known[option]):
            raise NotReadOnly
        yield option, _next_value(rest) if known[option].startswith("=") and not equals else value
        return
    for end, letter in enumerate(word[1:], 2):
        if (option := f"-{letter}") not in known:
            raise NotReadOnly
        if known[option]:
            if regex.match("(?s)=.", word[end:]):  # ripgrep drops this =, and other programs keep it
                raise NotReadOnly
            yield option, word[end:] or ("" if known[option] == "[=]" else _next_value(rest))
            return
        yield option, ""


def _next_value(rest: deque[str]) -> str:
    # If some version of the program takes no value here, it must not find an option instead.
    if not rest or regex.match("-[^0-9]", rest[0]):
        raise NotReadOnly
    return rest.popleft()


def _find(arguments: deque[str]) -> list[str]:
    known, files = _options(FIND), []
    while arguments and not arguments[0].startswith("-") and arguments[0] not in known:
        files.append(arguments.popleft())
    files = files or ["."]
    while arguments:
        if (takes := known.get(arguments.popleft())) is None:
            raise NotReadOnly
        value = _next_value(arguments) if takes else ""
        files += [value] if takes == "=FILE" else []
    return files


def _git(arguments: deque[str]) -> list[str]:
    if any(regex.search(GIT_STARTS_A_PROGRAM, word) for word in arguments):
        raise NotReadOnly
    folder = "."
    while arguments and arguments[0] in ("-C", "--no-pager"):
        if arguments.popleft() == "-C":
            folder = joined(folder, _next_value(arguments))
    if not arguments or (command := GIT_COMMANDS.get(arguments.popleft())) is None:
        raise NotReadOnly
    # Only the repository knows a revision from a file, so both count. HEAD:a, :0:a and :(top)a name a.
    named = _files(command, arguments)
    named += [regex.sub(r"^:(?:[0-3]:|\([^)]*\))|^[^:]*:", "", word) for word in named if ":" in word]
    return [folder, *(f"{folder}/{word}" if folder != "." and word[:1] != "/" else word for word in named)]
