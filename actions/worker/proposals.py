"""Looks at the target before an action gets its verdict or its card, so that nobody is asked in vain."""

from collections.abc import Callable
from dataclasses import asdict, replace

from django.db import close_old_connections

from actions import checks, submit
from actions.connectors.protocol import Inspection, Job, Refused, Unreached
from actions.connectors.redaction import redact, redact_json
from actions.facts import Found
from actions.models import Action
from actions.states import State
from actions.transitions import expire_if_due, locked
from intents.engine.reasons import Code, Denied, Reason

from . import access, jobs, look_ups

Look = Callable[[Job], Inspection | Refused | Unreached | None]
# A connector stops at a resource that the session cannot use. This is for one that it can use by now.
CUT_SHORT = Reason(Code.FACT_UNAVAILABLE, "Sayso could not work out what it would do. Submit a new action.")


def examine_and_judge(action: Action) -> None:
    stopped = action.look_due and checks.sender_stopped(action)
    found = Found(fault=stopped) if stopped else examine(action)
    with locked(action) as action:
        expire_if_due(action)
        if action.state == State.PROPOSED:
            submit.judge(action, found)


def examine(action: Action) -> Found:
    """The facts, the arguments that they fill in, and then the connector's own look. It stores nothing."""
    found = Found(arguments=action.envelope["arguments"])
    if action.definition.operation.facts:
        found = _with_fixed(action, look_ups.look_up(action))
    inspected = action.definition.operation.inspected
    if found.fault or not (inspected or action.needs_check):
        return found
    job = replace(jobs.for_action(action), arguments=found.arguments)
    close_old_connections()
    look: Look = action.connector.inspect if inspected else action.connector.check
    answer = access.call(look, job, jobs.connection_of(action.definition), action.actor_id)
    if isinstance(answer, Inspection):
        return _with_inspection(action, found, answer)
    return Found(fault=_redacted(answer.reason)) if answer else found


def _with_inspection(action: Action, found: Found, inspection: Inspection) -> Found:
    fault = inspection.fault
    if not fault and action.definition.operation.inspected_facts.keys() - inspection.facts.keys():
        fault = CUT_SHORT
    changes = inspection.changes
    return replace(
        found,
        values={**found.values, **inspection.facts},
        resources=list(inspection.resources),
        changes=None if changes is None else redact_json([asdict(each) for each in changes]),
        fingerprint=inspection.fingerprint,
        fault=fault and _redacted(fault),
        detail=redact(inspection.detail),
    )


def _redacted(reason: Reason) -> Reason:
    return Reason(reason.code, redact(reason.message))


def _with_fixed(action: Action, found: Found) -> Found:
    if found.fault:
        return found
    try:
        return replace(found, arguments=checks.with_facts(action, found.values))
    except Denied as denial:  # its message may quote a fact
        message = "An argument could not be filled in from what Sayso looked up. An admin can see why."
        return Found(fault=Reason(denial.reason.code, message), detail=denial.reason.message)
