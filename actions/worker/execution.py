"""What a worker does with an action. Any number of workers may be handed the same one, at any time.

An attempt has three steps: claim the action under the lock, run it with no lock, and record the outcome.
"""

import secrets
from datetime import timedelta

from django.conf import settings
from django.db import close_old_connections
from django.utils import timezone

from actions import checks, claims, facts
from actions.connectors.protocol import Failed, Job, Outcome, Refused, Succeeded, Uncertain, Unreached
from actions.connectors.redaction import forget_own, redact
from actions.context import provenance
from actions.models import Action, actions_numbered
from actions.states import State
from actions.transitions import audit, locked, signal_change_on_commit, stop
from audit.kinds import Kind
from audit.record import SAYSO
from intents.engine.reasons import Code, Reason

from . import access, holding, jobs, look_ups, outages, proposals, waiting_cards

MAX_ATTEMPTS = 3
# With these codes an action is `failed`. Any other refusal is Sayso's own, and leaves it `denied`.
TARGET_FAULTS = (Code.TARGET_REFUSED, Code.UNREACHABLE)


def advance(pk: int) -> None:
    forget_own()  # the token of this thread's last action
    action = next(iter(actions_numbered(pk)), None)
    if action is None or not (action.connection or action.definition.operation.facts):
        return
    with look_ups.turn_at(action) as my_turn:
        if not my_turn:
            return
        if action.state == State.PROPOSED:
            proposals.examine_and_judge(action)
        elif action.state == State.VALIDATED:
            waiting_cards.look_at_target(action)
        elif not action.connection:
            _make_claimable(action)
        elif action.state in (State.APPROVED, State.EXECUTING):
            _attempt(action)


def _make_claimable(action: Action) -> None:
    """The caller runs it, but only once its facts have been looked up again."""
    if action.state != State.APPROVED or not action.look_due:
        return
    found = look_ups.look_again(action)
    with locked(action) as action:
        if action.state == State.APPROVED and action.look_due:
            if refusal := checks.recheck(action, found):
                stop(action, refusal)
            else:
                action.due_at = action.expires_at
                action.store()
                signal_change_on_commit(action)


def _attempt(action: Action) -> None:
    claim_id, state = secrets.token_hex(16), action.state
    if not _is_ready(action):
        return
    found = look_ups.look_again(action) if facts.need_another_look(action, facts.FRESH) else None
    with locked(action) as action:
        if action.state != state or not _is_ready(action):
            return
        if _may_have_run(action) and not _repeatable(action):
            # The claim stays, so that a worker that was only slow can still record its outcome.
            claims.mark_unknown(action, "The worker was lost after it had sent the request.")
            return
        if holding.keeps_state(action.definition) and not holding.take_or_pass_on(action):
            return
        refusal = checks.recheck(action, found) or _out_of_attempts(action)
        if refusal and not _may_have_run(action):
            if refusal.code in TARGET_FAULTS:
                claims.fail(action, refusal, no_effect=not action.receipt)
            else:
                stop(action, refusal)
            return
        job = jobs.for_action(action, claim_id)
        if not action.writes:
            # A connector records no receipt for a read, yet a read that is lost may have been charged for.
            action.receipt = "read"
        claims.begin(action, claim_id, job.target.timeout + settings.LEASE_GRACE)

    close_old_connections()  # a slow target must not hold one of the database pool's connections
    connection, actor = jobs.connection_of(action.definition), action.actor_id
    outcome: Outcome
    if refusal:  # it must not run again, but an earlier attempt may have had its effect
        proof = access.call(action.connector.prove, job, connection, actor)
        outcome = proof if isinstance(proof, Succeeded | Refused) else Refused(refusal)
    else:
        outcome = access.call(action.connector.run, job, connection, actor)

    result_text = jobs.text_to_store(action.definition, outcome)
    outages.retry_until_database_is_back(_record_outcome, action, claim_id, job, outcome, result_text)


def _is_ready(action: Action) -> bool:
    return action.state == State.APPROVED or _lease_has_lapsed(action)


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
        # A target's own refusal is worded for the case that there is no time to wait.
        cause = "The target asks for that." if reason.code == Code.TARGET_REFUSED else redact(reason.message)
        action.reason = Reason(action.reason.code, f"Waiting {wait:.0f} s to try again. {cause}")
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
