"""Finds and rewrites the schemas inside a JSON Schema, of any draft and valid or not.

A value under `const` or `default` is no schema, and a property that is named "required" is no keyword.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote, unquote

Schema = dict[str, Any]

BY_NAME = {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"}
ONE_OR_A_LIST = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "extends"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
}
SAME_VALUE = {"allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas"}


def subschemas(root: Schema, follow_references: bool = True) -> list[Schema]:
    """Each one once, from the root downwards. A `$ref` can lead to one under any key."""
    return _reached(root, BY_NAME | ONE_OR_A_LIST, by_pointer(root) if follow_references else {})


def branches(root: Schema) -> list[Schema]:
    """The root, and each subschema that can declare properties of the same value."""
    return _reached(root, SAME_VALUE, by_pointer(root))


def members(schema: Schema, keyword: str) -> dict[str, Any]:
    """What a keyword such as `properties` holds by name, or nothing if it holds anything else."""
    return value if isinstance(value := schema.get(keyword), dict) else {}


def by_pointer(root: Schema) -> dict[str, Any]:
    """Every object and list in the document, under a JSON pointer such as `#/properties/path`."""
    found: list[tuple[str, Any]] = [("#", root)]
    for pointer, node in found:
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(child, dict | list):
                found.append((f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}", child))
    return dict(found)


def rewritten(root: Schema, change: Callable[[list[Schema]], None]) -> Schema:
    """A copy, whose subschemas `change` has edited in place. Each `$ref` follows a target that has moved."""
    copy: Schema = json.loads(json.dumps(root))
    before = by_pointer(copy)
    change(every := subschemas(copy))
    after = {id(node): pointer for pointer, node in by_pointer(copy).items()}
    for schema in {id(each): each for each in (*every, *subschemas(copy))}.values():
        old = _pointer_of(schema)
        if old in before and (new := after.get(id(before[old]), old)) != old:
            schema["$ref"] = quote(new, safe="#/$")
    return copy


def _reached(root: Schema, keywords: set[str], places: dict[str, Any]) -> list[Schema]:
    found, seen = [root], {id(root)}
    for schema in found:
        for child in (*_children(schema, keywords), places.get(_pointer_of(schema))):
            if isinstance(child, dict) and id(child) not in seen:
                seen.add(id(child))
                found.append(child)
    return found


def _children(schema: Schema, keywords: set[str]) -> Iterator[Any]:
    for key, value in schema.items():
        if key in keywords and key in BY_NAME:
            yield from members(schema, key).values()
        elif key in keywords:
            yield from value if isinstance(value, list) else [value]


def _pointer_of(schema: Schema) -> str:
    return unquote(reference) if isinstance(reference := schema.get("$ref"), str) else ""
