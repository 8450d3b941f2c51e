"""An operation's `send`: where in the request each argument goes, and under what name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from urllib.parse import parse_qsl

from intents.engine.definitions import OperationDefinition
from intents.engine.mistakes import NEARLY_THE_SAME, near_name
from intents.engine.resources import PLACEHOLDER
from intents.engine.schemas import closed
from intents.engine.subschemas import branches, members

OTHERS = "*"  # in `send`, every argument that is neither listed nor in the path
HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
# Sayso sets these itself, and a credential does not belong in the database.
RESERVED_HEADERS = {"authorization", "idempotency-key", "if-match", "host", "content-length"}
# With one of these, an agent could change how the target reads the rest of the request.
FRAMING_HEADERS = {
    *("content-type", "content-encoding", "transfer-encoding", "connection", "upgrade", "te", "trailer"),
    *("expect", "proxy-authorization", "x-http-method-override", "x-http-method", "x-method-override"),
}


class Place(StrEnum):
    PATH = "path"
    QUERY = "query"
    HEADER = "header"
    BODY = "body"
    WHOLE_BODY = "whole_body"
    FILE = "file"


IN_THE_BODY = (Place.BODY, Place.WHOLE_BODY, Place.FILE)


@dataclass(frozen=True)
class Placement:
    place: Place
    name: str  # on the wire
    separator: str = ""

    @property
    def folded(self) -> tuple[Place, str]:
        """Equal for two that a server which ignores case takes for one."""
        return Place.BODY if self.place == Place.FILE else self.place, self.name.casefold()


def method_of(operation: OperationDefinition) -> str:
    return operation.request.partition(" ")[0]


def places_arguments(operation: OperationDefinition) -> bool:
    """If not, all arguments go together: in the query for GET, and otherwise in the body."""
    return bool(operation.send) or operation.encoding == "multipart" or method_of(operation) == "HEAD"


def default_place(operation: OperationDefinition) -> Place:
    usual = Place.QUERY if method_of(operation) in ("GET", "HEAD", "DELETE") else Place.BODY
    return Place(operation.send.get(OTHERS, usual))


def placements(operation: OperationDefinition) -> dict[str, Placement]:
    """Of every argument that the operation names. An open schema admits others too."""
    default = default_place(operation)
    found = {name: Placement(default, name) for name in declared(operation)}
    found |= {name: Placement(Place.PATH, name) for name in _in_path(operation)}
    return found | {name: _parsed(name, each) for name, each in operation.send.items() if name != OTHERS}


def own_query_keys(operation: OperationDefinition) -> list[str]:
    return [key for key, _ in parse_qsl(operation.request.partition("?")[2], keep_blank_values=True)]


def splits_an_escape(operation: OperationDefinition) -> bool:
    """In `/.%2{a}`, the value `e` would complete an encoded `..`."""
    return bool(re.search(r"%[0-9A-Fa-f]?\{", operation.request.partition("?")[0]))


def header_key(name: str) -> str:
    """Many servers read `X_Team` and `x-team` as one header."""
    return name.lower().replace("_", "-")


def check(operation: OperationDefinition) -> None:
    """Raises ValueError for a `send` that cannot work."""
    if not isinstance(operation.send, dict):
        raise ValueError("it must map arguments to places, as in {force: query}")
    if operation.send.get(OTHERS, Place.QUERY) not in (Place.QUERY, Place.BODY):
        raise ValueError(f'"{OTHERS}" stands for the other arguments, and must be query or body')
    found = placements(operation)
    _check_names(operation)
    if operation.encoding == "text" and all(each.place != Place.WHOLE_BODY for each in found.values()):
        raise ValueError("with `encoding: text`, one argument must be the whole_body")
    if not places_arguments(operation):
        return
    in_path = _in_path(operation)
    for name, placement in found.items():
        for fault in _faults(operation, name, placement, name in in_path):
            raise ValueError(f"{name}: {fault}")
    if default_place(operation) == Place.BODY and method_of(operation) in ("GET", "HEAD"):
        raise ValueError(f"a {method_of(operation)} request has no body")
    _check_clashes(operation, found)


def declared(operation: OperationDefinition) -> list[str]:
    return [name for branch in branches(operation.arguments) for name in members(branch, "properties")]


def _in_path(operation: OperationDefinition) -> list[str]:
    return [name for name, _ in PLACEHOLDER.findall(operation.request)]


def _parsed(name: str, written: Any) -> Placement:
    keys = written if isinstance(written, dict) else {"in": written}
    if keys.keys() - {"in", "name", "separator"}:
        raise ValueError(f"{name}: the keys are in, name and separator")
    if keys.get("in") not in list(Place):
        raise ValueError(f"{name}: the place must be one of {', '.join(Place)}")
    for key, value in keys.items():
        if not isinstance(value, str) or not value:
            raise ValueError(f"{name}: its {key} must be text that is not empty")
    return Placement(Place(keys["in"]), keys.get("name", name), keys.get("separator", ""))


def _check_names(operation: OperationDefinition) -> None:
    if not (unknown := operation.send.keys() - {OTHERS, *declared(operation), *_in_path(operation)}):
        return
    schema = closed(operation.arguments)
    is_closed = schema.get("additionalProperties", schema.get("unevaluatedProperties")) is False
    for name in sorted(unknown):
        near = near_name(name, set(declared(operation)), NEARLY_THE_SAME)
        if near or is_closed:
            raise ValueError(
                f"{name} is not one of the arguments" + (f". Did you mean {near}?" if near else "")
            )


def _faults(operation: OperationDefinition, name: str, placement: Placement, in_path: bool) -> Iterator[str]:
    place = placement.place
    if in_path and place != Place.PATH:
        yield "it is in the request's path, so it goes only there"
    if place == Place.PATH and not in_path:
        yield f"the request has no {{{name}}}"
    if place in (Place.PATH, Place.WHOLE_BODY) and placement.name != name:
        yield f"an argument has no name in the {place}"
    if not re.fullmatch(r"[ -~\t]*", placement.separator) or not placement.name.isprintable():
        yield "its name must be printable, and its separator ASCII on one line"
    if place == Place.HEADER and not HEADER_NAME.fullmatch(placement.name):
        yield f"{placement.name!r} is not a header name"
    if place == Place.HEADER and header_key(placement.name) in RESERVED_HEADERS | FRAMING_HEADERS:
        yield f"no argument may set the header {placement.name}"
    if place in IN_THE_BODY:
        yield from _faults_in_body(operation, name, placement)


def _faults_in_body(operation: OperationDefinition, name: str, placement: Placement) -> Iterator[str]:
    place, encoding = placement.place, operation.encoding
    kind = members(members(operation.arguments, "properties"), name).get("type")
    needed = {"text": "string", "form": "object"}.get(encoding, kind)
    if method_of(operation) in ("GET", "HEAD"):
        yield f"a {method_of(operation)} request has no body"
    if place == Place.FILE and encoding != "multipart":
        yield "a file needs `encoding: multipart`"
    if place == Place.FILE and kind in ("string", "number", "integer", "boolean"):
        yield "a file is an object with a filename, and text or base64, so its schema must allow that"
    if place == Place.WHOLE_BODY and encoding == "multipart":
        yield "a multipart body has parts, so use body or file"
    if place == Place.WHOLE_BODY and isinstance(kind, str) and kind != needed:
        yield f"with `encoding: {encoding}`, the whole_body must have the type {needed}"
    if placement.separator and (place != Place.BODY or encoding == "json"):
        yield "a separator is only for the path, the query, a header or a field of a form"


def _check_clashes(operation: OperationDefinition, found: dict[str, Placement]) -> None:
    in_body = [name for name, each in found.items() if each.place in IN_THE_BODY]
    for name in in_body:
        if found[name].place == Place.WHOLE_BODY and len(in_body) > 1:
            other = next(each for each in in_body if each != name)
            raise ValueError(f"{name} is the whole body, so {other} needs another place, such as query")
    taken = {(Place.QUERY, key): "the request's own query" for key in own_query_keys(operation)}
    taken |= {(Place.HEADER, header_key(key)): "`headers`" for key in operation.headers}
    for name, each in found.items():
        place = Place.BODY if each.place == Place.FILE else each.place
        key = header_key(each.name) if place == Place.HEADER else each.name
        if (place, key) in taken:
            raise ValueError(f"{name} and {taken[place, key]} both set {each.name} in the {place}")
        taken[place, key] = name
