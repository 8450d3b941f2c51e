"""Draws the plain values that a connector gives for a card, by their kind."""

import logging
from typing import Any

from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString

from actions.connectors.previews import AgentText, Diff, Fields, Preview, Table, Verbatim
from actions.models import Action
from intents.engine import fixed

from . import diffs, values
from .text import marked

log = logging.getLogger(__name__)


def unfilled(action: Action) -> list[str]:
    """The arguments that facts would have filled in. Without them, a connector can make nothing of it."""
    return sorted(fixed.from_facts(action.definition.operation) - action.envelope["arguments"].keys())


def arguments_and_preview(action: Action) -> dict[str, Any]:
    """For the card's template. Every argument is shown, by itself or as the diff that stands for it."""
    chosen, filled_in = action.chosen_arguments, _filled_in(action)
    if unfilled(action):
        return {"arguments": chosen, **filled_in}
    try:
        preview = action.connector.preview(action.definition, action.envelope["arguments"])
        return _draw(preview, dict(chosen)) | filled_in
    except Exception:  # an agent must not be able to break an inbox with arguments that trip a connector
        log.exception("The connector could not preview row %s, so its card shows only arguments", action.pk)
        return {"arguments": chosen, **filled_in}


def _filled_in(action: Action) -> dict[str, Any]:
    chosen = action.chosen_arguments
    if not (
        rest := {name: each for name, each in action.envelope["arguments"].items() if name not in chosen}
    ):
        return {}
    operation = action.definition.operation
    return {
        "fixed": rest,
        "fixed_from_agent": fixed.may_hold_agents_text(operation),
        "fixed_from_facts": bool(fixed.from_facts(operation) & rest.keys()),
    }


def _draw(preview: Preview | None, arguments: dict[str, Any]) -> dict[str, Any]:
    match preview:
        case Fields(title, fields):
            return {"arguments": arguments, "preview_title": title, "preview": values.show(dict(fields))}
        case Table(title, rows):
            table = values.show([dict(row) for row in rows])
            return {"arguments": arguments, "preview_title": title, "preview": table}
        case Diff(files, argument) as diff if files:
            source = arguments.pop(argument, arguments) if argument else arguments
            return {"arguments": arguments, "files": diffs.files(diff, source)}
    return {"arguments": arguments}


def evidence(action: Action) -> SafeString:
    """What to look for at the target, for an action whose outcome is unknown."""
    operation, key = action.definition.operation, str(action.uuid)
    try:
        parts = action.connector.evidence(
            operation, action_id=action.action_id, key=key, receipt=action.receipt
        )
        return format_html_join("", "{}", ((_part(each, action),) for each in parts))
    except Exception:  # the card must still open, or nobody could settle it
        log.exception("The connector could not say what to look for after row %s", action.pk)
        return format_html("The action {}", marked(action.action_id))


def _part(part: str | Verbatim | AgentText, action: Action) -> SafeString:
    if isinstance(part, AgentText):
        return marked(part.text)
    if isinstance(part, Verbatim):
        text = values.sentence(part.text, action.envelope["arguments"]) if part.template else part.text
        return format_html("<code>{}</code>", text)
    return escape(part)
