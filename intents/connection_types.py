"""The half of a connector that configuration needs. `actions.connectors.base.Connector` adds the rest."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import ClassVar

from django.conf import settings
from django.core.exceptions import NON_FIELD_ERRORS, ImproperlyConfigured, ValidationError
from django.utils.module_loading import import_string

from .engine.definitions import ConnectionDefinition, Definition, EntryFields, OperationDefinition

MAX_TYPE_LENGTH = 8  # the width of the column


class ConnectionType:
    type: ClassVar[str] = ""  # what a connection gives as its `type`
    label: ClassVar[str] = ""  # its name in the admin's form, if that differs
    article: ClassVar[str] = "a"  # for messages: "a git connection", "an http connection"
    # The keys that it takes, of those that only some connectors take. Any other is refused.
    connection_keys: ClassVar[Sequence[str]] = ()
    operation_keys: ClassVar[Sequence[str]] = ()
    # The keys that its results can have, the one with the content first. Empty if they can have any.
    result_keys: ClassVar[Sequence[str]] = ()
    # Operations that all its connections share, keyed as in a file. Editing one voids its approvals.
    builtin_operations: ClassVar[Sequence[EntryFields]] = ()

    def operations_of(self, connection: ConnectionDefinition) -> Sequence[EntryFields]:
        """Those that this one connection brings, keyed as in a file. Each is named `<connection>_<word>`."""
        return ()

    def resolve_paths(self, connection: ConnectionDefinition, folder: Path) -> ConnectionDefinition:
        """Makes relative paths absolute, for a connection in a configuration file that lies in `folder`."""
        return connection

    def clean_connection(self, connection: ConnectionDefinition) -> ConnectionDefinition:
        """Gives the connection with its defaults filled in, or raises within `checking`."""
        return connection

    def clean_operation(self, operation: OperationDefinition) -> OperationDefinition:
        """The same for an operation on one of its connections. The common keys are already checked."""
        return operation


@contextmanager
def checking(key: str = NON_FIELD_ERRORS) -> Iterator[None]:
    """Reports a ValueError as a fault of this key, in the admin's form and in `sayso apply` alike."""
    try:
        yield
    except ValueError as error:
        raise ValidationError({key: str(error)}) from None


def installed() -> Mapping[str, ConnectionType]:
    """One instance of each class in the setting CONNECTORS, by its type."""
    return _load(tuple(settings.CONNECTORS))


def choices() -> list[tuple[str, str]]:
    return [(name, each.label or name) for name, each in installed().items()]


def builtin_operation(name: str) -> tuple[str, EntryFields] | None:
    """The type that brings an operation of this name, and the operation."""
    for each in installed().values():
        for entry in each.builtin_operations:
            if entry["name"] == name:
                return each.type, entry
    return None


def type_of(definition: Definition) -> str:
    """Empty if the caller runs the operation."""
    if definition.connection is None:
        return ""
    if definition.connection.type:
        return definition.connection.type
    builtin = builtin_operation(definition.operation.name)
    return builtin[0] if builtin else ""


def described(types: Sequence[ConnectionType]) -> str:
    """Such as "an http connection", for a message."""
    return f"{' or '.join(f'{each.article} {each.type}' for each in types)} connection"


@cache
def _load(paths: tuple[str, ...]) -> dict[str, ConnectionType]:
    found: dict[str, ConnectionType] = {}
    builtins: set[str] = set()
    for path in paths:
        try:
            connector = import_string(path)()
        except (ImportError, TypeError) as error:
            raise ImproperlyConfigured(f"The connector {path} cannot be loaded: {error}") from error
        if not isinstance(connector, ConnectionType):
            raise ImproperlyConfigured(f"{path} is not a subclass of actions.connectors.base.Connector.")
        name = connector.type
        if not (name.isidentifier() and name.islower() and len(name) <= MAX_TYPE_LENGTH):
            raise ImproperlyConfigured(
                f"The type of {path} must be a lower-case word of at most {MAX_TYPE_LENGTH} characters."
            )
        if name in found:
            raise ImproperlyConfigured(f"Two connectors have the type {name}. The second is {path}.")
        names = {entry["name"] for entry in connector.builtin_operations}
        if taken := names & builtins:
            raise ImproperlyConfigured(f"Another connector already brings {min(taken)}, as {path} does.")
        found[name] = connector
        builtins |= names
    return found
