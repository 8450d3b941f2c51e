"""JSON Schema, closed by default, with no remote references and no check that a value can make slow."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import re2
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable

RE2 = re2.Options()
RE2.log_errors = False
PATTERNS = FormatChecker(formats=[])
PATTERNS.checks("regex", raises=re2.error)(
    lambda pattern: not isinstance(pattern, str) or bool(re2.compile(pattern, RE2))
)


def check(schema: Any) -> None:
    """Raises ValueError unless `schema` can describe a JSON object."""
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise ValueError("it must be a JSON Schema with `type: object`")
    try:
        _draft(schema).check_schema(schema, format_checker=PATTERNS)
    except SchemaError as error:
        hint = " (patterns are RE2: no lookaround or backreference)" if error.validator == "format" else ""
        raise ValueError(f"{error.json_path}: {error.message}{hint}") from None
    for reference in _references(schema):
        if not reference.startswith("#"):
            raise ValueError(f"$ref may only point inside the schema, not to {reference}")


def closed(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema as it is enforced: undeclared properties are refused unless it says otherwise."""
    schema = {"type": "object", **schema}
    if schema.keys() & {"additionalProperties", "unevaluatedProperties"}:
        return schema
    composed = schema.keys() & {"allOf", "anyOf", "oneOf", "if", "$ref", "dependentSchemas"}
    if composed and "unevaluatedProperties" in _draft(schema).VALIDATORS:
        return {**schema, "unevaluatedProperties": False}
    return {**schema, "additionalProperties": False}


def fault(schema: dict[str, Any], value: Any) -> str | None:
    """The first way in which `value` breaks the schema."""
    try:
        error = next(iter(_validator(json.dumps(schema)).iter_errors(value)), None)
    except (Unresolvable, RecursionError):
        return "the schema has a $ref that leads nowhere, which an admin must correct"
    if error is None:
        return None
    text = f"{error.json_path}: {error.message}"
    return text if len(text) <= 400 else f"{text[:200]}…{text[-200:]}"


@lru_cache(maxsize=1024)
def _validator(text: str) -> Validator:
    schema = closed(json.loads(text))
    draft = _draft(schema)
    schema.pop("$schema", None)  # or a reference to the root would bring back the stock keywords
    extended = validators.extend(draft, {"pattern": _pattern, "uniqueItems": _unique})  # type: ignore[no-untyped-call]
    validator: Validator = extended(schema, registry=Registry(), format_checker=draft.FORMAT_CHECKER)
    return validator


def _draft(schema: dict[str, Any]) -> Any:
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("$schema must be text")
    return validators.validator_for(schema, default=Draft202012Validator)


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _references(child)


def _pattern(validator: Validator, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    # Python's own `re` backtracks, and its `$` lets a trailing newline through.
    if isinstance(value, str) and not re2.compile(pattern, RE2).search(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _unique(validator: Validator, wanted: bool, value: Any, schema: Any) -> Iterator[ValidationError]:
    # The stock check compares every pair of objects.
    if wanted and isinstance(value, list):
        texts = {json.dumps(item, sort_keys=True) for item in value}
        if len(texts) < len(value):
            yield ValidationError("the list has repeated items")
