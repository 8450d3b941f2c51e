"""The narrower rule that a tool's usual calls would support. A draft only offers it, in a comment."""

import json
import re
from typing import Any, NamedTuple

from actions.analysis.seen_calls import SeenTool
from actions.analysis.seen_values import ENOUGH, SeenValues, is_rare
from intents.engine.condition_checks import Scope, mistakes_in
from intents.engine.conditions import Condition
from intents.engine.context import MAX_AMOUNT, WORD
from intents.engine.shapes import Shape

PLAIN_TEXT = re.compile(r"[\w .@/:+-]*")  # nothing that means something inside a string of CEL


class UsualCalls(NamedTuple):
    condition: str
    unlimited: list[str]  # the arguments that may hold anything


def usual_calls(tool: SeenTool) -> UsualCalls | None:
    """Rare arguments and rare values stay outside the condition."""
    if (calls := tool.arguments.calls) < ENOUGH:
        return None
    schema = tool.operation.arguments if tool.operation else tool.schema()
    members = sorted(tool.arguments.root.members.items())
    usual = {name: each for name, each in members if not is_rare(each.count, calls)}
    terms = {name: _term(name, place, calls, schema) for name, place in usual.items()}
    limits = [term for term in terms.values() if term and _is_valid(term, schema)]
    unlimited = [name for name, term in terms.items() if term not in limits]
    if all(name in unlimited or "boolean" in place.usual_types for name, place in usual.items()):
        return None  # a switch alone would only look like a limit
    # Any other argument would escape the limits.
    if schema.get("properties", {}).keys() != usual.keys() or schema.keys() - {"properties", "required"}:
        limits.insert(0, f"args.all(name, name in {_literal(list(usual))})")
    condition = " && ".join(limits)
    return UsualCalls(condition, unlimited) if _is_valid(f"!({condition})", schema) else None


def usual_resources(tool: SeenTool) -> list[str]:
    """None that a rule would read as a pattern."""
    place = tool.resources
    usual = [str(value) for value, number in place.few_values if not is_rare(number, place.count)]
    return sorted(each for each in usual if PLAIN_TEXT.fullmatch(each) and each != tool.name)


def _term(name: str, place: SeenValues, calls: int, schema: dict[str, Any]) -> str:
    argument, declared = f"args.{name}", schema.get("properties", {}).get(name)
    kind = declared.get("type") if isinstance(declared, dict) else None
    if not WORD.fullmatch(name):
        return ""
    if place.usual_types == {"number"} and place.has_range:
        low, high = place.usual_range
        if max(-low, high) >= MAX_AMOUNT:
            return ""
        term = f"{argument} >= {low!r} && {argument} <= {high!r}"
        if kind not in ("number", "integer"):
            term = f"type({argument}) in [int, double] && {term}"  # comparing text would be an error
    elif choices := _choices(place):
        term = f"{argument} in {choices}"
    elif kind == "array" and (choices := _choices(place.elements)):
        term = f"{argument}.all(each, each in {choices})"
    else:
        return ""
    if place.count < calls:
        return f"(!has({argument}) || {term})"
    return term if name in schema.get("required", ()) else f"has({argument}) && {term}"


def _choices(place: SeenValues | None) -> str:
    if not place or place.usual_types - {"string", "boolean", "null"}:
        return ""
    values = [value for value, number in place.few_values if not is_rare(number, place.count)]
    if not values or not all(PLAIN_TEXT.fullmatch(str(each)) for each in values):
        return ""
    return _literal([*values, *[None] * ("null" in place.types)])


def _literal(values: list[Any]) -> str:
    return json.dumps(values, ensure_ascii=False)


def _is_valid(condition: str, schema: dict[str, Any]) -> bool:
    """An argument may be named like a word of CEL, or be missing from a schema that has changed since."""
    try:
        Condition(condition)
    except ValueError:
        return False
    return not any(mistakes_in(condition, Scope((), [Shape.of(schema)], None, shared=False)))
