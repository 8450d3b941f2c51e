from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth import admin as stock
from django.contrib.auth import logout
from django.contrib.auth.forms import UserChangeForm, UserCreationForm
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import connection, transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils.html import format_html

from actions.models import Decision
from approvals.models import Notifier
from audit.admin import who
from intents.admin.editing import note_saved
from intents.models import Session
from sayso.accounts import invitations, memberships, sso

from .people import RIGHTS, PeopleAdmin

SUPERUSER = {"is_active": True, "is_staff": True, "is_superuser": True}
LOCKED_OUT = "That would leave no active superuser who can open the admin. Make someone else one first."


def _superusers() -> QuerySet[User]:
    return User.objects.filter(**SUPERUSER).order_by("pk")


def _are_the_last_superusers(users: list[User]) -> bool:
    return _superusers().exists() and not _superusers().exclude(pk__in=[user.pk for user in users]).exists()


def _lock_superusers() -> None:
    """Two of them who remove each other take turns, so that the second finds that they are the last."""
    list(_superusers().select_for_update(no_key=True))


class AddForm(UserCreationForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        typed = bool(self.data.get("password1") or self.data.get("password2"))
        self.fields["password1"].required = self.fields["password2"].required = typed
        self.fields[
            "password1"
        ].help_text = "Leave it empty to invite them with a link, or for single sign-on."
        self.use_required_attribute = False  # after an error, the passwords can still be left empty

    def save(self, commit: bool = True) -> Any:
        self.cleaned_data["password1"] = self.cleaned_data["password1"] or None  # None sets an unusable one
        return super().save(commit)


class ChangeForm(UserChangeForm):  # type: ignore[type-arg]
    def clean(self) -> dict[str, Any] | None:
        stays_one = all(self.cleaned_data.get(flag) for flag in SUPERUSER)
        if not stays_one and _are_the_last_superusers([self.instance]):
            self.add_error(None, LOCKED_OUT)
        return super().clean()


@admin.register(User)
class UserAdmin(PeopleAdmin, stock.UserAdmin):  # type: ignore[type-arg]
    identity = "username"
    form, add_form, add_form_template = ChangeForm, AddForm, None
    list_display = ["username", "email", "member_of", "is_active", "is_staff"]
    list_filter = ["groups", "is_active", "is_staff"]
    readonly_fields = ["signing_in", "last_login"]
    add_fieldsets = [(None, {"fields": ["username", "email", "groups", "password1", "password2"]})]
    fieldsets = [
        (None, {"fields": ["username", "email", "signing_in", "groups", "is_active", "last_login"]}),
        (RIGHTS, {"fields": ["is_staff", "is_superuser", "user_permissions"], "classes": ["collapse"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("groups")

    def member_of(self, user: User) -> str:
        return _names(user.groups.all())

    def signing_in(self, user: User) -> str:
        if sso.linked(user):
            given = _names(memberships.provided(user)) or "no group"
            decided = _names(memberships.decided_by_provider(user)) or "no group"
            return f"With {settings.OIDC_NAME}. The identity provider gave: {given}. It decides: {decided}."
        return format_html(
            '{} <a href="{}">Invite them with a link</a>, or <a href="{}">set a password</a>.',
            "With a password." if user.has_usable_password() else "They have no password.",
            reverse("admin:auth_user_invite", args=[user.pk]),
            reverse("admin:auth_user_password_change", args=[user.pk]),
        )

    def get_urls(self) -> Any:
        invite = path("<int:pk>/invite/", self.admin_site.admin_view(self.invite), name="auth_user_invite")
        return [invite, *super().get_urls()]

    def invite(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        person = get_object_or_404(User, pk=pk)
        if obstacle := invitations.obstacle(person):
            return _refuse(request, person, obstacle)
        context = {**self.admin_site.each_context(request), "title": f"Invite {person}", "person": person}
        if request.method == "POST":
            with transaction.atomic():
                context["link"] = request.build_absolute_uri(invitations.invite(person, who(request)))
        return render(request, "admin/invite.html", context)

    def response_add(self, request: HttpRequest, obj: User, post_url_continue: str | None = None) -> Any:
        if obj.has_usable_password() or request.POST.keys() & {"_addanother", "_popup"}:
            return super().response_add(request, obj, post_url_continue)
        note_saved(request)
        messages.success(request, f"The user {obj} was added.")
        return redirect("admin:auth_user_invite", obj.pk)

    def response_change(self, request: HttpRequest, obj: User) -> Any:
        if obj == request.user:
            request.user = obj  # Django picks the next page by their rights, which may just have shrunk
        if request.user.is_active:
            return super().response_change(request, obj)
        logout(request)  # the save has deleted this very login, so nothing more can be stored in it
        messages.success(request, "You have deactivated your account, and are signed out.")
        return redirect("account_login")

    def consequences_of_deleting(self, request: HttpRequest, row: User) -> list[str]:
        return [
            f"The notifier {notifier} lists {row}. There the name would reach nobody."
            for notifier in Notifier.objects.all()
            if row.username in notifier.users
        ]

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> Any:
        person = self.get_object(request, id) if self.has_change_permission(request) else None
        if person and sso.linked(person):
            return _refuse(request, person, invitations.obstacle(person))
        return super().user_change_password(request, id, form_url)

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.method == "POST" and connection.in_atomic_block:
            _lock_superusers()
        return super().get_object(request, *args, **kwargs)

    @transaction.atomic
    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        _lock_superusers()
        return super().response_action(request, *args, **kwargs)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        if _are_the_last_superusers(list(objs)):
            return [], {}, set(), [LOCKED_OUT]
        # Django would load and list each of their actions, which this admin may have no right to see.
        if needed := [user for user in objs if _on_record(user)]:
            advice = "The sessions and decisions of {}. Deactivate the user instead: untick Active."
            return [], {}, set(), [advice.format(user) for user in needed]
        return super().get_deleted_objects(objs, request)


def _on_record(user: User) -> bool:
    return Session.objects.filter(actor=user).exists() or Decision.objects.filter(person=user).exists()


def _names(groups: Any) -> str:
    return ", ".join(sorted(group.name for group in groups))


def _refuse(request: HttpRequest, person: User, cause: str) -> HttpResponse:
    messages.error(request, f"The user {cause}")
    return redirect("admin:auth_user_change", person.pk)
