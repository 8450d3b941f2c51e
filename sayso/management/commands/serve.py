import os
from argparse import ArgumentParser
from contextlib import nullcontext
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import close_old_connections

from sayso.accounts import encrypted
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Run the gateway. Without REDIS_URL, this process is also the worker and the sweeper."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000, help="0 picks a free one")

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        from sayso.runtime import server, worker

        self.first_run = not User.objects.filter(is_superuser=True).exists()
        encrypted.encrypt_plain_authenticators()  # if whoever migrated could not be sure of the key
        close_old_connections()
        with nullcontext() if settings.REDIS_URL else worker.working():
            server.serve(host, port, self.ready)

    def ready(self, address: str) -> None:
        self.stdout.write(f"Sayso is listening on {address}")
        if settings.REDIS_URL:
            self.stdout.write("REDIS_URL is set, so approved actions wait for a `sayso worker`.")
        if settings.DATABASE_URL and not os.environ.get("SAYSO_SECRET_KEY"):
            self.stdout.write(
                f"The secret key is the one in {settings.DATA_DIR}. If Sayso runs on other hosts too, give "
                "them all one SAYSO_SECRET_KEY, or each will refuse the others' tokens and logins."
            )
        if self.first_run:
            self.stdout.write(
                "There is no admin yet. In another terminal, with the same folder and environment, run\n"
                f"    sayso createsuperuser\nand then sign in at {settings.PUBLIC_URL}/admin/"
            )
        self.stdout.flush()
