"""A configuration row as plain data, and the one way to save or delete such a row."""

import json
from functools import cache
from typing import Any

from django.db import models, transaction
from django.db.models import Max

from audit.acting import acting
from audit.kinds import Kind
from audit.record import record

from .models import ListVersion, NamedList, Policy, PolicyVersion
from .models.fields import Named


@cache
def fields_of(model: type[Named]) -> dict[str, "models.Field[Any, Any]"]:
    fields = [*model._meta.fields, *model._meta.many_to_many]
    return {
        field.name: field
        for field in fields
        if (field.editable or field.name in model.FILE_ONLY) and not field.primary_key
    }


def entry_of(row: Named) -> dict[str, Any]:
    """Keyed as in a configuration file, with durations in seconds and defaults left out."""
    entry = {}
    for name, field in fields_of(type(row)).items():
        value = getattr(row, name)
        if field.many_to_many:
            value = sorted(map(str, value.all())) or None
        elif field.is_relation:
            value = value and str(value)
        if value is not None and (value != field.get_default() or name == "resources"):
            entry[name] = str(value) if isinstance(value, str) else value
    return entry


@transaction.atomic
def saved(row: Named, who: str) -> None:
    """Call it once a row and its relations are stored. A changed policy takes effect here."""
    entry = entry_of(row)
    version = {"version": _new_version(row, entry, who).number} if isinstance(row, Policy) else {}
    if isinstance(row, NamedList):
        ListVersion.objects.create(name=row.name, items=row.items)
    record(Kind.CONFIG_SAVED, who, _subject(row), entry=entry, **version)


@transaction.atomic
def delete(row: Named, who: str) -> None:
    # The row before what hangs on it, as `open_session` locks an agent before its token.
    type(row)._default_manager.select_for_update(no_key=True).filter(pk=row.pk).first()
    record(Kind.CONFIG_DELETED, who, _subject(row), entry=entry_of(row))
    with acting(who):
        row.delete()


def _new_version(policy: Policy, entry: dict[str, Any], who: str) -> PolicyVersion:
    current = Policy.objects.select_for_update().get(pk=policy.pk).current
    if current is None or json.loads(current.document) != entry:
        last = PolicyVersion.objects.filter(name=policy.name).aggregate(last=Max("number"))["last"]
        current = PolicyVersion.objects.create(
            policy=policy, name=policy.name, number=(last or 0) + 1, document=json.dumps(entry), author=who
        )
        Policy.objects.filter(pk=policy.pk).update(current=current)
    policy.current = current
    return current


def _subject(row: Named) -> str:
    return f"{row._meta.model_name}:{row.name}"
