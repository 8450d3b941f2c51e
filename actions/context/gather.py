"""Gathers what rules may know about an action."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from enum import Enum, auto
from fractions import Fraction
from uuid import UUID

from django.db.models import Count, QuerySet
from django.utils import timezone

from actions.models import Action
from actions.states import UNSTARTED
from database.prepared import prepared
from intents.engine.context import Context, Needs, Total
from intents.models import ListVersion, NamedList

from . import budgets, provenance
from .past import Past


class Stage(Enum):
    SUBMISSION = auto()  # under the session's lock, before the action is stored
    EXECUTION = auto()  # under the session's lock, when it is checked again
    REPLAY = auto()  # as things stood at its `created_at`, from the record. It locks and writes nothing


def context_of(action: Action, needs: Needs, stage: Stage, past: Past | None = None) -> Context:
    """Only what `needs` names is fetched. Labels, counts and the session's totals come with its row.

    For REPLAY, actions that share a `past` spare each other the reading of their history.
    """
    if stage is Stage.REPLAY:
        then, past = action.created_at, past or Past()
        counts, totals = past.counts(action), {total: past.total(action, total) for total in needs.totals}
    else:
        then, counts = None, _counts(action, stage)
        totals = _totals(action, needs.totals, stage) if needs.totals else {}
    labels = action.session.labels.items()
    return Context(
        counts=counts,
        totals=totals,
        labels=frozenset(name for name, at in labels if not then or datetime.fromisoformat(at) <= then),
        lists=_lists(needs.lists, then) if needs.lists else {},
        trusted=provenance.trusted_arguments(action, needs.trusted, then) if needs.trusted else frozenset(),
        facts=action.facts,
    )


def _counts(action: Action, stage: Stage) -> dict[str, int]:
    if stage is Stage.SUBMISSION:
        return dict(action.session.counts)
    counts = Counter(action.session.counts)
    counts.subtract(dict(_counts_waiting_behind(action.session_id, action.pk)))
    counts[action.operation] -= 1
    return dict(counts)


def _totals(action: Action, totals: frozenset[Total], stage: Stage) -> dict[Total, Fraction]:
    keys = {total: f"{total.name}/{total.seconds}" for total in totals}
    if stage is Stage.EXECUTION and _keeps_its_place(action, keys.values()):
        return {total: Fraction(action.totals_seen[key]) for total, key in keys.items()}
    found = {total: Fraction(action.session.totals.get(total.name, 0)) for total in totals}
    if windows := [total for total in totals if total.seconds]:
        found |= budgets.actor_totals(action.actor_id, windows)
    if stage is Stage.EXECUTION:  # it has lost its place
        for total in totals:
            found[total] -= budgets.add_up(_waiting_behind(_scope(action, total), action.pk), total.name)
            if _in_window(action, total):
                found[total] -= action.amounts.get(total.name, 0)
    action.totals_seen = {key: str(found[total]) for total, key in keys.items()}
    return found


def _keeps_its_place(action: Action, keys: Iterable[str]) -> bool:
    """Every later action has counted this one. But it has not counted a success that was reported late."""
    late = Action.objects.filter(late_success_at__gt=action.created_at).values_list("actor", flat=True)
    return action.totals_seen.keys() >= set(keys) and action.actor_id not in late


def _in_window(action: Action, total: Total) -> bool:
    if not total.seconds or not action.started_at:
        return True
    return action.started_at > timezone.now() - timedelta(seconds=total.seconds)


def _scope(action: Action, total: Total) -> QuerySet[Action]:
    return budgets.spenders(action.actor_id) if total.seconds else action.session.actions.all()


def _waiting_behind(actions: QuerySet[Action], pk: int) -> QuerySet[Action]:
    """Later actions that have not started. They have counted this one, so it does not count them."""
    return actions.filter(pk__gt=pk, state__in=UNSTARTED)


@prepared
def _counts_waiting_behind(session_id: UUID, pk: int) -> QuerySet[Action, tuple[str, int]]:
    waiting = _waiting_behind(Action.objects.filter(session=session_id), pk)
    return waiting.values_list("operation").annotate(Count("pk"))


def _lists(names: Iterable[str], then: datetime | None) -> dict[str, list[str]]:
    if then is None:
        return dict(NamedList.objects.filter(name__in=names).values_list("name", "items"))
    found = {}
    for name in names:
        versions = ListVersion.objects.filter(name=name).order_by("created_at")
        # A list that was made later, for a draft, is taken as it first stood.
        if version := versions.filter(created_at__lte=then).last() or versions.first():
            found[name] = version.items
    return found
