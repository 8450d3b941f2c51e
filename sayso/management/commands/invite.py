from argparse import ArgumentParser
from typing import Any

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.db import transaction

from audit.kinds import Kind
from audit.record import record
from sayso.accounts import passwords, sso
from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Print a one-time link with which a user sets their password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--reset-totp", action="store_true", help="also remove their authenticator app")

    @transaction.atomic
    def handle(self, *args: Any, user: str, reset_totp: bool, **options: Any) -> None:
        if not (person := User.objects.filter(username=user, is_active=True).first()):
            raise CommandError(
                f"There is no active user {user!r}. Add one in the admin or with `sayso apply`."
            )
        if sso.linked(person):
            raise CommandError(
                f"{person} uses single sign-on. To give them a password, delete their link first."
            )
        if reset_totp:
            Authenticator.objects.filter(user=person).delete()
        record(Kind.USER_INVITED, self.who, f"user:{person}", resetTotp=reset_totp)
        link = passwords.link_for(person)
        if not settings.PUBLIC_URL:
            link = f"http://127.0.0.1:8000{link}"
            self.stderr.write("SAYSO_PUBLIC_URL is not set, so this assumes the default address.", str)
        self.stdout.write(link)
