"""The operations that Sayso offers."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Any

from django.db import models
from django.db.models import Q, QuerySet

from database.prepared import prepared
from intents import connection_types
from intents.connection_types import ConnectionType
from intents.engine import facts, fixed, links, schemas
from intents.engine.condition_checks import Scope, mistakes_in
from intents.engine.context import FIELD, check_word, is_amount
from intents.engine.definitions import EntryFields, OperationDefinition
from intents.engine.mistakes import Mistake, joined_names, name_mistake
from intents.engine.policy import EVERY, NAME, NAME_RULE, TAG
from intents.engine.reasons import Denied
from intents.engine.resources import PLACEHOLDER, checked
from intents.engine.shapes import Shape
from intents.tool_names import check_unambiguous

from .connections import Connection
from .connector_keys import connector_of, copy_changes, keys_not_taken, values_of
from .fields import LinesField, Named, blame

MAX_TAGS_IN_A_QUERY = 100  # SQLite limits the depth of an expression


class Operation(Named):
    class Effect(models.TextChoices):
        READ = "read"
        WRITE = "write"

    class Encoding(models.TextChoices):
        JSON = "json", "JSON"
        FORM = "form", "form"
        MULTIPART = "multipart", "multipart"
        TEXT = "text", "plain text"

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
    encoding = models.CharField(max_length=16, choices=Encoding.choices, default=Encoding.JSON)
    send = models.JSONField(
        default=dict, blank=True, help_text='Where each argument goes, such as {"force": "query"}.'
    )
    headers = models.JSONField(default=dict, blank=True)
    succeeded_when = models.TextField(blank=True, help_text="CEL over status and body.")
    idempotent = models.BooleanField(default=False, help_text="The target honours Idempotency-Key.")
    revisioned = models.BooleanField(default=False, help_text="A write must give its baseRevision.")
    resource = LinesField(default=list, blank=True, help_text="Templates such as tables/{table}.")
    side_effect = models.TextField(blank=True, help_text="For the card: Pays {amount} EUR to {customer}.")
    arguments = models.JSONField(default=dict, blank=True, help_text="A JSON Schema.")
    fixed = models.JSONField(
        default=dict,
        blank=True,
        help_text='Arguments that Sayso fills in, as CEL over actor, session and args: {"sender": "actor"}.',
    )
    facts = models.JSONField(
        default=list, blank=True, help_text="What Sayso reads from a target before it judges a call."
    )
    link = models.CharField(
        max_length=2000, blank=True, help_text="For the card: https://git.example.com/{repo}/pulls/{index}."
    )
    result = models.JSONField(
        default=dict,
        blank=True,
        help_text='The fields of its result to keep or to mask, such as {"mask": ["body.keys.*.secret"]}.',
    )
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
            {**values_of(self, OperationDefinition), "connection": connection}
        )

    def clean(self) -> None:
        for name in ("arguments", "send", "headers", "fixed", "result"):  # a form gives None for an empty box
            if getattr(self, name) is None:
                setattr(self, name, {})
        with blame("name"):
            builtin = connection_types.builtin_operation(self.name)
            if builtin and Connection.objects.filter(type=builtin[0]).exists():
                raise ValueError(f"the {builtin[0]} connections already bring an operation of this name")
            if brought := brought_by_its_connection(self.name):
                raise ValueError(f"the connection {brought[1]} already brings an operation of this name")
            check_unambiguous(self.name, Operation.objects.exclude(pk=self.pk).values_list("name", flat=True))
        with blame("tags"):
            for tag in self.tags:
                if not NAME.fullmatch(tag):
                    raise ValueError(
                        name_mistake(tag) or joined_names(tag) or f"a tag is {NAME_RULE}, not {tag!r}"
                    )
        with blame("arguments"):
            schemas.check(self.arguments)
        with blame("fixed"):
            self._check_fixed()
        with blame("result"):
            self._check_result()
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
        with blame("facts"):
            self.facts = facts.checked(self.facts or [])
            facts.check_uses(self.as_definition())
        with blame("link"):
            if self.link:
                links.check(self.link)
                self.as_definition().check_placeholders(self.link)
        self._check_with_connector()
        self.refuse_mistakes()

    def mistakes(self) -> Iterator[Mistake]:
        for template in self.resource:
            causes = [name_mistake(part) for part in (template, *template.split("/"))]
            if not re.search(r"\}, ?\{", template):  # as in places/{latitude},{longitude}
                causes.append(joined_names(template))
            if cause := next(filter(None, causes), ""):
                yield Mistake("resource", cause)
        scope = Scope((), [Shape.of(self.arguments)] if self.fixed or self.facts else [], None, shared=False)
        for name, source in self.fixed.items():
            for mistake in mistakes_in(source, scope):
                yield Mistake("fixed", f"{name}: {mistake.text}", mistake.certain)
        for warning in fixed.namesakes(self.as_definition()) if self.fixed else ():
            yield Mistake("fixed", warning, certain=False)
        for fact in facts.facts_of(self.as_definition()) if self.facts else ():
            for mistake in (each for source in fact.sources for each in mistakes_in(source, scope)):
                yield Mistake("facts", f"{fact.name}: {mistake.text}", mistake.certain)
        if cause := schemas.forgotten_properties(self.arguments):
            yield Mistake("arguments", cause, certain=False)

    def _check_fixed(self) -> None:
        if self.fixed != {}:
            self.fixed, self.arguments = fixed.declared(self.fixed, self.arguments, bool(self.imported))
        if self.fixed and not self.connection:
            raise ValueError("it needs a connection: Sayso cannot hold a caller to an argument")

    def _check_result(self) -> None:
        if not isinstance(self.result, dict) or self.result.keys() - {"keep", "mask"}:
            raise ValueError("it takes keep and mask, as in {mask: [body.keys.*.secret]}")
        if self.result and not self.connection:
            raise ValueError("it needs a connection: a caller has the result before Sayso does")
        if self.result.get("keep") == []:
            raise ValueError("keep names no field. Name at least one, or leave it out")
        self.result = {key: _paths(paths) for key, paths in self.result.items() if paths != []}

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
            _paths(paths)

    def _check_with_connector(self) -> None:
        with blame("connection"):
            connector = connector_of(self.connection.type) if self.connection else ConnectionType()
        given = self.as_definition()
        copy_changes(self, given, connector.clean_operation(given))
        for key, takers in keys_not_taken(self, connector, "operation_keys"):
            with blame(key):
                raise ValueError(f"it needs {takers}")

    def _check_resource(self, template: str) -> None:
        self.as_definition().check_placeholders(template)
        sample = PLACEHOLDER.sub("x", template)
        if "{" in sample or "}" in sample:
            raise ValueError(f"in {template!r}, a placeholder must be {{name}} or {{name*}} or {{/name*}}")
        try:
            checked([sample])
        except Denied:
            raise ValueError(f"{template!r} has a backslash or an empty, '.' or '..' segment") from None


def _paths(given: Any) -> list[str]:
    paths = given if isinstance(given, list) and given else [given]
    for path in paths:
        if not isinstance(path, str) or not FIELD.fullmatch(path):
            raise ValueError(f"{path!r} is no field: join keys by dots, with * for a list's elements")
    return paths


def builtin_operations() -> list[EntryFields]:
    """Those that connectors bring: for the types that some connection has, and for each connection."""
    connections = list(Connection.objects.all())
    in_use = {row.type for row in connections}
    connectors = (each for each in connection_types.installed().values() if each.type in in_use)
    shared = [entry for connector in connectors for entry in connector.builtin_operations]
    return shared + [entry for row in connections for entry in row.own_operations()]


def brought_by_its_connection(name: str) -> tuple[EntryFields, Connection] | None:
    """The operation named `<connection>_<word>` that this connection brings, and the connection."""
    for row in _connection(name.rpartition("_")[0]):
        for entry in row.own_operations():
            if entry["name"] == name:
                return entry, row
    return None


@prepared
def _connection(name: str) -> QuerySet[Connection]:
    return Connection.objects.filter(name=name)


def result_keys(name: str) -> Sequence[str]:
    """The keys that the results of this operation can have. Empty if they can have any."""
    stored = Operation.objects.filter(name=name).values_list("connection__type", flat=True).first()
    connector = connection_types.installed().get(
        stored or (connection_types.builtin_operation(name) or [""])[0]
    )
    return connector.result_keys if connector else ()


def named_by(keys: Collection[str]) -> QuerySet[Operation]:
    """The operations that these keys of a policy's verdicts speak of, and perhaps a few more."""
    tags = [key.removeprefix(TAG) for key in keys if key.startswith(TAG)]
    if EVERY in keys or len(tags) > MAX_TAGS_IN_A_QUERY:
        return Operation.objects.all()
    # SQLite cannot look into a JSON list, so this looks at its text.
    tagged = (Q(tags__icontains=f'"{tag}"') for tag in tags)
    return Operation.objects.filter(reduce(or_, tagged, Q(name__in=keys)))


def defined_operations(arguments_for: Collection[str] = ()) -> list[OperationDefinition]:
    """Built-in ones included. Of the others, only the name, tags and effect are read.

    Schemas can come to megabytes, so arguments and facts are read only for the keys in `arguments_for`.
    """
    rows = named_by(arguments_for).values("name", "tags", "effect", "arguments", "facts")
    fuller = {row["name"]: OperationDefinition.from_entry(row) for row in rows}
    return [
        *map(OperationDefinition.from_entry, builtin_operations()),
        *(
            fuller.get(name) or OperationDefinition(name=name, tags=tuple(tags), effect=effect)
            for name, tags, effect in Operation.objects.values_list("name", "tags", "effect")
        ),
    ]
