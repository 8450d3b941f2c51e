"""At most once: an action runs only under a claim that was committed first, and a claim has one holder."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from audit.canonical import digest
from audit.kinds import Kind
from audit.record import SAYSO
from database.prepared import prepared, update
from intents import authority, sessions
from intents.engine.decide import review_for
from intents.engine.reasons import Code, Reason
from intents.problems import Problem, TryAgain

from . import checks, facts, limits
from .connectors import results
from .connectors.redaction import redact
from .context import counts
from .models import Action
from .signals import action_succeeded_late
from .states import State
from .transitions import assign_reviewers, audit, locked, move, signal_change_on_commit, stop


def begin(action: Action, claim_id: str, seconds: float, who: str = SAYSO) -> None:
    """Starts an attempt at a locked action that has just been checked again."""
    now = timezone.now()
    action.claim_digest = digest(claim_id)
    action.attempts += 1
    action.started_at = action.started_at or now
    action.due_at = action.lease_until = now + timedelta(seconds=seconds)
    if action.state == State.APPROVED:
        move(action, State.EXECUTING, reason=action.reason, who=who)
    else:
        action.store()
        audit(action, Kind.ACTION_ATTEMPTED, who, attempt=action.attempts)


def holds(action: Action, claim_id: str) -> bool:
    return action.claim_digest == digest(claim_id)


def record_receipt(action: Action, claim_id: str, receipt: str) -> bool:
    """Says whether the attempt may go on to its effect, which it may only while its claim and lease hold.

    This takes the lock, so either a worker that takes over sees the receipt, or this attempt stops here.
    """
    with transaction.atomic():
        sessions.lock_without_reading(action.session_id)
        for fresh in _executing_under(action.pk, digest(claim_id)):
            if fresh.lease_until and fresh.lease_until > timezone.now():
                fresh.receipt = receipt
                update(fresh, ["receipt"])
                return True
    return False


@prepared
def _executing_under(pk: int, claim_digest: str) -> QuerySet[Action]:
    return Action.objects.filter(pk=pk, state=State.EXECUTING, claim_digest=claim_digest).only("lease_until")


def conclude(
    action: Action, state: State, reason: Reason, result_text: str = results.NONE, who: str = SAYSO
) -> None:
    """`result_text` comes from `results.encode`, here and below."""
    if result_text != results.NONE:
        action.result_text = result_text
    move(action, state, reason=Reason(reason.code, redact(reason.message)), who=who)


def succeed(action: Action, result_text: str, who: str = SAYSO) -> None:
    action.result_text = results.NONE
    under = f" under {action.grant}" if action.grant else ""
    conclude(action, State.SUCCEEDED, Reason(Code.DONE, f"It ran{under}, and succeeded."), result_text, who)


def fail(
    action: Action, reason: Reason, result_text: str = results.NONE, who: str = SAYSO, *, no_effect: bool
) -> None:
    """Only `no_effect`, which needs proof, gives back its spend and its count."""
    action.effect_possible = not no_effect
    caveat = "" if no_effect or not action.writes else " It may have had an effect all the same."
    conclude(action, State.FAILED, Reason(reason.code, reason.message + caveat), result_text, who)


def settled_as_not_run(action: Action) -> bool:
    return action.state == State.FAILED and action.reason_code == Code.SETTLED and not action.late_success_at


def succeed_late(action: Action, result_text: str, who: str = SAYSO) -> None:
    """For a locked action that a person settled as not run. `failed` is final, but it counts again."""
    if not action.pruned_at:
        action.result_text = result_text
    action.late_success_at = action.updated_at = timezone.now()
    action.reason_message += "\nIts success was reported afterwards. It did run, so do not try it again."
    action.store()
    counts.update_session(action, before=State.FAILED)
    audit(action, Kind.ACTION_LATE_RESULT, who, succeeded=True, resultDigest=digest(action.result_text))
    action_succeeded_late.send(Action, action=action)
    signal_change_on_commit(action)


def mark_unknown(action: Action, cause: str, result_text: str = results.NONE, who: str = SAYSO) -> None:
    """It may have run. A person has to look, so it gets a card even if it never had one."""
    message = f"{cause} It may have run, so do not try it again; a person will find out."
    if not action.reviews:  # first, as the move notifies them
        intent = authority.intents_of(action.session)[-1]
        assign_reviewers(action, [review_for(intent, intent)])
    action.size = (action.size or 0) + len(result_text.encode())
    conclude(action, State.UNKNOWN, Reason(Code.OUTCOME_UNKNOWN, message), result_text, who)


def claim(action: Action, claim_id: str, revision: str | None = None) -> Action:
    """The agent's host asks to run the tool itself. The same `claim_id` again gets the same answer."""
    with locked(action) as action:
        if action.connection:
            raise Problem(409, "not_claimable", "Sayso runs this operation itself. Wait for its result.")
        must_wait = action.state == State.APPROVED and facts.need_another_look(action, facts.CLAIMABLE)
        if must_wait:
            _ask_for_another_look(action)
        elif action.state == State.APPROVED:
            if refusal := checks.recheck(action) or _stale(action, revision):
                stop(action, refusal)
            else:
                limits.check_room_for_claim(action.session)
                begin(action, claim_id, settings.CALLER_LEASE, f"agent:{action.agent}")
    if must_wait:
        raise TryAgain(
            "looking_up", "Sayso is looking at the target again. Do not run it yet. Claim it again."
        )
    return action


def _ask_for_another_look(action: Action) -> None:
    if not action.look_due:
        action.look_due = True
        action.due_at = min(action.expires_at, timezone.now() + timedelta(seconds=settings.REQUEUE_AFTER))
        action.store()
        signal_change_on_commit(action)


def report(action: Action, claim_id: str, state: State, result: Any, no_effect: bool = False) -> Action:
    """Records the claimant's report. It counts even after the lease, unless a person has settled it."""
    who, result_text = f"agent:{action.agent}", results.encode(result)
    with locked(action) as action:
        if action.connection or not holds(action, claim_id):
            raise Problem(409, "not_claimant", "Only the claim that started this action can report on it.")
        if state == State.SUCCEEDED and settled_as_not_run(action):
            succeed_late(action, result_text, who)
        elif action.state not in (State.EXECUTING, State.UNKNOWN):
            if action.reason_code == Code.SETTLED and not action.late_success_at:
                succeeded = None if state == State.UNKNOWN else state == State.SUCCEEDED
                audit(action, Kind.ACTION_LATE_RESULT, who, succeeded=succeeded)
        elif state == State.SUCCEEDED:
            succeed(action, result_text, who)
        elif state == State.FAILED:
            message = "The tool failed on the agent's host" + (", and had no effect." if no_effect else ".")
            fail(action, Reason(Code.CALLER_FAILED, message), result_text, who, no_effect=no_effect)
        elif action.state == State.EXECUTING:
            mark_unknown(action, "The agent's host cannot tell what became of it.", result_text, who)
    return action


def _stale(action: Action, revision: str | None) -> Reason | None:
    if not action.revisioned or revision == action.envelope["baseRevision"]:
        return None
    if revision is None:
        raise Problem(409, "revision_required", "Claim it with `revision`, the target's revision right now.")
    return Reason(Code.STALE_REVISION, "The target has changed since. Read it again and submit a new action.")
