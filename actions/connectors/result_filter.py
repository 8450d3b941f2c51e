"""An operation's `result`: the parts of a target's reply that are kept, and those that are masked."""

from collections.abc import Mapping, Sequence
from typing import Any

MASKED = "[masked]"
WITHHELD = "The reply is withheld, because the operation's result filter cannot be applied to it."

Path = Sequence[str]


class Misfit(Exception):
    """The reply does not have the shape that a path expects, so nobody knows where its secrets stand."""


def applied(paths: Mapping[str, Sequence[str]], result: Any) -> Any:
    """May raise Misfit."""
    kept = [path.split(".") for path in paths.get("keep", ())]
    # The longest first, since a shorter one may mask what it goes through.
    for path in sorted((path.split(".") for path in paths.get("mask", ())), key=len, reverse=True):
        result = _masked(result, path, in_list=False)
    return _kept(result, kept) if kept else result


def _masked(node: Any, path: Path, in_list: bool) -> Any:
    if not path:
        return MASKED
    step, *rest = path
    if node is None:
        return None
    if step == "*" and isinstance(node, list):
        return [_masked(item, rest, in_list=True) for item in node]
    if step == "*" or not isinstance(node, dict):
        raise Misfit
    if step in node:
        return {**node, step: _masked(node[step], rest, in_list)}
    # A last field or one of a list's elements may be optional. Anything above that has moved.
    if rest and not in_list:
        raise Misfit
    return node


def _kept(node: Any, paths: Sequence[Path]) -> Any:
    if node is None or node is MASKED or not all(paths):
        return node
    if isinstance(node, list) and all(path[0] == "*" for path in paths):
        below = [path[1:] for path in paths]
        return [_kept(item, below) for item in node]
    if not isinstance(node, dict) or any(path[0] == "*" for path in paths):
        raise Misfit
    wanted = {path[0] for path in paths}
    return {
        key: _kept(value, [path[1:] for path in paths if path[0] == key])
        for key, value in node.items()
        if key in wanted
    }
