"""The form and the admin class for any configuration model, in any app."""

import json
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models, transaction
from django.http import HttpRequest

from audit.admin import who
from audit.canonical import canonical
from intents import entries, fact_reads, strict_json, upkeep, versions, vocabulary
from intents.models import AgentToken, Operation
from intents.models.fields import LinesField, Named
from intents.private_api import FieldsFirstForm

from .editing import EditingAdmin


def typed(text: str) -> str:
    """Text as its author sees it: a browser sends every line break as CRLF."""
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


class JsonInput(forms.CharField):
    """Takes only the JSON that a configuration file or an agent could send. Left empty, it is `{}`."""

    widget = forms.Textarea(attrs={"rows": 4, "class": "code", "spellcheck": "false"})

    def prepare_value(self, value: Any) -> Any:
        if value is None or isinstance(value, str):
            return value
        return json.dumps(value, indent=2, ensure_ascii=False) if value else ""

    def to_python(self, value: Any) -> Any:
        try:
            return strict_json.loads(value) if value and value.strip() else {}
        except ValueError as error:
            raise ValidationError(f"This is not acceptable JSON: {error}.") from None


class ConfigForm(FieldsFirstForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.before = entries.entry_of(self.instance) if self.instance.pk else None
        for name in self.fields.keys() & {"name", "type"} if self.before else ():
            self.fields[name].disabled = True
            self.fields[name].help_text = "It cannot change."

    def clean(self) -> dict[str, Any]:
        super().clean()
        for name, value in list(self.cleaned_data.items()):
            if isinstance(value, str | list | dict):
                self._tidy(name, value)
        return self.cleaned_data

    def _tidy(self, name: str, value: Any) -> None:
        try:
            strict_json.loads(json.dumps(value))
        except ValueError as error:
            self.add_error(name, str(error))
            return
        # What was not edited keeps its very spelling, or saving it would count as a change.
        stored = self.initial.get(name)
        if isinstance(value, str):
            same = isinstance(stored, str) and typed(stored) == typed(value)
            self.cleaned_data[name] = stored if same else typed(value)
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            same = isinstance(stored, list) and [str(item).strip() for item in stored] == value
            self.cleaned_data[name] = stored if same else list(dict.fromkeys(value))

    def changes_entry(self) -> bool:
        """For a valid form, whose instance has every new value but those of many-to-many fields."""
        lists = {field.name for field in self.instance._meta.many_to_many}
        return entries.entry_of(self.instance) != self.before or not lists.isdisjoint(self.changed_data)

    def add_error(self, field: str | None, error: Any) -> None:
        """The model may blame a field that this form hides or lacks. That error is shown above the form."""
        visible = {each.name for each in self.visible_fields()} | {NON_FIELD_ERRORS}
        for name in getattr(error, "error_dict", {}).keys() - visible:
            for fault in ValidationError(error.error_dict.pop(name)).messages:
                super().add_error(None, f"{name}: {fault}")
        super().add_error(field, error)

    def full_clean(self) -> None:
        super().full_clean()
        if self.is_bound and not self.errors and self.before:
            for fault in _orphaned([self.instance], vocabulary.declared_by(self.instance)):
                self.add_error(None, f"A rule still needs what this takes away. {fault}")
        if self.is_bound and not self.errors and isinstance(self.instance, Operation):
            for fault in fact_reads.broken(edited=self.instance):
                self.add_error(None, fault)


def _orphaned(rows: list[Named], kept: set[vocabulary.Word]) -> list[str]:
    """The rules that would lose a name if, of all that these rows declare, only `kept` stayed."""
    left = vocabulary.declared(without=rows) | kept
    return vocabulary.broken(left) if vocabulary.declared() - left else []


class ConfigAdmin(EditingAdmin):
    """Shows every editable field. `sections` only says which of them stand under a later heading."""

    form = ConfigForm
    sections: dict[str, tuple[str, ...]] = {}
    rare: dict[str, tuple[str, ...]] = {}  # more sections, each folded for as long as it holds only defaults
    search_fields = ["name"]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if isinstance(db_field, LinesField):
            kwargs["help_text"] = f"{db_field.help_text} One to a line."
        elif isinstance(db_field, models.JSONField):
            kwargs |= {"form_class": JsonInput, "show_hidden_initial": False}
            return models.Field.formfield(db_field, **kwargs)
        elif isinstance(db_field, models.TextField):
            kwargs["widget"] = forms.Textarea(attrs={"rows": 2})
        elif db_field.many_to_many:
            return db_field.formfield(widget=forms.CheckboxSelectMultiple, **kwargs)
        elif db_field.is_relation:
            return db_field.formfield(**kwargs)  # without the pop-up links
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        names = list(self.get_fields(request, obj))
        sections, given = self.sections | self.rare, entries.entry_of(obj).keys() if obj else set()
        later = {name for section in sections.values() for name in section}
        groups = {None: [name for name in names if name not in later]} | {
            title: [name for name in section if name in names] for title, section in sections.items()
        }
        folded = {title for title, section in self.rare.items() if given.isdisjoint(section)}
        return [
            (title, {"fields": fields, "classes": ["collapse"] * (title in folded)})
            for title, fields in groups.items()
            if fields
        ]

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if entries.entry_of(form.instance) != form.before:
            entries.saved(form.instance, who(request))
        if "_continue" not in request.POST:  # the form itself shows them
            for concern in upkeep.concerns_about(form.instance):
                self.message_user(request, concern.text, "warning")

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        if row := kwargs.get("obj"):
            context["stored_entry"] = None if context["adminform"].form.is_bound else row
            if not self.has_change_permission(request, row):
                context["listing"] = versions.as_yaml(type(row), canonical(entries.entry_of(row)))
        return super().render_change_form(request, context, *args, **kwargs)

    def delete_model(self, request: HttpRequest, obj: Named) -> None:
        entries.delete(obj, who(request))

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        for row in queryset:
            self.delete_model(request, row)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        shown, counts, lacking, protected = super().get_deleted_objects(objs, request)
        protected = [*protected, *_orphaned(list(objs), set())]
        if operations := [row for row in objs if isinstance(row, Operation)]:
            protected += fact_reads.broken(deleted=operations)
        # Nobody may delete a token on its own, but it goes with its agent.
        return shown, counts, lacking - {str(AgentToken._meta.verbose_name)}, protected
