"""Tells a repeated call from a new one. A call joins the last identical one until that has been answered.

All of it is in the database, so it holds across web processes and restarts.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.db import connection, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from actions import hints, submit
from actions.models import Action, McpRequest, actions_numbered
from actions.states import State
from audit.canonical import canonical, digest
from database.prepared import insert, prepared, update
from intents import sessions
from intents.engine.reasons import Code, Denied
from intents.models import Session

from .access import KEY_PREFIX

# A cancellation and a reply can cross. Later than this, the client is tidying up after a reply that it has.
CROSSING = timedelta(seconds=2)
MAX_KEPT = 1000  # unanswered requests, of one action or of one pending session


def new_request(session: Session, envelope: dict[str, Any], name: str) -> McpRequest:
    # An agent token's sessions follow one another unseen by the client, so they share their calls.
    caller = [session.token_id, session.key] if session.key.startswith(KEY_PREFIX) else str(session.pk)
    actor = [session.actor_id] if session.token and session.token.group_id else []
    call_digest = digest(canonical([caller, *actor, envelope]))
    return McpRequest(session_id=session.pk, call_digest=call_digest, name=name)


def join_or_submit(
    request: McpRequest, session: Session, envelope: dict[str, Any], call_id: str | None
) -> Action | Session:
    """Gives the session instead if there is nothing to join, and the session is not active."""
    sent = {**envelope, "actionId": call_id or f"mcp-{uuid4().hex}"}
    prepared_action = _prepare(session, sent)  # before the lock, as long arguments take a while
    with submit.locked_for(session, sent) as session:
        action = _named(request) if call_id else None
        if request.pk and not action:
            action = _submitted_meanwhile(request)
        action = action or _unanswered(request)
        is_new = action is None and session.state == Session.State.ACTIVE and not session.overdue
        if is_new:
            action, _ = submit.store(session, sent, prepared_action)
        if action or session.state == Session.State.PENDING:
            _record(request, action, is_new)
    request.action_id = action.pk if action else None  # only now, as the commit may fail
    return action or session


def _prepare(session: Session, sent: dict[str, Any]) -> submit.PreparedAction:
    """An observed session leaves an undefined tool to its caller, but an MCP client claims nothing."""
    prepared_action = submit.prepare(session, sent)
    if prepared_action.fault or prepared_action.action.defined:
        return prepared_action
    message = (
        f"{sent['operation']} is not defined, so there is nothing here to run it. Use a tool that is listed."
    )
    return prepared_action._replace(fault=Denied(Code.UNKNOWN_OPERATION, message))


def _record(request: McpRequest, action: Action | None, is_new: bool) -> None:
    if request.pk and McpRequest.objects.filter(pk=request.pk).update(action=action):
        return
    row = copy(request)
    row.action, row.cancelled = (
        action,
        bool(request.name and _cancelled_early(request.session_id, request.name)),
    )
    insert(row)
    request.pk = row.pk
    if not is_new:
        _forget_oldest(row)


def _named(request: McpRequest) -> Action | None:
    """A client that names its calls gets the same action for the same name, even if it was answered."""
    for row, pk, call_digest in _first_named(request.session_id, request.name):
        if call_digest == request.call_digest:
            request.pk = row  # so that repeats add no rows
            return actions_numbered(pk)[0]
    return None


def _submitted_meanwhile(request: McpRequest) -> Action | None:
    """Identical calls that waited for the session together are one action, whichever wakes first."""
    same = McpRequest.objects.filter(call_digest=request.call_digest, action__session=request.session_id)
    first = same.order_by("action_id").first()
    return first.action if first else None


def _unanswered(request: McpRequest) -> Action | None:
    for pk, cancelled, delivered_at in _latest(request.call_digest):
        if cancelled or delivered_at is None:
            [action] = actions_numbered(pk)
            last = amended(action)
            if action.session_id != request.session_id:  # of an earlier one, only what must not happen twice
                return action if last.counted and last.writes else None
            return None if last.state == State.CANCELLED else action  # the agent has withdrawn that one
    return None


def _forget_oldest(request: McpRequest) -> None:
    """Repeats must not be able to fill the disk."""
    alike = Q(call_digest=request.call_digest) if request.action_id else Q(session=request.session_id)
    same = McpRequest.objects.filter(alike, action=request.action_id, delivered_at=None)
    for pk in same.order_by("-pk").values_list("pk", flat=True)[MAX_KEPT:][:1]:
        same.filter(pk__lte=pk).delete()


def amended(action: Action) -> Action:
    """The action that now stands in its place, which is itself unless a reviewer changed the arguments."""
    while action.state == State.REJECTED and (replacement := getattr(action, "replacement", None)):
        action = replacement
    return action


def is_cancelled(request: McpRequest) -> bool:
    return bool(request.name and _cancelled(request.pk))


def cancel(session: Session, name: str) -> None:
    """The action stays, since a client that has timed out cancels too, and then asks again."""
    named = McpRequest.objects.filter(session=session, name=name)
    with transaction.atomic():
        sessions.lock_without_reading(session.pk)
        request = named.order_by("pk").last()
        if not request:  # it may have overtaken its call, when both waited for a gateway that had stalled
            _forget_oldest(McpRequest.objects.create(session=session, name=name, cancelled=True))
            return
        if request.delivered_at and request.delivered_at < timezone.now() - CROSSING:
            return
        named.filter(pk=request.pk).update(cancelled=True)
    hints.publish(hints.topic(amended(request.action) if request.action else session))


def mark_delivered(request: McpRequest) -> None:
    """Comes before the reply, or the client's next call could overtake it and get this outcome again."""
    request.delivered_at = timezone.now()
    with _transaction_without_sync(), suppress(ValueError):  # `_forget_oldest` has deleted the row
        update(request, ["delivered_at"])


def mark_undelivered(request: McpRequest) -> None:
    with transaction.atomic():
        McpRequest.objects.filter(pk=request.pk).update(delivered_at=None)


@contextmanager
def _transaction_without_sync() -> Iterator[None]:
    """Does not wait for the disk. If a power cut loses a delivery, the outcome is only given once more."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with transaction.atomic():
                cursor.execute("SET LOCAL synchronous_commit = off")
                yield
            return
        cursor.execute("PRAGMA synchronous = NORMAL")
        try:
            with transaction.atomic():
                yield
        finally:
            cursor.execute("PRAGMA synchronous = FULL")


@prepared
def _latest(call_digest: str) -> QuerySet[McpRequest, tuple[Any, ...]]:
    """Of the requests of the call's newest action, one that has received the outcome, if there is any."""
    same = McpRequest.objects.filter(call_digest=call_digest, action__isnull=False)
    ordered = same.order_by("-action_id", "cancelled", F("delivered_at").desc(nulls_last=True))
    return ordered.values_list("action", "cancelled", "delivered_at")[:1]


@prepared
def _first_named(session: UUID, name: str) -> QuerySet[McpRequest, tuple[Any, ...]]:
    named = McpRequest.objects.filter(session=session, name=name, action__isnull=False)
    return named.order_by("pk").values_list("pk", "action", "call_digest")[:1]


@prepared
def _cancelled_early(session: UUID, name: str) -> QuerySet[McpRequest, tuple[int]]:
    return McpRequest.objects.filter(session=session, name=name, call_digest="").values_list("pk")[:1]


@prepared
def _cancelled(pk: int) -> QuerySet[McpRequest, tuple[int]]:
    return McpRequest.objects.filter(pk=pk, cancelled=True).values_list("pk")
