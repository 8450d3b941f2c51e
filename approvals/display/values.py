"""JSON values as text, lists and tables, in which no value can pass for another."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString

from intents.engine.resources import PLACEHOLDER

from .text import HEAVY, marked, plain, visible, weight

MAX_DEPTH = 5
MAX_COLUMNS = 5
MAX_INLINE = 120
MAX_UNBROKEN = 24  # characters of a cell that stay on one line. No number is longer
LITERAL = re.compile(r"true|false|null|[-+.\d][-+.\deE]*|[\[{].*", re.DOTALL)
KINDS = {int: "number", float: "number", bool: "boolean", list: "empty list", dict: "empty object"}


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def show(value: Any, most: int = HEAVY) -> SafeString:
    """What weighs more than `most` is folded."""
    if weight(dump(value)) <= most:
        return _value(value, 0)
    if isinstance(value, dict) and len(value) <= 20 and sum(map(len, value)) <= 2000:
        # One huge field must not take the others into its fold.
        light = {name for name, item in value.items() if weight(dump(item)) <= most // 20}
        return _fields(
            (name, _value(item, 1) if name in light else _folded(item)) for name, item in value.items()
        )
    return _folded(value)


def sentence(template: str, arguments: Mapping[str, Any], unfilled: Collection[str] = ()) -> SafeString:
    """An operation's side effect: the admin's words, with the agent's values marked."""
    words = PLACEHOLDER.split(template)
    parts = [escape(words[0])]
    for name, after in zip(words[1::3], words[3::3], strict=True):
        value = arguments.get(name)
        if name in unfilled:
            parts.append(format_html("<i>({}, not looked up)</i>", name))
        elif name not in arguments:
            parts.append(format_html("<i>(no {} given)</i>", name))
        elif len(dump(value)) > MAX_INLINE:
            parts.append(format_html("<i>({}, in full below)</i>", name))
        else:
            parts.append(_text(value) if isinstance(value, str) else marked(dump(value)))
        parts.append(escape(after))
    return format_html_join("", "{}", zip(parts))


def _value(value: Any, depth: int) -> SafeString:
    if isinstance(value, str):
        if "\n" in value.strip() or len(value) > MAX_INLINE:
            return format_html('<div class="said lines">{}</div>', visible(value, lines=True))
        return _text(value)
    if not (value and isinstance(value, dict | list)):
        return _labelled(dump(value), KINDS.get(type(value), "no value"))
    if depth >= MAX_DEPTH:
        return _labelled(dump(value), "JSON")
    if isinstance(value, dict):
        return _fields((name, _value(item, depth + 1)) for name, item in value.items())
    if _tabular(value):
        return _table(value, depth)
    return format_html("<ol>{}</ol>", _each("li", (_value(item, depth + 1) for item in value)))


def _text(value: str) -> SafeString:
    if not value:
        return _labelled("", "empty text")
    return _labelled(value, "text") if LITERAL.fullmatch(value) else marked(value)


def _labelled(text: str, kind: str) -> SafeString:
    return format_html('{} <small class="kind">{}</small>', marked(text) if text else "", kind)


def _fields(fields: Iterable[tuple[str, SafeString]]) -> SafeString:
    rows = format_html_join("", "<dt>{}</dt><dd>{}</dd>", ((_name(name), shown) for name, shown in fields))
    return format_html('<dl class="fields">{}</dl>', rows)


def _name(name: str) -> SafeString:
    return format_html("<bdi>{}</bdi>", visible(name)) if name else _text(name)


def _tabular(rows: list[Any]) -> bool:
    """Only flat rows with the same few keys: a table has no cell for anything else."""
    return all(
        isinstance(row, dict)
        and 0 < len(row) <= MAX_COLUMNS
        and row.keys() == rows[0].keys()
        and not any(isinstance(cell, dict | list) for cell in row.values())
        for row in rows
    )


def _table(rows: list[dict[str, Any]], depth: int) -> SafeString:
    names = {name: _name(name) for name in rows[0]}
    cells = (((shown, _cell(row[name], depth + 1)) for name, shown in names.items()) for row in rows)
    # Where the columns do not fit, the stylesheet stacks the cells, so each carries its column's name.
    lines = (format_html_join("", '<td><span class="column">{}</span>{}</td>', each) for each in cells)
    return format_html(
        '<div class="table"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>',
        _each("th", names.values()),
        _each("tr", lines),
    )


def _cell(value: Any, depth: int) -> SafeString:
    kind = "unbroken" if len(dump(value)) <= MAX_UNBROKEN else "cell"
    return format_html('<div class="{}">{}</div>', kind, _value(value, depth))


def _each(tag: str, items: Iterable[SafeString]) -> SafeString:
    return format_html_join("", f"<{tag}>{{}}</{tag}>", zip(items))


def _folded(value: Any) -> SafeString:
    text, kind = (value, "text") if isinstance(value, str) else (dump(value), "JSON")
    summary = f"Folded: {len(text):,} characters of {kind}, with backslash escapes"
    return format_html('<details class="fold"><summary>{}</summary>{}</details>', summary, plain(text))
