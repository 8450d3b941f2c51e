import json
from contextlib import suppress
from datetime import datetime

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from actions.models import Action
from approvals import granting
from approvals.display import text, values
from approvals.display.states import name_of
from audit.canonical import canonical
from intents.engine.reasons import Code

register = template.Library()
register.filter("marked", text.marked)
register.filter("show", values.show)
register.filter("spelt_out", granting.spelt_out)
register.filter("same_rules", granting.same_rules)
register.simple_tag(lambda: granting.SAME_FACTS, name="same_facts")

# Denied before its operation was looked up, so the name is only the agent's word.
UNRESOLVED = (Code.HALTED, Code.SESSION_INACTIVE, Code.ACTOR_MISMATCH, Code.UNKNOWN_OPERATION)
ROW_WIDTH, VALUE_WIDTH = 120, 40


@register.filter
def lines(words: str) -> SafeString:
    return text.visible(words, lines=True)


@register.filter
def badge(state: str) -> SafeString:
    return format_html('<span class="badge {}">{}</span>', state, name_of(state))


@register.filter
def moment(at: datetime) -> SafeString:
    return format_html('<time datetime="{}">{}</time>', at.isoformat(), f"{at:%Y-%m-%d %H:%M:%S} UTC")


@register.filter
def operation(action: Action) -> SafeString:
    if action.reason_code in UNRESOLVED:
        return text.marked(action.operation)
    return format_html('<span class="operation">{}</span>', action.operation)


@register.filter
def brief(resource: str) -> SafeString:
    """For a row that stands for a card. The card itself has all of it."""
    rest = len(resource) - ROW_WIDTH
    more = format_html(' <small class="kind">and {} more characters</small>', rest) if rest > 0 else ""
    return format_html("{}{}", text.marked(resource[:ROW_WIDTH]) if resource else "", more)


@register.filter
def arguments_in(envelope_start: str) -> SafeString:
    """A line's worth of the arguments, to tell one row from the next."""
    shown = envelope_start.partition(',"arguments":')[2]
    with suppress(ValueError):  # they go on beyond what was read
        arguments = json.JSONDecoder().raw_decode(shown)[0]
        shown = ", ".join(
            f"{name}: {_cut(canonical(value), VALUE_WIDTH)}" for name, value in arguments.items()
        )
    return text.marked(_cut(shown, ROW_WIDTH)) if shown else SafeString()


def _cut(words: str, width: int) -> str:
    return words if len(words) <= width else f"{words[:width]}…"
