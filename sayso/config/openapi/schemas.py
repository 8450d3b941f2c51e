"""Copies a document's schemas into one JSON Schema that stands by itself."""

import re
from collections.abc import Collection
from typing import Any

from intents.engine.subschemas import BY_NAME, ONE_OR_A_LIST, Schema

from .document import Document, Node, part

KEPT = {
    *("type", "format", "enum", "const", "nullable", "default", "title", "description", "deprecated"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "minItems", "maxItems", "uniqueItems", "minContains"),
    *("maxContains", "required", "dependentRequired", "minProperties", "maxProperties", "$dynamicRef"),
}
NESTED_BY_NAME = BY_NAME - {"$defs", "definitions"}  # a definition is copied when a $ref needs it
NOTES = {"description", "title", "default", "deprecated"}


class Schemas:
    """For one operation. What a `$ref` leads to is copied once, into `definitions`."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.names: dict[str, str] = {}  # by reference
        self.waiting: list[tuple[str, Any]] = []

    def definitions(self) -> dict[str, Schema]:
        copied = {}
        for name, target in self.waiting:  # which grows meanwhile
            copied[name] = self.copy(target)
        return copied

    def of_argument(self, schema: Any) -> Schema:
        """A `$ref` at the top is written out, so that a model and a rule's author see the argument's type."""
        if isinstance(schema, dict) and "$ref" in schema and not schema.keys() & KEPT - NOTES - {"nullable"}:
            target = self.document.target(schema["$ref"])
            if isinstance(target, dict) and not schema.keys() & {*NESTED_BY_NAME, *ONE_OR_A_LIST}:
                schema = target | {key: value for key, value in schema.items() if key != "$ref"}
        copy = self.copy(schema)
        return copy if isinstance(copy, dict) else {} if copy else {"not": {}}

    def copy(self, schema: Any, read_only: Collection[str] = ()) -> Any:
        """Without examples, extensions and the properties that only a reply has."""
        if isinstance(schema, bool):
            return schema
        if not isinstance(schema, dict):
            raise ValueError("something else stands where a schema belongs")
        self.document.spend(len(schema) + 10)
        if schema.keys() & {"properties", "allOf", "required"}:
            read_only = {*read_only, *self.read_only(self.parts(schema))}
        copy: Schema = {"nullable": True} if schema.get("x-nullable") is True else {}
        for key, value in schema.items():
            if key == "$ref":
                copy[key] = f"#/$defs/{self._name(value)}"
            elif key in KEPT:
                self.document.spend(len(repr(value)))
                copy[key] = value
            elif key in NESTED_BY_NAME:
                self.document.spend(sum(map(len, members := part(schema, key, dict))))
                copy[key] = {name: self.copy(each) for name, each in members.items() if name not in read_only}
            elif key in ONE_OR_A_LIST and value is not None:
                hidden = read_only if key == "allOf" else ()
                copy[key] = (
                    [self.copy(each, hidden) for each in value]
                    if isinstance(value, list)
                    else self.copy(value)
                )
        if isinstance(names := copy.get("required"), list):
            copy["required"] = [name for name in names if not (isinstance(name, str) and name in read_only)]
        return copy

    def parts(self, schema: Any) -> list[Node]:
        """The schema, and all others that its `$ref` and `allOf` hold the same value to."""
        found, seen = [schema] if isinstance(schema, dict) else [], {id(schema)}
        for each in found:
            others = [
                *part(each, "allOf", list),
                *([self.document.target(each["$ref"])] if "$ref" in each else []),
            ]
            self.document.spend(len(others) + 1)
            for other in others:
                if isinstance(other, dict) and id(other) not in seen:
                    seen.add(id(other))
                    found.append(other)
        return found

    def read_only(self, parts: list[Node]) -> set[str]:
        return {
            name
            for each in parts
            for name, schema in part(each, "properties", dict).items()
            if self.says(schema, "readOnly") is True
        }

    def says(self, schema: Any, key: str) -> Any:
        """The first value that the schema's parts have for a keyword, or None."""
        return next((each[key] for each in self.parts(schema) if key in each), None)

    def kind(self, schema: Any) -> str:
        """Its one type besides null, or ""."""
        given = self.says(schema, "type") or ("object" if self.says(schema, "properties") else "")
        kinds = [each for each in (given if isinstance(given, list) else [given]) if each != "null"]
        return kinds[0] if len(kinds) == 1 and isinstance(kinds[0], str) else ""

    def _name(self, reference: Any) -> str:
        target = self.document.target(reference)
        if reference not in self.names:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", reference.rpartition("/")[2])[:100] or "_"
            while name in self.names.values():
                self.document.spend(len(self.names))
                name += "_"
            self.names[reference] = name
            self.waiting.append((name, target))
        return self.names[reference]
