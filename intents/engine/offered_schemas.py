"""The schema under which a model is offered an operation. Calls are still checked against the real one.

Model APIs refuse a whole list of tools if one schema has `anyOf` or the like at its root.
"""

from typing import Any

from .schemas import COMPOSING, closed
from .shapes import WILDCARDS
from .subschemas import Schema, branches, members, rewritten

NOT_AT_THE_ROOT = {*COMPOSING, "then", "else", "not", "enum", "const"}


def offered(schema: Schema) -> Schema:
    """Every argument stands under `properties`. How they may be combined is left to read under `$defs`."""
    schema = closed(schema)
    return rewritten(schema, _flatten) if schema.keys() & NOT_AT_THE_ROOT else schema


def _flatten(every: list[Schema]) -> None:
    root = every[0]
    others = branches(root)[1:]
    if root.get("additionalProperties") is not False:
        root["properties"] = _declared_in(others) | root.get("properties", {})
    unevaluated = root.pop("unevaluatedProperties", True)
    has_wildcard = any(each.get(key, False) is not False for each in others for key in WILDCARDS)
    root.setdefault("additionalProperties", has_wildcard or unevaluated)
    rules = {key: root.pop(key) for key in list(root) if key in NOT_AT_THE_ROOT}
    root["$defs"] = {**members(root, "$defs"), "sayso.argumentsMustAlsoFit": rules}


def _declared_in(schemas: list[Schema]) -> dict[str, Schema]:
    declared: dict[str, list[Any]] = {}
    for schema in schemas:
        for name, each in members(schema, "properties").items():
            declared.setdefault(name, []).append(each)
    return {
        name: choices[0] if len(choices) == 1 and isinstance(choices[0], dict) else {"anyOf": choices}
        for name, choices in declared.items()
    }
