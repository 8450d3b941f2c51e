"""What the admin's frame and index need to know."""

from django import template
from django.contrib.auth.models import Group, User

from intents.models import Agent, AgentToken, Connection, Halt, Operation, Permission, Policy, Session

register = template.Library()


@register.simple_tag
def halts() -> list[Halt]:
    return list(Halt.objects.order_by("agent"))


@register.simple_tag
def steps_done() -> dict[str, bool]:
    done = {
        "users": User.objects.all()[1:].exists(),
        "group": Group.objects.filter(user__isnull=False).exists(),
        "operation": Operation.objects.exists() or Connection.objects.filter(type="git").exists(),
        "permission": Permission.objects.exists(),
        "intent": Policy.objects.filter(type=Policy.Type.INTENT).exists(),
        "agent": Agent.objects.exists(),
        "token": AgentToken.objects.exists(),
        "action": Session.objects.filter(submitted__gt=0).exists(),
    }
    return {**done, "all": all(done.values())}
