"""Rewrites what older drafts of JSON Schema say in the keywords of draft 2020-12.

It goes by the form of each keyword, since many schemas name no draft, or not the one that they follow.
"""

import re
from typing import Any

from .subschemas import Schema, containers, rewritten

ANCHOR = re.compile(r"#[A-Za-z_][\w.-]*", re.ASCII)


def as_2020_12(root: Schema) -> Schema:
    """The result has no `$schema`."""
    named = re.search(r"draft-0(\d)", str(root.get("$schema")))
    draft = int(named[1]) if named else 2020

    def change(every: list[Schema]) -> None:
        if draft <= 7 and "$ref" in root and root.get("additionalProperties") is False:
            del every[0]["additionalProperties"]  # it had no effect there, and would now refuse everything
        _required_flags(every)
        for schema in every:
            schema.pop("$schema", None)
            for key in ("$id", "id") if draft <= 4 else ("$id",):
                _identifier(schema, key, is_root=schema is every[0])
            _exclusive_flags(schema)
            _tuple_items(schema)
            _dependencies(schema)
            if draft == 3:
                _draft_3_keywords(schema)

    return rewritten(root, change)


def _required_flags(every: list[Schema]) -> None:
    flagged = {id(each) for each in every if isinstance(each.get("required"), bool) and each.pop("required")}
    for schema in every:
        properties, required = schema.get("properties"), schema.get("required") or []
        if isinstance(properties, dict) and isinstance(required, list):
            names = [name for name, each in properties.items() if id(each) in flagged]
            if names:
                schema["required"] = [*required, *names]


def _identifier(schema: Schema, key: str, is_root: bool) -> None:
    """Below the root, an id is kept only if a `$ref` under it would otherwise lead somewhere else."""
    if not isinstance(schema.get(key), str):
        return
    identifier = schema.pop(key)
    if ANCHOR.fullmatch(identifier):
        schema["$anchor"] = identifier[1:]
    elif not identifier.startswith("#") and (
        is_root or "$ref" in schema or any("$ref" in child for _, _, child in containers(schema))
    ):
        schema["$id"] = identifier


def _exclusive_flags(schema: Schema) -> None:
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:
            schema[flag] = schema.pop(bound)


def _tuple_items(schema: Schema) -> None:
    if isinstance(schema.get("items"), list):
        if first := schema.pop("items"):
            schema["prefixItems"] = first
        if "additionalItems" in schema:
            schema["items"] = schema.pop("additionalItems")


def _dependencies(schema: Schema) -> None:
    if isinstance(schema.get("dependencies"), dict):
        for name, needs in schema.pop("dependencies").items():
            key = "dependentRequired" if isinstance(needs, list | str) else "dependentSchemas"
            _also(schema, key, {name: [needs] if isinstance(needs, str) else needs})


def _draft_3_keywords(schema: Schema) -> None:
    if schema.get("type") == "any":
        del schema["type"]
    if "divisibleBy" in schema:
        schema["multipleOf"] = schema.pop("divisibleBy")
    if "disallow" in schema:
        schema["not"] = {"type": schema.pop("disallow")}
    if bases := schema.pop("extends", None):
        schema["allOf"] = bases if isinstance(bases, list) else [bases]


def _also(schema: Schema, key: str, members: dict[str, Any]) -> None:
    if isinstance(schema.setdefault(key, {}), dict):  # anything else is refused later, as invalid
        schema[key].update(members)
