"""Reads and sets the owner of an entry. "" stands for none. An owner is no access control."""

from typing import Any

from django.apps import apps
from django.contrib.auth.models import User
from django.db.models import Model, OuterRef, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce
from django.db.models.signals import post_delete

from audit.kinds import Kind
from audit.record import record

from .models import Adjustment, Ownership
from .models.fields import Named

OWNABLE = (Named, Adjustment, User)


def owner_of(row: Model | None) -> str:
    if not isinstance(row, OWNABLE) or row.pk is None:
        return ""
    return _marks(type(row)).filter(key=row.pk).values_list("owner", flat=True).first() or ""


def with_owners(rows: QuerySet[Any]) -> QuerySet[Any]:
    """The same rows, each with the attribute `owner`."""
    mark = _marks(rows.model).filter(key=OuterRef("pk")).values("owner")
    annotated: QuerySet[Any] = rows.annotate(owner=Coalesce(Subquery(mark), Value("")))
    return annotated


def rows_of(model: type[Model], owner: str | None) -> QuerySet[Any]:
    """One owner's rows or, for None, all rows."""
    rows = model._default_manager.all()
    return rows if owner is None else rows.filter(pk__in=_marks(model).filter(owner=owner).values("key"))


def names(model: type[Model] | None = None) -> list[str]:
    """The owners that have an entry, of this model if one is given."""
    marks = _marks(model) if model else Ownership.objects.all()
    return sorted(marks.values_list("owner", flat=True).distinct())


def set_owner(row: Model, owner: str, who: str) -> None:
    if (before := owner_of(row)) == owner:
        return
    _forget(type(row), row)
    if owner:
        Ownership.objects.create(kind=row._meta.label_lower, key=row.pk, owner=owner)
    record(Kind.CONFIG_OWNER_CHANGED, who, f"{row._meta.model_name}:{row}", before=before, after=owner)


def warning(row: Model | None) -> str:
    """What to tell someone who is about to change this row in the admin, or "" if it has no owner."""
    if row is None or not (owner := owner_of(row)):
        return ""
    return (
        f"The {row._meta.verbose_name} {row} belongs to {owner}, whose next sayso apply may undo "
        "what you do here. Make the change in their files instead"
    )


def watch() -> None:
    for model in apps.get_models():
        if issubclass(model, OWNABLE):
            post_delete.connect(_forget, model)


def _forget(sender: type[Model], instance: Model, **_: object) -> None:
    _marks(sender).filter(key=instance.pk).delete()


def _marks(model: type[Model]) -> QuerySet[Ownership]:
    return Ownership.objects.filter(kind=model._meta.label_lower)
