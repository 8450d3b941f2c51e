"""The broker carries only an action's key, as a hint. The sweeper makes up for any that is lost."""

import logging
import threading
from collections import Counter, defaultdict

from celery import shared_task
from django.conf import settings
from django.db import close_old_connections

from . import execution
from .models import Action
from .transitions import needs_worker

log = logging.getLogger(__name__)

_lock = threading.Lock()
_running: Counter[str] = Counter()
_waiting: defaultdict[str, dict[int, None]] = defaultdict(dict)  # in order, and each action once


def queue(action: Action) -> None:
    try:
        advance.apply_async((action.pk, action.connection), retry=False)
    except Exception as error:
        log.warning("Could not queue %s, so the sweeper will: %s", action.subject, type(error).__name__)


def queue_if_ready(action: Action, **_: object) -> None:
    if needs_worker(action):
        queue(action)


@shared_task(ignore_result=True)
def advance(pk: int, connection: str) -> None:
    """A connection gets only a few of a worker's threads, so that a slow one cannot hold up the rest."""
    with _lock:
        _waiting[connection][pk] = None
        if _running[connection] >= settings.THREADS_PER_CONNECTION:
            return
        _running[connection] += 1
    while (following := _next(connection)) is not None:
        try:
            execution.advance(following)
        except Exception:
            log.exception("Could not advance action %s; the sweeper will take it up", following)
        finally:
            close_old_connections()


def _next(connection: str) -> int | None:
    with _lock:
        pk = next(iter(_waiting[connection]), None)
        if pk is None:
            _running[connection] -= 1
        else:
            del _waiting[connection][pk]
        return pk
