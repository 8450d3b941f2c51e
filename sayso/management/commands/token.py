from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import Group, User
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
        works_for = parser.add_mutually_exclusive_group(required=True)
        works_for.add_argument("--actor", help="the user whom the agent works for")
        works_for.add_argument("--group", help="or any member of this group, named when a session is opened")
        parser.add_argument("--expires", metavar="DURATION", help="such as 90d; by default, never")

    def handle(
        self, *args: Any, agent: str, actor: str, group: str | None, expires: str | None, **options: Any
    ) -> None:
        if not (program := Agent.objects.filter(name=agent).first()):
            raise CommandError(f"There is no agent {agent!r}. Define it in the admin or with `sayso apply`.")
        works_for = _user(actor) if group is None else _group(group)
        try:
            expires_at = timezone.now() + timedelta(seconds=parse_seconds(expires)) if expires else None
        except ValueError as error:
            raise CommandError(f"--expires: {error}") from None
        self.stdout.write(tokens.issue(program, works_for, self.who, expires_at)[1])


def _user(name: str) -> User:
    if not (person := User.objects.filter(username=name, is_active=True).first()):
        raise CommandError(f"There is no active user {name!r}.")
    return person


def _group(name: str) -> Group:
    if not (group := Group.objects.filter(name=name).first()):
        raise CommandError(f"There is no group {name!r}.")
    return group
