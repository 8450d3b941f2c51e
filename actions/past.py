"""Counts and totals as they stood when an action came in, rebuilt from the record.

Asked about actions in their order, it reads each earlier one once for its session and once for each window.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from fractions import Fraction
from functools import lru_cache
from heapq import heappop, heappush
from typing import Any

from django.db.models import QuerySet

from intents.engine.context import Needs, Total
from intents.vocabulary import Word, defined_by

from .models import Action
from .states import COUNTED

BATCH = 100  # an envelope can be megabytes
KEPT = 4096  # sessions and windows. One that is dropped is read again when it is next needed
COLUMNS = ("pk", "operation", "spends", "state", "started_at", "finished_at", "definition_text")
Sums = dict[tuple[str, Any], Fraction]  # by ("count", operation), ("total", name) or ("gap", word)


def batches(actions: QuerySet[Action, Any]) -> Iterator[list[Any]]:
    """Oldest first. Each batch is a query of its own, so nothing stays open between them."""
    batch = list(actions.order_by("pk")[:BATCH])
    yield batch
    while len(batch) == BATCH:
        batch = list(actions.filter(pk__gt=batch[-1].pk).order_by("pk")[:BATCH])
        yield batch


class Past:
    def __init__(self, declared: Mapping[str, set[Word]] | None = None) -> None:
        """`declared` has the labels, totals and kinds of id that each operation has today."""
        self.declared = declared or {}
        self._running = lru_cache(KEPT)(self._start)

    def counts(self, action: Action) -> dict[str, int]:
        return {name: int(n) for (kind, name), n in self._sums(action).items() if kind == "count" and n}

    def total(self, action: Action, total: Total) -> Fraction:
        return self._sums(action, total.seconds).get(("total", total.name), Fraction())

    def unrecorded(self, action: Action, needs: Needs) -> bool:
        """Whether it would take an action that came before its operation declared what `needs` names."""
        own = _lacking(self.declared, action.operation, action.definition_text)
        words = [(("total", total.name), total.seconds) for total in needs.totals]
        if any(word in own for word, _ in words):
            return True
        words += [(("label", name), 0) for name in needs.labels]
        words += [(("kind of id", name), 0) for name in needs.trusted]
        return any(self._sums(action, seconds).get(("gap", word)) for word, seconds in words)

    def _sums(self, action: Action, seconds: int = 0) -> Sums:
        return self._running(action.actor_id if seconds else action.session_id, seconds).before(action)

    def _start(self, owner: Any, seconds: int) -> "_Running":
        actions = Action.objects.filter(actor=owner) if seconds else Action.objects.filter(session=owner)
        return _Running(actions, timedelta(seconds=seconds), self.declared)


class _Running:
    """The sums over one session or, with a window, over one actor."""

    def __init__(self, actions: QuerySet[Action], window: timedelta, declared: Mapping[str, set[Word]]):
        self.actions, self.window, self.declared = actions, window, declared
        self.sums: Sums = defaultdict(Fraction)
        self.leaving: list[tuple[datetime, int, Sums]] = []  # a heap
        self.unread = 0

    def before(self, action: Action) -> Sums:
        if self.unread < action.pk:
            rows = self.actions.filter(pk__gte=self.unread, pk__lt=action.pk)
            if self.window:
                rows = rows.exclude(finished_at__lt=action.created_at - self.window)
            for batch in batches(rows.values_list(*COLUMNS, named=True)):
                for row in batch:
                    self._enter(row)
                while self.leaving and self.leaving[0][0] <= action.created_at:
                    self._add(heappop(self.leaving)[2], -1)
            self.unread = action.pk
        return self.sums

    def _enter(self, row: Any) -> None:
        gaps: Sums = {
            ("gap", word): Fraction(1) for word in _lacking(self.declared, row.operation, row.definition_text)
        }
        adds: Sums = {("total", name): Fraction(amount) for name, amount in (row.spends or {}).items()}
        adds |= gaps | {("count", row.operation): Fraction(1)}
        self._add(adds)
        ends = [] if row.state in COUNTED else [row.finished_at]
        if row.started_at and self.window:
            ends.append(row.started_at + self.window)
        elif row.started_at:
            self._add(gaps)  # a failure gives its amount back, but not its labels
        if ends:
            heappush(self.leaving, (min(ends), row.pk, adds))

    def _add(self, adds: Sums, sign: int = 1) -> None:
        for key, amount in adds.items():
            self.sums[key] += sign * amount


def _lacking(declared: Mapping[str, set[Word]], operation: str, definition_text: str) -> set[Word]:
    today = declared.get(operation)
    return today - defined_by(json.loads(definition_text)) if today else set()
