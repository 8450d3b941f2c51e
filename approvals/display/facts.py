"""What Sayso looked up at the target, and the link to it, for a card."""

from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString

from actions import facts
from actions.models import Action
from intents.engine import links
from intents.engine.facts import Shown

from . import values
from .text import HEAVY, weight


def looked_up(action: Action) -> dict[str, Any]:
    """For the card's template. It reads what is shown, and never the whole of a fact."""
    template = action.definition.operation.link
    # Only an action whose arguments were accepted has resources.
    link = links.filled_in(template, action.envelope["arguments"]) if template and action.resources else ""
    if not action.shown_text:
        return {"link": link}
    shown = facts.shown_on(action)
    # One huge value must not take the others into its fold.
    most = HEAVY if weight(action.shown_text) <= HEAVY else HEAVY // 20
    later = {each.label: _value(each, most) for each in facts.changed_since(action)}
    return {
        "link": link,
        "looked_up": [(each, _value(each, most), later.get(each.label)) for each in shown],
        "changed": list(later),
        "look_up_fault": action.shown.get("fault", ""),
    }


def _value(shown: Shown, most: int) -> SafeString:
    if not shown.values:
        return format_html('<small class="kind">{}</small>', "absent")
    return values.show(shown.values[0], most)
