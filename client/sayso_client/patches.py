"""The files that a patch in the `*** Begin Patch` format of GPT models would add, change, delete or move."""

import re

from .errors import Denied

# Copilot also obeys a header that is indented, and ends a line at a lone carriage return.
HEADER = re.compile(r"[\s\ufeff]*\*\*\* (?:Add File|Update File|Delete File|Move to):(.*)")
BEGIN, END, END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"


def files_in(patch: object) -> list[str]:
    if not isinstance(patch, str):
        raise _unreadable("it is not text")
    lines = re.split(r"\r\n?|\n", patch.strip())
    if (lines[0].rstrip(), lines[-1].strip()) != (BEGIN, END):
        raise _unreadable(f"it must start with `{BEGIN}` and end with `{END}`")
    files = []
    for number, line in enumerate(lines[1:-1], 2):
        if header := HEADER.match(line):
            name = header[1].strip(" \t")
            if not name or not name.isprintable():
                raise _unreadable(f"the file name in line {number} is empty or has an invisible character")
            files.append(name)
        elif line.startswith("***") and line.rstrip() != END_OF_FILE:
            raise _unreadable(f"line {number} is not a known header")
        elif any(map(HEADER.match, line.splitlines())):
            raise _unreadable(f"line {number} has a header after an unusual line break")
    if not files:
        raise _unreadable("it names no file")
    return files


def _unreadable(cause: str) -> Denied:
    return Denied("invalid_resource", f"Sayso cannot tell which files this patch touches: {cause}.")
