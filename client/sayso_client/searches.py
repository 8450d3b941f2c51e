"""The hidden files, such as `.env`, that a search would read although it names only their folder."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

MAX_ENTRIES = 200_000
BY_ENDING = re.compile(r"(?:[\w.-]+/|\*\*/)*\*\.(?:(\w+)|\{([\w,]+)\})")  # *.py, src/**/*.{js,ts}


class NotKnown(Exception):
    """What the call would read cannot be worked out. Its rules are then given no list of files."""


def entries_under(folders: Iterable[Path], follow_links: bool = False) -> Iterator[os.DirEntry[str]]:
    waiting, seen, count = list(map(str, folders)), set(), 0
    while waiting:
        if (folder := waiting.pop()) in seen:
            continue
        seen.add(folder)
        # What this user cannot list, the search cannot list either.
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(folder) as entries:
            for entry in entries:
                if (count := count + 1) > MAX_ENTRIES:
                    raise NotKnown
                yield entry
                if entry.is_dir(follow_symlinks=follow_links) and entry.name != ".git":
                    waiting.append(os.path.realpath(entry) if entry.is_symlink() else entry.path)


def hidden_names(folders: Iterable[Path], globs: list[str], obeys_gitignore: bool) -> set[str]:
    """`globs` are the search's own filter on names. In ripgrep, a glob overrides `.gitignore`."""
    names: set[str] = set()
    for folder in folders:
        found = {
            entry.path
            for entry in entries_under([folder])
            if entry.name.startswith(".") and not entry.is_dir() and _may_match(entry.name, globs)
        }
        if found and obeys_gitignore and all(glob.startswith("!") for glob in globs):
            found -= _ignored_by_git(folder, found)
        names.update(map(os.path.basename, found))
    return names


def _may_match(name: str, globs: list[str]) -> bool:
    endings: list[str] = []
    for glob in globs:
        if not (match := BY_ENDING.fullmatch(glob)):
            return True
        endings += (match[1] or match[2]).lower().split(",")
    return not globs or name.lower().rpartition(".")[2] in endings


def _ignored_by_git(folder: Path, files: set[str]) -> set[str]:
    command = ["git", "-c", "core.fsmonitor=false", "check-ignore", "--no-index", "--stdin", "-z"]
    # A repository inside the folder has a `.gitignore` of its own, to which this one does not reach.
    relative = [Path(file).relative_to(folder) for file in files]
    outer = [
        file for file in relative if not any((folder / up / ".git").exists() for up in file.parents[:-1])
    ]
    names = os.fsencode("\0".join([str(folder), *(f"./{file}" for file in outer)]))
    try:
        done = subprocess.run(command, input=names, cwd=folder, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return set()
    ignored = {str(folder / name) for name in os.fsdecode(done.stdout).split("\0") if name}
    return set() if str(folder) in ignored else ignored  # a search does enter an ignored folder that it names
