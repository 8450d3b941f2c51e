"""Makes the database agree with a set of entries, in one transaction."""

from collections.abc import Callable
from functools import partial

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import transaction
from django.db.models import ProtectedError, Q

from actions.analysis import upkeep
from audit.acting import acting
from intents import entries as rows
from intents import fact_reads, vocabulary
from intents.engine.mistakes import joined_names, name_mistake
from intents.models import Adjustment, Agent, Connection, Operation, Permission, Policy
from intents.models.fields import Named, blame
from sayso.accounts import memberships

from . import adjustments, expectations, values
from .export import user_entry
from .files import MODELS, SECTIONS, ConfigEntry, ConfigError
from .importing import starter_intent_name
from .report import Report

Saver = Callable[[ConfigEntry, str, Report], None]


@transaction.atomic
def apply(entries: list[ConfigEntry], who: str, check: bool = False, prune: bool = False) -> Report:
    tests = [entry for entry in entries if entry.section == "tests"]
    entries = [entry for entry in entries if entry.section != "tests"]
    if prune and not entries:
        raise ConfigError("The files name nothing, so --prune would delete everything.")
    report = Report(passed=len(tests))
    in_full = _names(entries, "operations")
    savers: dict[str, Saver] = {"users": _save_user, "adjustments": partial(_save_adjustment, in_full)}
    if prune:
        _prune_adjustments(entries, who, report)
    for section in SECTIONS:
        # A section's faults are reported together. Later sections would only echo them.
        faults = [
            fault
            for entry in entries
            if entry.section == section
            for fault in _apply_entry(savers.get(section, _save_row), entry, who, report)
        ]
        if faults:
            raise ConfigError("\n".join(faults))
    if prune:
        _prune(entries, who, report)
    if (
        faults := vocabulary.broken(vocabulary.declared())
        or fact_reads.broken()
        or expectations.failures(tests)
    ):
        raise ConfigError("\n".join(faults))
    report.warnings += [concern.text for concern in upkeep.concerns()]
    transaction.set_rollback(check)
    return report


def _names(entries: list[ConfigEntry], section: str) -> set[str]:
    return {entry.name for entry in entries if entry.section == section}


def _apply_entry(save: Saver, entry: ConfigEntry, who: str, report: Report) -> list[str]:
    try:
        with acting(who):
            save(entry, who, report)
    except ValidationError as error:
        faults = error.message_dict.items()
        return [
            f"{entry}: {'' if key == NON_FIELD_ERRORS else f'{key}: '}{' '.join(texts)}"
            for key, texts in faults
        ]
    except ValueError as error:
        return [f"{entry}: {error}"]
    return []


def _save_row(entry: ConfigEntry, who: str, report: Report) -> None:
    model = MODELS[entry.section]
    fields = rows.fields_of(model)
    values.check_keys(entry.data, fields)
    row = model._default_manager.filter(name=entry.name).first() or model()
    before = rows.entry_of(row) if row.pk else None
    if model is Permission and isinstance(group := entry.data.get("group"), str):
        _group(group, entry, report)
    given = {}
    for name, column in fields.items():
        with blame(name):
            given[name] = (
                values.convert(column, entry.data[name]) if name in entry.data else column.get_default()
            )
    lists = {name: given.pop(name) or [] for name, column in fields.items() if column.many_to_many}
    for name, value in given.items():
        setattr(row, name, value)
    _complete(row, before or {}, entry, report)
    row.clean_fields(exclude=[column.name for column in model._meta.fields if column.name not in fields])
    row.clean()
    if isinstance(row, Agent):
        row.check_intents(row.intent, lists["intents"])
    if isinstance(row, Policy):
        for name in sorted(row.groups_named()):
            _group(name, entry, report)
    row.save()
    for name, members in lists.items():
        getattr(row, name).set(members)
    if rows.entry_of(row) != before:
        rows.saved(row, who)
        report.changes.append(_change("updated" if before else "created", row))


def _complete(row: Named, before: dict[str, object], entry: ConfigEntry, report: Report) -> None:
    """Adds what does not stand in the entry itself."""
    if isinstance(row, Connection):
        row.resolve_paths(entry.file.parent)
    if not isinstance(row, Operation):
        return
    adjustments.adjust(row)
    if "imported" in before and not row.connection:
        report.warnings.append(
            f"{entry}: this replaces an imported operation by one that the caller runs. "
            "To change only some of its keys, put them under `adjustments`"
        )


def _save_adjustment(in_full: set[str], entry: ConfigEntry, who: str, report: Report) -> None:
    """`in_full` names the operations that the files define, which are adjusted as they are saved."""
    if verb := adjustments.store(entry.data, who):
        report.changes.append(f"{verb} adjustment {entry.name}")
    if entry.name in in_full:
        return
    if row := Operation.objects.filter(name=entry.name).first():
        before = rows.entry_of(row)
        adjustments.undo(row, Adjustment.objects.get(name=entry.name))
        adjustments.adjust(row)
        _save_operation(row, before, who, report)
    elif verb:
        adjustments.check_can_wait(entry.name)


