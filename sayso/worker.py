"""A Celery worker and the sweeper, on threads of this process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from celery.worker import WorkController, state
from django.conf import settings

from actions import sweeper

from .celery import app


@contextmanager
def working() -> Iterator[None]:
    """On the way out, waits for the attempts that are under way."""
    worker = WorkController(app=app, pool_cls="threads", concurrency=settings.WORKER_THREADS)
    stopping = threading.Event()
    threads = [
        threading.Thread(target=worker.start, name="worker", daemon=True),
        threading.Thread(target=sweeper.run, args=[stopping], name="sweeper", daemon=True),
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        # Celery's flag for a warm shutdown, with this exit code.
        state.should_stop = 0  # type: ignore[assignment]
        for thread in threads:
            thread.join()
