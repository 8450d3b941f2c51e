import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from audit import acting, chain

MIGRATION_LOCK = int.from_bytes(b"sayso")


class DatabaseCommand(BaseCommand):
    """Brings the database up to date first, so that any command can be the first that is ever run."""

    def execute(self, *args: Any, **options: Any) -> str | None:
        with _file_lock() if connection.vendor == "sqlite" else _advisory_lock():
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, interactive=False)
        output = super().execute(*args, **options)
        with suppress(DatabaseError):  # the command's work is done, and a sweeper will seal it later
            chain.seal()
        return output

    @property
    def who(self) -> str:
        return acting.shell()


# Processes that start together take turns, so that only the first of them migrates.


@contextmanager
def _file_lock() -> Iterator[None]:
    with (settings.DATA_DIR / "migrate.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def _advisory_lock() -> Iterator[None]:
    try:
        cursor = connection.cursor()
    except OperationalError:
        raise CommandError("Could not connect to DATABASE_URL. The warnings above say why.") from None
    with cursor:
        # Asked for again and again, because one long wait would run into the lock timeout.
        while not cursor.execute("SELECT pg_try_advisory_lock(%s)", [MIGRATION_LOCK]).fetchone()[0]:
            time.sleep(0.1)
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])
