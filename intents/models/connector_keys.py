"""How a row of a connection or an operation is put before its connector, as a plain value."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from intents import connection_types
from intents.connection_types import ConnectionType
from intents.engine.definitions import ConnectionDefinition, OperationDefinition

from .fields import Named


def connector_of(kind: str) -> ConnectionType:
    if connector := connection_types.installed().get(kind):
        return connector
    raise ValueError(f"no connector of the type {kind} is installed")


def keys_not_taken(row: Named, connector: ConnectionType, listed_in: str) -> Iterator[tuple[str, str]]:
    """Each key that the row sets and that only other connectors take, with a description of those."""
    installed = connection_types.installed().values()
    for key in dict.fromkeys(key for each in installed for key in getattr(each, listed_in)):
        if getattr(row, key) and key not in getattr(connector, listed_in):
            takers = [each for each in installed if key in getattr(each, listed_in)]
            yield key, connection_types.described(takers)


def values_of(row: Named, definition: type[ConnectionDefinition | OperationDefinition]) -> dict[str, Any]:
    return {field.name: getattr(row, field.name) for field in fields(definition) if hasattr(row, field.name)}


def copy_changes(row: Named, before: object, after: object) -> None:
    for name, value in vars(after).items():
        if value != getattr(before, name):
            setattr(row, name, list(value) if isinstance(value, tuple) else value)
