"""Looks at the target before an action gets its verdict or its card, so that nobody is asked in vain."""

from dataclasses import replace

from django.db import close_old_connections

from actions import checks, submit
from actions.connectors.redaction import redact
from actions.facts import Found
from actions.models import Action
from actions.states import State
from actions.transitions import expire_if_due, locked
from intents.engine.reasons import Denied, Reason

from . import access, jobs, look_ups


def examine_and_judge(action: Action) -> None:
    stopped = action.look_due and checks.sender_stopped(action)
    found = Found(fault=stopped) if stopped else examine(action)
    with locked(action) as action:
        expire_if_due(action)
        if action.state == State.PROPOSED:
            submit.judge(action, found)


def examine(action: Action) -> Found:
    """The facts, the arguments that they fill in, and then the connector's own check. It stores nothing."""
    found = Found(arguments=action.envelope["arguments"])
    if action.definition.operation.facts:
        found = _with_fixed(action, look_ups.look_up(action))
    if found.fault or not action.needs_check:
        return found
    job = replace(jobs.for_action(action), arguments=found.arguments)
    close_old_connections()
    if fault := access.call(
        action.connector.check, job, jobs.connection_of(action.definition), action.actor_id
    ):
        return Found(fault=Reason(fault.reason.code, redact(fault.reason.message)))
    return found


def _with_fixed(action: Action, found: Found) -> Found:
    if found.fault:
        return found
    try:
        return replace(found, arguments=checks.with_facts(action, found.values))
    except Denied as denial:  # its message may quote a fact
        message = "An argument could not be filled in from what Sayso looked up. An admin can see why."
        return Found(fault=Reason(denial.reason.code, message), detail=denial.reason.message)
