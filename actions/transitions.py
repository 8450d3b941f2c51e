"""The one place that writes an action's state."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from audit.canonical import digest
from audit.kinds import Kind
from audit.models import Event
from audit.record import SAYSO, event
from database.prepared import insert
from intents import sessions
from intents.engine.policy import Review
from intents.engine.reasons import Code, Reason

from .models import Action, actions_numbered
from .signals import action_changed, action_moved
from .states import FINAL, STOPPED, TRANSITIONS, UNSTARTED, State

EXPIRED = Reason(
    Code.EXPIRED, "It expired before it ran. If it is still needed, submit it with a new actionId."
)


@contextmanager
def locked(action: Action) -> Iterator[Action]:
    """A transaction, and the action as it now stands. The session's lock covers all of its actions."""
    with transaction.atomic():
        session = sessions.lock(action.session_id)
        [fresh] = actions_numbered(action.pk)
        fresh.session, fresh.actor = session, session.actor
        yield fresh


def move(action: Action, *path: State, reason: Reason, who: str = SAYSO) -> None:
    """Takes a locked action through one or more states, and stores it with an audit event for each.

    What follows from a change of state listens to `action_moved`, and is listed in apps.py.
    """
    before = action.state
    events = [_step(action, state, reason, who) for state in path]
    if before == State.PROPOSED:
        action.look_due = False
    elif before == State.VALIDATED and action.state == State.APPROVED:
        # The target may have changed while people thought.
        action.look_due = bool(action.looked_at and action.definition.operation.facts)
    action.reason = reason
    action.updated_at = timezone.now()
    action.finished_at = action.updated_at if action.state in FINAL else None
    action.due_at = _next_due(action)
    insert(*events)
    action.store()
    action_moved.send(Action, action=action, before=before, who=events[0].who)


def stop(action: Action, reason: Reason) -> None:
    """Ends an action that a check has refused."""
    expired = reason.code == Code.EXPIRED and action.state not in (State.EXECUTING, State.UNKNOWN)
    move(action, State.EXPIRED if expired else State.DENIED, reason=reason)


def expire_if_due(action: Action) -> None:
    if action.state in UNSTARTED and action.expires_at <= timezone.now():
        stop(action, EXPIRED)


def signal_change_on_commit(action: Action, new: bool = False) -> None:
    transaction.on_commit(lambda: action_changed.send_robust(Action, action=action, new=new))


def assign_reviewers(action: Action, reviews: Iterable[Review]) -> None:
    """Says whose inbox a stored action belongs in."""
    action.reviews = reviews
    action.save(update_fields=["review_specs"])
    action.show_to(group for review in action.reviews for group in review.groups)


def audit(action: Action, kind: Kind, who: str, **data: Any) -> None:
    insert(_event(action, kind, who, data))


def _event(action: Action, kind: Kind, who: str, data: dict[str, Any]) -> Event:
    data |= {"session": str(action.session_id), "actionId": action.action_id}
    data |= {"digest": action.digest, "policies": action.policies}
    if action.grant_id:
        data["grant"] = f"grant:{action.grant_id}"
    return event(kind, who, action.subject, data)


def _step(action: Action, state: State, reason: Reason, who: str) -> Event:
    if state not in TRANSITIONS.get(action.state, ()):
        raise RuntimeError(f"{action.subject} cannot go from {action.state} to {state}")
    # Messages and resources quote the arguments, which retention removes, so only the code goes on record.
    data: dict[str, Any] = {"from": action.state or None, "to": state}
    if state == State.PROPOSED:
        who = who if action.replaces_id else f"agent:{action.agent}"
        data |= {"operation": action.operation, "agent": action.agent, "actor": action.actor.username}
        data |= {
            "verdict": None if action.look_due else action.verdict,
            "replaces": action.replaces and action.replaces.subject,
        }
        if action.session.observed:
            data["mode"] = action.session.mode
    else:
        data["code"] = reason.code
    if action.state == State.PROPOSED and action.look_due:  # only now is there a verdict
        data |= {"verdict": action.verdict, "factsDigest": action.looked_at and digest(action.facts_text)}
    if data.get("verdict") and action.session.observed:
        data["intentVerdict"] = action.ruling.intent_verdict or None
    if state not in STOPPED and action.result_text != "null":
        data["resultDigest"] = digest(action.result_text)
    action.state = state
    return _event(action, Kind.ACTION_MOVED, who, data)


def _next_due(action: Action) -> datetime | None:
    if action.state == State.EXECUTING:
        return action.lease_until
    if needs_worker(action):
        return min(action.expires_at, action.updated_at + timedelta(seconds=settings.REQUEUE_AFTER))
    return action.expires_at if action.state in UNSTARTED else None


def needs_worker(action: Action) -> bool:
    return bool(action.connection or action.look_due) and action.state in (State.PROPOSED, State.APPROVED)
