"""`shell()`: what a bash command line would run, and on which files. It has an answer for every text."""

from collections.abc import Iterator
from typing import Any

from .paths import joined
from .shell_arguments import NotReadOnly, files_opened, files_read, possible_files
from .shell_programs import CHANGES_THE_SHELL
from .shell_syntax import Script, Step, parse

FIELDS = ("understood", "commands", "paths", "opened", "read_only")
# Each `cd` that may fail doubles the folders that a later path can be in.
MAX_FOLDERS = 16
MAX_PATH_CHARACTERS = 50_000  # of all paths together
MAX_PATHS = 1000
NETWORK = ("/dev/tcp/", "/dev/udp/")  # bash opens a connection for these


def shell(text: str) -> dict[str, Any]:
    return fields_of(parse(text))


def fields_of(script: Script) -> dict[str, Any]:
    commands = [step.words for step in script.steps if step.words]
    uses = [_files_and_whether_only_read(step) for step in script.steps]
    paths, complete = _paths(script.steps, [files for files, _ in uses])
    opened, _ = _paths(script.steps, [_opened(step) for step in script.steps])
    understood = script.understood and complete and bool(commands) and all(map(_leaves_words_known, commands))
    read_only = understood and not script.in_background and all(only_read for _, only_read in uses)
    return dict(zip(FIELDS, (understood, commands, paths, opened, read_only), strict=True))


def only_reads(step: Step) -> bool:
    return _files_and_whether_only_read(step)[1]


def _leaves_words_known(words: list[str]) -> bool:
    if words[0] == "cd":  # alone, or with - or an option, it goes to a folder that the text does not name
        return len(words) == 2 and not words[1].startswith(("-", "+"))
    if words[0] == "printf":
        return not "".join(words[1:2]).startswith("-v")
    return words[0] not in CHANGES_THE_SHELL.split()


def _files_and_whether_only_read(step: Step) -> tuple[list[str], bool]:
    redirections = [(operator, file) for operator, file in step.redirections if file != "/dev/null"]
    only_read = all(operator == "<" and not file.startswith(NETWORK) for operator, file in redirections)
    try:
        files = files_read(step.words) if step.words else []
    except NotReadOnly:
        files, only_read = list(possible_files(step.words)), False
    return [file for file in files if file != "-"] + [file for _, file in redirections], only_read


def _opened(step: Step) -> list[str]:
    files = files_opened(step.words) + [file for _, file in step.redirections]
    return [file for file in files if file not in ("-", "/dev/null")]


def _paths(steps: list[Step], files_of_steps: list[list[str]]) -> tuple[list[str], bool]:
    """Each file as seen from the folder where the line starts, and whether all of them fit the limits."""
    paths: dict[str, None] = {}
    characters = 0
    for folders, files in zip(_folders(steps), files_of_steps, strict=False):
        if len(folders) > MAX_FOLDERS:
            return list(paths), False
        for path in (joined(folder, file) for file in files for folder in folders):
            characters += len(path)
            if characters > MAX_PATH_CHARACTERS or (len(paths) == MAX_PATHS and path not in paths):
                return list(paths), False
            paths[path] = None
    return list(paths), True


def _folders(steps: list[Step]) -> Iterator[list[str]]:
    """For each step, the folders in which it may run. Only && proves that a `cd` has worked."""
    current = visited = ["."]
    for step, following in zip(steps, [*steps[1:], Step(";")], strict=False):
        if step.follows not in ("&&", "|", "|&"):
            current = visited
        yield current
        if step.words[:1] == ["cd"] and len(step.words) > 1:
            entered = [joined(folder, step.words[-1]) for folder in current]
            certain = step.follows in (";", "&&", "&") and following.follows == "&&"
            current = list(dict.fromkeys(entered if certain else current + entered))
            visited = list(dict.fromkeys(visited + entered))
