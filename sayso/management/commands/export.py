from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from intents import owners
from sayso.config.export import export
from sayso.config.files import ConfigError
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Write the configuration to standard output, in the format that `apply` reads."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--owner", metavar="NAME", help="write only the entries that belong to NAME")

    def handle(self, *args: Any, owner: str | None, **options: Any) -> None:
        try:
            self.stdout.write(export(owner), ending="")
        except ConfigError as error:
            raise CommandError(str(error)) from None
        if owner is None and (names := ", ".join(owners.names())):
            warning = f"warning: This holds entries of {names}, and does not say which are whose."
            self.stderr.write(warning, self.style.WARNING)
