from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from sayso.config.apply import apply
from sayso.config.files import ConfigError, read
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Create or replace configuration by name, all or nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        parser.add_argument("--check", action="store_true", help="say what would change, and change nothing")
        parser.add_argument(
            "--prune", action="store_true", help="delete what the files do not name, except users"
        )
        parser.add_argument(
            "--owner",
            metavar="NAME",
            help="mark the entries as NAME's, change no other owner's, and prune only NAME's",
        )
        parser.add_argument(
            "--take-from",
            metavar="NAME",
            help="take the files' entries from the owner NAME; without --owner, they then have none",
        )

    def handle(self, *args: Any, files: list[Path], check: bool, prune: bool, **options: Any) -> None:
        owner, take_from = options["owner"], options["take_from"]
        try:
            report = apply(read(files), self.who, check=check, prune=prune, owner=owner, take_from=take_from)
        except ConfigError as error:
            raise CommandError(f"Nothing was changed.\n{error}") from None
        self.write_report(report, check)
