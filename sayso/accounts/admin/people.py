"""What the pages for users and groups share. Each change to those is audited by intents/people.py."""

from typing import Any

from django import forms
from django.apps import apps
from django.contrib import admin
from django.contrib.auth import admin as stock  # noqa: F401 (it registers the two that are replaced)
from django.contrib.auth.models import Group, Permission, User
from django.http import HttpRequest

from intents.admin.editing import EditingAdmin
from intents.engine.mistakes import name_mistake
from intents.models import AgentToken

admin.site.unregister([User, Group])
apps.get_app_config("auth").verbose_name = "People"

RIGHTS = "Rights in the admin"


class PeopleAdmin(EditingAdmin):
    identity = "name"  # policies, files and the audit record all go by it

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*super().get_readonly_fields(request, obj), *([self.identity] if obj else [])]

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        shown, counts, lacking, protected = super().get_deleted_objects(objs, request)
        # Nobody may delete a token on its own, but it goes with its user or group.
        return shown, counts, lacking - {str(AgentToken._meta.verbose_name)}, protected

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.related_model is Group:
            return db_field.formfield(widget=forms.CheckboxSelectMultiple, help_text="Cards go to groups.")
        if db_field.related_model is Permission:  # those of the other apps open no page
            ours = ["accounts", "actions", "approvals", "audit", "auth", "intents"]
            rights = Permission.objects.filter(content_type__app_label__in=ours).select_related()
            # Django's two lists hold the choice only once the form is sent, so an unsaved edit would lose it.
            return db_field.formfield(widget=forms.CheckboxSelectMultiple, queryset=rights)
        return super().formfield_for_dbfield(db_field, request, **kwargs)


class NameField(forms.CharField):
    """Refuses a new name that would not match what its author meant. One that is stored may stay."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(strip=False, **kwargs)

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        self.stored = form.initial.get(field_name)  # each form has its own copy of a field
        return super().get_bound_field(form, field_name)

    def validate(self, value: str) -> None:
        super().validate(value)
        if value != self.stored and (cause := name_mistake(value)):
            raise forms.ValidationError(f"{cause}.")
