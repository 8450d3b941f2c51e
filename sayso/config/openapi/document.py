"""A Swagger 2.0 or OpenAPI 3 document. Nothing in it is trusted, not even to have the right type."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from intents.engine.reasons import quoted
from intents.engine.subschemas import child_of

from .parsing import parse

METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")
MAX_REFERENCES = 50  # in a row
# Reading costs about one unit for each character that is copied or looked at.
MAX_WORK_FOR_ONE, MAX_WORK = 400_000, 40_000_000
KINDS = {dict: "a mapping", list: "a list", str: "text"}
TEMPLATE = re.compile(r"\{([^{}/]+)\}")

Node = dict[str, Any]
Kind = TypeVar("Kind", dict[str, Any], list[Any], str)


class DocumentError(Exception):
    """Nothing can be imported."""


@dataclass(frozen=True)
class Route:
    method: str  # in upper case
    path: str
    operation: Node
    item: Node  # what the path's operations share
    problem: str = ""


def part(node: Node, key: str, kind: type[Kind]) -> Kind:
    """The value under `key`, or an empty one."""
    value = node.get(key)
    if value is None or value == []:  # the latter is how PHP writes an empty mapping
        return kind()
    if not isinstance(value, kind):
        raise ValueError(f"`{key}` is not {KINDS[kind]}")
    return value


class Document:
    def __init__(self, content: bytes) -> None:
        self.work = self.work_for_this_one = 0
        try:
            root = parse(content)
            self.root: Node = root if isinstance(root, dict) else {}
            self.is_swagger = str(self.root.get("swagger")) in ("2.0", "2")
            if not self.is_swagger and not re.match(r"3\.[01]\b", str(self.root.get("openapi"))):
                raise ValueError("it must start with `swagger: 2.0`, or `openapi:` and a version 3.0 or 3.1")
            self.paths = part(self.root, "paths", dict)
            self.key_parameters = set(self._key_parameters())
        except ValueError as error:
            raise DocumentError(f"The document cannot be read: {error}.") from None

    def routes(self) -> Iterator[Route]:
        for path, item in self.paths.items():
            if path.startswith("x-"):
                continue
            self.start_operation()
            try:
                item = self.resolved(item)
            except ValueError as error:
                yield Route("", path, {}, {}, str(error))
                continue
            for method in (each for each in METHODS if each in item):
                if isinstance(item[method], dict) and "$ref" not in item[method]:
                    yield Route(method.upper(), path, item[method], item)
                else:
                    yield Route(method.upper(), path, {}, {}, "it is not written out as a mapping")

    def base_paths(self) -> list[str]:
        """The paths under which it says that the API is served. They serve only to check a connection."""
        if self.is_swagger:
            return [str(self.root.get("basePath") or "").rstrip("/")]
        servers = self.root.get("servers")
        found = []
        for server in servers[:100] if isinstance(servers, list) else ():
            url, variables = str(child_of(server, "url"))[:2000], child_of(server, "variables")
            for name in TEMPLATE.findall(url)[:20]:
                url = url.replace(f"{{{name}}}", str(child_of(child_of(variables, name), "default"))[:100], 1)
            try:
                found.append(urlsplit(url).path.rstrip("/"))
            except ValueError:
                continue
        return [path if path.startswith("/") else "" for path in found]

    def target(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not reference.startswith("#/"):
            raise ValueError(f"the $ref {quoted(str(reference))} is not a pointer into this document")
        self.spend(len(reference))
        node: Any = self.root
        for key in unquote(reference).split("/")[1:]:
            node = child_of(node, key.replace("~1", "/").replace("~0", "~"))
        if node is None:
            raise ValueError(f"the $ref {quoted(reference)} leads nowhere")
        return node

    def resolved(self, node: Any) -> Node:
        """A parameter, a body or the like, which may be given by reference."""
        for _ in range(MAX_REFERENCES):
            if not isinstance(node, dict):
                raise ValueError("something else stands where a mapping belongs")
            self.spend(len(node) + 10)
            if "$ref" not in node:
                return node
            beside, target = {key: node[key] for key in node if key != "$ref"}, self.target(node["$ref"])
            node = target | beside if isinstance(target, dict) else target
        raise ValueError("its references lead in a circle")

    def start_operation(self) -> None:
        self.work_for_this_one = 0

    def spend(self, work: int) -> None:
        """References let a small document describe operations of any size."""
        self.work += work
        self.work_for_this_one += work
        if self.work > MAX_WORK:
            raise DocumentError(
                "With its references followed, the document is too large. Import a part of it."
            )
        if self.work_for_this_one > MAX_WORK_FOR_ONE:
            raise ValueError("it is too large once its references are followed")

    def _key_parameters(self) -> Iterator[str]:
        """The names under which the API takes a credential, or another identity."""
        components = part(self.root, "components", dict)
        schemes = part(self.root, "securityDefinitions", dict) | part(components, "securitySchemes", dict)
        for scheme in schemes.values():
            try:
                name = self.resolved(scheme).get("name")
            except ValueError:  # it lies in another file
                continue
            if isinstance(name, str):
                yield name
