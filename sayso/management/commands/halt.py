from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from intents import halts
from intents.models import Agent
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Stop one agent, or all of them. What is approved but has not started is denied too."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent", nargs="?", help="by default, every agent")
        parser.add_argument("--reason", default="", help="agents and the audit record are told this")

    def handle(self, *args: Any, agent: str | None, reason: str, **options: Any) -> None:
        # A misspelt name or the wrong folder must not look like a halt that worked.
        names = list(Agent.objects.order_by("name").values_list("name", flat=True))
        if not names:
            raise CommandError(
                "Nothing was halted: this database has no agents. "
                "Use the server's folder, SAYSO_DATA_DIR or DATABASE_URL."
            )
        if agent is not None and agent not in names:
            raise CommandError(
                f"Nothing was halted: there is no agent {agent!r}. There are: {', '.join(names)}."
            )
        switch = halts.halt(agent or "", self.who, reason)
        undo = f"sayso resume {switch.agent}".strip()
        self.stdout.write(f"Halted {switch}. What is already executing will finish. To lift it: {undo}")
