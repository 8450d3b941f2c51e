"""Notices are stored with the change that they report, and sent later, so that no request waits for one."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import Q
from django.utils import timezone

from approvals.models import Notice, Notifier

KEPT = timedelta(days=1)


def notify(
    title: str,
    link: str,
    *,
    groups: Collection[str] = (),
    users: Collection[str] = (),
    admins: bool = False,
    until: datetime | None = None,
) -> None:
    """Call it in the transaction that makes the change. The title must hold nothing that an agent wrote."""
    notifiers = list(Notifier.objects.all())
    if not notifiers:
        return
    meant = Q(username__in=users) | Q(groups__name__in=groups) | (Q(is_superuser=True) if admins else Q())
    people = set(User.objects.filter(meant, is_active=True).values_list("username", flat=True))

    def hears(notifier: Notifier) -> bool:
        if not (notifier.groups or notifier.users or notifier.admins):
            return True
        return bool(
            set(groups) & {*notifier.groups} or people & {*notifier.users} or (admins and notifier.admins)
        )

    post(filter(hears, notifiers), title, link, until)


def post(notifiers: Iterable[Notifier], title: str, link: str, until: datetime | None = None) -> None:
    until = until or timezone.now() + KEPT
    Notice.objects.bulk_create(
        Notice(notifier=each, title=title, link=link, expires_at=until) for each in notifiers
    )
