"""What `--owner` adds to applying files and to importing, so that one team leaves another's entries alone."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db import connection
from django.db.models import Model

from intents import owners
from intents.engine.mistakes import did_you_mean
from intents.engine.policy import NAME, NAME_RULE
from intents.models import Adjustment, Agent, Connection, Operation, Permission, Policy

from .files import ConfigError
from .report import Report

LOCK = 0x5A750_C0F16  # names the advisory lock in PostgreSQL


def take_turn() -> None:
    """Keeps other applies and imports out until the transaction ends, as SQLite's write lock does anyway."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [LOCK])


def check_name(owner: str | None) -> None:
    # An unset shell variable gives "", which must not pass for no flag: --prune would then delete for all.
    if owner is not None and not NAME.fullmatch(owner):
        raise ConfigError(f"An owner's name is {NAME_RULE}, not {owner!r}.")


def check_known(owner: str) -> None:
    check_name(owner)
    if owner not in (known := owners.names()):
        raise ConfigError(f"No entry belongs to {owner}{did_you_mean(owner, known)}.")


def check_may_import(row: Connection, owner: str | None) -> None:
    check_name(owner)
    if owner is not None and owners.owner_of(row) != owner:
        raise ConfigError(f"{owner} cannot import into {whose(row)}.")


def label(row: Model) -> str:
    return f"{row._meta.verbose_name} {row}"


def whose(row: Model) -> str:
    owner = owners.owner_of(row)
    return f"the {label(row)}, which {f'belongs to {owner}' if owner else 'has no owner'}"


def overwritten(row: Model) -> str:
    return f"This changes {whose(row)}. Their next apply may undo it."


@dataclass(frozen=True)
class Applier:
    """Who applies files, and for which owner."""

    who: str
    owner: str | None = None  # with none, any entry may be changed, and keeps its owner
    take_from: str | None = None

    def __post_init__(self) -> None:
        check_name(self.owner)
        check_name(self.take_from)

    def may_change(self, row: Model | None) -> bool:
        return self.owner is None or owners.owner_of(row) in ("", self.owner, self.take_from)

    def mark(self, row: Model, report: Report, created: bool = False) -> None:
        """Gives the row this owner, if it may have it."""
        if not (self.owner or self.take_from):
            return
        before, after = owners.owner_of(row), self.owner or ""
        if before == after or before not in ("", self.take_from):
            return
        owners.set_owner(row, after, self.who)
        if not after:
            report.changes.append(f"released {label(row)}, which belonged to {before}")
        elif before:
            report.changes.append(f"took {label(row)} from {before}")
        elif not created:
            report.changes.append(f"adopted {label(row)}, which had no owner")


def dependents(row: Model, owner: str) -> list[Model]:
    """The entries that stop `owner` from pruning this row, though the database would allow it."""
    if isinstance(row, Policy):  # it would be taken off their lists
        return list(Agent.objects.filter(intents=row))
    naming = _naming(row) if isinstance(row, Operation) else ()
    return [each for each in naming if owners.owner_of(each) != owner]


def _naming(row: Operation) -> Iterator[Model]:
    """Guardrails are left out, since they only restrict."""
    yield from Adjustment.objects.filter(name=row.name)
    # SQLite cannot look into JSON, so the queries only narrow the search by its text.
    permissions = Permission.objects.filter(operations__icontains=row.name)
    yield from (each for each in permissions if row.name in each.operations)
    intents = Policy.objects.filter(type=Policy.Type.INTENT, verdicts__icontains=row.name)
    yield from (each for each in intents if row.name in each.verdicts)
