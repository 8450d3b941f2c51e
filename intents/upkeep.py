"""Warnings about a configuration that is valid, but probably not what its author meant."""

from collections.abc import Iterator

from . import authority
from .engine.policy import EVERY, TAG
from .models import Permission, Policy


def warnings() -> Iterator[str]:
    operations = [definition["operation"] for definition in authority.definitions()]
    known = {EVERY, *(each["name"] for each in operations)}
    known |= {TAG + tag for each in operations for tag in each.get("tags", ())}
    for policy in Policy.objects.all():
        for key in sorted(policy.verdicts.keys() - known):
            yield f"The {policy.type} {policy} names {key}, which is not defined."
    for permission in Permission.objects.all():
        for key in sorted(set(permission.operations) - known):
            yield f"The permission {permission} names {key}, which is not defined."
