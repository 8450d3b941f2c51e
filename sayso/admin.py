"""Users and groups. Who is in a group decides who may act and review, so each change is audited."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as stock
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.http import HttpRequest

from audit.admin import who
from audit.kinds import Kind
from audit.record import record
from intents import entries, tokens
from intents.models import AgentToken, Permission

from .config.export import user_entry

admin.site.unregister([User, Group])


def _record_users(users: Iterable[User], request: HttpRequest) -> None:
    for user in users:
        rights = {"active": user.is_active, "staff": user.is_staff, "superuser": user.is_superuser}
        held = _codenames(user.user_permissions)
        record(Kind.CONFIG_SAVED, who(request), f"user:{user}", entry=user_entry(user), rights=held, **rights)


def _codenames(rights: Any) -> list[str]:
    return sorted(rights.values_list("codename", flat=True))


class PeopleAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    identity = "name"  # policies, files and the audit record all go by it

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*super().get_readonly_fields(request, obj), *([self.identity] if obj else [])]

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        kind = str(self.opts.model_name)
        for permission in Permission.objects.filter(**{kind: obj}):
            entries.delete(permission, who(request))
        record(Kind.CONFIG_DELETED, who(request), f"{kind}:{obj}")
        obj.delete()

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        for row in queryset:
            self.delete_model(request, row)


@admin.register(User)
class UserAdmin(PeopleAdmin, stock.UserAdmin):  # type: ignore[type-arg]
    identity = "username"
    list_display = ["username", "email", "member_of", "is_active", "is_staff"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("groups")

    def member_of(self, user: User) -> str:
        return ", ".join(sorted(group.name for group in user.groups.all()))

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if form.has_changed():
            _record_users([form.instance], request)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        shown, counts, lacking, protected = super().get_deleted_objects(objs, request)
        return shown, counts, lacking - {str(AgentToken._meta.verbose_name)}, protected

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        for token in AgentToken.objects.filter(actor=obj):
            tokens.revoke(token, who(request))
        super().delete_model(request, obj)


class GroupForm(forms.ModelForm):  # type: ignore[type-arg]
    members = forms.ModelMultipleChoiceField(
        User.objects.order_by("username"), widget=forms.CheckboxSelectMultiple, required=False
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["members"] = list(self.instance.user_set.all()) if self.instance.pk else []


@admin.register(Group)
class GroupAdmin(PeopleAdmin, stock.GroupAdmin):
    form = GroupForm
    list_display = ["name", "members"]
    fieldsets = [
        (None, {"fields": ["name", "members"]}),
        ("Rights in this admin site", {"fields": ["permissions"], "classes": ["collapse"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("user_set")

    def members(self, group: Group) -> str:
        return ", ".join(sorted(user.username for user in group.user_set.all())) if group.pk else ""

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        # Joining a group is a change to a user, and needs that right.
        locked = [] if request.user.has_perm("auth.change_user") else ["members"]
        return [*super().get_readonly_fields(request, obj), *locked]

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        group = form.instance
        if form.has_changed():
            record(Kind.CONFIG_SAVED, who(request), f"group:{group}", rights=_codenames(group.permissions))
        if "members" in form.changed_data:
            before, after = set(form.initial["members"]), set(form.cleaned_data["members"])
            group.user_set.set(after)
            _record_users(User.objects.filter(pk__in=[user.pk for user in before ^ after]), request)
