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
NOTHING = object()  # where a pointer names a key that is not there


def subschemas(root: Schema, follow_references: bool = True) -> list[Schema]:
    """Each one once, from the root downwards. A `$ref` can lead to one under any key."""
    return _reached(root, BY_NAME | ONE_OR_A_LIST, follow_references)


def branches(root: Schema) -> list[Schema]:
    """The root, and each subschema that can declare properties of the same value."""
    return _reached(root, SAME_VALUE, follow_references=True)


def pointers(root: Schema) -> Iterator[tuple[str, Any]]:
    """Each reference such as `#/$defs/a` that leads to something, with what stands there.

    Below an `$id`, a pointer starts from there.
    """
    found, seen = [(root, root)], {id(root)}
    for schema, outer in found:
        base = schema if str(schema.get("$id", "#"))[:1] not in ("#", "") else outer
        children = list(_children(schema, BY_NAME | ONE_OR_A_LIST))
        for reference in (schema[key] for key in ("$ref", "$dynamicRef") if key in schema):
            if (target := _follow(base, reference)) is not NOTHING:
                yield reference, target
                children.append(target)
        for child in children:
            if isinstance(child, dict) and id(child) not in seen:
                seen.add(id(child))
                found.append((child, base))


def members(schema: Schema, keyword: str) -> dict[str, Any]:
    """What a keyword such as `properties` holds by name, or nothing if it holds anything else."""
    return value if isinstance(value := schema.get(keyword), dict) else {}


def containers(root: Schema) -> Iterator[tuple[Any, str | int, Any]]:
    """Every object and list below the root, after its parent: the parent, the key and the value."""
    found: list[Any] = [root]
    for parent in found:
        for key, child in parent.items() if isinstance(parent, dict) else enumerate(parent):
            if isinstance(child, dict | list):
                found.append(child)
                yield parent, key, child


def child_of(node: Any, key: str | int, default: Any = None) -> Any:
    if isinstance(node, list) and str(key).isdecimal() and len(str(key)) < 10 and int(key) < len(node):
        return node[int(key)]
    return node.get(key, default) if isinstance(node, dict) else default


def rewritten(root: Schema, change: Callable[[list[Schema]], None]) -> Schema:
    """A copy, whose subschemas `change` has edited in place. Each `$ref` follows a target that has moved."""
    copy: Schema = json.loads(json.dumps(root))
    every = subschemas(copy)
    targets = {each["$ref"]: target for each in every if isinstance(target := _target(copy, each), dict)}
    change(every)
    places = {id(child): (parent, key) for parent, key, child in containers(copy)}
    for schema in {id(each): each for each in (*every, *subschemas(copy))}.values():
        target = targets.get(str(schema.get("$ref")))
        if id(target) in places and _target(copy, schema) is not target:
            schema["$ref"] = _reference_to(target, places)
    return copy


def _reached(root: Schema, keywords: set[str], follow_references: bool) -> list[Schema]:
    found, seen = [root], {id(root)}
    for schema in found:
        for child in (*_children(schema, keywords), _target(root, schema) if follow_references else None):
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


def _target(root: Schema, schema: Schema) -> Any:
    """Where the schema's `$ref` leads, if it is a pointer such as `#/properties/path`."""
    return _follow(root, schema.get("$ref"))


def _follow(root: Schema, reference: Any) -> Any:
    start, *keys = unquote(str(reference)).split("/")
    node: Any = root if start == "#" else NOTHING
    for key in keys:
        if not isinstance(node, dict) and not (isinstance(node, list) and key.isdecimal()):
            return NOTHING if node is NOTHING else None  # a pointer into a text or a number is no mere gap
        node = child_of(node, key.replace("~1", "/").replace("~0", "~"), NOTHING)
    return node


def _reference_to(node: Any, places: dict[int, tuple[Any, str | int]]) -> str:
    keys = []
    while id(node) in places:
        node, key = places[id(node)]
        keys.append(quote(str(key).replace("~", "~0").replace("/", "~1"), safe="$"))
    return "/".join(["#", *reversed(keys)])
