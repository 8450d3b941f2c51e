"""Makes what an MCP server or an OpenAPI document says fit to store, to enforce and to show a model."""

import json
import re
import unicodedata
from typing import Any

import re2
from jsonschema import Draft202012Validator
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from intents import strict_json
from intents.engine import schemas
from intents.engine.drafts import as_2020_12
from intents.engine.reasons import quoted
from intents.engine.subschemas import BY_NAME, Schema, rewritten

MAX_SCHEMA_BYTES = 100_000
MAX_PARTS = 20_000
MAX_TEXT = 4000
CURRENT_DRAFTS = re.compile(
    r"^https?://json-schema\.org/(draft-0[67]|draft/2019-09|draft/2020-12)/schema#?\Z"
)
NEVER_NULL = {*Draft202012Validator.VALIDATORS, *schemas.ANNOTATIONS} - {"const", "default"}
SLOW = {"$dynamicRef", "$recursiveRef", "$id"}  # they hide where a reference leads
DATA = {"const", "default", "enum", "examples"}


def visible(text: str) -> str:
    """Without the characters that a model reads and a person does not see."""
    if text.isprintable():
        return text[:MAX_TEXT].strip()
    kept = (each for each in text[:MAX_TEXT] if each in "\n\t" or unicodedata.category(each)[0] != "C")
    return "".join(kept).strip()


def enforceable(schema: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The schema as Sayso can check it, and the patterns that it leaves out. Raises ValueError."""
    text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    if len(text.encode(errors="surrogatepass")) > MAX_SCHEMA_BYTES:
        raise ValueError(f"its schema is over {MAX_SCHEMA_BYTES:,} bytes")
    dropped: list[str] = []
    root = schemas.closed_around_patterns(rewritten(as_2020_12(schema), _repair))
    draft = {"$schema": schema["$schema"]} if CURRENT_DRAFTS.search(str(schema.get("$schema"))) else {}
    was_standard = draft | root == schema
    heading = {"$id": root.pop("$id")} if "$id" in root else {}  # harmless at the root
    arguments = strict_json.loads(json.dumps(heading | _adapt(root, dropped)))
    schemas.check(arguments)
    _check_references(arguments)
    return draft | arguments if was_standard else arguments, dropped


def not_checked(name: str, patterns: list[str]) -> list[str]:
    return [f"{quoted(name)}: Sayso will not check {quoted(each)}: it is not RE2." for each in patterns]


def _repair(every: list[Schema]) -> None:
    """Replaces what no draft allows, but what servers send with a plain meaning."""
    root = every[0]
    root.pop("nullable", None)  # the arguments are always an object
    if isinstance(root.get("type"), list) and "object" in root["type"]:
        root["type"] = "object"
    for schema in every:
        for key, value in list(schema.items()):
            if (value is None and key in NEVER_NULL) or _is_beyond_64_bits(key, value):
                del schema[key]
            elif key in BY_NAME and value == []:  # how PHP writes an empty object
                schema[key] = {}
            elif key in ("required", "type") and isinstance(value, list):
                schema[key] = list({json.dumps(name): name for name in value}.values())
        if schema.get("nullable") is True:
            _admit_null(schema)


def _is_beyond_64_bits(key: str, value: Any) -> bool:
    """Such a bound cannot be stored, and no integer that Sayso takes could cross it."""
    return isinstance(value, int) and (
        (key in ("maximum", "exclusiveMaximum") and value >= 2**63)
        or (key in ("minimum", "exclusiveMinimum") and value < -(2**63))
    )


def _admit_null(schema: Schema) -> None:
    """OpenAPI's `nullable: true`."""
    del schema["nullable"]
    if schema.keys() & {*schemas.COMPOSING, "not", "const"}:
        rules = {key: schema.pop(key) for key in list(schema) if key not in {*schemas.ANNOTATIONS, "$anchor"}}
        schema["anyOf"] = [rules, {"type": "null"}]
        return
    if isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"]]
    for key, null in (("type", "null"), ("enum", None)):
        if isinstance(schema.get(key), list) and null not in schema[key]:
            schema[key].append(null)


def _check_references(schema: dict[str, Any]) -> None:
    """A few references that each use the last one twice would take for ever to check a value against."""
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    targets: dict[str, Any] = {}
    left: list[tuple[Any, frozenset[str]]] = [(schema, frozenset())]
    for _ in range(MAX_PARTS + 1):
        if not left:
            return
        node, within = left.pop()
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        left += [(child, within) for child in children if isinstance(child, dict | list)]
        if isinstance(node, dict) and isinstance(target := node.get("$ref"), str) and target not in within:
            try:
                if target not in targets:
                    targets[target] = resolver.lookup(target).contents
            except (Unresolvable, TypeError, ValueError):  # the last two: a pointer into a number or a text
                raise ValueError(f"the $ref {target} leads nowhere") from None
            left.append((targets[target], within | {target}))
    raise ValueError(f"its schema has over {MAX_PARTS:,} parts once every $ref is followed")


def _adapt(node: Any, dropped: list[str]) -> Any:
    if isinstance(node, list):
        return [_adapt(item, dropped) for item in node]
    if not isinstance(node, dict):
        return node
    kept: dict[str, Any] = {}
    for key, value in node.items():
        if key in SLOW:
            raise ValueError(f"its schema uses {key}, which could make a check take for ever")
        if key == "pattern" and isinstance(value, str) and not _is_re2(value):
            dropped.append(value)
        elif key in ("description", "title") and isinstance(value, str):
            kept[key] = visible(value)
        elif key in BY_NAME and isinstance(value, dict):
            kept[key] = {name: _adapt(child, dropped) for name, child in value.items()}
        else:
            kept[key] = value if key in DATA else _adapt(value, dropped)
    return kept


def _is_re2(pattern: str) -> bool:
    try:
        re2.compile(pattern, schemas.RE2)
    except re2.error:
        return False
    return True
