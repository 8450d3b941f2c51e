"""What a worker does with an action. Any number of workers may be handed the same one, at any time.

An attempt has three steps: claim the action under the lock, run it with no lock, and record the outcome.
"""

import secrets
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db import close_old_connections
from django.utils import timezone

from actions import checks, claims, hints, submit
from actions.connectors import results, targets
from actions.connectors.protocol import Failed, Job, Outcome, Refused, Succeeded, Uncertain, Unreached
from actions.connectors.redaction import forget_own, redact
from actions.context import provenance
from actions.models import Action, Decision, actions_numbered
from actions.states import State
from actions.transitions import audit, expire_if_due, locked, stop
from audit.kinds import Kind
from audit.record import SAYSO
from intents.engine.definitions import ConnectionDefinition
from intents.engine.reasons import Code, Reason

from . import access, holding, outages, waiting_cards

MAX_ATTEMPTS = 3
# With these codes an action is `failed`. Any other refusal is Sayso's own, and leaves it `denied`.
TARGET_FAULTS = (Code.TARGET_REFUSED, Code.UNREACHABLE)


def advance(pk: int) -> None:
    forget_own()  # the token of this thread's last action
    action = next(iter(actions_numbered(pk)), None)
    if action is None or not action.connection:
        return
    if action.state == State.PROPOSED:
        _check_against_target(action)
    elif action.state == State.VALIDATED and action.needs_check:
        waiting_cards.look_at_target(action, _job(action), _connection_of(action))
    elif action.state in (State.APPROVED, State.EXECUTING):
        _attempt(action)


def _check_against_target(action: Action) -> None:
    """Comes before the card, so that nobody is asked about an action that cannot go through."""
    job = _job(action)
    close_old_connections()
    fault = access.call(action.connector.check, job, _connection_of(action), action.actor_id)
    with locked(action) as action:
        expire_if_due(action)
        if action.state == State.PROPOSED and fault:
            stop(action, Reason(fault.reason.code, redact(fault.reason.message)))
        elif action.state == State.PROPOSED:
            submit.validate(action)


def _attempt(action: Action) -> None:
    claim_id = secrets.token_hex(16)
    with locked(action) as action:
        if action.state != State.APPROVED and not _lease_has_lapsed(action):
            return
        if _may_have_run(action) and not _repeatable(action):
            # The claim stays, so that a worker that was only slow can still record its outcome.
            claims.mark_unknown(action, "The worker was lost after it had sent the request.")
            return
        if not holding.take_or_pass_on(action):
            return
        refusal = checks.recheck(action) or _out_of_attempts(action)
        if refusal and not _may_have_run(action):
            if refusal.code in TARGET_FAULTS:
                claims.fail(action, refusal, no_effect=not action.receipt)
            else:
                stop(action, refusal)
            return
        job = _job(action, claim_id)
        if not action.writes:
            # A connector records no receipt for a read, yet a read that is lost may have been charged for.
            action.receipt = "read"
        claims.begin(action, claim_id, job.target.timeout + settings.LEASE_GRACE)

    close_old_connections()  # a slow target must not hold one of the database pool's connections
    connection, actor = _connection_of(action), action.actor_id
    outcome: Outcome
    if refusal:  # it must not run again, but an earlier attempt may have had its effect
        proof = access.call(action.connector.prove, job, connection, actor)
        outcome = proof if isinstance(proof, Succeeded | Refused) else Refused(refusal)
    else:
        outcome = access.call(action.connector.run, job, connection, actor)

    result_text = _text_to_store(action, outcome)
    outages.retry_until_database_is_back(_record_outcome, action, claim_id, job, outcome, result_text)


def _text_to_store(action: Action, outcome: Outcome) -> str:
    operation, result = (
        action.definition.operation,
        None if isinstance(outcome, Unreached) else outcome.result,
    )
    if operation.result and result is not None:
        result = action.connector.filter_result(operation, result)
    return results.encode(result, action.connector.max_result_bytes)


def _job(action: Action, claim_id: str = "") -> Job:
    """Made from the stored envelope and definitions alone: what was shown is what runs."""
    return Job(
        key=str(action.uuid),
        action_id=action.action_id,
        target=targets.unfilled(_connection_of(action)),  # `access.call` fills it, outside the lock
        operation=action.definition.operation,
        arguments=action.envelope["arguments"],
        resource=action.resource,
        base_revision=action.envelope["baseRevision"] if action.revisioned else None,
        agent=action.agent,
        actor=action.envelope["actorId"],
        approvers=_approvers(action),
        grant=str(action.grant_id or ""),
        grantors=tuple(action.grant.grantors.values()) if action.grant else (),
        submitted_at=action.created_at,
        receipt=action.receipt,
        record_receipt=lambda receipt: outages.retry_until_database_is_back(
            _record_receipt, action, claim_id, receipt
        ),
        session=str(action.session_id),
        follows_earlier_calls=partial(outages.retry_until_database_is_back, _follows_earlier_calls, action),
        report_progress=partial(hints.report_progress, action),
    )


