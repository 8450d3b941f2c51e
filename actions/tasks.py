"""The Celery tasks that run an action and an admin's look-up, and how every task is sent.

A task carries only a key. The work itself is in the database, so the sweeper makes up for a lost task.
"""

import logging
from typing import Any

from celery import current_app, shared_task
from django.conf import settings
from kombu import Exchange, Queue

from . import publisher
from .models import Action
from .transitions import needs_worker
from .worker import dispatch, execution, lanes, trials
from .worker.turns import Owner

log = logging.getLogger(__name__)

MAX_UNSENT = 10_000
_unsent: set[tuple[str, tuple[Any, ...]]] = set()  # the names and arguments that wait for the publisher


# With `throws`, Celery records the failure and does not log it a second time.
@shared_task(ignore_result=True, throws=(Exception,))
def advance(pk: int, connection: str, agent: str = "", actor_id: int = 0) -> None:
    """Takes the action's next step. The other arguments are for `lane_of`."""
    try:
        execution.advance(pk)
    except Exception:
        lanes.log.exception("Could not advance the action in row %s; the sweeper will take it up", pk)
        raise


@shared_task(ignore_result=True)
def try_look_up(pk: str, connection: str) -> None:
    """It shares the lanes of `advance`. If it is lost, the admin asks again."""
    trials.answer(pk)


def lane_of(pk: lanes.Key, connection: str, agent: str = "", actor_id: int = 0) -> tuple[lanes.Key, Owner]:
    """Each connection is a lane, in which agents take turns."""
    return pk, Owner(agent, actor_id, connection)


def queue(action: Action, worker: str = "", **_: object) -> None:
    send(advance.name, action.pk, action.connection, action.agent, action.actor_id, worker=worker)


def queue_of(worker: str) -> Queue:
    """The queue that this worker alone reads, beside the one that all share."""
    return Queue(worker, Exchange(worker), worker, auto_delete=True)


def queue_if_ready(action: Action, **_: object) -> None:
    if needs_worker(action):
        queue(action)


def send(name: str, *args: Any, worker: str = "") -> None:
    """Sends a task to any worker, or to the one named, and returns at once even if the broker hangs."""
    if not settings.REDIS_URL:
        if not worker:  # another process's worker finds its work in the database
            dispatch.run_here(name, *args)  # the in-memory broker would deliver it only at its next poll
    elif (name, args) not in _unsent and len(_unsent) < MAX_UNSENT:
        _unsent.add((name, args))
        publisher.loop().call_soon_threadsafe(_publish, name, args, worker)


def _publish(name: str, args: tuple[Any, ...], worker: str) -> None:
    _unsent.discard((name, args))
    route: dict[str, Any] = {"queue": queue_of(worker), "declare": []} if worker else {}
    try:
        current_app.send_task(name, args, retry=False, ignore_result=True, **route)
    except Exception as error:
        log.warning("Could not queue %s%s; a sweep will make up for it: %s", name, args, type(error).__name__)
