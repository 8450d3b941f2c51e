"""A worker's threads. Each connection gets only a few, so that a slow one cannot hold up the rest."""

import logging
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.db import close_old_connections

from . import execution

log = logging.getLogger(__name__)

_threads = ThreadPoolExecutor(settings.WORKER_THREADS, "lane")
_lock = threading.Lock()
_closed = threading.Event()
_running: Counter[str] = Counter()
_waiting: defaultdict[str, dict[int, None]] = defaultdict(dict)  # in order, and each action once


def offer(pk: int, connection: str) -> None:
    with _lock:
        _waiting[connection][pk] = None
        _start_next(connection)


def close() -> None:
    """Waits for the attempts under way and starts no more. The rest is in the database, for any sweeper."""
    with _lock:
        _closed.set()
        if under_way := _running.total():
            log.warning("Stopping, once the attempts under way have finished: %s", under_way)
    _threads.shutdown(cancel_futures=True)


def _start_next(connection: str) -> None:
    lane = _waiting[connection]
    if lane and _running[connection] < settings.THREADS_PER_CONNECTION and not _closed.is_set():
        pk = next(iter(lane))
        del lane[pk]
        _running[connection] += 1
        _threads.submit(_run, pk, connection)


def _run(pk: int, connection: str) -> None:
    try:
        execution.advance(pk)
    except Exception:
        log.exception("Could not advance the action in row %s; the sweeper will take it up", pk)
    finally:
        with _lock:
            _running[connection] -= 1
            _start_next(connection)
        close_old_connections()
