from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from actions import actor_tokens
from sayso import keys
from sayso.accounts import encrypted
from sayso.management.base import DatabaseCommand
from sayso.monitoring import heartbeat


class Command(DatabaseCommand):
    help = "Encrypt every stored secret with the current key, so that the old keys can be dropped."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--drop-lost-tokens", action="store_true", help="delete the tokens that no key decrypts"
        )

    def handle(self, *args: Any, drop_lost_tokens: bool, **options: Any) -> None:
        wait = f"If that worker has just stopped, try again in {heartbeat.SILENCE.seconds} s."
        if missing := heartbeat.keys_missing_here():
            raise CommandError(f"Nothing was changed. {missing} {wait}")
        if lacking := heartbeat.lacking(keys.name_of(settings.ENCRYPTION_KEY)):
            raise CommandError(
                f"Nothing was changed. The worker {lacking} does not have the key that is set here. "
                f"Restart every Sayso process with it first. {wait}"
            )
        found = encrypted.rotate(self.who)
        self.stdout.write(
            f"Secrets encrypted with the current key: {found.outdated:,} now, {found.current:,} already."
        )
        if drop_lost_tokens:
            for row in found.lost_tokens:
                actor_tokens.remove(row, self.who)
                self.stdout.write(f"Deleted {row}.")
            found.lost_tokens = []
        if found.losses:
            raise CommandError(found.losses)
        self.stdout.write("Only backups from before now still need an old key.")
