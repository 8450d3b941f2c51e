"""What a worker finds out at the target for cards that wait: whether they are stale, and amendments apply."""

import json
import time
from datetime import timedelta

from django.conf import settings
from django.db import close_old_connections
from django.db.models import Max, QuerySet
from django.utils import timezone

from actions import checks
from actions.connectors.base import installed_connectors
from actions.connectors.protocol import Target
from actions.connectors.redaction import redact
from actions.models import Action, AmendmentCheck, LookUpTrial
from actions.review import obstacles
from actions.signals import action_needs_worker
from actions.states import State
from actions.transitions import locked, stop
from audit.canonical import canonical
from intents.engine.definitions import OperationDefinition
from intents.engine.reasons import Code, Reason

from . import access, dispatch, jobs, proposals
from .sweeper import ADVANCE

CHECKS_KEPT = timedelta(minutes=10)
QUEUE_FIELDS = ("agent", "actor", "connection")  # all that is read of an action to queue it
_next_round = 0.0


def look_at_target(action: Action) -> None:
    """For this card, and for all others with the same definition, and therefore the same target."""
    if obstacles.find([action]).get(action.pk) == obstacles.REDEFINED:
        return  # its target may be one that Sayso must not contact any more
    alike = Action.objects.filter(state=State.VALIDATED, definition_text=action.definition_text)
    # Listed first, since a card that comes later may rest on a newer revision than the one found below.
    cards = list(alike.values_list("pk", flat=True))
    asked = [action.pk] if action.definition.operation.needs_look else cards  # a look is its session's own
    for check in list(AmendmentCheck.objects.filter(action__in=asked, fault_text="")):
        _check_amendment(check)
    if not (action.needs_check and action.revisioned):
        return
    job = jobs.for_action(action)
    close_old_connections()
    target = access.target_for(jobs.connection_of(action.definition), action.actor_id)
    if isinstance(target, Target) and (revision := action.connector.current_revision(target)):
        reason = Reason(Code.STALE_REVISION, redact(action.connector.stale_message(job, revision)))
        # By the text, so that no envelope that is still current has to be loaded.
        same_base = f'"baseRevision":{canonical(revision)}'
        behind = alike.filter(pk__in=cards).exclude(envelope_text__contains=same_base)
        for found in behind.only("session"):
            with locked(found) as card:
                if card.state == State.VALIDATED:
                    stop(card, reason)


def _check_amendment(check: AmendmentCheck) -> None:
    amended = check.action  # never saved
    envelope = {**json.loads(amended.envelope_text), "arguments": json.loads(check.arguments_text)}
    amended.envelope_text, amended.resource = canonical(envelope), check.resource
    if amended.definition.operation.inspected:
        amended.resources = list(checks.resources_of(amended.definition, envelope["arguments"], None))
    found = proposals.examine(amended)
    # With the resources known, the verdict comes first, and then the fault.
    fault = None if found.resources else found.fault
    AmendmentCheck.objects.filter(pk=check.pk).update(
        fault_text=json.dumps(fault and [fault.code, f"{fault.message} {found.detail}".strip()]),
        found_text=found.text,
    )


def queue_periodic_looks(**_: object) -> None:
    """After a sweep. The newest card of an operation on a connection stands for all the others."""
    global _next_round
    if time.monotonic() < _next_round:
        return
    _next_round = time.monotonic() + settings.BRANCH_CHECK_INTERVAL
    for card in _newest(_watched_cards()):  # not through the broker, so that it works while Redis is down
        dispatch.run_here(ADVANCE, card.pk, card.connection, card.agent, card.actor_id)
    if (old := AmendmentCheck.objects.filter(created_at__lt=timezone.now() - CHECKS_KEPT)).exists():
        old.delete()
    if (tried := LookUpTrial.objects.filter(created_at__lt=timezone.now() - LookUpTrial.KEPT)).exists():
        tried.delete()


def queue_look_after_write(action: Action, **_: object) -> None:
    """A write that succeeds changes the revision that the other cards on its connection rest on."""
    if action.state == State.SUCCEEDED and action.operation in _watched_operations():
        for card in _newest(_watched_cards().filter(connection=action.connection)):
            action_needs_worker.send(Action, action=card)


def _newest(cards: QuerySet[Action]) -> QuerySet[Action]:
    newest = cards.values("connection", "operation").annotate(last=Max("pk")).values("last")
    return Action.objects.filter(pk__in=newest).only(*QUEUE_FIELDS)


def _watched_cards() -> QuerySet[Action]:
    waiting = Action.objects.filter(state=State.VALIDATED, operation__in=_watched_operations())
    return waiting.exclude(connection="")


def _watched_operations() -> list[str]:
    return [
        operation.name
        for connector in installed_connectors()
        for operation in map(OperationDefinition.from_entry, connector.builtin_operations)
        if operation.needs_base_revision and connector.needs_check(operation)
    ]
