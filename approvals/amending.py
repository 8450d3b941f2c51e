"""The fields of the form in which a reviewer changes an action's arguments."""

import json
from dataclasses import dataclass
from typing import Any

from actions.models import Action
from intents.engine import fixed

from .display.text import HIDDEN

MAX_FIELDS = 200


@dataclass(frozen=True)
class Field:
    name: str
    kind: str  # text is taken as typed; the others are JSON
    value: str
    given: bool
    description: str

    @property
    def key(self) -> str:
        return json.dumps(self.name)  # HTML would turn a CR in the name into a newline

    @property
    def rows(self) -> int:
        return min(20, self.value.count("\n") + len(self.value) // 90 + 1)


def fields_of(action: Action) -> list[Field]:
    """The arguments that were given, then those that the operation also takes."""
    arguments = action.chosen_arguments
    declared = fixed.agents_schema(action.definition.operation).get("properties", {})
    return [_field(name, arguments, declared.get(name)) for name in {**arguments, **declared}]


def _field(name: str, arguments: dict[str, Any], schema: Any) -> Field:
    schema = schema if isinstance(schema, dict) else {}
    description = schema.get("description", "")
    if name not in arguments:
        kind = {"string": "text", "number": "number", "integer": "number"}.get(
            str(schema.get("type")), "JSON"
        )
        return Field(name, kind, "", False, description)
    value = arguments[name]
    # A text box would hide invisible characters and change line endings, so such text is edited as JSON.
    if isinstance(value, str) and not HIDDEN.search(value):
        return Field(name, "text", value, True, description)
    text = json.dumps(value, ensure_ascii=False, indent=2)
    text = HIDDEN.sub(lambda match: json.dumps(match[0])[1:-1], text)
    return Field(name, "number" if type(value) in (int, float) else "JSON", text, True, description)
