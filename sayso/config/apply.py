"""Makes the database agree with a set of entries, in one transaction."""

from collections.abc import Callable
from functools import partial

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import transaction
from django.db.models import Model

from actions.analysis import upkeep
from audit.acting import acting
from intents import entries as rows
from intents import fact_reads, owners, vocabulary
from intents.engine.mistakes import joined_names, name_mistake
from intents.models import Adjustment, Agent, Connection, Operation, Permission, Policy
from intents.models.fields import Named, blame
from sayso.accounts import memberships

from . import adjustments, expectations, ownership, pruning, values
from .export import user_entry
from .files import MODELS, SECTIONS, ConfigEntry, ConfigError, names_in
from .ownership import Applier, whose
from .report import Report

Saver = Callable[[ConfigEntry, Applier, Report], None]


@transaction.atomic
def apply(
    entries: list[ConfigEntry],
    who: str,
    check: bool = False,
    prune: bool = False,
    owner: str | None = None,
    take_from: str | None = None,
) -> Report:
    by = Applier(who, owner, take_from)
    tests = [entry for entry in entries if entry.section == "tests"]
    entries = [entry for entry in entries if entry.section != "tests"]
    if prune and not entries:
        raise ConfigError("The files name nothing, so --prune would delete everything.")
    if prune and take_from and not owner:
        raise ConfigError("With no --owner, --prune would delete the other owners' entries too.")
    ownership.take_turn()
    report = Report(passed=len(tests))
    if take_from and take_from not in owners.names():
        report.warnings.append(f"No entry belongs to {take_from}, so there is nothing to take.")
    in_full = names_in(entries, "operations")
    savers: dict[str, Saver] = {"users": _save_user, "adjustments": partial(_save_adjustment, in_full)}
    earlier = dict(owners.with_owners(Connection.objects.all()).values_list("name", "owner"))
    adjusted_by_others = adjustments.by_others_than(owner)
    if prune:
        _prune_adjustments(entries, by, report)
    for section in SECTIONS:
        # A section's faults are reported together. Later sections would only echo them.
        faults = [
            fault
            for entry in entries
            if entry.section == section
            for fault in _apply_entry(savers.get(section, _save_row), entry, by, report)
        ]
        if faults:
            raise ConfigError("\n".join(faults))
    _pass_on_imports(entries, earlier, by, report)
    for adjustment in sorted(adjustments.by_others_than(owner) - adjusted_by_others, key=str):
        raise ConfigError(
            f"{owner} cannot have {adjustment} while {whose(adjustment)}, changes it. "
            "Have them prune that, or put it into these files and use --take-from."
        )
    if prune:
        pruning.prune(entries, by, report)
    if (
        faults := vocabulary.broken(vocabulary.declared())
        or fact_reads.broken()
        or expectations.failures(tests)
    ):
        raise ConfigError("\n".join(faults))
    report.warnings += [concern.text for concern in upkeep.concerns()]
    report.warnings += [f"{each.observed_notice}." for each in Agent.objects.filter(mode=Agent.Mode.OBSERVE)]
    transaction.set_rollback(check)
    return report


def _stored(entry: ConfigEntry) -> Model | None:
    if entry.section == "users":
        return User.objects.filter(username=entry.name).first()
    model = Adjustment if entry.section == "adjustments" else MODELS[entry.section]
    return model._default_manager.filter(name=entry.name).first()


def _apply_entry(save: Saver, entry: ConfigEntry, by: Applier, report: Report) -> list[str]:
    try:
        with acting(by.who):
            _save_and_mark(save, entry, by, report)
    except ValidationError as error:
        faults = error.message_dict.items()
        return [
            f"{entry}: {'' if key == NON_FIELD_ERRORS else f'{key}: '}{' '.join(texts)}"
            for key, texts in faults
        ]
    except ValueError as error:
        return [f"{entry}: {error}"]
    return []


def _save_and_mark(save: Saver, entry: ConfigEntry, by: Applier, report: Report) -> None:
    stored = _stored(entry)
    touched = [stored, adjustments.subject_of(entry.name)] if entry.section == "adjustments" else [stored]
    if others := [row for row in touched if row and not by.may_change(row)]:
        if _would_change(save, entry, by):
            raise ValueError(f"this would change {whose(others[0])}")
        report.warnings.append(f"{entry}: this agrees with {whose(others[0])}. It stays theirs.")
        return
    save(entry, by, report)
    if row := stored or _stored(entry):
        by.mark(row, report, created=not stored)


@transaction.atomic
def _would_change(save: Saver, entry: ConfigEntry, by: Applier) -> bool:
    trial = Report()
    try:
        save(entry, by, trial)
    except (ValidationError, ValueError):
        return True  # whose it is matters more than what is wrong with it
    finally:
        transaction.set_rollback(True)
    return bool(trial.changes)


def _save_row(entry: ConfigEntry, by: Applier, report: Report) -> None:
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
        rows.saved(row, by.who)
        by.report_change("updated" if before else "created", row, report)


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


def _save_adjustment(in_full: set[str], entry: ConfigEntry, by: Applier, report: Report) -> None:
    """`in_full` names the operations that the files define, which are adjusted as they are saved."""
    if verb := adjustments.store(entry.data, by.who):
        by.report_change(verb, Adjustment.objects.get(name=entry.name), report)
    if entry.name in in_full:
        return
    if row := Operation.objects.filter(name=entry.name).first():
        before = rows.entry_of(row)
        adjustments.undo(row, Adjustment.objects.get(name=entry.name))
        adjustments.adjust(row)
        _save_operation(row, before, by, report)
    elif verb:
        adjustments.check_can_wait(entry.name)


def _save_operation(row: Operation, before: dict[str, object], by: Applier, report: Report) -> None:
    row.full_clean()
    if rows.entry_of(row) != before:
        row.save()
        rows.saved(row, by.who)
        by.report_change("updated", row, report)


def _save_user(entry: ConfigEntry, by: Applier, report: Report) -> None:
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
        by.report_change("updated" if before else "created", user, report)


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


def _prune_adjustments(entries: list[ConfigEntry], by: Applier, report: Report) -> None:
    in_full = names_in(entries, "operations")
    for adjustment in owners.rows_of(Adjustment, by.owner).exclude(name__in=names_in(entries, "adjustments")):
        row = Operation.objects.filter(name=adjustment.name).first()
        if row and not by.may_change(row):
            raise ConfigError(f"adjustments: {row} is not in the files, but deleting it changes {whose(row)}")
        by.report_change("deleted", adjustment, report)
        adjustments.delete(adjustment, by.who)
        if row and row.name not in in_full:
            before = rows.entry_of(row)
            adjustments.undo(row, adjustment)
            try:
                _save_operation(row, before, by, report)
            except ValidationError as error:
                cause = " ".join(error.messages)
                raise ConfigError(
                    f"adjustments: {row} is not valid without its adjustment: {cause}"
                ) from None


def _pass_on_imports(
    entries: list[ConfigEntry], earlier: dict[str, str], by: Applier, report: Report
) -> None:
    """Where a connection has another owner than `earlier`, what was imported from it goes with it."""
    for connection in owners.with_owners(Connection.objects.filter(name__in=earlier)):
        if connection.owner != earlier[connection.name]:
            for section, names in pruning.implied_by(connection.name, entries).items():
                for row in MODELS[section]._default_manager.filter(name__in=names):
                    by.mark(row, report)
