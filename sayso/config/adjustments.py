"""The section `adjustments`, which replaces some keys of an imported operation and leaves the rest."""

from collections.abc import Iterable, Iterator
from typing import Any

from audit.kinds import Kind
from audit.record import record
from intents import entries, owners
from intents.engine.mistakes import did_you_mean
from intents.models import Adjustment, Connection, Operation
from intents.models.fields import blame, check_name
from intents.tool_names import KEPT_START

from . import values

IDENTITY = ("connection", "tool", "imported")  # an import recognises its operations by these


def store(entry: dict[str, Any], who: str) -> str:
    """Gives "created", "updated" or "". The operation itself is not touched. Raises what `clean` does."""
    name, changes = entry["name"], {key: value for key, value in entry.items() if key != "name"}
    values.check_keys(entry, entries.fields_of(Operation))
    for key in sorted(changes.keys() & IDENTITY):
        raise ValueError(f"{key} cannot be adjusted. To change it, give the whole entry under `operations`")
    _converted(changes)
    with blame("name"):
        check_name(name)
    adjustment, created = Adjustment.objects.get_or_create(name=name)
    if not created and adjustment.changes == changes:
        return ""
    adjustment.changes = changes
    adjustment.save()
    record(Kind.CONFIG_SAVED, who, f"adjustment:{name}", entry=entry)
    return "created" if created else "updated"


def delete(adjustment: Adjustment, who: str) -> None:
    record(Kind.CONFIG_DELETED, who, f"adjustment:{adjustment}", entry=entry_of(adjustment))
    adjustment.delete()


def entry_of(adjustment: Adjustment) -> dict[str, Any]:
    return {"name": adjustment.name, **adjustment.changes}


def adjust(row: Operation) -> bool:
    """Sets the values of its adjustment, if it has one, on a row that has none of them. It is not saved."""
    if not (adjustment := Adjustment.objects.filter(name=row.name).first()):
        return False
    adjustment.replaced = {key: getattr(row, key) for key in adjustment.changes}
    adjustment.save()
    for key, value in _converted(adjustment.changes).items():
        setattr(row, key, value)
    return True


def undo(row: Operation, adjustment: Adjustment) -> None:
    """Gives the row back what the adjustment replaced. It is not saved."""
    for key, value in adjustment.replaced.items():
        setattr(row, key, value)


def subject_of(name: str) -> Operation | Connection | None:
    """The operation that an adjustment of this name changes, or else the connection that would bring it."""
    nearest = max(_connections_for(name), key=lambda row: len(row.name), default=None)
    return Operation.objects.filter(name=name).first() or nearest


def by_others_than(owner: str | None) -> set[Adjustment]:
    """The adjustments by which other owners change what belongs to this one."""
    theirs = owners.with_owners(Adjustment.objects.all()).exclude(owner__in=["", owner]) if owner else ()
    return {each for each in theirs if owners.owner_of(subject_of(each.name)) == owner}


def _connections_for(name: str) -> list[Connection]:
    return [row for row in Connection.objects.all() if name.startswith(prefix_of(row)[:KEPT_START])]


def check_can_wait(name: str) -> None:
    """Only a connection's first import is waited for. After that, an unknown name is taken for a typo."""
    if all(row.operation_set.exclude(imported="").exists() for row in _connections_for(name)):
        names: Iterable[str] = Operation.objects.values_list("name", flat=True)
        raise ValueError(
            f"there is no such operation{did_you_mean(name, names)}. If it is new, import it first"
        )


def left_waiting(connection: Connection) -> Iterator[str]:
    """Warnings for after an import."""
    for waiting in Adjustment.objects.waiting().filter(name__startswith=prefix_of(connection)):
        hint = did_you_mean(waiting.name, connection.operation_set.values_list("name", flat=True))
        yield f"The adjustment {waiting} adjusts nothing: there is no such operation{hint}."


def prefix_of(connection: Connection) -> str:
    """It starts each imported name, and keeps a source from picking a name that an intent allows."""
    return f"{connection.name.replace('.', '_')}_"


def _converted(changes: dict[str, Any]) -> dict[str, Any]:
    fields, converted = entries.fields_of(Operation), {}
    for key, value in changes.items():
        with blame(key):
            converted[key] = values.convert(fields[key], value)
    return converted
