"""What `--owner` adds to applying files and to importing, so that one team leaves another's entries alone."""

from dataclasses import dataclass

from django.db import connection
from django.db.models import Model

from intents import owners
from intents.engine.mistakes import did_you_mean
from intents.engine.policy import NAME, NAME_RULE
from intents.models import Connection, Policy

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

    def report_change(self, verb: str, row: Model, report: Report) -> None:
        """For a row that has been saved, or is about to be deleted."""
        version = f" (version {row.current.number})" if isinstance(row, Policy) and row.current else ""
        report.changes.append(f"{verb} {label(row)}{version}")
        if not self.owner and owners.owner_of(row) not in ("", self.take_from):
            report.warnings.append(overwritten(row))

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
