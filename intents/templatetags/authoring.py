"""What the admin's frame and index need to know."""

from collections.abc import Iterable

from django import template
from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.db.models import Model
from django.http import HttpRequest
from django.utils.safestring import SafeString

from intents import owners
from intents.admin import owned
from intents.admin.editing import SAVED, EditingAdmin
from intents.models import Agent, AgentToken, Halt, Operation, Permission, Policy, Session
from intents.models.operations import builtin_operations

register = template.Library()


@register.simple_tag
def halts() -> list[Halt]:
    return list(Halt.objects.order_by("agent"))


@register.simple_tag
def steps_done() -> dict[str, bool]:
    done = {
        "users": User.objects.all()[1:].exists(),
        "group": Group.objects.filter(user__isnull=False).exists(),
        "operation": Operation.objects.exists() or bool(builtin_operations()),
        "permission": Permission.objects.exists(),
        "intent": Policy.objects.filter(type=Policy.Type.INTENT).exists(),
        "agent": Agent.objects.exists(),
        "token": AgentToken.objects.exists(),
        "action": Session.objects.filter(submitted__gt=0).exists(),
    }
    return {**done, "all": all(done.values())}


@register.filter
def just_saved(request: HttpRequest) -> object:
    return request.session.pop(SAVED, None)


@register.filter
def never_refilled(html: SafeString) -> SafeString:
    """Django's forms have no block for attributes.

    After Back, a browser would put old values into a fresh form, by name. Rules are named by position.
    """
    return SafeString(html.replace("<form ", '<form autocomplete="off" '))


@register.inclusion_tag("admin/consequences.html")
def consequences_of_deleting(request: HttpRequest, rows: Model | Iterable[Model]) -> dict[str, object]:
    lines = []
    for row in [rows] if isinstance(rows, Model) else rows:
        lines += owned.warnings_on_deleting(row)
        if isinstance(model_admin := admin.site.get_model_admin(type(row)), EditingAdmin):
            lines += model_admin.consequences_of_deleting(request, row)
    return {"heading": "If you delete this:", "lines": list(dict.fromkeys(lines))}


@register.inclusion_tag("admin/owned.html")
def owner_warning(row: Model | None) -> dict[str, str]:
    return {"warning": owners.warning(row)}
