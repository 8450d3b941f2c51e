"""A beat goes the way that work does: from a sweeper, through the broker, to a worker and the database."""

import logging
import os
import socket
import threading
import time
from datetime import timedelta

from celery import shared_task
from django.conf import settings
from django.db import DatabaseError, close_old_connections
from django.db.models import QuerySet
from django.utils import timezone

from .models import Heartbeat

log = logging.getLogger(__name__)

INTERVAL = 10 * settings.SWEEP_INTERVAL
SILENCE = timedelta(seconds=max(30, 3 * INTERVAL))
_asking = threading.Lock()


def ask(**_: object) -> None:
    if _asking.acquire(blocking=False):  # on a thread, since a broker that hangs must not hold up the sweeper
        threading.Thread(target=_send, name="heartbeat", daemon=True).start()


def _send() -> None:
    try:
        beat.apply_async(retry=False)
    except Exception as error:
        log.warning("The broker did not take a heartbeat: %s", type(error).__name__)
    time.sleep(INTERVAL)
    _asking.release()


@shared_task(ignore_result=True)
def beat() -> None:
    names = [
        name for name, value in os.environ.items() if name.startswith("SAYSO_CREDENTIAL_") and value.strip()
    ]
    now = timezone.now()
    try:
        Heartbeat(f"{socket.gethostname()}:{os.getpid()}", now, sorted(names)).save()
        Heartbeat.objects.filter(at__lt=now - SILENCE).delete()
    except DatabaseError as error:
        log.warning("The database did not take a heartbeat: %s", type(error).__name__)
    finally:
        close_old_connections()


def alive() -> QuerySet[Heartbeat]:
    return Heartbeat.objects.filter(at__gte=timezone.now() - SILENCE).order_by("-at")
