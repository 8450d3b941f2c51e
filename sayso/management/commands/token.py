from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.core.management import CommandError
from django.utils import timezone

from intents import tokens
from intents.models import Agent
from intents.models.fields import parse_seconds
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Print a new agent token. Only its hash is stored, so it cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent")
        parser.add_argument("--actor", required=True, help="the user whom the agent works for")
        parser.add_argument("--expires", metavar="DURATION", help="such as 90d; by default, never")

    def handle(self, *args: Any, agent: str, actor: str, expires: str | None, **options: Any) -> None:
        if not (program := Agent.objects.filter(name=agent).first()):
            raise CommandError(f"There is no agent {agent!r}. Define it in the admin or with `sayso apply`.")
        if not (person := User.objects.filter(username=actor, is_active=True).first()):
            raise CommandError(f"There is no active user {actor!r}.")
        try:
            expires_at = timezone.now() + timedelta(seconds=parse_seconds(expires)) if expires else None
        except ValueError as error:
            raise CommandError(f"--expires: {error}") from None
        self.stdout.write(tokens.issue(program, person, self.who, expires_at)[1])
