from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError, connection

from audit import acting
from sayso import keys
from sayso.accounts import encrypted
from sayso.management import copying, schema


class Command(BaseCommand):
    help = "Copy everything from SQLite into the empty PostgreSQL database at DATABASE_URL."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file",
            nargs="?",
            type=Path,
            default=settings.DATA_DIR / "sayso.sqlite3",
            help="by default, the one in the data folder",
        )

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        if connection.vendor != "postgresql":
            raise CommandError("Set DATABASE_URL to the PostgreSQL database that is to receive the copy.")
        try:
            schema.connect()
            counts, end = copying.copy_from(file)
        except (CommandError, DatabaseError) as error:
            raise CommandError(f"Nothing was copied. {error}") from None
        self.stdout.write(
            f"Copied {sum(counts.values()):,} rows in {len(counts)} tables, and every count matches.\n"
            f"The audit chain is intact up to {end}.\n"
            "Start Sayso with this DATABASE_URL and the same secret key. Do not start it on the SQLite file "
            "again: both would run what is approved."
        )
        # The new installation may have a key of its own, and never see the old data folder again.
        old_keys = keys.key_in(file.parent)
        secrets = (
            encrypted.rotate(acting.shell(), old_keys) if keys.are_given() else encrypted.census(old_keys)
        )
        if secrets.losses:
            self.stderr.write(f"warning: {secrets.losses}", self.style.WARNING)
