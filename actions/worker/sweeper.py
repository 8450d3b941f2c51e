"""Sees to it that nothing waits for ever. It never talks to a target, and several at once are harmless."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import OperationalError, close_old_connections
from django.dispatch import Signal
from django.utils import timezone
from psycopg.errors import LockNotAvailable

from actions import claims
from actions.models import Action
from actions.review import escalation
from actions.states import UNSTARTED
from actions.transitions import expire_if_due, locked
from intents import sessions
from intents.models import Session

from . import dispatch

log = logging.getLogger("actions.sweeper")  # operators know it by this name

BATCH = 500
ADVANCE = "actions.tasks.advance"
swept = Signal()  # after each round, for other upkeep


class Sweeper(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="sweeper", daemon=True)
        self.stopping = threading.Event()

    def run(self) -> None:
        while not self.stopping.wait(settings.SWEEP_INTERVAL):
            try:
                sweep()
            except Exception:
                log.exception("The sweep failed; the next will try again")
            finally:
                close_old_connections()

    def stop(self) -> None:
        """Waits for the round that is under way."""
        self.stopping.set()
        if self.is_alive():
            self.join()


def sweep() -> None:
    now = timezone.now()
    locked_out: set[UUID] = set()
    # In no order, so that rows that always fail cannot fill every batch.
    for session in Session.objects.filter(state__in=Session.LIVE, expires_at__lte=now).order_by("?")[:BATCH]:
        with _isolating_faults(session, locked_out):
            sessions.expire_if_due(session)
    due = Action.objects.filter(due_at__lte=now).order_by("?")
    due = due.only("session", "uuid", "agent", "actor", "connection", "expires_at")
    # To queue again what this worker has queued would cost a write for each action of a long queue.
    needed = [
        action
        for action in due[: 10 * BATCH]
        if action.expires_at <= now or not dispatch.is_waiting(ADVANCE, action.pk)
    ]
    for action in sorted(needed[:BATCH], key=lambda action: action.pk):
        if action.session_id not in locked_out:
            with _isolating_faults(action, locked_out):
                _handle_overdue(action)
    for action in escalation.due()[:BATCH]:
        if action.session_id not in locked_out:
            with _isolating_faults(action, locked_out):
                escalation.escalate(action)
    swept.send_robust(None)


@contextmanager
def _isolating_faults(row: Action | Session, locked_out: set[UUID]) -> Iterator[None]:
    """One row's fault stops no other row. The database's own ends the round."""
    try:
        yield
    except Exception as error:
        if isinstance(error.__cause__, LockNotAvailable):
            locked_out.add(row.session_id if isinstance(row, Action) else row.pk)
        elif isinstance(error, OperationalError):
            raise
        log.exception("Could not sweep %s", row.subject)


def _handle_overdue(action: Action) -> None:
    with locked(action) as action:
        expire_if_due(action)
        now = timezone.now()
        if action.due_at is None or action.due_at > now:
            return
        if not action.connection and action.state not in UNSTARTED:
            claims.mark_unknown(action, "The agent's host claimed it and never reported back.")
            return
        again = now + timedelta(seconds=settings.REQUEUE_AFTER)
        action.due_at = min(again, action.expires_at) if action.state in UNSTARTED else again
        action.save(update_fields=["due_at"])
    # Not through the broker, which may be what has failed.
    dispatch.run_here(ADVANCE, action.pk, action.connection, action.agent, action.actor_id)
