"""Deletes the entries that the files do not name: all of them, or one owner's."""

from collections.abc import Iterable, Iterator

from django.contrib.auth.models import User
from django.db.models import Model, ProtectedError, Q

from intents import connection_types, owners
from intents import entries as rows
from intents.models import Adjustment, Agent, Connection, Operation, Permission, Policy

from .files import MODELS, ConfigEntry, ConfigError, names_in
from .importing import starter_intent_name
from .ownership import Applier, whose
from .report import Report


def prune(entries: list[ConfigEntry], by: Applier, report: Report) -> None:
    kept = _kept(entries, by, report)
    for section, model in reversed(MODELS.items()):
        for row in owners.rows_of(model, by.owner).exclude(name__in=kept[section]):
            if by.owner and (dependents := _dependents(row, by.owner)):
                raise _still_needed(section, row, dependents, by)
            by.report_change("deleted", row, report)
            try:
                rows.delete(row, by.who)
            except ProtectedError as error:
                raise _still_needed(section, row, error.protected_objects, by) from None
    if by.owner:  # a user is never deleted, but is no longer this owner's
        for user in owners.rows_of(User, by.owner).exclude(username__in=names_in(entries, "users")):
            Applier(by.who, take_from=by.owner).mark(user, report)


def _still_needed(section: str, row: Model, dependents: Iterable[Model], by: Applier) -> ConfigError:
    names = sorted(f"{whose(each)}," if by.owner else str(each) for each in dependents)
    return ConfigError(
        f"{section}: {row} is not in the files, but {(' and ' if by.owner else ', ').join(names)} needs it"
    )


def implied_by(connection: str, entries: list[ConfigEntry]) -> dict[str, set[str]]:
    """What was imported from a connection, and counts as part of the files that name the connection.

    Files that define some of its imported operations in full are taken to list all of them.
    """
    operations = Operation.objects.filter(connection__name=connection).exclude(imported="")
    imported = set(operations.values_list("name", flat=True))
    if in_full := imported & names_in(entries, "operations"):
        imported = in_full | (imported & names_in(entries, "adjustments"))
    agents = Agent.objects.filter(_has_starter_intent(connection), name__in=names_in(entries, "agents"))
    in_use = imported and agents.exists()
    return {"operations": imported, "policies": {starter_intent_name(connection)} if in_use else set()}


def _has_starter_intent(connection: str) -> Q:
    starter = starter_intent_name(connection)
    return Q(intent__name=starter) | Q(intents__name=starter)


def _kept(entries: list[ConfigEntry], by: Applier, report: Report) -> dict[str, set[str]]:
    kept = {section: names_in(entries, section) for section in MODELS}
    agents_of_others = Agent.objects.exclude(pk__in=owners.rows_of(Agent, by.owner))
    for connection in sorted(kept["connections"]):
        implied = implied_by(connection, entries)
        if implied["operations"] and implied["operations"].isdisjoint(kept["operations"]):
            report.warnings.append(f"--prune keeps the operations that were imported from {connection}.")
        for section, names in implied.items():
            kept[section] |= names
        if agents_of_others.filter(_has_starter_intent(connection)).exists():
            kept["policies"].add(starter_intent_name(connection))
    return kept


def _dependents(row: Model, owner: str) -> list[Model]:
    """The entries that stop `owner` from pruning this row, though the database would allow it."""
    if isinstance(row, Policy):  # it would be taken off their lists
        return list(Agent.objects.filter(intents=row))
    naming = (each for name in _operations_lost_with(row) for each in _naming(name))
    return [each for each in dict.fromkeys(naming) if owners.owner_of(each) != owner]


def _operations_lost_with(row: Model) -> list[str]:
    if not isinstance(row, Connection):
        return [row.name] if isinstance(row, Operation) else []
    brought = list(row.own_operations())
    connector = connection_types.installed().get(row.type)
    if connector and not Connection.objects.filter(type=row.type).exclude(pk=row.pk).exists():
        brought += connector.builtin_operations
    return [entry["name"] for entry in brought]


def _naming(operation: str) -> Iterator[Model]:
    """Guardrails are left out, since they only restrict."""
    yield from Adjustment.objects.filter(name=operation)
    # SQLite cannot look into JSON, so the queries only narrow the search by its text.
    permissions = Permission.objects.filter(operations__icontains=operation)
    yield from (each for each in permissions if operation in each.operations)
    intents = Policy.objects.filter(type=Policy.Type.INTENT, verdicts__icontains=operation)
    yield from (each for each in intents if operation in each.verdicts)
