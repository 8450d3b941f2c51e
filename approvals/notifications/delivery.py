"""Sends the stored notices through Apprise. After each sweep, every notifier with notices due gets a task."""

import logging
import threading
from datetime import timedelta

from celery import shared_task
from django.db import Error, close_old_connections
from django.utils import timezone

from actions import tasks
from actions.connectors import credentials
from actions.worker import dispatch
from actions.worker.turns import Owner
from approvals.models import Notice, Notifier

log = logging.getLogger(__name__)

LEASE = timedelta(minutes=2)  # after which the notice of a worker that died is sent by another
LONGEST_PAUSE = 300
BURST = 20  # notices in one task, so that a backlog does not keep a thread from the other notifiers

# Apprise and the HTTP library under it log URLs and replies, and the URL is the secret.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


def queue_due(**_: object) -> None:
    due = Notice.objects.filter(due_at__lte=timezone.now())
    for notifier in due.values_list("notifier", flat=True).distinct():
        tasks.send(deliver.name, notifier)


# With `throws`, Celery records the failure and does not log it a second time.
@shared_task(ignore_result=True, throws=(Error,))
def deliver(notifier: int) -> None:
    try:
        _send_due(notifier)
    except Error as error:
        log.warning("Could not work off the notices; the next sweep will: %s", type(error).__name__)
        raise


def lane_of(notifier: int) -> tuple[int, Owner]:
    """Each notifier is a lane, so one that hangs holds up only its own notices."""
    return notifier, Owner(str(notifier), 0, str(notifier))


def _send_due(notifier: int) -> None:
    now = timezone.now()
    due = Notice.objects.filter(notifier=notifier, due_at__lte=now)
    if dropped := due.filter(expires_at__lte=now).delete()[0]:
        log.warning("%d notices went out of date before they could be sent", dropped)
    for notice in due.select_related("notifier").order_by("pk")[:BURST]:
        if dispatch.stopping.is_set() or (claim(notice) and not _attempt(notice)):
            return


def claim(notice: Notice) -> bool:
    """Of all the workers that have read this notice, only the first still finds it as it was."""
    unchanged = Notice.objects.filter(pk=notice.pk, attempts=notice.attempts)
    return bool(unchanged.update(attempts=notice.attempts + 1, due_at=timezone.now() + LEASE))


def _attempt(notice: Notice) -> bool:
    close_old_connections()  # a slow service must not keep a pooled database connection
    fault = _send_until_shutdown(notice)
    if fault is None:
        return False  # it is sent again when its lease ends
    now, row = timezone.now(), Notice.objects.filter(pk=notice.pk)
    if fault:
        row.update(due_at=now + timedelta(seconds=min(2**notice.attempts, LONGEST_PAUSE)))
        if fault != notice.notifier.fault:
            log.warning("The notifier %s fails, and will be tried again. %s", notice.notifier, fault)
    else:
        row.delete()
    Notifier.objects.filter(pk=notice.notifier_id).update(tried_at=now, fault=fault)
    return not fault


def _send_until_shutdown(notice: Notice) -> str | None:
    """A service can take for ever to answer, and Apprise cannot be interrupted. So a daemon thread waits."""
    faults: list[str] = []
    sender = threading.Thread(target=lambda: faults.append(send(notice)), name="notice", daemon=True)
    sender.start()
    while sender.is_alive() and not dispatch.stopping.is_set():
        sender.join(0.5)
    return faults[0] if faults else None


def send(notice: Notice) -> str:
    """What went wrong, if anything did, in Sayso's own words."""
    import apprise  # slow to load, and most processes never need it

    variable = notice.notifier.credential
    try:
        url = credentials.value_of(variable)
    except credentials.Unavailable as error:
        return str(error)[:300]  # the width of `Notifier.fault`
    # With these two, Apprise starts no threads of its own.
    asset = apprise.AppriseAsset(app_id="Sayso", app_desc="Sayso", async_mode=False, service_timeout=0)
    service = apprise.Apprise(asset=asset)
    try:
        if not service.add(url):
            return f"{variable} does not hold a URL that Apprise knows."
        sent = service.notify(title=notice.title, body=notice.link, body_format=apprise.NotifyFormat.TEXT)
    except Exception as error:
        return f"Apprise raised {type(error).__name__}."
    return "" if sent else "The service could not be reached, or refused the notice."
