"""JSON Schema, closed by default, with no remote references and no check that a value can make slow."""

import json
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any

import re2
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable

from .drafts import as_2020_12
from .subschemas import BY_NAME, ONE_OR_A_LIST, branches, members, pointers, subschemas
from .validation_work import CHARACTERS_PER_STEP, TooLarge, bounded, one_validation, shortened, spend

RE2 = re2.Options()
RE2.log_errors = False
PATTERNS = FormatChecker(formats=[])
PATTERNS.checks("regex", raises=re2.error)(
    lambda pattern: not isinstance(pattern, str) or bool(re2.compile(pattern, RE2))
)
ANNOTATIONS = {"title", "description", "default", "examples", "deprecated", "definitions"}
COMPOSING = {"allOf", "anyOf", "oneOf", "if", "$ref", "dependentSchemas"}
CLOSING = {"additionalProperties", "unevaluatedProperties"}
MAX_UNEVALUATED = 1000  # the stock checks for unevaluated members take quadratic time


class NoSchema(ValueError):
    """A `$ref` leads to something else than a schema."""


def check(schema: Any) -> None:
    """Raises ValueError unless `schema` can describe a JSON object."""
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise ValueError("it must be a JSON Schema with `type: object`")
    try:
        if _draft(schema) is not Draft202012Validator or not _is_valid_part_by_part(schema):
            _draft(schema).check_schema(schema, format_checker=PATTERNS)
        if _needs_a_newer_draft(schema):
            Draft202012Validator.check_schema(as_2020_12(schema), format_checker=PATTERNS)
    except SchemaError as error:
        hint = " (patterns are RE2: no lookaround or backreference)" if error.validator == "format" else ""
        raise ValueError(f"{error.json_path}: {error.message}{hint}") from None
    every = list(parts(closed(schema)))
    for part in every:
        if isinstance(reference := part.get("$ref"), str) and not reference.startswith("#"):
            raise ValueError(f"$ref may only point inside the schema, not to {reference}")
    # Either of these would bring Python's own `re` back.
    if any(isinstance(part.get("$schema"), str) for part in every[1:]):
        raise ValueError("$schema belongs only at the top")
    if {"patternProperties", "unevaluatedProperties"} <= {key for part in every for key in part}:
        raise ValueError("with patternProperties, set additionalProperties and not unevaluatedProperties")
    _check_targets(every[0])


def _check_targets(schema: dict[str, Any]) -> None:
    """A `$ref` can lead to what was not checked as a schema: a keyword's value, or a key that is none."""
    checked = {id(each) for each in subschemas(schema, follow_references=False)}
    for reference, target in pointers(schema):
        if target is None:
            raise NoSchema(f"the $ref {reference} leads nowhere")
        if id(target) not in checked and not isinstance(target, bool):
            checked.add(id(target))
            try:
                _draft(schema).check_schema(target, format_checker=PATTERNS)
            except SchemaError as error:
                raise NoSchema(f"the $ref {reference} leads to no schema: {error.message}") from None


def _is_valid_part_by_part(schema: dict[str, Any]) -> bool:
    """The check of the whole is slow, and an API's thousands of parts have few distinct forms."""

    def stub(child: Any) -> Any:
        return True if isinstance(child, dict) else child

    for part in subschemas(schema, follow_references=False):
        form = dict(part)
        for key, value in part.items():
            if key in ("description", "title") and isinstance(value, str):
                del form[key]
            elif key in BY_NAME and isinstance(value, dict):
                named = key == "patternProperties"  # no other keyword has a rule for its names
                form[key] = {
                    name: stub(each) for name, each in value.items() if named or stub(each) is not True
                }
            elif key in ONE_OR_A_LIST:
                form[key] = list(map(stub, value)) if isinstance(value, list) else stub(value)
        if not all(_is_valid_keyword(json.dumps({key: value})) for key, value in form.items()):
            return False
    return True


@lru_cache(maxsize=4096)
def _is_valid_keyword(text: str) -> bool:
    """In draft 2020-12, whether a keyword's value is valid depends on no other keyword."""
    try:
        Draft202012Validator.check_schema(json.loads(text), format_checker=PATTERNS)
    except SchemaError:
        return False
    return True


def forgotten_properties(schema: dict[str, Any]) -> str:
    """A warning about members that stand where only keywords count, or ""."""
    if "properties" in schema or closed(schema).get("additionalProperties") is not False:
        return ""
    names = [
        name
        for name in schema
        if name not in _draft(schema).VALIDATORS
        and name not in ANNOTATIONS
        and not name.startswith(("$", "x-"))
    ] or schema.get("required")
    return (
        f"it has no `properties`, so it takes nothing. Put {', '.join(names)} under that key" if names else ""
    )


