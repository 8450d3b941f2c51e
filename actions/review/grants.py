"""Standing grants: the approvals of one card, which also answer later ASKs like it.

Whatever changes a grant holds its session's lock, so parallel requests take their turns at the count.
"""

from dataclasses import dataclass, replace
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import F, QuerySet
from django.utils import timezone

from actions.models import Action, Decision, Grant
from actions.models.grant_terms import Terms
from actions.states import State
from actions.transitions import locked, move, signal_change_on_commit
from audit.canonical import digest
from audit.kinds import Kind
from audit.record import record
from intents import authority, reviewers
from intents.engine.policy import TAG, Verdict
from intents.engine.reasons import Code, Reason
from intents.models import Session
from intents.models.fields import format_seconds
from intents.problems import Problem


@dataclass(frozen=True)
class Ceiling:
    count: int
    seconds: int

    def permits(self, terms: Terms) -> bool:
        return terms.count <= self.count and terms.seconds <= self.seconds


def ceiling_for(action: Action) -> Ceiling | None:
    """The most that both the session's version of the intent and the current one permit."""
    names = {action.operation, *(TAG + tag for tag in action.tags)}
    intents = authority.intents_of(action.session)
    if any(names.isdisjoint(intent.grantable) for intent in intents):
        return None
    seconds = min(intent.grant_timeout for intent in intents)
    return Ceiling(min(intent.grant_count for intent in intents), int(seconds))


def obstacle(action: Action, person: User) -> Problem | None:
    """Why this reviewer cannot vote for a grant on a waiting card, whatever its terms."""
    if ceiling_for(action) is None:
        return Problem(403, "not_grantable", f"The intent permits no standing grant for {action.operation}.")
    usual = [replace(review, escalated=False) for review in action.reviews]
    if not reviewers.may_review(person, usual, action.actor):
        return Problem(403, "not_a_reviewer", "You stand in on this card only, so you cannot grant others.")
    if _approvals(action).filter(terms_text="").exists():
        return Problem(409, "terms_differ", "Someone has approved this one only, so it cannot give a grant.")
    return None


def check_vote(action: Action, person: User, terms: Terms) -> None:
    if problem := obstacle(action, person):
        raise problem
    if (most := ceiling_for(action)) and not most.permits(terms):
        detail = f"The intent permits at most {most.count} actions, for {format_seconds(most.seconds)}."
        raise Problem(400, "invalid_terms", detail)
    if fault := terms.fault(action.envelope["arguments"]):
        raise Problem(400, "invalid_terms", fault)
    if _approvals(action).exclude(terms_text=terms.text).exists():
        raise Problem(409, "terms_differ", "Other terms are proposed. Agree to those, or approve this only.")


def proposed(action: Action) -> Terms | None:
    """The terms that everyone who has approved so far has agreed to."""
    texts = set(_approvals(action).values_list("terms_text", flat=True))
    return Terms.read(texts.pop()) if len(texts) == 1 and "" not in texts else None


def give(origin: Action, terms: Terms, who: str) -> None:
    """For a locked action whose quorum has just been met."""
    expires_at = min(timezone.now() + timedelta(seconds=terms.seconds), origin.session.expires_at)
    grant = Grant.objects.create(
        session=origin.session, origin=origin, terms_text=terms.text, left=terms.count, expires_at=expires_at
    )
    details = {"count": terms.count, "expiresAt": expires_at.isoformat(), "termsDigest": digest(terms.text)}
    _record(grant, Kind.GRANT_GIVEN, who, grantors=list(grant.grantors.values()), **details)
    for action in waiting_beside(origin).iterator(1):
        action.session = origin.session
        if action.expires_at > timezone.now() and (reason := cover(action)):
            move(action, State.APPROVED, reason=reason)


def waiting_beside(origin: Action) -> QuerySet[Action]:
    """The cards that a grant could answer at once, oldest first."""
    alike = origin.session.actions.filter(operation=origin.operation, resource=origin.resource)
    return alike.filter(state=State.VALIDATED, replaces=None).exclude(pk=origin.pk).order_by("pk")


def cover(action: Action) -> Reason | None:
    """Spends one use of a grant on a locked action that would otherwise wait. Gives the approval's reason."""
    if action.verdict != Verdict.ASK or action.replaces_id:
        return None
    alike = live(action.session).filter(origin__operation=action.operation, origin__resource=action.resource)
    for grant in alike.filter(left__gt=0).order_by("expires_at"):
        if not _matches(grant, action) or _why_not_in_force(grant, action):
            continue
        if not reviewers.unmet(action.reviews, action.actor, list(grant.grantors)):
            Grant.objects.filter(pk=grant.pk).update(left=F("left") - 1)
            action.grant = grant
            return Reason(Code.APPROVED, f"Approved under {grant}.")
    return None


def refusal(action: Action) -> Reason | None:
    """At execution. The caller checks the grantors, as it would any approvers."""
    if action.grant and (cause := _why_not_in_force(action.grant, action)):
        message = f"It was approved under {action.grant}, which {cause}. Submit it with a new actionId."
        return Reason(Code.APPROVAL_REQUIRED, message)
    return None


def live(session: Session) -> QuerySet[Grant]:
    return session.grants.filter(revoked_by="", expires_at__gt=timezone.now())


def revoke(grant: Grant, who: str) -> None:
    with locked(grant.origin) as origin:
        if live(origin.session).filter(pk=grant.pk).update(revoked_by=who):
            _record(grant, Kind.GRANT_REVOKED, who)
            signal_change_on_commit(origin)


def _matches(grant: Grant, action: Action) -> bool:
    origin = grant.origin
    return (
        action.definition_text == origin.definition_text
        and set(action.resources) == set(origin.resources)
        # Another rule is another question, even if it is put to the same people. So is another version's,
        # since an edit can put a new rule under an old number.
        and _asking(action) <= _asking(origin)
        and action.shown.get("seen") == origin.shown.get("seen")  # of the target
        and grant.terms.admit(origin.envelope["arguments"], action.envelope["arguments"])
    )


def _asking(action: Action) -> set[tuple[str, int, str, int]]:
    return {finding.place for finding in action.ruling.asking}


def _why_not_in_force(grant: Grant, action: Action) -> str | None:
    if grant.revoked_by:
        return "has been revoked"
    if grant.expires_at <= timezone.now():
        return "has expired"
    most = ceiling_for(action)
    return None if most and most.permits(grant.terms) else "the intent no longer permits"


def _approvals(action: Action) -> QuerySet[Decision]:
    return Decision.objects.filter(action=action, choice=Decision.Choice.APPROVE)


def _record(grant: Grant, kind: Kind, who: str, **data: object) -> None:
    record(kind, who, grant.subject, session=str(grant.session_id), origin=grant.origin.subject, **data)
