from django.contrib.auth.management.commands import createsuperuser

from sayso.management.base import DatabaseCommand


class Command(DatabaseCommand, createsuperuser.Command):
    pass