def _approvers(action: Action) -> tuple[str, ...]:
    if not action.review_specs:  # it never had a card
        return ()
    approvals = action.decisions.filter(choice=Decision.Choice.APPROVE).order_by("pk")
    return tuple(approvals.values_list("person__username", flat=True))


def _record_receipt(action: Action, claim_id: str, receipt: str) -> bool:
    recorded = claims.record_receipt(action, claim_id, receipt)
    close_old_connections()
    return recorded


def _follows_earlier_calls(action: Action) -> bool:
    follows = holding.follows_earlier_calls(action)
    close_old_connections()
    return follows


def _record_outcome(action: Action, claim_id: str, job: Job, outcome: Outcome, result_text: str) -> None:
    with locked(action) as action:
        unsettled = action.state in (State.EXECUTING, State.UNKNOWN)
        if unsettled and isinstance(outcome, Succeeded):  # a success counts, whichever attempt reports it
            claims.succeed(action, result_text)
            provenance.record_trusted_ids(action)
        elif isinstance(outcome, Succeeded) and claims.settled_as_not_run(action):
            claims.succeed_late(action, result_text)
        elif not unsettled or not claims.holds(action, claim_id):
            audit(action, Kind.ACTION_LATE_RESULT, SAYSO, outcome=type(outcome).__name__.lower())
        elif not isinstance(outcome, Succeeded):
            if not isinstance(outcome, Uncertain):
                action.receipt = job.receipt  # this attempt is accounted for; an earlier one may not be
            _record_unsuccessful_attempt(action, outcome, result_text)


def _record_unsuccessful_attempt(
    action: Action, outcome: Refused | Failed | Unreached | Uncertain, result_text: str
) -> None:
    """The first row that matches decides.

    State       When                                        Becomes
    executing   the target asks for time, and there is time executing, due again then
    executing   no answer, and it is safe to try again      executing, due again soon
    executing   some attempt may have had its effect        unknown
    unknown     some attempt may have had its effect        unknown still
    executing   Sayso refused it (a stale revision, say)    denied
    either      anything else                               failed
    """
    reason = outcome.reason
    executing = action.state == State.EXECUTING
    unanswered = isinstance(outcome, Unreached | Uncertain)
    proves_no_effect = isinstance(outcome, Refused) and outcome.conclusive
    can_retry = unanswered and _repeatable(action) and action.attempts < MAX_ATTEMPTS
    in_doubt = _may_have_run(action) and not proves_no_effect

    if executing and (wait := _time_to_wait(action, outcome)):
        action.attempts -= 1  # the target did not take this one
        action.reason = Reason(action.reason.code, f"Waiting {wait:.0f} s to try again, as the target asks.")
        _retry_later(action, wait)
    elif executing and can_retry:
        _retry_later(action, action.attempts / 2)
    elif executing and in_doubt:
        claims.mark_unknown(action, _cause_of_doubt(outcome), result_text)
    elif in_doubt:
        pass
    elif executing and isinstance(outcome, Refused) and reason.code not in TARGET_FAULTS:
        claims.conclude(action, State.DENIED, reason, result_text)
    else:
        no_effect = proves_no_effect or not (action.receipt or isinstance(outcome, Failed))
        claims.fail(action, reason, result_text, no_effect=no_effect)


def _cause_of_doubt(outcome: Refused | Failed | Unreached | Uncertain) -> str:
    earlier = "" if isinstance(outcome, Uncertain) else "An earlier attempt got no clear answer. "
    return earlier + outcome.reason.message


def _time_to_wait(action: Action, outcome: Outcome) -> float:
    """0 unless the target has asked for a pause that ends before the action expires."""
    if not isinstance(outcome, Refused) or outcome.retry_after is None:
        return 0
    now = timezone.now()
    # The pauses grow, so that a target that never relents costs few attempts.
    wait = max(outcome.retry_after, 1, (now - (action.started_at or now)).total_seconds() / 4)
    return wait if wait + settings.SWEEP_INTERVAL < (action.expires_at - now).total_seconds() else 0


def _retry_later(action: Action, seconds: float) -> None:
    """Sets the end of the lease. The sweeper queues the action again when that lapses."""
    action.due_at = action.lease_until = timezone.now() + timedelta(seconds=seconds)
    action.store()


def _lease_has_lapsed(action: Action) -> bool:
    return action.state == State.EXECUTING and (action.lease_until or action.created_at) <= timezone.now()


def _may_have_run(action: Action) -> bool:
    return action.writes and bool(action.receipt)


def _repeatable(action: Action) -> bool:
    return not action.writes or action.definition.operation.idempotent


def _out_of_attempts(action: Action) -> Reason | None:
    if action.attempts < MAX_ATTEMPTS:
        return None
    return Reason(Code.UNREACHABLE, f"None of {MAX_ATTEMPTS} attempts finished.")


def _connection_of(action: Action) -> ConnectionDefinition:
    if action.definition.connection is None:
        raise ValueError(f"The caller runs {action}, so no worker may take it.")
    return action.definition.connection