def _save_operation(row: Operation, before: dict[str, object], who: str, report: Report) -> None:
    row.full_clean()
    if rows.entry_of(row) != before:
        row.save()
        rows.saved(row, who)
        report.changes.append(_change("updated", row))


def _save_user(entry: ConfigEntry, who: str, report: Report) -> None:
    values.check_keys(entry.data, ["name", "groups", "email"])
    user = User.objects.filter(username=entry.name).first()
    before = user and user_entry(user)
    user = user or User(username=entry.name, password=make_password(None))
    if "email" in entry.data:
        with blame("email"):
            user.email = values.convert(User._meta.get_field("email"), entry.data["email"])
    with blame("groups"):
        names = values.texts(given := entry.data.get("groups", []))
        if isinstance(given, str) and joined_names(given) and not Group.objects.filter(name=given).exists():
            raise ValueError(joined_names(given))
    user.clean_fields(exclude=["password"])
    user.save()
    _set_groups(user, {_group(name) for name in names}, entry, report)
    if user_entry(user) != before:
        report.changes.append(f"{'updated' if before else 'created'} user {user}")


def _set_groups(user: User, named: set[Group], entry: ConfigEntry, report: Report) -> None:
    held, decided = set(user.groups.all()), memberships.decided_by_provider(user)
    user.groups.remove(*held - named - memberships.provided(user))
    user.groups.add(*named - decided)
    for name in sorted(group.name for group in (named & decided) - held):
        report.warnings.append(
            f"{entry}: the identity provider decides whether {user} is in {name}, so they were not added"
        )


def _group(name: str, wanted_by: ConfigEntry | None = None, report: Report | None = None) -> Group:
    group = Group.objects.filter(name=name).first()
    if group is None:
        if mistake := name_mistake(name) or (joined_names(name) if wanted_by else ""):
            raise ValueError(f"the group {mistake}")
        group = Group(name=name)
        group.clean_fields()
        group.save()
        if report:
            report.warnings.append(f"{wanted_by}: the group {name} is new, and has no members")
    return group


def _prune_adjustments(entries: list[ConfigEntry], who: str, report: Report) -> None:
    in_full = _names(entries, "operations")
    for adjustment in Adjustment.objects.exclude(name__in=_names(entries, "adjustments")):
        adjustments.delete(adjustment, who)
        report.changes.append(f"deleted adjustment {adjustment}")
        for row in Operation.objects.filter(name=adjustment.name) if adjustment.name not in in_full else ():
            before = rows.entry_of(row)
            adjustments.undo(row, adjustment)
            try:
                _save_operation(row, before, who, report)
            except ValidationError as error:
                cause = " ".join(error.messages)
                raise ConfigError(
                    f"adjustments: {row} is not valid without its adjustment: {cause}"
                ) from None


def _kept_by_prune(entries: list[ConfigEntry], report: Report) -> dict[str, set[str]]:
    """What the files name, and what was imported from their connections.

    Files that define some of a connection's imported operations in full are taken to list all of them.
    """
    kept = {section: _names(entries, section) for section in MODELS}
    adjusted = _names(entries, "adjustments")
    for connection in sorted(kept["connections"]):
        operations = Operation.objects.filter(connection__name=connection).exclude(imported="")
        imported = set(operations.values_list("name", flat=True))
        if imported & kept["operations"]:
            kept["operations"] |= imported & adjusted
        elif imported:
            kept["operations"] |= imported
            report.warnings.append(f"--prune keeps the operations that were imported from {connection}.")
        starter = starter_intent_name(connection)
        agents = Agent.objects.filter(Q(intent__name=starter) | Q(intents__name=starter))
        if imported and agents.filter(name__in=kept["agents"]).exists():
            kept["policies"].add(starter)
    return kept


def _prune(entries: list[ConfigEntry], who: str, report: Report) -> None:
    kept = _kept_by_prune(entries, report)
    for section, model in reversed(MODELS.items()):
        for row in model._default_manager.exclude(name__in=kept[section]):
            report.changes.append(_change("deleted", row))
            try:
                rows.delete(row, who)
            except ProtectedError as error:
                users = ", ".join(sorted(map(str, error.protected_objects)))
                raise ConfigError(f"{section}: {row} is not in the files, but {users} needs it") from None


def _change(verb: str, row: Named) -> str:
    version = f" (version {row.current.number})" if isinstance(row, Policy) and row.current else ""
    return f"{verb} {row._meta.verbose_name} {row}{version}"
