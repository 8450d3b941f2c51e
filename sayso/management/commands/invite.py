from argparse import ArgumentParser
from typing import Any

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.db import transaction

from audit.kinds import Kind
from audit.record import record
from sayso.accounts import invitations, sso
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Print a one-time link with which a user sets their password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--reset-totp", action="store_true", help="also remove their authenticator app")

    @transaction.atomic
    def handle(self, *args: Any, user: str, reset_totp: bool, **options: Any) -> None:
        person = User.objects.filter(username=user).first()
        if not (person and (person.is_active or reset_totp)):
            raise CommandError(
                f"There is no active user {user!r}. Add one in the admin or with `sayso apply`."
            )
        if reset_totp:
            Authenticator.objects.filter(user=person).delete()
        if reset_totp and (sso.linked(person) or not person.is_active):
            record(
                Kind.CONFIG_DELETED, self.who, f"secondfactor:{person}", entry={"was": "every second factor"}
            )
            why = "use single sign-on" if person.is_active else "are not active"
            self.stdout.write(f"{person} has no authenticator app any more. They {why}, so there is no link.")
            return
        if obstacle := invitations.obstacle(person):
            raise CommandError(obstacle)
        link = invitations.invite(person, self.who, reset_totp)
        if not settings.PUBLIC_URL:
            link = f"http://127.0.0.1:8000{link}"
            self.stderr.write("SAYSO_PUBLIC_URL is not set, so this assumes the default address.", str)
        self.stdout.write(link)
