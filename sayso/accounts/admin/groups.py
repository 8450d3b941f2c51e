from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as stock
from django.contrib.auth.models import Group, User
from django.http import HttpRequest

from actions.models import Action
from actions.states import State
from approvals.models import Notifier
from intents.models import AgentToken, Policy

from .people import RIGHTS, NameField, PeopleAdmin

CARDS_NAMED = 10


class GroupForm(forms.ModelForm):  # type: ignore[type-arg]
    members = forms.ModelMultipleChoiceField(
        User.objects.order_by("username"), widget=forms.CheckboxSelectMultiple, required=False
    )

    class Meta:
        field_classes = {"name": NameField}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["members"] = list(self.instance.user_set.all()) if self.instance.pk else []


@admin.register(Group)
class GroupAdmin(PeopleAdmin, stock.GroupAdmin):
    form = GroupForm
    list_display = ["name", "members"]
    fieldsets = [
        (None, {"fields": ["name", "members"]}),
        (RIGHTS, {"fields": ["permissions"], "classes": ["collapse"]}),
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

    def consequences_of_deleting(self, request: HttpRequest, row: Group) -> list[str]:
        # These go by the group's name, so Django's list of what depends on it lacks them.
        lines = list(_needs(row.name, request.user.has_perm("actions.view_action")))
        if AgentToken.objects.filter(group=row, revoked_at=None).exists():
            lines.append(f"The tokens that act for members of {row} are revoked, and their sessions end.")
        return lines


def _needs(group: str, name_cards: bool) -> Iterator[str]:
    named_by = [f"the {row.type} {row}" for row in Policy.objects.all() if group in row.groups_named()]
    named_by += [f"the notifier {row}" for row in Notifier.objects.all() if group in row.groups]
    if named_by:
        yield f"The group {group} is needed by {', '.join(named_by)}. There its name would reach nobody."
    waiting = (
        Action.objects.filter(state=State.VALIDATED).only("uuid", "operation", "review_specs").order_by("pk")
    )
    if cards := [
        card for card in waiting if any(group in each.groups + each.escalate_to for each in card.reviews)
    ]:
        count = "1 waiting card goes" if len(cards) == 1 else f"{len(cards)} waiting cards go"
        line = f"{count} to the group {group}, whose members will not be able to approve through it"
        named = ", ".join(f"{card.operation} {card.uuid}" for card in cards[:CARDS_NAMED])
        yield f"{line}: {named}{', …' * (len(cards) > CARDS_NAMED)}" if name_cards else f"{line}."
