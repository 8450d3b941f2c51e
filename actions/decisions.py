"""What a person can do to an action."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from audit.canonical import canonical
from audit.canonical import digest as digest_of
from audit.kinds import Kind
from intents import reviewers
from intents.engine.decide import NO_USE_RETRYING
from intents.engine.reasons import Code, Reason
from intents.problems import Problem

from . import checks, submit
from .facts import Found
from .models import Action, Decision
from .models.grant_terms import Terms
from .review import amendment_checks, grants, obstacles, suspension
from .states import State
from .transitions import audit, expire_if_due, locked, move, signal_change_on_commit

Choice = Decision.Choice


def approve(
    action: Action, person: User, digest: str, comment: str = "", terms: Terms | None = None
) -> Action:
    """With `terms`, it is also a vote for a standing grant."""
    with _waiting(action, person, digest) as action:
        _require_no_obstacle(action)
        if terms:
            grants.check_vote(action, person, terms)
        # A repeated vote adds nothing, but is counted up again: an earlier voter may have regained the right.
        _vote(action, person, Choice.APPROVE, comment, terms)
        approvers = checks.approvers_of(action)
        if reviewers.unmet(action.reviews, action.actor, approvers):
            signal_change_on_commit(action)
            return action
        names = User.objects.filter(pk__in=approvers).order_by("username").values_list("username", flat=True)
        action.decided_at = timezone.now()
        reason = Reason(Code.APPROVED, f"Approved by {', '.join(names)}. {comment}".strip())
        move(action, State.APPROVED, reason=reason, who=f"user:{person}")
        if terms:  # `check_vote` has seen that every other approval has the same
            grants.give(action, terms, f"user:{person}")
    return action


def reject(action: Action, person: User, digest: str, comment: str = "") -> Action:
    with _waiting(action, person, digest) as action:
        _reject(action, person, comment, comment or f"{person} rejected this. Do not try it again.")
        suspension.count_rejection(action.session)
    return action


def amend(action: Action, person: User, digest: str, arguments: dict[str, Any], comment: str = "") -> Action:
    """Rejects the action and gives a new one, which starts with no approval, not even the amender's."""
    arguments = _without_fixed(action, arguments)
    if repeated := _same_amendment(action, person, digest, arguments):
        return repeated
    with _waiting(action, person, digest) as waiting:
        new = _replace(waiting, person, arguments, comment)
        if new.state != State.PROPOSED:
            return new
        # Policy admits it. Nothing is kept until a worker has also checked it against the target.
        transaction.set_rollback(True)
    found = amendment_checks.require_applies(action, new)
    with _waiting(action, person, digest) as waiting:
        return _replace(waiting, person, arguments, comment, found)


def settle(action: Action, person: User, digest: str, succeeded: bool, note: str) -> Action:
    """A person who has looked at the target says what became of an unknown outcome."""
    if not may_settle(action, person):
        raise Problem(403, "not_a_reviewer", "You are not one of the people who may settle this.")
    if not note.strip():
        raise Problem(400, "note_required", "Say what you checked and what you found.")
    with locked(action) as action:
        _require(action, State.UNKNOWN, digest)
        _vote(action, person, Choice.SETTLE, note)
        reason = Reason(
            Code.SETTLED, f"{person} found that it {'ran' if succeeded else 'did not run'}: {note}"
        )
        move(action, State.SUCCEEDED if succeeded else State.FAILED, reason=reason, who=f"user:{person}")
    return action


def may_decide(action: Action, person: User) -> bool:
    return reviewers.may_review(person, action.reviews, action.actor)


def may_settle(action: Action, person: User) -> bool:
    return may_decide(action, person) or person.has_perm("actions.settle_action")


