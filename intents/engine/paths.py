"""File paths, read as text. No disk is asked, so a symbolic link is a name like any other."""

from functools import lru_cache

import regex

from .globs import Globs

# Where such a path leads depends on the program that opens it.
AMBIGUOUS = regex.compile(
    r"""^(?: ~ | [A-Za-z]: | [A-Za-z][\w+.-]*+:/ )  # a home folder, a drive or a URL
    | [\\\x00-\x1f\x7f\ufeff]                       # a Windows separator, a control character or a BOM
    | ^[\s"'`] | [\s"'`]\Z                          # padding, which many programs trim
    """,
    regex.VERBOSE,
)
EXCESS_COMBINING_MARKS = regex.compile(r"[\p{M}\uff9e\uff9f]{31,}")  # quadratic to normalize


def path(text: str) -> str:
    """Without `.`, `..` and spare slashes. An ambiguous one stays as it is: `~/../a` is not `a`."""
    return text if AMBIGUOUS.search(text) else _normalized(text)


def joined(folder: str, text: str) -> str:
    """The path that `text` names for a program that runs in `folder`."""
    return path(text if folder == "." or text.startswith(("/", "~")) else f"{folder}/{text}")


def inside(text: str, *folders: str) -> bool:
    """Whether it is surely one of the folders, or below one. For rules that allow."""
    if AMBIGUOUS.search(text):
        return False
    segments = _segments(text)
    for folder in folders:
        if folder and not AMBIGUOUS.search(folder) and folder.startswith("/") == text.startswith("/"):
            start = _segments(folder)
            if segments[: len(start)] == start and segments[len(start) : len(start) + 1] != [".."]:
                return True
    return False


def resembles(text: str, *patterns: str) -> bool:
    """Whether some program could take it for a path that matches a glob. For rules that restrict."""
    text = EXCESS_COMBINING_MARKS.sub("", text)
    trimmed = text.replace("\ufeff", "").strip().strip("\"'`").strip()
    readings = {text, text.partition("\0")[0], text.replace("\\", "/"), trimmed}
    globs = path_globs(patterns)
    return any(globs.resemble("/".join(_segments(each))) for each in readings)


@lru_cache(maxsize=256)
def path_globs(patterns: tuple[str, ...]) -> Globs:
    return Globs(pattern.removeprefix("/") for pattern in patterns)


def _normalized(text: str) -> str:
    return ("/" if text.startswith("/") else "") + "/".join(_segments(text)) or "."


def _segments(text: str) -> list[str]:
    """Any `..` that remain come first."""
    segments: list[str] = []
    for segment in text.split("/"):
        if segment == ".." and segments and segments[-1] != "..":
            segments.pop()
        elif segment not in ("", ".") and not (segment == ".." and text.startswith("/")):
            segments.append(segment)
    return segments
