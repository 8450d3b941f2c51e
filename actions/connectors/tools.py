"""An operation as a target lists it, for importing, and the fingerprints that tell whether it has changed."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from audit.canonical import digest
from intents import connection_types
from intents.engine.definitions import OperationDefinition
from intents.engine.subschemas import Schema, child_of, containers, members, subschemas

POINTER_INTO_A_UNION = re.compile(r"Of/\d")


@dataclass(frozen=True)
class Tool:
    """An operation as a target lists it. All but `side_effect` is untrusted."""

    name: str
    description: str
    schema: dict[str, Any]
    fingerprint: str  # of the schema as it was sent
    read_only: bool  # or so it claims
    side_effect: str  # for the card
    problem: str = ""  # why it cannot be imported
    # The schema before credentials were redacted, which is only to be compared. No other field holds one.
    sent_schema: dict[str, Any] = field(default_factory=dict, repr=False)


def takes_documents(connection_type: str) -> bool:
    """Whether the operations of an OpenAPI document can be expressed for it."""
    connector = connection_types.installed().get(connection_type)
    return connector is not None and {"request", "send"} <= set(connector.operation_keys)


def fingerprint(schema: Schema) -> str:
    return digest(json.dumps(schema, sort_keys=True))[:32]


def order_free_fingerprint(schema: Schema) -> str:
    """Servers build `required` and the like from sets, and so list them in another order at each start."""
    text = json.dumps(schema)
    copy = json.loads(text)
    unions = () if POINTER_INTO_A_UNION.search(text) else ("allOf", "anyOf", "oneOf")
    for part in reversed(subschemas(copy)):  # the members of a union before the union
        for values in (*_sets(part), *(part.get(key) for key in unions)):
            if isinstance(values, list):
                values.sort(key=_text)
    return fingerprint(copy)


def is_as_imported(schema: Schema, operation: OperationDefinition) -> bool:
    """Whether the server's schema is the one that the operation was imported from."""
    imported = operation.imported.partition(".")[0]
    return (
        imported == fingerprint(schema)
        or imported == order_free_fingerprint(schema)
        or imported == fingerprint(_in_the_order_of(operation.arguments, schema))
    )


def _in_the_order_of(arguments: Schema, schema: Schema) -> Schema:
    """Release 1 took its fingerprint in the order of that day, which the stored arguments still show."""
    copy: Schema = json.loads(json.dumps(schema))
    stored = {id(copy): arguments}  # for each part of the copy, what stands in the same place
    for parent, key, child in containers(copy):
        stored[id(child)] = child_of(stored[id(parent)], key)
    for values in (each for part in subschemas(copy) for each in _sets(part)):
        if isinstance(values, list) and isinstance(earlier := stored[id(values)], list):
            places = {_text(member): place for place, member in enumerate(earlier)}
            values[:] = sorted(values, key=lambda member: places.get(_text(member), len(places)))
    return copy


def _sets(schema: Schema) -> Iterator[Any]:
    """The values of the keywords that list names or choices in no particular order."""
    yield from (schema.get("required"), schema.get("type"))
    if sum("enum" in key.lower() for key in schema) == 1:  # a list such as `enumNames` goes by position
        yield schema.get("enum")
    for key in ("dependentRequired", "dependencies"):
        yield from members(schema, key).values()


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