@contextmanager
def _waiting(action: Action, person: User, digest: str) -> Iterator[Action]:
    if not may_decide(action, person):
        raise Problem(403, "not_a_reviewer", "You are not one of the people who may decide this.")
    with locked(action) as action:
        expire_if_due(action)
        if action.state == State.VALIDATED:
            _require(action, State.VALIDATED, digest)
            yield action
            return
    _require(action, State.VALIDATED, digest)  # out here, so that an expiry is committed


def _require(action: Action, state: State, digest: str) -> None:
    if action.state != state:
        raise Problem(
            409, "already_settled", f"This action is not waiting for that: it is {action.shown_state}."
        )
    if digest != action.digest:
        raise Problem(409, "digest_mismatch", "This is not the action that you were shown. Reload.")


def _require_no_obstacle(action: Action) -> None:
    if obstacle := obstacles.find([action]).get(action.pk):
        raise Problem(409, obstacle.code, f"{obstacle.cause} {obstacle.advice}")


def _without_fixed(action: Action, arguments: dict[str, Any]) -> dict[str, Any]:
    """A reviewer may send the card's fixed arguments back as they were. Sayso works them out anew."""
    shown, chosen = action.envelope["arguments"], action.chosen_arguments
    untouched = {name for name in shown.keys() - chosen.keys() if arguments.get(name) == shown[name]}
    return {name: value for name, value in arguments.items() if name not in untouched}


def _same_amendment(action: Action, person: User, digest: str, arguments: dict[str, Any]) -> Action | None:
    """Whoever lost the reply may send the request again."""
    theirs = Decision.objects.filter(action=action, person=person, choice=Choice.REJECT, digest=digest)
    new = Action.objects.filter(replaces__decisions__in=theirs).first()
    return new if new and canonical(new.chosen_arguments) == canonical(arguments) else None


def _replace(
    action: Action, person: User, arguments: dict[str, Any], comment: str, found: Found | None = None
) -> Action:
    _require_no_obstacle(action)
    if canonical(arguments) == canonical(action.chosen_arguments):
        raise Problem(400, "unchanged", "The arguments are as they were. Change one, or approve.")
    sent: dict[str, Any] = {
        "actionId": f"amended-{uuid4().hex}",
        "operation": action.operation,
        "arguments": arguments,
        "baseRevision": action.envelope["baseRevision"],
        "expiresAt": action.deadline and action.deadline.isoformat(),
    }
    if action.definition.builtin:  # its resource picks the connection
        sent["resource"] = action.resource
    message = f"{person} changed the arguments. The action {sent['actionId']} replaces this one. {comment}"
    _reject(action, person, comment, message.strip())
    new = submit.replace(action, sent, f"user:{person}")
    if found and new.look_due:  # now, so that a denial on its facts leaves the card standing too
        submit.judge(new, found)
    if new.state == State.DENIED:
        # This rolls the rejection back: a mistake of the reviewer's must not cost the agent its action.
        why = new.reason_message.removesuffix(NO_USE_RETRYING).strip()
        raise Problem(400, new.reason_code, f"The new action would be denied. The card is as it was. {why}")
    return new


def _reject(action: Action, person: User, comment: str, message: str) -> None:
    _vote(action, person, Choice.REJECT, comment)
    action.decided_at = timezone.now()
    move(action, State.REJECTED, reason=Reason(Code.REJECTED, message), who=f"user:{person}")
    suspension.remember(action)


def _vote(action: Action, person: User, choice: Choice, comment: str, terms: Terms | None = None) -> None:
    details = {"digest": action.digest, "comment": comment, "terms_text": terms.text if terms else ""}
    # The session's lock rules out the race for which `get_or_create` would spend two more statements.
    if not Decision.objects.filter(action=action, person=person, choice=choice).exists():
        Decision.objects.create(action=action, person=person, choice=choice, **details)
        said = {"commentDigest": digest_of(comment)} | (
            {"termsDigest": digest_of(terms.text)} if terms else {}
        )
        audit(action, Kind.ACTION_DECIDED, f"user:{person}", decision=choice, **said)
