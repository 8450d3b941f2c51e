"""An operation and its connection as plain values. The fields are the keys of a configuration file."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from . import schemas
from .resources import PLACEHOLDER

CREDENTIAL = re.compile(r"^SAYSO_CREDENTIAL_[A-Z0-9_]+\Z")
PER_ACTOR = "per-actor"  # in the place of a credential's name: the actor's own token

EntryFields = Mapping[str, Any]  # keyed as in a configuration file, with defaults left out


@dataclass(frozen=True)
class ConnectionDefinition:
    name: str = ""
    type: str = ""
    url: str = ""
    branch: str = ""
    new_branches: str = ""
    timeout: float = 30.0
    credential: str = ""  # the name of an environment variable, never the secret
    headers: Mapping[str, str] = field(default_factory=dict)
    oauth: Mapping[str, str] = field(default_factory=dict)
    labels: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    directory: str = ""
    stateless: bool = False
    functions: tuple[str, ...] = ()

    @classmethod
    def from_entry(cls, entry: EntryFields) -> Self:
        return cls(**_with_tuples(entry))

    @property
    def credential_names(self) -> list[str]:
        return [text for text in self._credential_places if CREDENTIAL.match(text)]

    @property
    def per_actor(self) -> bool:
        return PER_ACTOR in self._credential_places

    @property
    def _credential_places(self) -> tuple[str, ...]:
        secret = self.oauth.get("client_secret", "")
        return self.credential, secret, *self.headers.values(), *self.env.values()


@dataclass(frozen=True)
class OperationDefinition:
    name: str = ""
    description: str = ""
    effect: str = "write"
    tags: tuple[str, ...] = ()
    connection: str = ""  # empty for a built-in operation, and for one that the caller runs
    request: str = ""
    tool: str = ""
    imported: str = ""
    encoding: str = "json"
    send: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    succeeded_when: str = ""
    idempotent: bool = False
    revisioned: bool = False
    resource: tuple[str, ...] = ()
    side_effect: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)  # a JSON Schema
    fixed: Mapping[str, str] = field(default_factory=dict)  # CEL, by argument
    facts: tuple[Mapping[str, Any], ...] = ()  # see `facts.Fact`
    link: str = ""
    result: Mapping[str, list[str]] = field(default_factory=dict)  # paths to `keep` and to `mask`
    labels: tuple[str, ...] = ()
    spends: Mapping[str, str | float] = field(default_factory=dict)
    trusts: Mapping[str, str | list[str]] = field(default_factory=dict)
    # Only a connector's own operations have these: see `Connector.inspect`.
    inspected: bool = False
    inspected_facts: Mapping[str, list[str]] = field(default_factory=dict)  # each with its keys

    @classmethod
    def from_entry(cls, entry: EntryFields) -> Self:
        return cls(**_with_tuples(entry))

    @property
    def writes(self) -> bool:
        return self.effect != "read"

    @property
    def needs_look(self) -> bool:
        """Whether its verdict waits until a worker has looked at a target."""
        return bool(self.facts) or self.inspected

    @property
    def fact_names(self) -> list[str]:
        return [*(each["name"] for each in self.facts), *self.inspected_facts]

    @property
    def needs_base_revision(self) -> bool:
        return self.writes and self.revisioned

    def check_placeholders(self, template: str) -> None:
        """Raises ValueError if the template names an argument that the operation cannot be given."""
        if schemas.closed(self.arguments).get("additionalProperties") is False:
            for name, _ in PLACEHOLDER.findall(template):
                if name not in self.arguments.get("properties", {}):
                    raise ValueError(f"{{{name}}} is not one of the arguments")


@dataclass(frozen=True)
class Definition:
    operation: OperationDefinition
    # None if the caller runs the operation. It has no name while no resource has picked a built-in's.
    connection: ConnectionDefinition | None
    # What both were parsed from. An action stores and hashes this, so a new field changes no old digest.
    entries: Mapping[str, EntryFields | None] = field(repr=False)

    @classmethod
    def from_entries(cls, operation: EntryFields, connection: EntryFields | None) -> Self:
        return cls(
            OperationDefinition.from_entry(operation),
            None if connection is None else ConnectionDefinition.from_entry(connection),
            {"operation": operation, "connection": connection},
        )

    @classmethod
    def from_text(cls, text: str) -> Self:
        """An action of an unknown operation stores `{}`, which gives an operation with no name."""
        entries = json.loads(text)
        return cls.from_entries(entries.get("operation", {}), entries.get("connection"))

    @property
    def labels(self) -> set[str]:
        return {*self.operation.labels, *(self.connection.labels if self.connection else ())}

    @property
    def builtin(self) -> bool:
        """Whether a connector brings the operation. The start of the resource then picks the connection."""
        return self.connection is not None and not self.operation.connection


def _with_tuples(entry: EntryFields) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()}
