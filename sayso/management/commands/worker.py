import signal
import threading
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import close_old_connections

from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Run approved actions and the sweeper. For set-ups with REDIS_URL; start as many as you like."

    def handle(self, *args: Any, **options: Any) -> None:
        from sayso import worker

        if not settings.REDIS_URL:
            raise CommandError("A worker needs REDIS_URL. Without it, `sayso serve` is its own worker.")
        close_old_connections()
        stopping = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        with worker.working():
            self.stdout.write("The worker is running.")
            self.stdout.flush()
            stopping.wait()
