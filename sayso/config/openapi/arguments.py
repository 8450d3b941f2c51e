"""An operation's parameters and body as one flat set of arguments, each with its place in the request."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from intents.engine.reasons import quoted
from intents.engine.subschemas import Schema

from .document import TEMPLATE, Document, Node, Route, part
from .schemas import Schemas

MAX_NAME = 64  # model APIs refuse an argument with a longer name, or with other characters than these
NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]+")
SEPARATORS = {"csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|", "multi": ""}
SEPARATORS |= {"form": ",", "spaceDelimited": " ", "pipeDelimited": "|"}
# These are compared in lower case, with hyphens for underscores.
SET_BY_SAYSO = {
    *("authorization", "host", "idempotency-key", "if-match", "accept", "accept-encoding", "user-agent"),
    *("content-type", "content-length", "content-encoding", "transfer-encoding"),
    *("connection", "upgrade", "te", "trailer", "expect"),
}
IDENTITY_HEADER = re.compile(
    r"sudo|impersonat|behalf|(act|run|login)(ing)?-?as|cookie|forwarded|^proxy-|real-ip|client-ip|override"
    r"|http-method|(original|rewrite)-ur[il]|(^|-)auth|api-?key|secret|passw"
    r"|(access|private|security|session)-?token|^(x-)?(token|(remote-)?user(-?(name|id))?)$"
)
IDENTITY_FIELD = re.compile(
    r"sudo|impersonate.*|on-?behalf-?of-?user|(act|run)-?as|-method|access-token|api-?key"
)
# In JSON, a property such as `api_key` is ordinary data. But some servers read these two there as well.
IDENTITY_PROPERTIES = {"sudo", "_method"}
FILE = {
    "type": "object",
    "properties": {
        "filename": {"type": "string"},
        "text": {"type": "string", "description": "The content, if it is text"},
        "base64": {"type": "string", "description": "The content, if it is not text"},
        "contentType": {"type": "string"},
    },
    "required": ["filename"],
    "additionalProperties": False,
}
MEDIA_TYPES = (  # best first: a pattern, its encoding, and whether the request must name the type
    (r"application/json|\*/\*|application/\*(\+json)?", "json", False),
    (r"[\w.-]+/([\w.-]+\+)?json", "json", True),
    (r"application/x-www-form-urlencoded", "form", False),
    (r"multipart/form-data", "multipart", False),
    (r"text/(plain|\*)", "text", False),
    (r"text/[\w.+-]+|application/([\w.-]+\+|x-)?(xml|yaml|ndjson|graphql|sql)", "text", True),
)


@dataclass
class Argument:
    place: str  # as in `send`
    wire_name: str
    schema: Schema
    required: bool
    separator: str = ""
    name: str = ""  # for the agent

    @property
    def sent(self) -> str | dict[str, str]:
        """Its value under `send`."""
        renamed = self.name != self.wire_name and self.place not in ("path", "whole_body")
        extra = ({"name": self.wire_name} if renamed else {}) | (
            {"separator": self.separator} if self.separator else {}
        )
        return {"in": self.place, **extra} if extra else self.place


def comparable(name: str) -> str:
    return name.casefold().replace("_", "-")


class Arguments:
    """Raises ValueError for an operation that cannot be expressed."""

    def __init__(self, document: Document, route: Route, connection_headers: Collection[str]) -> None:
        self.document, self.route, self.schemas = document, route, Schemas(document)
        self.already_set = SET_BY_SAYSO | set(map(comparable, connection_headers))
        self.key_parameters = set(map(comparable, document.key_parameters))
        self.encoding, self.content_type = "json", ""
        self.left_out: list[str] = []  # for a warning each
        self.slashes_allowed: set[str] = set()  # the path parameters that the document says so of
        for key, _ in parse_qsl(route.path.partition("?")[2], keep_blank_values=True):
            if self._says_who_calls("query", key):
                raise ValueError(f"its path sets {quoted(key)}, which could say who is calling")
        parameters = self._parameters()
        self.all = [
            *self._in_path(parameters),
            *self._in_query_and_headers(parameters),
            *self._body(parameters),
        ]
        _check_case(self.all)
        _give_names(self.all)

    def schema(self) -> Schema:
        schema = {
            "type": "object",
            "properties": {each.name: each.schema for each in self.all},
            "required": [each.name for each in self.all if each.required],
            "$defs": self.schemas.definitions(),
        }
        return {key: value for key, value in schema.items() if value} | {"additionalProperties": False}

    def _parameters(self) -> dict[tuple[str, str], Node]:
        """By place and name. The operation's own replace those of its path."""
        found = {}
        for given in (
            *part(self.route.item, "parameters", list),
            *part(self.route.operation, "parameters", list),
        ):
            parameter = self.document.resolved(given)
            place, name = part(parameter, "in", str), part(parameter, "name", str)
            if place not in ("path", "query", "header", "cookie", "body", "formData") or not name:
                raise ValueError("a parameter has no name, or no known place under `in`")
            self.document.spend(len(name))
            found[place, name.lower() if place == "header" else name] = parameter
        return found

    def _in_path(self, parameters: dict[tuple[str, str], Node]) -> Iterator[Argument]:
        for written in dict.fromkeys(TEMPLATE.findall(self.route.path)):
            name = written.strip("+*")
            parameter = parameters.get(("path", written)) or parameters.get(("path", name)) or {}
            schema = self._schema_of(parameter) or {"type": "string"}
            kind = self.schemas.kind(schema)
            if parameter.get("style", "simple") != "simple" or kind == "object":
                raise ValueError(f"the path parameter {quoted(name)} is an object, or has a style")
            if kind in ("boolean", "array"):  # a resource is made of single texts and integers
                values = "Its values, joined by commas"
                schema = {"enum": ["true", "false"]} if kind == "boolean" else {"description": values}
                schema["type"] = "string"
            if name != written or True in (parameter.get("x-multi-segment"), parameter.get("allowReserved")):
                self.slashes_allowed.add(written)
            yield Argument("path", written, self._described(schema, parameter), required=True)

    def _in_query_and_headers(self, parameters: dict[tuple[str, str], Node]) -> Iterator[Argument]:
        for wanted in ("query", "header", "cookie"):
            for parameter in (each for (place, _), each in parameters.items() if place == wanted):
                name, schema = parameter["name"], self._schema_of(parameter)
                required = parameter.get("required") is True
                if wanted == "header" and comparable(name) in self.already_set:
                    continue
                if wanted == "cookie" or self._says_who_calls(wanted, name):
                    self._leave_out(f"{wanted} parameter", name, "it could say who is calling")
                    continue
                separator = self._separator(wanted, schema, parameter)
                if separator is not None:
                    yield Argument(wanted, name, self._described(schema, parameter), required, separator)
                elif required:
                    raise ValueError(
                        f"the keys of its parameter {quoted(name)} would be parameters themselves"
                    )
                else:
                    self._leave_out("parameter", name, "its keys would be parameters themselves")

    def _says_who_calls(self, place: str, name: str) -> bool:
        name = comparable(name)
        if place == "header":
            return bool(IDENTITY_HEADER.search(name)) or name in self.key_parameters
        # Servers read `sudo[]`, `[sudo]` and `sudo.a` as `sudo`, and PHP reads a dot or a space as `_`.
        start = re.split(r"[\[\]]", name.lstrip(" []"))[0]
        readings = (name, re.sub(r"[. ]", "-", start), start.partition(".")[0])
        return any(IDENTITY_FIELD.fullmatch(each) or each in self.key_parameters for each in readings)

    def _leave_out(self, what: str, name: str, why: str) -> None:
        self.left_out.append(f"the {what} {quoted(name)} is left out, as {why}")

    def _schema_of(self, parameter: Node) -> Node:
        if "content" in parameter:
            media_types = ", ".join(part(parameter, "content", dict))
            return {"type": "string", "title": f"Written out as {media_types}"}
        if self.document.is_swagger and "schema" not in parameter:
            return {key: value for key, value in parameter.items() if key != "required"}
        return part(parameter, "schema", dict)

    def _described(self, schema: Any, owner: Node) -> Schema:
        description = owner.get("description")
        self.document.spend(len(description) if isinstance(description, str) else 0)
        return self.schemas.of_argument(schema) | (
            {"description": description} if isinstance(description, str) else {}
        )

    def _separator(self, place: str, schema: Any, written: Node) -> str | None:
        """None if `send` has no way to write the value."""
        kind = self.schemas.kind(schema)
        if kind not in ("array", "object"):
            return ""
        if self.document.is_swagger:
            style, explode = part(written, "collectionFormat", str) or "csv", kind == "object"
        else:
            style = part(written, "style", str) or "form"
            explode = written.get("explode", style == "form" and place != "header") is True
        if style in ("deepObject", "simple") or (explode and (kind == "array" or place == "body")):
            return ""
        return None if explode else SEPARATORS.get(style)

    def _body(self, parameters: dict[tuple[str, str], Node]) -> Iterator[Argument]:
        body = self._swagger_body(parameters) or self.document.resolved(
            self.route.operation.get("requestBody") or {}
        )
        content, required = part(body, "content", dict), body.get("required") is True
        if not content:
            return
        if self.route.method in ("GET", "HEAD"):
            if required:
                raise ValueError(f"it needs a body, which a {self.route.method} request cannot have")
            self.left_out.append(f"the body is left out, as a {self.route.method} request has none")
            return
        media = self._choose(content)
        schema = part(media, "schema", dict)
        fields = None if self.encoding == "text" else self._fields(schema)
        if fields is not None:
            yield from self._in_body(*fields, part(media, "encoding", dict))
        elif self.encoding in ("form", "multipart"):
            raise ValueError("it takes a form, and does not say which fields that has")
        else:
            if self.encoding == "text" and self.schemas.kind(schema) != "string":
                schema = {"type": "string", "title": f"Written out as {self.content_type or 'text'}"}
            yield Argument("whole_body", "body", self._described(schema, body), required)

    def _swagger_body(self, parameters: dict[tuple[str, str], Node]) -> Node:
        """As OpenAPI 3 would write it."""
        consumes = part(self.route.operation, "consumes", list) or part(self.document.root, "consumes", list)
        self.document.spend(len(repr(consumes)))
        if fields := {name: each for (place, name), each in parameters.items() if place == "formData"}:
            has_file = any(each.get("type") == "file" for each in fields.values())
            form = "application/x-www-form-urlencoded"
            multipart = has_file or ("multipart/form-data" in consumes and form not in consumes)
            schema = {
                "properties": {name: self._schema_of(each) for name, each in fields.items()},
                "required": [name for name, each in fields.items() if each.get("required") is True],
            }
            media = {"schema": schema, "encoding": fields}
            return {"content": {"multipart/form-data" if multipart else form: media}}
        for body in (each for (place, _), each in parameters.items() if place == "body"):
            return {**body, "content": {str(each): body for each in consumes or ["application/json"]}}
        return {}

    def _choose(self, content: Node) -> Node:
        self.document.spend(sum(map(len, content)) * len(MEDIA_TYPES))
        for pattern, encoding, named in MEDIA_TYPES:
            for written in content:
                if re.fullmatch(pattern, media_type := written.partition(";")[0].strip().lower(), re.ASCII):
                    self.encoding, self.content_type = encoding, media_type if named else ""
                    return self.document.resolved(content[written] or {})
        raise ValueError(f"its body is {quoted(', '.join(content))}, and not JSON, a form or text")

    def _fields(self, schema: Any) -> tuple[dict[str, Any], set[str]] | None:
        """The schemas of an object's properties, and the required names. None if it has no list of them."""
        parts = self.schemas.parts(schema)
        if self.schemas.kind(schema) not in ("object", ""):
            return None
        rules: dict[str, list[Any]] = {}
        required = {name for each in parts for name in _required(each)}
        for each in parts:
            for name, rule in part(each, "properties", dict).items():
                rules.setdefault(name, []).append(rule)
        # Of a union, any branch's properties may be sent. The target judges which go together.
        choices: dict[str, list[Any]] = {}
        for union in (part(each, key, list) for each in parts for key in ("oneOf", "anyOf")):
            branches = [self._fields(branch) for branch in union]
            if None in branches and not rules:
                return None
            for properties, _ in filter(None, branches):
                for name, rule in properties.items():
                    choices.setdefault(name, []).append(rule)
            required |= (
                set.intersection(*(each[1] if each else set() for each in branches)) if union else set()
            )
        found = {name: _joined("allOf", each) for name, each in rules.items()}
        found |= {name: _joined("anyOf", each) for name, each in choices.items() if name not in rules}
        if not found and self.schemas.says(schema, "additionalProperties") is not False:
            return None
        self.document.spend(len(found) + len(required))
        found |= {name: {} for name in sorted(required - found.keys())}
        read_only = self.schemas.read_only([{"properties": found}])
        return {name: rule for name, rule in found.items() if name not in read_only}, required - read_only

    def _in_body(self, fields: dict[str, Any], required: set[str], styles: Node) -> Iterator[Argument]:
        for name, schema in fields.items():
            self.document.spend(len(name))
            is_list = self.schemas.kind(schema) == "array"
            if self.encoding == "json" and name.casefold() in IDENTITY_PROPERTIES:
                self._leave_out("property", name, "it could change the method or say who is calling")
            elif self.encoding == "json":
                yield Argument("body", name, self.schemas.of_argument(schema), name in required)
            elif self._says_who_calls("body", name):  # many servers read a form's fields as the query's
                self._leave_out("field", name, "it could say who is calling")
            elif self.encoding == "multipart" and self._is_file(
                self.schemas.says(schema, "items") if is_list else schema
            ):
                file = {"type": "array", "items": FILE} if is_list else FILE
                yield Argument("file", name, self._described(file, schema), name in required)
            else:
                separator = self._separator("body", schema, part(styles, name, dict)) or ""
                yield Argument("body", name, self.schemas.of_argument(schema), name in required, separator)

    def _is_file(self, schema: Any) -> bool:
        says = self.schemas.says
        is_binary = says(schema, "contentMediaType") and not says(schema, "contentEncoding")
        return bool(is_binary) or says(schema, "type") == "file" or says(schema, "format") == "binary"


