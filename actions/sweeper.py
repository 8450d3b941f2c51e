"""Sees to it that nothing waits for ever. It never talks to a target, and several at once are harmless."""

import logging
import threading
from datetime import timedelta

from django.conf import settings
from django.db import close_old_connections
from django.dispatch import Signal
from django.utils import timezone

from intents import sessions
from intents.models import Session

from . import claims, escalation, tasks
from .models import Action
from .states import UNSTARTED
from .transitions import expire_if_due, locked

log = logging.getLogger(__name__)

BATCH = 500
swept = Signal()  # after each round, for other upkeep


def run(stopping: threading.Event) -> None:
    while not stopping.wait(settings.SWEEP_INTERVAL):
        try:
            sweep()
        except Exception:
            log.exception("The sweep failed; the next will try again")
        finally:
            close_old_connections()


def sweep() -> None:
    now = timezone.now()
    for session in Session.objects.filter(state__in=Session.LIVE, expires_at__lte=now)[:BATCH]:
        sessions.expire_if_due(session)
    for action in Action.objects.filter(due_at__lte=now).order_by("due_at").only("session")[:BATCH]:
        _take_up(action)
    for action in escalation.due()[:BATCH]:
        escalation.escalate(action)
    swept.send_robust(None)


def _take_up(action: Action) -> None:
    with locked(action) as action:
        expire_if_due(action)
        now = timezone.now()
        if action.due_at is None or action.due_at > now:
            return
        if not action.connection:
            claims.doubt(action, "The agent's host claimed it and never reported back.")
            return
        again = now + timedelta(seconds=settings.REQUEUE_AFTER)
        action.due_at = min(again, action.expires_at) if action.state in UNSTARTED else again
        action.save(update_fields=["due_at"])
    tasks.queue(action)
