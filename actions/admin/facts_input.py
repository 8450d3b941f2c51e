"""The box in which an admin writes an operation's `facts`, in YAML as in a configuration file."""

import json
from dataclasses import fields
from io import StringIO
from typing import Any

from django import forms
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent

from intents.engine.facts import Fact

MAX_LENGTH = 50_000
EXAMPLE = """- name: pull
  read: get_pull
  arguments:
    index: args.index
  show:
    Title: body.title
    Comments: body.comments
  volatile: [Comments]"""


class FactsInput(forms.CharField):
    widget = forms.Textarea(
        attrs={"rows": 12, "class": "code", "spellcheck": "false", "placeholder": EXAMPLE}
    )

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        yaml, text = YAML(), StringIO()
        yaml.width = MAX_LENGTH
        if value:
            yaml.dump([_as_written(each) for each in value], text)
        return text.getvalue()

    def to_python(self, value: Any) -> Any:
        if len(value or "") > MAX_LENGTH:
            raise forms.ValidationError(f"It may have at most {MAX_LENGTH:,} characters.")
        yaml = YAML(typ="base", pure=True)  # every value is a name, a path or CEL, and so stays text
        try:
            if any(isinstance(event, AliasEvent) for event in yaml.parse(value or "")):
                raise forms.ValidationError("Write each value out, or quote one that starts with *.")
            return json.loads(json.dumps(yaml.load(value or "") or []))  # a key may have been a list
        except (YAMLError, TypeError, RecursionError) as error:
            cause = str(error).partition("\nTo suppress this check")[0].strip()
            raise forms.ValidationError(f"This is not valid YAML: {cause}") from None


def _as_written(stored: dict[str, Any]) -> dict[str, Any]:
    show = {label: path for each in stored.get("show", ()) for label, path in each.items()}
    entry = {**stored, "show": show}
    return {key.name: entry[key.name] for key in fields(Fact) if entry.get(key.name)}
