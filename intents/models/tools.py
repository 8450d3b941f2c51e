"""The systems that Sayso can act on, and the operations that it offers."""

import re
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import NON_FIELD_ERRORS
from django.core.validators import RegexValidator
from django.db import models

from intents import connection_types
from intents.connection_types import ConnectionType
from intents.engine import schemas
from intents.engine.context import FIELD, check_word, is_amount
from intents.engine.definitions import CREDENTIAL, ConnectionDefinition, EntryFields, OperationDefinition
from intents.engine.mistakes import Mistake, joined_names, name_mistake
from intents.engine.policy import NAME, NAME_RULE
from intents.engine.reasons import Denied
from intents.engine.resources import PLACEHOLDER, checked
from intents.tool_names import check_unambiguous

from .fields import LinesField, Named, SecondsField, blame


class Connection(Named):
    # Whoever sets these runs code on the worker, so it takes a shell there, and not just an admin's login.
    FILE_ONLY = ("command", "env", "directory")

    type = models.CharField(max_length=connection_types.MAX_TYPE_LENGTH, choices=connection_types.choices)
    url = models.CharField(
        "URL", max_length=2000, blank=True, help_text="A base URL, an MCP endpoint or any git remote."
    )
    branch = models.CharField(max_length=200, blank=True, help_text="For git. Left empty, it is main.")
    timeout = SecondsField(default=30, help_text="For one attempt, from start to finish.")
    credential = models.CharField(
        max_length=200,
        blank=True,
        validators=[
            RegexValidator(
                CREDENTIAL.pattern,
                "Give the name of a SAYSO_CREDENTIAL_* environment variable, not the secret itself.",
            )
        ],
        help_text="The SAYSO_CREDENTIAL_* variable that holds the Authorization header.",
    )
    labels = LinesField(
        default=list, blank=True, help_text="Every operation on it sets these on its session."
    )
    stateless = models.BooleanField(
        default=False,
        db_default=False,
        help_text="The MCP server keeps nothing between calls, so all sessions may share one connection.",
    )
    command = models.JSONField(default=list, blank=True, editable=False)
    env = models.JSONField(default=dict, blank=True, editable=False)
    directory = models.CharField(max_length=2000, blank=True, editable=False)

    def as_definition(self) -> ConnectionDefinition:
        return ConnectionDefinition.from_entry(_values(self, ConnectionDefinition))

    def resolve_paths(self, folder: Path) -> None:
        """For a connection from a configuration file in `folder`, before it is checked."""
        if connector := connection_types.installed().get(self.type):
            given = self.as_definition()
            _copy_changes(self, given, connector.resolve_paths(given, folder))

    def clean(self) -> None:
        if not self.type:  # the field's own validation reports this
            return
        with blame("type"):
            connector = _connector_of(self)
        with blame(NON_FIELD_ERRORS):  # a form has no field for these to be shown beside
            self._check_command()
        for key, takers in _keys_not_taken(self, connector, "connection_keys"):
            with blame(NON_FIELD_ERRORS if key in self.FILE_ONLY else key):
                verb = "can be" if getattr(self, key) is True else "has a"
                raise ValueError(f"only {takers} {verb} {key}")
        with blame("labels"):
            for label in self.labels:
                check_word(label)
        with blame("url"):
            parts = urlsplit(self.url)
            if parts.password or (parts.username and parts.scheme.startswith("http")):
                raise ValueError("it holds a login; put that in a SAYSO_CREDENTIAL_* variable instead")
        given = self.as_definition()
        _copy_changes(self, given, connector.clean_connection(given))
        with blame("type"):
            names = [entry["name"] for entry in connector.builtin_operations]
            if Operation.objects.filter(name__in=names).exists():
                raise ValueError(f"{self.type} brings {' and '.join(names)}, but one of those names is taken")
            if self.pk and Connection.objects.filter(pk=self.pk).exclude(type=self.type).exists():
                raise ValueError("the type cannot change; make a connection with another name")

    def _check_command(self) -> None:
        words, env = self.command, self.env
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise ValueError("command must be a list of texts, such as [mcp-server-git, -r, /srv/app]")
        if not isinstance(env, dict) or not all(isinstance(value, str) for value in env.values()):
            raise ValueError("env must map names to texts (put a number in quotes)")
        for name, value in env.items():
            if not name.isidentifier():
                raise ValueError(f"in env, {name!r} is not the name of a variable")
            if "SAYSO_" in value and not CREDENTIAL.match(value):
                raise ValueError(
                    f"in env, {name} can take a SAYSO_CREDENTIAL_* variable only by its bare name"
                )
        if not words and (env or self.directory):
            raise ValueError("env and directory need a command")


