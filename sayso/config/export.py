from io import StringIO
from typing import Any

from django.contrib.auth.models import User
from ruamel.yaml import YAML

from intents import owners
from intents.entries import entry_of, fields_of
from intents.models import Adjustment, Operation
from intents.models.fields import Named, SecondsField, format_seconds

from . import adjustments, ownership
from .files import MODELS


def export(owner: str | None = None) -> str:
    """Every entry, or one owner's. Raises ConfigError."""
    if owner is not None:
        ownership.check_known(owner)
    users = owners.rows_of(User, owner).order_by("username").prefetch_related("groups")
    sections = {"users": [user_entry(user) for user in users]}
    adjusted = {each.name: each for each in Adjustment.objects.all()}
    for section, model in MODELS.items():
        rows = list(owners.rows_of(model, owner))
        for row in rows:
            if isinstance(row, Operation) and row.name in adjusted:
                adjustments.undo(row, adjusted[row.name])
        sections[section] = [_entry(row) for row in rows]
    sections["adjustments"] = [adjustments.entry_of(each) for each in owners.rows_of(Adjustment, owner)]
    yaml, text = YAML(), StringIO()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 2**16  # a folded condition is harder to read and to compare
    yaml.dump({section: entries for section, entries in sections.items() if entries}, text)
    return text.getvalue()


def user_entry(user: User) -> dict[str, Any]:
    entry = {
        "name": user.username,
        "groups": sorted(group.name for group in user.groups.all()),
        "email": user.email,
    }
    return {key: value for key, value in entry.items() if value}


def _entry(row: Named) -> dict[str, Any]:
    fields = fields_of(type(row))
    return {
        key: format_seconds(value) if isinstance(fields[key], SecondsField) else value
        for key, value in entry_of(row).items()
    }
