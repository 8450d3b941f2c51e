import getpass
from typing import Any

from django.core.management import BaseCommand, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor


class DatabaseCommand(BaseCommand):
    """Brings the database up to date first, so that any command can be the first that is ever run."""

    def execute(self, *args: Any, **options: Any) -> str | None:
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False)
        return super().execute(*args, **options)

    @property
    def who(self) -> str:
        try:
            return f"shell:{getpass.getuser()}"
        except (KeyError, OSError):  # a container may run as a user with no name
            return "shell:unknown"