class Operation(Named):
    class Effect(models.TextChoices):
        READ = "read"
        WRITE = "write"

    class Encoding(models.TextChoices):
        JSON = "json", "JSON"
        FORM = "form", "form"

    FILE_ONLY = ("imported",)

    description = models.TextField(blank=True, help_text="Tells the model what the tool is for.")
    effect = models.CharField(max_length=8, choices=Effect.choices, default=Effect.WRITE)
    tags = LinesField(default=list, blank=True, help_text="Permissions and verdicts can name tag:NAME.")
    connection = models.ForeignKey(
        Connection, models.PROTECT, null=True, blank=True, help_text="With none, the caller runs it."
    )
    request = models.CharField(max_length=2000, blank=True, help_text="Such as PUT /dashboards/{dashboard}.")
    tool = models.CharField(max_length=128, blank=True, help_text="The tool's name on an MCP server.")
    # Two fingerprints, joined by a dot: of the server's schema, and of the `arguments` made from it.
    imported = models.CharField(max_length=200, blank=True, editable=False)
    encoding = models.CharField(max_length=8, choices=Encoding.choices, default=Encoding.JSON)
    headers = models.JSONField(default=dict, blank=True)
    succeeded_when = models.TextField(blank=True, help_text="CEL over status and body.")
    idempotent = models.BooleanField(default=False, help_text="The target honours Idempotency-Key.")
    revisioned = models.BooleanField(default=False, help_text="A write must give its baseRevision.")
    resource = LinesField(default=list, blank=True, help_text="Templates such as tables/{table}.")
    side_effect = models.TextField(blank=True, help_text="For the card: Pays {amount} EUR to {customer}.")
    arguments = models.JSONField(default=dict, blank=True, help_text="A JSON Schema.")
    labels = LinesField(
        default=list, blank=True, help_text="It marks its session with these, for good: session.labels.NAME."
    )
    spends = models.JSONField(
        default=dict,
        blank=True,
        help_text='The argument or number that it adds to each total, such as {"euros": "amount"}.',
    )
    trusts = models.JSONField(
        default=dict,
        blank=True,
        help_text='The fields of its result that hold trustworthy ids, such as {"files": "body.*.id"}.',
    )

    def as_definition(self) -> OperationDefinition:
        connection = self.connection.name if self.connection else ""
        return OperationDefinition.from_entry(
            {**_values(self, OperationDefinition), "connection": connection}
        )

    def clean(self) -> None:
        self.arguments = {} if self.arguments is None else self.arguments
        self.headers = {} if self.headers is None else self.headers
        with blame("name"):
            builtin = connection_types.builtin_operation(self.name)
            if builtin and Connection.objects.filter(type=builtin[0]).exists():
                raise ValueError(f"the {builtin[0]} connections already bring an operation of this name")
            check_unambiguous(self.name, Operation.objects.exclude(pk=self.pk).values_list("name", flat=True))
        with blame("tags"):
            for tag in self.tags:
                if not NAME.fullmatch(tag):
                    raise ValueError(
                        name_mistake(tag) or joined_names(tag) or f"a tag is {NAME_RULE}, not {tag!r}"
                    )
        with blame("arguments"):
            schemas.check(self.arguments)
        with blame("resource"):
            for template in self.resource:
                self._check_resource(template)
        with blame("side_effect"):
            self.as_definition().check_placeholders(self.side_effect)
        with blame("labels"):
            for label in self.labels:
                check_word(label)
        with blame("spends"):
            self._check_spends()
        with blame("trusts"):
            self._check_trusts()
        self._check_with_connector()
        self.refuse_mistakes()

    def mistakes(self) -> Iterator[Mistake]:
        for template in self.resource:
            causes = [name_mistake(part) for part in (template, *template.split("/"))]
            if not re.search(r"\}, ?\{", template):  # as in places/{latitude},{longitude}
                causes.append(joined_names(template))
            if cause := next(filter(None, causes), ""):
                yield Mistake("resource", cause)
        if cause := schemas.forgotten_properties(self.arguments):
            yield Mistake("arguments", cause, certain=False)

    def _check_spends(self) -> None:
        if not isinstance(self.spends, dict):
            raise ValueError("it must map each total to an argument or a number, as in {euros: amount}")
        for total, source in self.spends.items():
            check_word(total)
            declared = isinstance(source, str) and source in self.arguments.get("properties", {})
            if not declared and not is_amount(source):
                raise ValueError(f"{source!r} is neither one of the arguments nor a number, 0 or more")

    def _check_trusts(self) -> None:
        if not isinstance(self.trusts, dict):
            raise ValueError("it must map each kind of id to fields of the result, as in {files: body.*.id}")
        if self.trusts and not self.connection:
            raise ValueError("it needs a connection: a result that the caller reports proves nothing")
        for kind, paths in self.trusts.items():
            check_word(kind)
            for path in paths if isinstance(paths, list) and paths else [paths]:
                if not isinstance(path, str) or not FIELD.fullmatch(path):
                    raise ValueError(f"{path!r} is no field: join keys by dots, with * for a list's elements")

    def _check_with_connector(self) -> None:
        with blame("connection"):
            connector = _connector_of(self.connection) if self.connection else ConnectionType()
        given = self.as_definition()
        _copy_changes(self, given, connector.clean_operation(given))
        for key, takers in _keys_not_taken(self, connector, "operation_keys"):
            with blame(key):
                raise ValueError(f"it needs {takers}")

    def _check_resource(self, template: str) -> None:
        self.as_definition().check_placeholders(template)
        sample = PLACEHOLDER.sub("x", template)
        if "{" in sample or "}" in sample:
            raise ValueError(f"in {template!r}, a placeholder must be {{name}} or {{name*}}")
        try:
            checked([sample])
        except Denied:
            raise ValueError(f"{template!r} has a backslash or an empty, '.' or '..' segment") from None


