"""Turns a file's values into a model's, and refuses the ones that Django would quietly convert."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from django.contrib.auth.models import User
from django.db import models

from intents.models.fields import LinesField, SecondsField, parse_seconds

SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def check_keys(data: dict[str, Any], known: Collection[str]) -> None:
    for key in data.keys() - known:
        close = get_close_matches(key, known, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
        raise ValueError(f"unknown key {key!r}; {hint}")


def texts(value: Any) -> list[str]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) and item.strip() for item in items):
        raise ValueError("it must be text or a list of texts, none of them empty")
    return list(dict.fromkeys(items))


def convert(field: "models.Field[Any, Any]", value: Any) -> Any:
    if value is None:
        raise ValueError("it has no value; give one or leave the key out")
    if field.many_to_many:
        return [_related(field, name) for name in texts(value)]
    if isinstance(field, LinesField):
        return texts(value)
    if isinstance(field, SecondsField):
        return parse_seconds(value)
    if isinstance(field, models.JSONField):
        return value
    if isinstance(field, models.BooleanField):
        return _choice(value, SWITCHES, "true or false")
    if isinstance(field, models.IntegerField):
        return _typed(value, int, "a whole number")
    if field.choices:
        words = {word: word for word, _ in field.flatchoices}
        return _choice(value, words, " or ".join(words))
    text = _typed(value, str, "text (put it in quotes)")
    return _related(field, text) if field.is_relation else text.strip()


def _typed(value: Any, kind: type, wanted: str) -> Any:
    if type(value) is not kind:
        raise ValueError(f"it must be {wanted}, not {value!r}")
    return value


def _choice(value: Any, choices: dict[str, Any], wanted: str) -> Any:
    if (word := str(value).strip().lower()) not in choices:
        raise ValueError(f"it must be {wanted}, not {value!r}")
    return choices[word]


def _related(field: Any, name: str) -> models.Model:
    model, limits = field.related_model, field.get_limit_choices_to()
    row: models.Model | None = model.objects.filter(
        **limits, **{"username" if model is User else "name": name}
    ).first()
    if row is None:
        raise ValueError(f"there is no {limits.get('type', model._meta.verbose_name)} named {name!r}")
    return row
