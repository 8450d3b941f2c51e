"""Builds an operation's request. Submission, the card and the worker all call `build`, which does no I/O."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from audit.canonical import canonical, digest
from intents.engine import resources
from intents.engine.definitions import OperationDefinition
from intents.engine.reasons import Code, Denied, quoted

from . import fields, placing
from .placing import Place, Placement

MAX_URL = 65_536  # characters, as httpx has it
MAX_REPEATED_KEYS = 8 * 2**20  # characters


@dataclass(frozen=True)
class Destination:
    """The worker gives credentials here. Everybody else gives their names."""

    url: str
    headers: Mapping[str, str] = field(repr=False)
    credential: str = field(repr=False)


@dataclass(frozen=True)
class Body:
    media_type: str = ""
    content: bytes | None = None


def build(
    operation: OperationDefinition,
    arguments: dict[str, Any],
    destination: Destination,
    key: str = "",
    base_revision: str | None = None,
) -> httpx.Request:
    """Raises Denied for arguments that cannot be sent."""
    headers = httpx.Headers({"User-Agent": "sayso", "Idempotency-Key": key})
    headers.update(destination.headers)
    try:
        if placing.places_arguments(operation):
            placed = _Placed(operation, arguments)
            url, body = placed.url(destination.url), placed.body()
            headers.update(placed.headers(destination.headers))
        else:
            url, body = _all_together(operation, arguments, destination.url)
    except httpx.InvalidURL as error:
        raise Denied(Code.INVALID_ARGUMENTS, f"The arguments do not fit in a URL: {error}.") from None
    if body.media_type:
        headers["Content-Type"] = body.media_type
    headers.update(operation.headers)
    if base_revision:
        headers["If-Match"] = base_revision
    if destination.credential:
        headers["Authorization"] = destination.credential
    return httpx.Request(placing.method_of(operation), url, headers=headers, content=body.content)


def check(operation: OperationDefinition, arguments: dict[str, Any], destination: Destination) -> None:
    """Raises Denied where `build` would. It spares encoding a form without `send`, which may be very long."""
    if placing.places_arguments(operation) or placing.method_of(operation) == "GET":
        build(operation, arguments, destination)
        return
    build(replace(operation, encoding="json"), arguments, destination)
    if operation.encoding == "form":
        _lists(operation, arguments)


def _address(base: str, operation: OperationDefinition, arguments: Mapping[str, Any]) -> str:
    template = operation.request.partition(" ")[2]
    if placing.splits_an_escape(operation):  # release 1 could save one
        message = f"An argument would complete a % escape in the path of {operation.name}. Tell an admin."
        raise Denied(Code.INVALID_ARGUMENTS, message)
    for name, _ in resources.PLACEHOLDER.findall(template):
        if isinstance(arguments.get(name), list):
            raise Denied(Code.INVALID_ARGUMENTS, f"The argument {name} goes in a URL. Give one value.")
    return base.rstrip("/") + resources.fill(template, arguments, partial(quote, safe="/"))[0]


def _all_together(
    operation: OperationDefinition, arguments: dict[str, Any], base: str
) -> tuple[httpx.URL, Body]:
    """For an operation without `send`. A list repeats its key, and any other value goes as JSON."""
    declared = set(placing.declared(operation))
    by_folded_name = {name.casefold(): name for name in sorted(declared)}
    for name in sorted(arguments.keys() - declared):  # or it could replace the value that a rule has read
        if other := by_folded_name.get(name.casefold()):
            raise fields.invalid(name, f"many servers would take it for {quoted(other)}")
    url, is_get = httpx.URL(_address(base, operation, arguments)), placing.method_of(operation) == "GET"
    if not is_get and operation.encoding != "form":
        return url, _json(arguments)
    flat = {name: list(map(fields.as_text, values)) for name, values in _lists(operation, arguments).items()}
    if is_get:
        # The operation's own query comes last in the merge, so that no argument can replace it.
        return url.copy_with(params=httpx.QueryParams(flat).merge(url.params)), Body()
    return url, _form([(name, text) for name, texts in flat.items() for text in texts]) if flat else Body()


def _lists(operation: OperationDefinition, arguments: dict[str, Any]) -> dict[str, list[Any]]:
    lists = {name: value if isinstance(value, list) else [value] for name, value in arguments.items()}
    limit = MAX_URL if placing.method_of(operation) == "GET" else MAX_REPEATED_KEYS
    if sum((len(name) + len("=&")) * len(values) for name, values in lists.items()) > limit:
        raise Denied(Code.INVALID_ARGUMENTS, "The lists are too long for a query or a form. Split them.")
    return lists


def _json(value: Any) -> Body:
    return Body("application/json", canonical(value).encode())


def _form(pairs: list[fields.Field]) -> Body:
    return Body("application/x-www-form-urlencoded", urlencode(pairs).encode())


class _Placed:
    """The parts of a request in which each argument has one place."""

    def __init__(self, operation: OperationDefinition, arguments: dict[str, Any]) -> None:
        self.operation, self.arguments = operation, arguments
        self.named, default = placing.placements(operation), placing.default_place(operation)
        self.reserved = fields.ReservedKeys(self.named, placing.own_query_keys(operation), arguments)
        for name in fields.limited(sorted(arguments.keys() - self.named.keys())):
            self.reserved.check_undeclared(name, default == Place.BODY and operation.encoding == "json")
        # Sorted, as the stored envelope is.
        self.given = {name: self.named.get(name) or Placement(default, name) for name in sorted(arguments)}
        fixed = {each.folded: name for name, each in self.named.items() if name in operation.fixed}
        for name, each in self.given.items():
            if name not in operation.fixed and each.folded in fixed:
                raise fields.invalid(name, f"many servers would take it for {quoted(fixed[each.folded])}")

    def url(self, base: str) -> httpx.URL:
        joined = {
            name: fields.joined(name, value, each.separator)
            for name, each, value in self._in(Place.PATH)
            if each.separator and isinstance(value, list | dict)
        }
        address = _address(base, self.operation, self.arguments | joined)
        if query := urlencode(fields.limited(self._fields(Place.QUERY)), quote_via=quote):
            address += ("&" if "?" in address else "?") + query
        return httpx.URL(address)

    def headers(self, of_connection: Mapping[str, str]) -> dict[str, str]:
        taken, found = set(map(placing.header_key, of_connection)), {}
        for name, each, value in self._in(Place.HEADER):
            if placing.header_key(each.name) in taken:
                raise fields.invalid(name, f"the connection sets the header {each.name} itself")
            if value is not None:
                found[each.name] = fields.header_value(name, value, each.separator)
        return found

    def body(self) -> Body:
        places = {each.place for each in (self.named | self.given).values()}
        if Place.WHOLE_BODY in places:
            return self._whole_body()
        if not places & {Place.BODY, Place.FILE}:
            return Body()
        if self.operation.encoding == "multipart":
            return self._multipart()
        if self.operation.encoding == "form":
            return _form(fields.limited(self._fields(Place.BODY)))
        return _json({each.name: value for _, each, value in self._in(Place.BODY)})

    def _in(self, place: Place) -> list[tuple[str, Placement, Any]]:
        return [
            (name, each, self.arguments[name]) for name, each in self.given.items() if each.place == place
        ]

    def _fields(self, place: Place) -> Iterator[fields.Field]:
        for name, each, value in self._in(place):
            for key, text in fields.flattened(name, each, value):
                self.reserved.check(name, each, key)
                yield key, text

    def _whole_body(self) -> Body:
        for name, _, _ in self._in(Place.BODY):
            raise fields.invalid(name, "another argument is the whole body")
        if not (given := self._in(Place.WHOLE_BODY)):
            return Body()
        (name, _, value), encoding = given[0], self.operation.encoding
        if encoding == "json":
            for key in value if isinstance(value, dict) else ():
                fields.check_is_not_the_method(key)
            return _json(value)
        if encoding == "text" and isinstance(value, str):
            return Body("text/plain; charset=utf-8", value.encode())
        if encoding == "form" and isinstance(value, dict):
            return _form(fields.limited(self._fields_of_whole_form(name, value)))
        raise fields.invalid(name, f"it must be {'text' if encoding == 'text' else 'an object'}")

    def _fields_of_whole_form(self, name: str, form: dict[str, Any]) -> Iterator[fields.Field]:
        others = {other: each for other, each in self.named.items() if other != name}
        reserved = fields.ReservedKeys(others, placing.own_query_keys(self.operation), self.arguments)
        for key, value in form.items():
            reserved.check_undeclared(key, in_json=False)
            yield from fields.flattened(name, Placement(Place.BODY, key), value)

    def _multipart(self) -> Body:
        parts: list[tuple[str, Any]] = [
            (key, (None, text.encode())) for key, text in fields.limited(self._fields(Place.BODY))
        ]
        parts += fields.limited(
            (each.name, file)
            for name, each, value in self._in(Place.FILE)
            for file in fields.files(name, value)
        )
        # No argument can contain a hash of all the arguments, and the card shows the same boundary.
        boundary = digest(canonical(self.arguments))[:40]
        media_type = f"multipart/form-data; boundary={boundary}"
        encoded = httpx.Request("POST", "/", headers={"Content-Type": media_type}, files=parts).read()
        return Body(media_type, encoded or f"--{boundary}--\r\n".encode())
