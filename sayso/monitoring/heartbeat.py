"""A beat goes the way that work does: from a sweeper, through the broker, to a worker and the database."""

import logging
import os
import socket
import time
from datetime import timedelta

from celery import shared_task
from django.conf import settings
from django.db import DatabaseError
from django.db.models import QuerySet
from django.utils import timezone

from actions import tasks
from actions.connectors import credentials
from actions.worker.turns import Owner
from database import encryption
from sayso import keys

from .models import Heartbeat

log = logging.getLogger(__name__)

INTERVAL = 10 * settings.SWEEP_INTERVAL
SILENCE = timedelta(seconds=max(30, 3 * INTERVAL))
_next_beat = 0.0


def ask(**_: object) -> None:
    """Called after each sweep."""
    global _next_beat
    if time.monotonic() >= _next_beat:
        _next_beat = time.monotonic() + INTERVAL
        tasks.send(beat.name)


# With `throws`, Celery records the failure and does not log it a second time.
@shared_task(ignore_result=True, throws=(DatabaseError,))
def beat() -> None:
    names = [*credentials.available_names(), *map(keys.name_of, encryption.known_keys())]
    now = timezone.now()
    try:
        Heartbeat(f"{socket.gethostname()}:{os.getpid()}", now, sorted(names)).save()
        Heartbeat.objects.filter(at__lt=now - SILENCE).delete()
    except DatabaseError as error:
        log.warning("The database did not take a heartbeat: %s", type(error).__name__)
        raise


def lane_of() -> tuple[int, Owner]:
    """Beats have a lane of their own, so that a busy worker still answers."""
    return 0, Owner("", 0, "")


def lacking(name: str) -> str:
    """The live workers that do not have this credential or key."""
    return ", ".join(each.worker for each in alive() if name not in each.credentials)


def keys_missing_here() -> str:
    """Says so if a live worker has a key that this process lacks. What seems lost may then not be."""
    here = set(map(keys.name_of, encryption.known_keys()))
    workers = [
        each.worker
        for each in alive()
        if any(name.startswith(keys.NAME_PREFIX) and name not in here for name in each.credentials)
    ]
    if not workers:
        return ""
    return (
        f"The worker {', '.join(workers)} has an encryption key that this shell lacks. Run this with its "
        "SAYSO_ENCRYPTION_KEY, SAYSO_OLD_ENCRYPTION_KEYS, SAYSO_SECRET_KEY and data folder."
    )


def alive() -> QuerySet[Heartbeat]:
    return Heartbeat.objects.filter(at__gte=timezone.now() - SILENCE).order_by("-at")
