from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from intents import halts
from intents.models import Halt
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Lift a halt. Actions that it denied stay denied."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent", nargs="?", help="by default, the halt on every agent")

    def handle(self, *args: Any, agent: str | None, **options: Any) -> None:
        if agent == "":  # such as an unset shell variable
            raise CommandError("The agent's name is empty. Leave it out to lift the halt on every agent.")
        lifted = halts.resume(agent or "", self.who)
        self.stdout.write(f"{'Lifted the' if lifted else 'There was no'} halt on {agent or 'every agent'}.")
        for switch in Halt.objects.order_by("agent"):
            undo = f"sayso resume {switch.agent}".strip()
            self.stdout.write(f"Still halted: {switch}. To lift it: {undo}")
