"""The exact request that an action sends, for the fold on its card."""

import logging
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from actions.connectors.previews import AgentText, Sentence
from actions.models import Action

from .previews import unfilled
from .text import HEAVY, LIGHT, marked, plain, visible, weight
from .values import dump

log = logging.getLogger(__name__)

BINARY_SHOWN = 2000  # bytes


def exact_request(action: Action, whole: bool) -> dict[str, Any]:
    """For the card's template. Without `whole`, a request that would slow the inbox down is only a link."""
    if not action.resources:  # its arguments were denied, so it has no request
        return {}
    if names := unfilled(action):
        return {"request_lacks": names}
    revision = action.envelope["baseRevision"] if action.revisioned else None
    try:
        request = action.connector.request(
            action.definition, action.envelope["arguments"], key=str(action.uuid), base_revision=revision
        )
    except Exception:  # an agent must not be able to break an inbox with arguments that trip a connector
        log.exception("The connector could not give the request of row %s", action.pk)
        return {}
    if request is None:
        return {}
    if not whole and weight(repr(request)) > LIGHT:
        return {"bulky_request": True}
    lines = format_html_join("", "<div>{}</div>", zip(map(_line, request.lines)))
    return {"request_lines": lines, "request_body": _body(request.body) if request.body else ""}


def _line(parts: Sentence) -> SafeString:
    shown = (
        marked(part.text) if isinstance(part, AgentText) else part if isinstance(part, str) else part.text
        for part in parts
        if part != AgentText("")
    )
    return format_html_join("", "{}", zip(shown))


def _body(content: bytes) -> SafeString:
    try:
        text = content.decode()
    except UnicodeDecodeError:
        cut = f", of which these are the first {BINARY_SHOWN:,}" if len(content) > BINARY_SHOWN else ""
        return format_html(
            '<p class="muted">{} bytes that are not all text{}, with backslash escapes:</p>'
            '<pre class="plain">{}</pre>',
            f"{len(content):,}",
            cut,
            repr(content[:BINARY_SHOWN])[2:-1],
        )
    if weight(dump(text)) > HEAVY:
        return format_html('<p class="muted">With backslash escapes:</p>{}', plain(text))
    return format_html('<div class="said lines">{}</div>', visible(text, lines=True))
