"""What the admin shows and says about entries that have an owner."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from intents import owners
from intents.models import Permission

USER_KEYS = {"email", "groups"}  # a file sets nothing else of a user


class OwnerFilter(admin.SimpleListFilter):
    title = parameter_name = "owner"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, name) for name in owners.names(model_admin.model)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        name = self.value()
        return queryset.filter(owner=name.replace("\0", "")) if name else queryset


@admin.display(description="owner", ordering="owner")
def owner_column(row: Any) -> str:
    return str(row.owner)


def warnings_on_saving(form: Any) -> list[str]:
    row, changed = form.instance, set(form.changed_data) - {"seen"}
    if isinstance(row, Group):  # its members' entries list their groups
        before, after = form.initial.get("members", ()), form.cleaned_data.get("members", ())
        return _warnings(sorted({*before} ^ {*after}, key=str) if "members" in changed else [])
    if isinstance(row, User):
        return _warnings([row] if changed & USER_KEYS else [])
    return _warnings([row] if owners.owner_of(row) and form.changes_entry() else [])


def warnings_on_deleting(row: Model) -> list[str]:
    if isinstance(row, Group):
        return _warnings([*Permission.objects.filter(group=row), *row.user_set.order_by("username")])
    return _warnings([row, *Permission.objects.filter(user=row)] if isinstance(row, User) else [row])


def _warnings(rows: list[Any]) -> list[str]:
    return list(filter(None, map(owners.warning, rows)))
