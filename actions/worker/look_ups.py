"""Runs the reads that give an action's facts. Call it with no lock held.

They run on the authority of the admin who wrote them: no permission or rule is asked, and nothing is counted.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from django.db import close_old_connections

from actions import checks
from actions.connectors.base import connector_for
from actions.connectors.protocol import Failed, Outcome, Refused, Succeeded, Uncertain, Unreached
from actions.connectors.redaction import redact
from actions.facts import Found
from actions.models import Action
from actions.states import State
from actions.transitions import locked
from intents import catalog, fact_reads
from intents.engine.condition_work import Meter
from intents.engine.conditions import ConditionError
from intents.engine.definitions import Definition
from intents.engine.facts import MAX_BYTES, Fact, facts_of, unreadable_path
from intents.engine.reasons import Code, Denied, Reason
from intents.engine.values import compiled

from . import access, holding, jobs

NOT_FOUND = "it was not found. Check the arguments"
TRY_LATER = "the target did not answer. Try later"
REFUSED = "the target did not find it, or refused. Check the arguments"
ASK_AN_ADMIN = "an admin can see why. Trying again will not help"

_under_way: dict[tuple[int, str], object] = {}  # by an action's key and state


class _NoFact(Exception):
    def __init__(self, advice: str, detail: str) -> None:
        self.advice, self.detail = advice, detail


def look_up(action: Action) -> Found:
    """It stops at the first fact that it cannot get."""
    arguments = action.envelope["arguments"]
    values: dict[str, Any] = {}
    meter_values = {"args": arguments, "session": checks.as_cel_reads_it(action.session), "facts": values}
    for fact in facts_of(action.definition.operation):
        try:
            values[fact.name] = _read(action, fact, Meter(meter_values))
        except _NoFact as error:
            message = f"Sayso could not look up {fact.name}, which {action.operation} needs: {error.advice}."
            return Found(fault=Reason(Code.FACT_UNAVAILABLE, message), detail=redact(error.detail))
    return Found(values)


def look_again(action: Action) -> Found:
    """For an approved action. One that is refused whatever the target says does not get to contact it."""
    with locked(action) as fresh:
        refusal = checks.recheck(fresh)
    return Found(fault=refusal) if refusal else look_up(action)


@contextmanager
def turn_at(action: Action) -> Iterator[bool]:
    """Whether this thread is to see to the action. A slow look-up is queued again while it still runs."""
    if not action.definition.operation.needs_look:
        yield True
        return
    mine, key = object(), (action.pk, action.state)
    try:
        # A card is queued for a reviewer's question, which may be newer than the one that is being answered.
        first = action.state == State.VALIDATED or _under_way.setdefault(key, mine) is mine
        yield first and _on_the_right_worker(action)
    finally:
        if _under_way.get(key) is mine:
            del _under_way[key]


def _on_the_right_worker(action: Action) -> bool:
    reads = []
    for fact in facts_of(action.definition.operation):
        with suppress(Denied):
            reads.append(catalog.definition_of(fact.read, None))
    if not any(map(holding.keeps_state, (action.definition, *reads))):
        return True
    with locked(action) as action:
        return holding.take_or_pass_on(action)


def _read(action: Action, fact: Fact, meter: Meter) -> Any:
    read, arguments, resource = _request(action, fact, meter)
    assert read.connection  # noqa: S101
    connector, job = connector_for(read), jobs.for_look_up(action, read, arguments, resource, str(uuid4()))
    close_old_connections()
    outcome = access.call(connector.run, job, read.connection, action.actor_id)
    if not isinstance(outcome, Succeeded):
        raise _NoFact(
            _advice(outcome, connector.failure_kind(outcome)), f"{fact.read}: {outcome.reason.message}"
        )
    text = jobs.text_to_store(read, outcome)
    if len(text.encode()) > MAX_BYTES:
        cure = "" if read.builtin else " Narrow it with `result`."
        raise _NoFact(ASK_AN_ADMIN, f"{fact.read} gave over {MAX_BYTES >> 10} KiB.{cure}")
    result = json.loads(text)
    if path := unreadable_path(fact, result):
        detail = (
            f"The reply of {fact.read} has no fields at {path}. It may be withheld, or not be valid JSON."
        )
        raise _NoFact(ASK_AN_ADMIN, detail)
    return result


def _request(action: Action, fact: Fact, meter: Meter) -> tuple[Definition, dict[str, Any], str]:
    """The read's definition, arguments and resource, checked as an agent's would be."""
    session = action.session
    try:
        given = {
            name: compiled(each).of(session.actor.username, meter) for name, each in fact.arguments.items()
        }
        claimed = str(compiled(fact.resource).of(session.actor.username, meter)) if fact.resource else None
        read = catalog.definition_of(fact.read, claimed)
        if fault := fact_reads.unfit(read):
            raise _NoFact(ASK_AN_ADMIN, f"{fact.read} {fault}.")
        arguments = checks.with_fixed(read, given, session)
        resources = checks.resources_of(read, arguments, claimed)
        return read, arguments, claimed or resources[0]
    except (ConditionError, Denied) as error:
        raise _NoFact("it cannot be asked for with these arguments", f"{fact.read}: {error}") from None


def _advice(outcome: Outcome, kind: str) -> str:
    if kind == "missing":
        return NOT_FOUND
    if kind == "busy" or isinstance(outcome, Unreached | Uncertain):
        return TRY_LATER
    if isinstance(outcome, Refused | Failed) and outcome.reason.code == Code.TARGET_REFUSED:
        return REFUSED
    if isinstance(outcome, Refused) and outcome.reason.code == Code.NO_ACTOR_TOKEN:
        return outcome.reason.message.rstrip(".")
    return ASK_AN_ADMIN
