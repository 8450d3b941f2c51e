"""Sends a session's calls to the worker that keeps its upstream open, and closes those that are not needed.

This serves state, never safety: whichever worker gets an action, its claim lets it run at most once.
"""

import secrets
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.conf import settings
from django.db import DatabaseError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from actions.connectors import targets, upstreams
from actions.connectors.base import connector_for
from actions.connectors.upstreams import Kept
from actions.models import Action, ActorToken, Holder
from actions.signals import action_needs_worker
from actions.states import UNSTARTED, State
from database.prepared import prepared
from intents.engine.definitions import Definition
from intents.models import Connection, Session

from . import dispatch
from .sweeper import ADVANCE

THIS_WORKER = f"sayso.worker.{secrets.token_hex(8)}"  # also the name of its own Celery queue
LEASE = timedelta(seconds=max(settings.LEASE_GRACE, 10 * settings.SWEEP_INTERVAL))
CLOSE_TIMEOUT = 10
_next_tidying = 0.0


def keeps_state(definition: Definition) -> bool:
    return definition.connection is not None and connector_for(definition).keeps_state(definition.connection)


def take_or_pass_on(action: Action) -> bool:
    """Whether this worker is to see to the locked action. If not, the holder of its session gets it."""
    now = timezone.now()
    [(worker, lease_until)] = _holder(action.session_id) or [("", now)]
    if worker != THIS_WORKER and lease_until > now:
        transaction.on_commit(partial(action_needs_worker.send, Action, action=action, worker=worker))
        return False
    if worker != THIS_WORKER:
        for kept in upstreams.all_kept():  # any that is still open here has missed another worker's calls
            if kept.session == str(action.session_id):
                upstreams.close(kept)
    elif lease_until > now + LEASE / 2:
        return True
    Holder(session_id=action.session_id, worker=THIS_WORKER, lease_until=now + LEASE).save()
    return True


@prepared
def _holder(session_id: UUID) -> QuerySet[Holder, tuple[str, datetime]]:
    return Holder.objects.filter(session=session_id).values_list("worker", "lease_until")


def follows_earlier_calls(action: Action, connection: str) -> bool:
    """Whether another action of its session may have left something behind on the connection."""
    reached = (
        Q(state__in=(State.SUCCEEDED, State.UNKNOWN)) | Q(effect_possible=True) | Q(reason_code="settled")
    )
    session, sessions = action.session, [action.session_id]
    if session.key:  # a client may not notice that the session under its key has been followed by another
        same_key = Session.objects.filter(token=session.token_id, actor=session.actor_id, key=session.key)
        sessions += same_key.exclude(pk=session.pk).order_by("-created_at").values_list("pk", flat=True)[:1]
    return Action.objects.filter(reached, session__in=sessions, connection=connection).exists()


def look_after_upstreams(**_: object) -> None:
    """After a sweep."""
    _forget_closed_sessions()
    if not (kept := upstreams.all_kept()):
        return
    sessions = {UUID(each.session) for each in kept if each.session}
    live = Holder.objects.filter(worker=THIS_WORKER, session__in=sessions, session__state__in=Session.LIVE)
    held = {str(each.session_id): each for each in live}
    outdated = _outdated(kept)
    waiting = _sessions_that_wait(sessions)
    for each in kept:
        each.card_waits = each.session in waiting
        if each.card_waits:
            each.needed_at = time.monotonic()
        if each in outdated or (each.session and each.session not in held):
            upstreams.close(each)
        else:
            upstreams.close_if_idle(each)
    _renew(list(held.values()))
    _run_overdue({each.session_id for each in held.values()})


def let_go() -> None:
    """At shutdown, so that another worker need not wait for the leases."""
    if upstreams.all_kept():
        with suppress(DatabaseError):  # they lapse by themselves
            Holder.objects.filter(worker=THIS_WORKER).update(lease_until=timezone.now())
    upstreams.close_all(CLOSE_TIMEOUT)


def _outdated(kept: list[Kept]) -> set[Kept]:
    """Those whose connection was edited, or that have a token which its owner has removed."""
    connections = Connection.objects.filter(name__in={each.target.name for each in kept})
    current = {each.name: targets.unfilled(each.as_definition()) for each in connections}
    owners = {each.target.owner for each in kept} - {0}
    removed = owners - set(ActorToken.objects.filter(pk__in=owners).values_list("pk", flat=True))
    return {
        each
        for each in kept
        if each.target.owner in removed
        or replace(each.target, env={}, owner=0) != current.get(each.target.name)
    }


def _sessions_that_wait(sessions: set[UUID]) -> set[str]:
    asked = Action.objects.filter(session__in=sessions, state__in=UNSTARTED).values_list("session", flat=True)
    suspended = Session.objects.filter(pk__in=sessions, state=Session.State.SUSPENDED)
    return set(map(str, asked.union(suspended.values_list("pk", flat=True))))


def _renew(holders: list[Holder]) -> None:
    now = timezone.now()
    if any(each.lease_until < now + LEASE * 2 / 3 for each in holders):
        mine = Holder.objects.filter(worker=THIS_WORKER, pk__in=[each.pk for each in holders])
        mine.update(lease_until=now + LEASE)


def _run_overdue(sessions: set[UUID]) -> None:
    """Another worker's sweeper may have found these first, and have no broker to pass them on with."""
    now = timezone.now()
    since = now - timedelta(seconds=settings.REQUEUE_AFTER)
    waited = Q(state__in=(State.PROPOSED, State.APPROVED), updated_at__lte=since)
    lapsed = Q(state=State.EXECUTING, lease_until__lte=now)
    for_a_worker = ~Q(connection="") | Q(look_due=True)
    overdue = Action.objects.filter(waited | lapsed, for_a_worker, session__in=sessions)
    for action in overdue.only("agent", "actor", "connection"):
        dispatch.run_here(ADVANCE, action.pk, action.connection, action.agent, action.actor_id)


def _forget_closed_sessions() -> None:
    global _next_tidying
    if time.monotonic() >= _next_tidying:
        _next_tidying = time.monotonic() + 60 * settings.SWEEP_INTERVAL
        if (closed := Holder.objects.exclude(session__state__in=Session.LIVE)).exists():
            closed.delete()
