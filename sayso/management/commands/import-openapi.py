from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from actions.connectors.tools import takes_documents
from intents.models import Connection
from sayso.config.files import ConfigError
from sayso.config.openapi.document import DocumentError
from sayso.config.openapi.operations import import_openapi
from sayso.config.openapi.parsing import MAX_BYTES
from sayso.config.tool_schemas import visible
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = (
        "Write an OpenAPI document's operations down for an HTTP connection, with a starter intent to review."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="CONNECTION")
        parser.add_argument("file", metavar="FILE", help="Swagger 2.0 or OpenAPI 3, in JSON or YAML")
        parser.add_argument(
            "--only",
            action="append",
            default=[],
            metavar="GLOB",
            help="import just the operations whose id, name or path matches; may be repeated",
        )
        parser.add_argument("--check", action="store_true", help="say what would change, and change nothing")
        parser.add_argument("--owner", metavar="NAME", help="refuse unless the connection belongs to NAME")

    def handle(self, *args: Any, name: str, file: str, only: list[str], check: bool, **options: Any) -> None:
        connection = Connection.objects.filter(name=name).first()
        if connection is None or not takes_documents(connection.type):
            raise CommandError(f"There is no http connection named {name!r}. Add one with `sayso apply`.")
        try:
            with Path(file).open("rb") as stream:
                content = stream.read(MAX_BYTES + 1)
        except OSError as error:
            hint = ". Sayso fetches nothing, so download the document first" * ("://" in file)
            raise CommandError(f"{file}: {error.strerror}{hint}") from None
        try:
            report = import_openapi(connection, content, self.who, only, check, options["owner"])
        except DocumentError as error:
            raise CommandError(f"Nothing was changed.\n{file}: {visible(str(error))}") from None
        except ConfigError as error:
            raise CommandError(f"Nothing was changed.\n{error}") from None
        self.write_report(report, check)