def builtin_operations() -> list[EntryFields]:
    """Those that connectors bring, for the types that some connection has."""
    in_use = set(Connection.objects.values_list("type", flat=True))
    connectors = (each for each in connection_types.installed().values() if each.type in in_use)
    return [entry for connector in connectors for entry in connector.builtin_operations]


def defined_operations() -> list[OperationDefinition]:
    """Built-in ones included. Of the others, only the name, tags and arguments are read."""
    entries = [*builtin_operations(), *Operation.objects.values("name", "tags", "arguments")]
    return [OperationDefinition.from_entry(entry) for entry in entries]


def _connector_of(connection: Connection) -> ConnectionType:
    if connector := connection_types.installed().get(connection.type):
        return connector
    raise ValueError(f"no connector of the type {connection.type} is installed")


def _keys_not_taken(row: Named, connector: ConnectionType, listed_in: str) -> Iterator[tuple[str, str]]:
    """Each key that the row sets and that only other connectors take, with a description of those."""
    installed = connection_types.installed().values()
    for key in dict.fromkeys(key for each in installed for key in getattr(each, listed_in)):
        if getattr(row, key) and key not in getattr(connector, listed_in):
            takers = [each for each in installed if key in getattr(each, listed_in)]
            yield key, connection_types.described(takers)


def _values(row: Named, definition: type[ConnectionDefinition | OperationDefinition]) -> dict[str, Any]:
    return {field.name: getattr(row, field.name) for field in fields(definition)}


def _copy_changes(row: Named, before: object, after: object) -> None:
    for name, value in vars(after).items():
        if value != getattr(before, name):
            setattr(row, name, list(value) if isinstance(value, tuple) else value)
