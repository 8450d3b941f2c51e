"""What every form in the admin shares, so that what is stored is what the admin saw."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import flatten_fieldsets
from django.db import IntegrityError, connection, models
from django.http import HttpRequest

from audit.canonical import digest
from intents import owners

from . import owned

SAVED = "saved_form"  # in the sign-in's session, from a save until the next page
CONFLICT = (
    "Someone else changed this after you opened it, so nothing was saved. Open it in another "
    "tab to see their work. Saving here again replaces their work with yours."
)


def fingerprint(values: Mapping[str, Any]) -> str:
    def ordered(value: Any) -> Any:
        rows = isinstance(value, list | models.QuerySet) and all(
            isinstance(each, models.Model) for each in value
        )
        return sorted(each.pk for each in value) if rows else value

    plain = {name: ordered(value) for name, value in values.items()}
    return digest(json.dumps(plain, sort_keys=True, default=str))


def note_saved(request: HttpRequest, seen: str = "") -> None:
    """The next page then drops the tab's draft of this form."""
    request.session[SAVED] = {"path": request.path, "seen": seen}


class EditingForm(forms.ModelForm):  # type: ignore[type-arg]
    """Is not saved over a change that its author has not seen, nor before they have read the consequences."""

    consequences_of: Callable[[Any], list[str]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.editing = bool(self.instance.pk)
        self.stored = fingerprint({field.name: field.initial for field in self}) if self.editing else ""
        self.fields["seen"] = forms.CharField(widget=forms.HiddenInput, required=False, initial=self.stored)

    def clean(self) -> dict[str, Any] | None:
        cleaned = super().clean()
        if self.editing and self.data.get("seen", self.stored) != self.stored:
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data["seen"] = self.stored
            self.add_error(None, CONFLICT)
        return cleaned

    def is_valid(self) -> bool:
        """If not, the admin shows the form again as it was sent, which is all that these two buttons ask."""
        if not super().is_valid() or "_replay" in self.data or "_bring_back" in self.data:
            return False
        return not self.consequences or self.data.get("confirmed") == self.confirmation

    @cached_property
    def consequences(self) -> list[str]:
        if not self.is_bound or self.errors:
            return []
        return [*owned.warnings_on_saving(self), *self.consequences_of(self)]

    @property
    def confirmation(self) -> str:
        """Stands for the draft whose consequences were shown. A further edit has to be confirmed anew."""
        return fingerprint(self.cleaned_data)

    @property
    def button(self) -> str:
        return next((name for name in ("_continue", "_addanother") if name in self.data), "_save")


class EditingAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    def consequences_of_saving(self, request: HttpRequest, form: Any) -> list[str]:
        """What an admin must confirm first. The form is valid, and its instance is not saved yet."""
        return []

    def consequences_of_deleting(self, request: HttpRequest, row: Any) -> list[str]:
        return []

    def get_queryset(self, request: HttpRequest) -> Any:
        rows = super().get_queryset(request)
        return owners.with_owners(rows) if issubclass(self.model, owners.OWNABLE) else rows

    def get_list_display(self, request: HttpRequest) -> Any:
        return [*super().get_list_display(request), *[owned.owner_column] * bool(owners.names(self.model))]

    def get_list_filter(self, request: HttpRequest) -> Any:
        return [*super().get_list_filter(request), *[owned.OwnerFilter] * bool(owners.names(self.model))]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change=change, **kwargs)
        consequences = staticmethod(partial(self.consequences_of_saving, request))
        return type(form.__name__, (EditingForm, form), {"consequences_of": consequences})

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        row = super().get_object(request, object_id, from_field)
        if row and request.method == "POST" and connection.in_atomic_block:
            # Two saves take turns, so the second sees that `seen` is out of date.
            return self.model._default_manager.select_for_update(no_key=True).filter(pk=row.pk).first()
        return row

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().add_view(request, *args, **kwargs)
        except IntegrityError:  # another admin has just taken the name, and the form will say so
            return super().add_view(request, *args, **kwargs)

    def response_add(self, request: HttpRequest, obj: Any, *args: Any, **kwargs: Any) -> Any:
        note_saved(request)
        return super().response_add(request, obj, *args, **kwargs)

    def response_change(self, request: HttpRequest, obj: Any) -> Any:
        row = self.model._default_manager.get(pk=obj.pk)
        form = self.get_form(request, row, True, fields=flatten_fieldsets(self.get_fieldsets(request, row)))
        note_saved(request, form(instance=row).stored)
        return super().response_change(request, obj)
