"""Empties finished actions once they are old. Who did what, and every digest, stays."""

from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from actions.models import Action, Grant, RejectedResource
from actions.transitions import audit
from audit.canonical import canonical
from audit.kinds import Kind
from audit.record import SAYSO
from intents.engine.decide import Ruling

BATCH = 100  # in one round of the sweeper, so that a backlog keeps nothing else waiting
REMOVED = "The details were removed when the retention period ended."


def prune(**_: object) -> None:
    if not settings.RETENTION_DAYS:
        return
    cutoff = timezone.now() - timedelta(days=settings.RETENTION_DAYS)
    due = Action.objects.filter(pruned_at=None, finished_at__lt=cutoff)
    for pk in due.order_by("finished_at").values_list("pk", flat=True)[:BATCH]:
        # The row's lock keeps a second sweeper off. A late success that races with this only makes the
        # action due again.
        with transaction.atomic():
            if action := due.select_for_update(skip_locked=True, no_key=True).filter(pk=pk).first():
                _empty(action)


def _empty(action: Action) -> None:
    action.envelope_text = canonical({**action.envelope, "arguments": {}, "resource": None})
    action.resource, action.resources = "", []
    action.result_text, action.facts_text, action.shown_text = "null", "", ""
    action.reason_message = REMOVED
    action.ruling = Ruling(tuple(replace(finding, message=REMOVED) for finding in action.ruling.findings))
    action.pruned_at = timezone.now()
    action.save()
    action.decisions.update(comment="", terms_text="")
    RejectedResource.objects.filter(action=action).delete()
    if grant := Grant.objects.filter(origin=action).first():
        grant.terms_text = replace(grant.terms, arguments={}).text
        grant.save(update_fields=["terms_text"])
    audit(action, Kind.ACTION_PRUNED, SAYSO)
