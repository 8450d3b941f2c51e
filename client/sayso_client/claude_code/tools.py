"""Adds what a built-in tool would really touch to its arguments. Only the agent's machine can know that."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..commands import FILE_ARGUMENTS, files_of
from ..errors import Denied
from ..paths import places
from . import permits
from .own_files import is_own

FILES = {"Read": "file_path", "Write": "file_path", "Edit": "file_path", "NotebookEdit": "notebook_path"}
ADDED = {
    **dict.fromkeys([*FILES, "Glob", "Grep"], ("touches", "own")),
    "WebFetch": ("touches",),
    "Bash": ("cwd", "own", *FILE_ARGUMENTS),
}
WILDCARD = re.compile(r"[*?\[{]")
# Claude Code trims a path as JavaScript does, and would open another file than the one that is named.
PADDED = re.compile(r"(^|/)[\s\ufeff]|[\s\ufeff](/|$)")
# Past a wildcard no root can be worked out, so nothing there may lead up or start afresh.
ESCAPE = re.compile(r"\.\.|^!|(^|/)[{(]([^})]*[,|])?[/~]|[{,]\.[,}]")
PLAIN_HOST = re.compile(r"([a-z0-9_-]+(\.[a-z0-9_-]+)*)\.?(:[0-9]+)?")


def arguments_for(
    event: dict[str, Any], tool_input: dict[str, Any], declares: Callable[[str], bool] = lambda _: False
) -> dict[str, Any]:
    """The model cannot supply an argument that the hook adds.

    All but `touches` and `cwd` go only to an operation that declares them, since another might refuse them.
    """
    name = event["tool_name"]
    if name not in ADDED:
        return tool_input
    cwd, tool_input = Path(_text(event, "cwd")), input_from(event, tool_input)
    if name == "Bash":
        found = _command_files(event, tool_input, cwd) if any(map(declares, ("own", *FILE_ARGUMENTS))) else {}
        return {**tool_input, "cwd": str(cwd.resolve()), **_declared(found, declares)}
    if name == "WebFetch":
        return {**tool_input, "touches": [f"web/{_host(_text(tool_input, 'url'))}"]}
    real = {place for path in _paths(name, tool_input, cwd) for place in places(path)}
    claims = permits.folder()
    if any(each.is_relative_to(claims) or (name == "Grep" and claims.is_relative_to(each)) for each in real):
        raise _refusal("That would reach the folder of Sayso's claims, which no tool may touch.")
    touches = sorted(f"files{place}".rstrip("/") for place in real)
    return {**tool_input, "touches": touches, **_declared(_own(event, real), declares)}


def has_moved(event: dict[str, Any], approved: dict[str, Any]) -> bool:
    """A link may have moved while the card waited, or a reviewer may have changed a path."""
    if event["tool_name"] == "Bash":  # a person approves the command, whichever files its wildcards find
        return approved.get("cwd") != str(Path(event["cwd"]).resolve())
    return arguments_for(event, approved, lambda name: name in approved) != approved


def input_from(event: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in arguments.items() if key not in ADDED.get(event["tool_name"], ())}


def _declared(found: dict[str, list[str]], declares: Callable[[str], bool]) -> dict[str, list[str]]:
    return {name: value for name, value in found.items() if declares(name)}


def _command_files(event: dict[str, Any], tool_input: dict[str, Any], cwd: Path) -> dict[str, list[str]]:
    found = files_of(tool_input.get("command"), cwd, Path(os.environ.get("CLAUDE_PROJECT_DIR") or cwd))
    real, claims = set(map(Path, found.get("reaches", []))), permits.folder()
    if any(each.is_relative_to(claims) or claims.is_relative_to(each) for each in real):
        return {}  # so that no rule takes it for a harmless read
    return {**found, **_own(event, real)}


def _own(event: dict[str, Any], real: set[Path]) -> dict[str, list[str]]:
    own = sorted(str(place) for place in real if is_own(place, event))
    return {"own": own} if own else {}


def _paths(name: str, tool_input: dict[str, Any], cwd: Path) -> list[Path]:
    if name in FILES:
        return [_under(cwd, _text(tool_input, FILES[name]))]
    root = _under(cwd, _text(tool_input, "path")) if tool_input.get("path") else cwd
    if name == "Grep":  # its `glob` only filters what lies under the root
        return [root]
    pattern = _text(tool_input, "pattern")
    fixed = WILDCARD.split(pattern, maxsplit=1)[0]
    start = fixed[: fixed.rfind("/") + 1]
    if "\\" in pattern or ESCAPE.search(pattern[len(start) :]):
        raise _refusal("This pattern could leave its folder. Put the folder in `path`, and simplify it.")
    return [root, _under(root, start)]


def _under(folder: Path, path: str) -> Path:
    if PADDED.search(path):
        raise _refusal("No name in a path may start or end with white space.")
    return folder / (Path(path).expanduser() if path.partition("/")[0] == "~" else path)


def _host(url: str) -> str:
    parts = urlsplit(url)
    # Parsers disagree about logins, backslashes and escapes in a host, so there may be none.
    match = PLAIN_HOST.fullmatch(parts.netloc.lower()) if parts.netloc.isascii() else None
    if parts.scheme not in ("http", "https") or not match:
        raise _refusal("Give an http or https URL with a plain ASCII host name and no login.")
    return match[1]


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    if not isinstance(value, str) or not value or "\0" in value:
        raise _refusal(f"`{key}` must be text, with no NUL.")
    return value


def _refusal(message: str) -> Denied:
    return Denied("invalid_resource", message)
