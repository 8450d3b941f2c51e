"""An operation's `link`, by which a reviewer opens the thing that a card is about."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from . import resources
from .reasons import Denied

# The site is spelt out, up to the first slash, so that no argument can be part of it.
TEMPLATE = re.compile(r"https?://(?:[A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(?::\d+)?(?:/[^\s\\<>\"]*)?")


def check(template: str) -> None:
    if not TEMPLATE.fullmatch(template):
        raise ValueError("it must be an http:// or https:// URL, with placeholders only after the host")
    if {"{", "}"} & set(resources.PLACEHOLDER.sub("", template)):
        raise ValueError("a placeholder must be {name} or {name*}")


def filled_in(template: str, arguments: Mapping[str, Any]) -> str:
    """Empty if an argument is missing, or could lead elsewhere on the site, as `..` could."""
    try:
        links = resources.fill(template, arguments, lambda text: quote(text, safe="/"))
    except Denied:
        return ""
    return links[0] if len(links) == 1 else ""
