"""Sayso's additions to a Celery worker, and how `sayso worker` and `sayso serve` run one."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import bootsteps, signals
from celery.concurrency.thread import TaskPool
from celery.worker import WorkController, consumer, state
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError
from django.db import close_old_connections

from actions import tasks
from actions.worker import dispatch, holding
from actions.worker.lanes import Lanes
from actions.worker.sweeper import Sweeper
from approvals.notifications import delivery
from sayso.celery import app
from sayso.monitoring import heartbeat

from . import open_files


class Consumer(consumer.Consumer):
    """Hands each task to its lane, where Celery's own consumer hands it straight to the pool."""

    def __init__(self, on_task_request: object, **options: Any) -> None:
        super().__init__(dispatch.receive, **options)
        # Reconnect after any error. By default, a message that Celery cannot parse stops the whole worker.
        self.channel_errors = (Exception,)


class LanesAndSweeper(bootsteps.StartStopStep):
    """Shares out the pool's threads among the kinds of task, and runs the sweeper beside them."""

    requires = ("celery.worker.components:Pool",)

    def create(self, worker: Any) -> None:
        if not isinstance(worker.pool, TaskPool):
            raise ImproperlyConfigured("Sayso's tasks need Celery's thread pool. Leave out --pool.")

        def share(threads: int) -> int:
            """The same number, unless `celery worker --concurrency` gave the pool another size."""
            return max(1, threads * int(worker.concurrency) // settings.CELERY_WORKER_CONCURRENCY)

        attempts = Lanes(tasks.lane_of, share(settings.WORKER_THREADS), settings.THREADS_PER_CONNECTION)
        notices = Lanes(delivery.lane_of, share(settings.NOTIFIER_THREADS), threads_per_lane=1)
        beats = Lanes(heartbeat.lane_of, threads=1, threads_per_lane=1)
        dispatch.start(
            worker.pool,
            {
                tasks.advance.name: attempts,
                tasks.try_look_up.name: attempts,
                delivery.deliver.name: notices,
                heartbeat.beat.name: beats,
            },
        )
        if settings.REDIS_URL:
            worker.app.amqp.queues.select_add(tasks.queue_of(holding.THIS_WORKER))
        signals.task_postrun.connect(_after_task)
        signals.worker_shutdown.connect(_after_last_task)
        worker.sweeper = Sweeper()

    def start(self, worker: Any) -> None:
        open_files.raise_limit()
        worker.sweeper.start()

    def close(self, worker: Any) -> None:
        """Celery calls this first in a shutdown, before it waits for the running tasks."""
        dispatch.stop()
        worker.sweeper.stop()


def _after_task(task: Any, task_id: str, **_: object) -> None:
    dispatch.finished(task.name, task_id)
    close_old_connections()  # as after a request, in place of Celery's closing: see CELERY_DB_REUSE_MAX


def _after_last_task(**_: object) -> None:
    holding.let_go()


@contextmanager
def working() -> Iterator[None]:
    """Runs a Celery worker on a thread. On the way out, waits for the tasks that are running."""
    worker: Any = WorkController(app=app, without_mingle=True, without_gossip=True)

    def run() -> None:
        worker.start()
        if state.should_stop is None:  # Celery has given up, and the process must not go on without it
            os.kill(os.getpid(), signal.SIGTERM)

    # Never joined, since it may be waiting for a broker that is gone.
    threading.Thread(target=run, name="worker", daemon=True).start()
    try:
        yield
    finally:
        # What Celery's own handler of SIGTERM sets: a warm shutdown, with this exit code.
        state.should_stop = 0  # type: ignore[assignment]
        dispatch.stop()
        worker.sweeper.stop()
        worker.pool.stop()
        holding.let_go()
    if worker.exitcode:
        raise CommandError("The Celery worker has stopped. The log says why.")
