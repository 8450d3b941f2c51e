"""What the operations of an OpenAPI document look like as Sayso's, and their import."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlsplit

from actions.connectors.tools import fingerprint
from intents.engine.reasons import quoted
from intents.engine.subschemas import members
from intents.models import Connection, Operation
from intents.tool_names import tool_name
from sayso.config.importing import Offer, Values, import_offers, operation_name
from sayso.config.report import Report
from sayso.config.tool_schemas import enforceable, not_checked, visible

from .arguments import NOT_IN_A_NAME, Arguments
from .document import TEMPLATE, Document, DocumentError, Route

MAX_OPERATIONS = 5000  # in one import
MAX_SUMMARY = 120
PATH = re.compile(r"/([\w\-.~!$&'()*+,;=:@%/]|\{[^{}/\s]+\})*(\?[\w\-.~=&%]+)?")
BROKEN_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")
HOLDS_SLASHES = re.compile(r".*path|ref|branch", re.IGNORECASE)
NO_ARGUMENTS = {"*": "query"}  # as `send`
TAKE_IT = "It stays as it was. To take the change, delete the operation and import again"


def import_openapi(
    connection: Connection,
    content: bytes,
    who: str,
    only: Sequence[str] = (),
    check: bool = False,
    owner: str | None = None,
) -> Report:
    """Raises DocumentError and ConfigError."""
    document = Document(content)
    shapes = sorted(TEMPLATE.sub("{}", path) for path in document.paths)
    every = [OfferedRequest(connection, document, route, shapes) for route in document.routes()]
    for glob in only:
        if not any(offer.matches(glob) for offer in every):
            raise DocumentError(f"No operation's id, name or path matches {glob!r}.")
    offers = [offer for offer in every if not only or any(map(offer.matches, only))]
    if not offers:
        raise DocumentError("The document has no operations under `paths`.")
    if len(offers) > MAX_OPERATIONS:
        raise DocumentError(f"The document has over {MAX_OPERATIONS:,} operations. Import a part of it.")
    for offer in offers:  # outside the transaction, which on SQLite holds up every other write
        offer.read()
    report = import_offers(connection, offers, who, check, owner)
    listed = {offer.key for offer in every}
    for name in connection.operation_set.exclude(imported="").values_list("name", flat=True):
        if name not in listed and not only:
            report.warnings.append(
                f"The document does not have {name}. It can be called until you delete it."
            )
    bases, own = document.base_paths(), urlsplit(connection.url).path.rstrip("/")
    if bases and not any(own.endswith(base) for base in bases):
        report.warnings.append(
            f"The document puts its paths under {quoted(visible(bases[0]))}, but the url of {connection} "
            "does not end in that. Sayso adds each path to the url as it is, so check the url."
        )
    return report


class OfferedRequest(Offer):
    matched_by = "name"

    def __init__(self, connection: Connection, document: Document, route: Route, shapes: list[str]) -> None:
        """`shapes` are all of the document's paths in order, without the names of their parameters."""
        self.connection, self.document, self.route, self.shapes = connection, document, route, shapes
        given = route.operation.get("operationId")
        self.id = str(given).strip()[:1000] if type(given) in (str, int) else ""
        self.path = route.path[:2001]
        self.key, self.problem = operation_name(connection, self._short_name()), route.problem
        request = quoted(visible(f"{route.method} {self.path}"))
        self.label = f"{self.key} ({request})" if route.method else f"the path {request}"

    def matches(self, glob: str) -> bool:
        names = (self.id, self.key, self.path, f"{self.route.method} {self.path}")
        return any(fnmatchcase(name, glob) for name in names)

    def read(self) -> None:
        try:
            if not self.problem:
                self.inputs()
        except RecursionError:
            self.problem = "it is nested too deeply"
        except ValueError as error:
            self.problem = str(error)

    def first_values(self) -> Values:
        reads = self.route.method in ("GET", "HEAD")
        request, summary = self._request["request"], self._text("summary")
        segments = request.partition(" ")[2].partition("?")[0].split("/")
        description = "\n\n".join(dict.fromkeys(filter(None, (summary, self._text("description")))))
        return {
            "name": self.key,
            "description": visible(description) or request,
            "effect": "read" if reads else "write",
            "tags": [self.connection.name, f"{self.connection}.{'reads' if reads else 'writes'}"],
            "resource": ["/".join([self.connection.name, *filter(None, segments)])],
            "side_effect": f"Sends {request} to {self.connection}{_attributed(summary)}",
            **self._request,
        }

    def inputs(self) -> Values:
        return self._inputs

    def inputs_for(self, row: Operation) -> tuple[Values, list[str]]:
        arguments, send = dict(self._inputs["arguments"]), self._inputs["send"]
        known = {*row.send, *members(row.arguments, "properties")}
        if not (new := sorted(send.keys() - known - {"*"})):
            return self._inputs, []
        properties, required = arguments.pop("properties"), arguments.pop("required", [])
        kept = {
            "properties": {name: each for name, each in properties.items() if name in known},
            "required": [name for name in required if name in known],
        }
        return {
            "arguments": arguments | {key: value for key, value in kept.items() if value},
            "send": {name: each for name, each in send.items() if name in known} or NO_ARGUMENTS,
        }, [quoted(name) + " (required)" * (name in required) for name in new]

    def fingerprint(self) -> str:
        return f"{fingerprint(self._request)}-{fingerprint(self._inputs)}"

    def is_as_imported(self, row: Operation) -> bool:
        if not row.imported:
            raise ValueError("an operation of that name was written by hand")
        return row.imported.startswith(self.fingerprint())

    def check_can_follow(self, row: Operation, edited: bool) -> None:
        """Rules were written for one request, and for what each argument meant in it."""
        if not row.imported.startswith(fingerprint(self._request)):
            new = self._request
            now_writes = row.effect == "read" and self.route.method not in ("GET", "HEAD")
            old = (row.request, row.encoding, _media_type(row.headers))
            if now_writes or old != (new["request"], new["encoding"], _media_type(new["headers"])):
                what = "type of its body" if row.request == new["request"] else "method or path"
                raise ValueError(f"the document has changed the {what}. {TAKE_IT}")
        for name, place in {} if edited else self._inputs["send"].items():
            if name != "*" and row.send.get(name, place) != place:
                raise ValueError(f"the document now sends the argument {name} in another way. {TAKE_IT}")

    @cached_property
    def _arguments(self) -> Arguments:
        if self.route.method in ("OPTIONS", "TRACE"):
            raise ValueError(f"Sayso does not send {self.route.method} requests")
        if len(self.path) > 2000 or not PATH.fullmatch(self.path) or visible(self.path) != self.path:
            raise ValueError("its path must start with a slash, and have only the characters of a URL's path")
        if BROKEN_ESCAPE.search(self.path):
            raise ValueError("its path has a % that two hexadecimal digits do not follow")
        if {".", ".."} & set(re.split(r"[/\\;]", unquote(self.path))):
            raise ValueError("its path has a '.' or '..' segment")
        self.document.start_operation()
        return Arguments(self.document, self.route, self.connection.headers)

    @cached_property
    def _inputs(self) -> Values:
        found = self._arguments
        arguments, dropped = enforceable(found.schema())
        self.warnings = [f"{self.key}: {visible(each)}." for each in found.left_out]
        self.warnings += not_checked(self.key, dropped)
        return {
            "arguments": arguments,
            "send": {each.name: each.sent for each in found.all} or NO_ARGUMENTS,
        }

    @cached_property
    def _request(self) -> Values:
        found = self._arguments
        names = {each.wire_name: each.name for each in found.all if each.place == "path"}
        path = TEMPLATE.sub(
            lambda match: f"{{{names[match[1]]}{'*' * self._takes_slashes(match)}}}", self.path
        )
        return {
            "request": f"{self.route.method} {path}",
            "encoding": found.encoding,
            "headers": {"Content-Type": found.content_type} if found.content_type else {},
        }

    def _takes_slashes(self, placeholder: re.Match[str]) -> bool:
        """Only at the end, and only where a slash cannot lead on to another of the document's paths."""
        name = placeholder[1]
        if not self.path.endswith(f"/{{{name}}}") or self.path.count(placeholder[0]) > 1:
            return False
        start = TEMPLATE.sub("{}", self.path).removesuffix("{}")
        first = bisect_left(self.shapes, start)
        below = self.shapes[first : bisect_left(self.shapes, start + "\U0010ffff", first)]
        self.document.spend(len(below))
        if any("/" in path[len(start) :].rstrip("/") for path in below):
            return False
        return name in self._arguments.slashes_allowed or bool(HOLDS_SLASHES.fullmatch(name))

    def _short_name(self) -> str:
        if self.id:
            return NOT_IN_A_NAME.sub("_", self.id) if self.id.isascii() else tool_name(self.id)
        words = NOT_IN_A_NAME.sub("_", TEMPLATE.sub(r"by_\1", self.path)).strip("_")
        request = f"{self.route.method} {self.path}"
        # The hash tells /a/b from /a_b, and depends on no other operation.
        return f"{self.route.method.lower()}_{words[:80]}_{fingerprint({'': request})[:6]}"

    def _text(self, key: str) -> str:
        text: Any = self.route.operation.get(key)
        return visible(text) if isinstance(text, str) else ""


def _media_type(headers: dict[str, str]) -> str:
    return next((value for name, value in headers.items() if name.lower() == "content-type"), "")


def _attributed(summary: str) -> str:
    """The summary for a card: short, on one line, unable to end its quotation or to hold a placeholder."""
    words = " ".join(re.sub(r"[^\w\s.,:;!?'/&+#%@()-]", " ", summary).split()).rstrip(".")
    words = re.sub("'{2,}", "'", words)
    cut = words[:MAX_SUMMARY] + "…" * (len(words) > MAX_SUMMARY)
    return f", which its API document calls “{cut}”" if cut else ""