def _required(schema: Node) -> list[str]:
    names = schema.get("required")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _joined(keyword: str, schemas: list[Any]) -> Any:
    return schemas[0] if all(each == schemas[0] for each in schemas) else {keyword: schemas}


def _check_case(arguments: list[Argument]) -> None:
    """A server that ignores case would let one of two such names replace what a rule has read."""
    seen: dict[tuple[str, str], str] = {}
    for each in (each for each in arguments if each.place != "path"):
        place, name = "body" if each.place == "file" else each.place, each.wire_name
        if (first := seen.setdefault((place, name.casefold()), name)) != name:
            raise ValueError(f"{quoted(first)} and {quoted(name)} in its {place} differ only in case")


def _give_names(arguments: list[Argument]) -> None:
    """The first to have a name keeps it. A later one gets its place in front, and if need be a number."""
    taken: set[str] = set()
    for each in arguments:
        plain = NOT_IN_A_NAME.sub("_", each.wire_name)
        plain = (plain if plain == each.wire_name else plain.strip("_"))[:MAX_NAME] or "value"
        each.name = "" if plain in taken else plain
        taken.add(plain)
    tried: Counter[str] = Counter()  # by stem, so that no number is tried twice
    for each in (each for each in arguments if not each.name):
        place = "body" if each.place in ("whole_body", "file") else each.place
        stem = f"{place}_{NOT_IN_A_NAME.sub('_', each.wire_name).strip('_')}"[: MAX_NAME - 6]
        while not each.name or each.name in taken:
            tried[stem] += 1
            each.name = f"{stem}_{tried[stem]}" if tried[stem] > 1 else stem
        taken.add(each.name)