def closed(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema as it is enforced: undeclared properties are refused unless it says otherwise."""
    if _needs_a_newer_draft(schema):
        schema = closed_around_patterns(as_2020_12(schema))
    schema = {"type": "object", **schema}
    if properties := members(schema, "properties"):
        # MCP clients refuse a whole list of tools if one property's schema is a boolean.
        schema["properties"] = {name: _as_object(each) for name, each in properties.items()}
    if schema.keys() & CLOSING:
        return schema
    return {**schema, "unevaluatedProperties" if schema.keys() & COMPOSING else "additionalProperties": False}


def closed_around_patterns(schema: dict[str, Any]) -> dict[str, Any]:
    """Closes by name what `unevaluatedProperties` cannot, since it matches patterns with Python's `re`."""
    composed_and_open = schema.keys() & COMPOSING and not schema.keys() & CLOSING
    if not (composed_and_open and any("patternProperties" in part for part in parts(schema))):
        return schema
    declared: dict[str, Any] = {
        key: {name: {} for branch in branches(schema) for name in members(branch, key)} | members(schema, key)
        for key in ("properties", "patternProperties")
    }
    return {**schema, **declared, "additionalProperties": False}


def _needs_a_newer_draft(schema: dict[str, Any]) -> bool:
    """Drafts up to 7 have no `unevaluatedProperties`, and ignore whatever stands beside a `$ref`."""
    if "unevaluatedProperties" in _draft(schema).VALIDATORS:
        return False
    if "additionalProperties" in schema:
        return "$ref" in schema
    return bool(schema.keys() & {*COMPOSING, "dependencies", "extends", "unevaluatedProperties"})


def _as_object(schema: Any) -> Any:
    return {} if schema is True else {"not": {}} if schema is False else schema


def fault(schema: dict[str, Any], value: Any) -> str | None:
    """The first way in which `value` breaks the schema."""
    try:
        with one_validation():
            error = next(iter(_validator(json.dumps(schema)).iter_errors(value)), None)
    except (Unresolvable, NoSchema, RecursionError):
        return "the schema has a $ref that leads nowhere, which an admin must correct"
    except TooLarge as limit:
        return str(limit)
    return None if error is None else shortened(f"{error.json_path}: {error.message}")


@lru_cache(maxsize=1024)
def _validator(text: str) -> Validator:
    schema = closed(json.loads(text))
    _check_targets(schema)  # an earlier release may have stored it
    draft = _draft(schema)
    schema.pop("$schema", None)  # or a reference to the root would bring back the stock keywords
    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional,
        "uniqueItems": _unique,
        "multipleOf": _multiple,
    }
    capped = {name: _capped(stock) for name, stock in draft.VALIDATORS.items() if "unevaluated" in name}
    # What one of these leads to depends on the way there, so a `$ref` above it has no one answer.
    fixed = not any(part.keys() & {"$dynamicRef", "$recursiveRef"} for part in parts(schema))
    every = (draft.VALIDATORS | keywords | capped).items()
    bound = {name: bounded(name, keyword, remember=fixed and name == "$ref") for name, keyword in every}
    extended = validators.extend(draft, bound)  # type: ignore[no-untyped-call]
    formats = FormatChecker(formats=[])
    # The stock check for `regex` has Python compile whatever the model sent.
    formats.checkers = {name: each for name, each in draft.FORMAT_CHECKER.checkers.items() if name != "regex"}
    validator: Validator = extended(schema, registry=Registry(), format_checker=formats)
    return validator


def _draft(schema: dict[str, Any]) -> Any:
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("$schema must be text")
    return validators.validator_for(schema, default=Draft202012Validator)


def parts(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from parts(child)


def _pattern(validator: Validator, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    # Python's own `re` backtracks, and its `$` lets a trailing newline through.
    if isinstance(value, str) and not re2.compile(pattern, RE2).search(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    for pattern, inner in patterns.items() if isinstance(value, dict) else ():
        for name in filter(re2.compile(pattern, RE2).search, value):
            yield from validator.descend(value[name], inner, path=name)


def _additional(validator: Any, inner: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, dict):
        patterns = [re2.compile(pattern, RE2) for pattern in schema.get("patternProperties", ())]
        rest = {name: item for name, item in value.items() if not any(each.search(name) for each in patterns)}
        stock = Draft202012Validator.VALIDATORS["additionalProperties"]
        yield from stock(validator, inner, rest, {"properties": schema.get("properties", {})})


def _capped(stock: Callable[..., Any]) -> Callable[..., Any]:
    def keyword(validator: Validator, inner: Any, value: Any, schema: Any) -> Any:
        if isinstance(value, dict | list) and len(value) > MAX_UNEVALUATED:
            raise TooLarge(f"this schema takes at most {MAX_UNEVALUATED} members in one object or list")
        return stock(validator, inner, value, schema)

    return keyword


def _multiple(validator: Validator, step: float, value: Any, schema: Any) -> Iterator[ValidationError]:
    # As the numbers are written: in binary, 19.99 is no multiple of 0.01.
    if type(value) in (int, float) and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _unique(validator: Validator, wanted: bool, value: Any, schema: Any) -> Iterator[ValidationError]:
    # The stock check compares every pair of objects.
    if wanted and isinstance(value, list):
        texts = {json.dumps(item, sort_keys=True) for item in value}
        spend(sum(map(len, texts)) // CHARACTERS_PER_STEP)
        if len(texts) < len(value):
            yield ValidationError("the list has repeated items")
