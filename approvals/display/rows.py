"""The rows that an action would change, as a card's first sentence and its tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.template.defaultfilters import pluralize
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from actions.connectors.previews import ChangedRows
from actions.models import Action

from . import values
from .text import HEAVY, marked, visible

VERBS = {"insert": ("inserts", "into"), "update": ("updates", "of"), "delete": ("deletes", "of")}
DONE = {"insert": "inserted", "update": "updated", "delete": "deleted"}


@dataclass(frozen=True)
class Cell:
    column: SafeString
    value: SafeString  # the new one, unless the row is deleted
    was: SafeString | None = None  # if an update changes it
    set_later: bool = False


def changed_rows(action: Action) -> dict[str, Any]:
    """For the card's template."""
    if (stored := action.shown.get("changes")) is None:
        return {}
    changes = sorted((ChangedRows(**each) for each in stored), key=lambda each: bool(each.cause))
    changes = [each for each in changes if each.count]
    return {"effect": _sentence(changes), "changed_rows": [_table(each) for each in changes]}


def _sentence(changes: Sequence[ChangedRows]) -> SafeString:
    """Such as "Deletes 3 rows of orders, and 7 of order_items by cascade"."""
    parts = []
    for number, change in enumerate(changes):
        verb, preposition = VERBS[change.verb]
        count = f"{change.count:,}"
        if number == 0 or changes[number - 1].verb != change.verb:
            count = f"{verb if number else verb.capitalize()} {count} row{pluralize(change.count)}"
        joint = "" if number == 0 else ", and " if number == len(changes) - 1 else ", "
        cause = f" by {change.cause}" if change.cause else ""
        parts.append((joint, count, preposition, visible(change.table), cause))
    return format_html_join("", "{}{} {} <bdi>{}</bdi>{}", parts) or SafeString("Changes no rows")


def _table(change: ChangedRows) -> dict[str, Any]:
    differing = {*change.set_later} if change.verb == "update" else set()
    differing |= {
        name
        for before, after in change.sample
        for place, name in enumerate(change.columns)
        if before and after and _differ(before[place], after[place])
    }
    # What tells the rows apart and what changes come first, so that a wide table does not hide them.
    order = sorted(
        range(len(change.columns)),
        key=lambda place: (change.columns[place] not in change.key, change.columns[place] not in differing),
    )
    rows = [(_kind(*row), list(_cells(change, order, *row))) for row in change.sample]
    return {"change": change, "name": visible(change.table), "done": DONE[change.verb], "rows": rows}


def _kind(before: Sequence[Any] | None, after: Sequence[Any] | None) -> str:
    return "removed" if after is None else "added" if before is None else ""


def _cells(
    change: ChangedRows, order: list[int], before: Sequence[Any] | None, after: Sequence[Any] | None
) -> Iterator[Cell]:
    for place in order:
        name, value = change.columns[place], (after or before or ())[place]
        was = _value(before[place]) if before and after and _differ(before[place], value) else None
        yield Cell(visible(name), _value(value), was, name in change.set_later)


def _differ(before: Any, after: Any) -> bool:
    return values.dump(before) != values.dump(after)  # to Python, 1 equals true


def _value(value: Any) -> SafeString:
    if value is None:
        return format_html('<small class="kind">{}</small>', "NULL")
    text = value if isinstance(value, str) else values.dump(value)
    return marked(text) if 0 < len(text) <= values.MAX_INLINE else values.show(text, HEAVY // 20)
