"""Users and groups. Each change to them is audited by intents/people.py."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as stock
from django.contrib.auth.models import Group, User
from django.http import HttpRequest

from intents.models import AgentToken

admin.site.unregister([User, Group])


class PeopleAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    identity = "name"  # policies, files and the audit record all go by it

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*super().get_readonly_fields(request, obj), *([self.identity] if obj else [])]


@admin.register(User)
class UserAdmin(PeopleAdmin, stock.UserAdmin):  # type: ignore[type-arg]
    identity = "username"
    list_display = ["username", "email", "member_of", "is_active", "is_staff"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("groups")

    def member_of(self, user: User) -> str:
        return ", ".join(sorted(group.name for group in user.groups.all()))

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        shown, counts, lacking, protected = super().get_deleted_objects(objs, request)
        return shown, counts, lacking - {str(AgentToken._meta.verbose_name)}, protected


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
        if "members" in form.changed_data:
            form.instance.user_set.set(form.cleaned_data["members"])
