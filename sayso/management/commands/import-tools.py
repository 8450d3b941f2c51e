import tempfile
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from actions.connectors import targets
from actions.connectors.base import installed_connectors
from actions.connectors.protocol import Unreached
from actions.connectors.redaction import redact
from intents.models import Connection
from sayso.config.files import ConfigError
from sayso.config.import_tools import import_tools
from sayso.config.tool_schemas import visible
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Write an MCP connection's tools down as operations, with a starter intent to review."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="CONNECTION")
        parser.add_argument("--check", action="store_true", help="say what would change, and change nothing")
        parser.add_argument("--owner", metavar="NAME", help="refuse unless the connection belongs to NAME")

    def handle(self, *args: Any, name: str, check: bool, **options: Any) -> None:
        importers = {each.type: each for each in installed_connectors() if each.imports_tools}
        connection = Connection.objects.filter(name=name, type__in=importers).first()
        if connection is None:
            types = " or ".join(importers)
            raise CommandError(f"There is no {types} connection named {name!r}. Add one with `sayso apply`.")
        definition = connection.as_definition()
        if unset := targets.unset_credentials(definition):
            raise CommandError(f"Set {' and '.join(unset)} first.")
        try:
            target = targets.target_of(definition)
        except targets.Unavailable as error:
            raise CommandError(str(error)) from None
        with tempfile.TemporaryFile("w+", errors="replace") as stderr:
            tools = importers[connection.type].list_tools(target, stderr)
            if isinstance(tools, Unreached):
                stderr.seek(0)
                output = visible(redact(stderr.read())[-2000:])
                raise CommandError(f"{tools.message}\n{output}".strip())
        try:
            report = import_tools(connection, tools, self.who, check, options["owner"])
        except ConfigError as error:
            raise CommandError(f"Nothing was changed.\n{error}") from None
        self.write_report(report, check)
