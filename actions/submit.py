"""Takes an envelope in: stores it once, with its verdict."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.db import IntegrityError, transaction
from django.utils import timezone

from audit.canonical import canonical, digest
from audit.record import SAYSO
from intents import authority, catalog, reviewers, sessions
from intents.engine.context import amounts
from intents.engine.decide import LOOKING_UP, Ruling
from intents.engine.definitions import Definition
from intents.engine.policy import Verdict
from intents.engine.reasons import Code, Denied, Reason
from intents.models import Session
from intents.problems import Problem

from . import checks, facts, limits
from .context.gather import Stage
from .models import Action, actions_named
from .review import grants, suspension
from .states import State
from .transitions import EXPIRED, assign_reviewers, move, stop

MAX_ACTIONS = 100_000
MAX_TOOLS = 1000  # in an observed session, whose row keeps a count under each name that its agent makes up
# Nothing more can be done to a sender who is denied with these, so it must not be able to fill the disk.
SENDER_STOPPED = (Code.HALTED, Code.SESSION_INACTIVE)
MAX_KEPT_WHEN_STOPPED = 4096  # bytes of envelope
# One entity tag or one bare word: as If-Match, `*` or a list would match other revisions too.
REVISION = re.compile(r'(W/)?"[!#-~]+"|[!#-)+\--~]+')


class PreparedAction(NamedTuple):
    """What can be worked out from an envelope without the session's lock."""

    action: Action
    arguments: dict[str, Any]  # with the fixed ones, unless there is a fault
    fault: Denied | Problem | None  # held back until its turn in the order of checks


def submit(session: Session, sent: dict[str, Any]) -> tuple[Action, bool]:
    """`sent` is a well-formed envelope. Gives the action, and whether it is new."""
    # Before taking the lock, which on SQLite is everyone's: long arguments take seconds to check.
    prepared = prepare(session, sent)
    with locked_for(session, sent) as session:
        return store(session, sent, prepared)


@contextmanager
def locked_for(session: Session, sent: dict[str, Any]) -> Iterator[Session]:
    """The transaction in which to `store` an envelope, and the session as it now stands."""
    try:
        with transaction.atomic():
            yield sessions.lock(session.pk)
    except IntegrityError:  # another session took the id at this very moment
        if not actions_named(session.agent, session.actor_id, sent["actionId"]):
            raise
        raise _id_reused() from None


def store(session: Session, sent: dict[str, Any], prepared: PreparedAction) -> tuple[Action, bool]:
    for stored in actions_named(session.agent, session.actor_id, sent["actionId"]):
        if stored.session_id == session.pk and stored.sent_digest == prepared.action.sent_digest:
            stored.session = session
            return stored, False
        raise _id_reused()
    return _create(session, sent, prepared), True


def _id_reused() -> Problem:
    detail = "This actionId belongs to another envelope or session. Use a new one."
    return Problem(409, "action_id_reused", detail)


def replace(old: Action, sent: dict[str, Any], who: str) -> Action:
    """Puts a new action in the place of a locked one."""
    prepared = prepare(old.session, sent)
    prepared.action.replaces = old
    new = _create(old.session, sent, prepared, who)
    new.show_to(group for review in old.reviews for group in (*review.groups, *review.stand_ins))
    return new


def prepare(session: Session, sent: dict[str, Any]) -> PreparedAction:
    text = canonical(sent)
    action = Action(
        action_id=sent["actionId"],
        operation=sent["operation"],
        resource=sent.get("resource") or "",
        definition_text="{}",
        size=len(text.encode()),
        sent_digest=digest(text),
    )
    try:
        _refuse_if_stopped(session, action, sent)
        arguments = describe(action, session, sent)
    except (Denied, Problem) as fault:
        return PreparedAction(action, sent["arguments"], fault)
    return PreparedAction(action, arguments, None)


def _refuse_if_stopped(session: Session, action: Action, sent: dict[str, Any]) -> None:
    """Spares examining the arguments of a sender who will be denied whatever they are."""
    try:
        authority.check_session_not_halted(session)
        # The whole check costs queries. Expiry and revocation of the token show in the session too.
        if session.state != Session.State.ACTIVE or session.overdue or not session.token:
            authority.check_active(session)
    except Denied:
        with suppress(Denied):
            _define(action, session, sent)  # the reply says who runs the operation
        raise


def _create(session: Session, sent: dict[str, Any], prepared: PreparedAction, who: str = SAYSO) -> Action:
    """Judges and stores a new action in a locked session."""
    if session.submitted >= MAX_ACTIONS:
        raise Problem(429, "too_many_actions", f"A session may hold at most {MAX_ACTIONS:,} actions.")
    action, sent = prepared.action, {**sent, "arguments": prepared.arguments}
    action.session, action.agent, action.actor = session, session.agent, session.actor
    action.deadline = (
        datetime.fromisoformat(sent["expiresAt"]).astimezone(UTC) if sent.get("expiresAt") else None
    )
    action.created_at, action.expires_at = timezone.now(), _expiry(session, action.deadline)
    try:
        _check_sender(action, sent)
        if prepared.fault:
            raise prepared.fault
        _check_room_for_tool(action)
        _seal(action, sent)
        ruling = checks.rule_on(action, Stage.SUBMISSION)
    except Denied as denial:
        if denial.reason.code in SENDER_STOPPED and (action.size or 0) > MAX_KEPT_WHEN_STOPPED:
            action.resource, action.resources, action.pruned_at = "", [], action.created_at
            sent = {**sent, "arguments": {}}
        _seal(action, sent)
        action.policies = {session.version.name: [session.version.number]}
        ruling = Ruling.denial(denial.reason)
    action.ruling = ruling

    if ruling.verdict == Verdict.DENY:
        if ruling.reason.code in suspension.OVERREACH and not action.replaces_id:
            limits.check_room_for_work(session)  # the denial may suspend the session, which makes a card
        move(action, State.PROPOSED, State.DENIED, reason=ruling.reason, who=who)
        suspension.count_denial(action)
    elif action.expires_at <= timezone.now():
        move(action, State.PROPOSED, State.EXPIRED, reason=EXPIRED, who=who)
    else:
        _admit(action, ruling, who)
    return action


def _check_sender(action: Action, sent: dict[str, Any]) -> None:
    authority.check_session_not_halted(action.session)
    authority.check_active(action.session)
    if sent.get("actorId") not in (None, action.actor.username):
        raise Denied(Code.ACTOR_MISMATCH, f"This session acts for {action.actor}. Leave `actorId` out.")


def _check_room_for_tool(action: Action) -> None:
    counts = action.session.counts
    if not action.defined and len(counts) >= MAX_TOOLS and action.operation not in counts:
        message = f"{action.operation} is not defined, and a session may use at most {MAX_TOOLS:,} tools."
        raise Denied(Code.UNKNOWN_OPERATION, message)


def _define(action: Action, session: Session, sent: dict[str, Any]) -> Definition:
    definition = catalog.definition_in(session, action.operation, sent.get("resource"))
    action.definition_text = canonical(definition.entries)
    action.connection = definition.connection.name if definition.connection else ""
    return definition


def describe(action: Action, session: Session, sent: dict[str, Any]) -> dict[str, Any]:
    """Fills in the definition and the resources, and gives all the arguments. May raise Denied."""
    definition = _define(action, session, sent)
    if not action.defined:
        if sent.get("resource") not in (None, action.operation):
            message = f"{action.operation} is not defined, so its name is its resource. Leave `resource` out."
            raise Denied(Code.RESOURCE_MISMATCH, message)
        action.resource, action.resources = action.operation, [action.operation]
        return dict(sent["arguments"])
    if action.revisioned and not REVISION.fullmatch(sent.get("baseRevision") or ""):
        detail = (
            f"{action.operation} needs baseRevision: the one exact revision that you read, and never `*`."
        )
        raise Problem(400, "invalid_request", detail)
    arguments = checks.with_fixed(definition, sent["arguments"], session)
    action.resources = list(checks.resources_of(definition, arguments, sent.get("resource")))
    action.resource = action.resource or action.resources[0]
    spends = amounts(definition.operation.spends, arguments)
    action.spends = {total: str(amount) for total, amount in spends.items()} or None
    return arguments


def _seal(action: Action, sent: dict[str, Any]) -> None:
    filled = {
        **sent,
        "actorId": sent.get("actorId") or action.actor.username,
        "resource": action.resource or None,
        "baseRevision": sent.get("baseRevision"),
        "expiresAt": action.expires_at.isoformat().replace("+00:00", "Z"),
    }
    action.envelope_text = canonical(filled)
    action.digest = digest(f"{action.uuid}\n{action.envelope_text}\n{action.definition_text}")


def _expiry(session: Session, deadline: datetime | None) -> datetime:
    timeout = min(intent.ask_timeout for intent in authority.intents_of(session))
    latest = timezone.now() + timedelta(seconds=timeout)
    return min(latest, deadline or latest)


def _admit(action: Action, ruling: Ruling, who: str) -> None:
    action.look_due = action.definition.operation.needs_look
    if not action.replaces_id:  # an amendment takes the place of a card
        if action.connection or action.look_due:
            limits.check_room_in_queue(action.session, action.connection)
        if ruling.verdict == Verdict.ASK:
            limits.check_room_for_card(action.session)
        else:
            limits.check_room_for_work(action.session)
    if action.look_due:
        move(action, State.PROPOSED, reason=Reason(Code.LOOKING_UP, LOOKING_UP), who=who)
        return
    _set_reviews(action, ruling)
    if action.needs_check:
        move(action, State.PROPOSED, reason=ruling.reason, who=who)  # a worker checks it against the target
    else:
        validate(action, State.PROPOSED, who=who)


def judge(action: Action, found: facts.Found) -> None:
    """Moves on a locked, proposed action, now that a worker has looked at its target."""
    if action.look_due:
        # Or a batch of calls could probe a fact past the denial that suspends the session.
        if stopped := checks.sender_stopped(action):
            found = facts.Found(fault=stopped)
        facts.record(action, found)
        action.ruling = _rule_after_look(action, found)
        _set_reviews(action, action.ruling)
        if action.verdict == Verdict.ASK:
            facts.record_for_grants(action)
    if refusal := action.ruling.reason if action.verdict == Verdict.DENY else found.fault:
        facts.forget_changes(action)
        stop(action, refusal)
        suspension.count_denial(action)
    else:
        validate(action)


def _rule_after_look(action: Action, found: facts.Found) -> Ruling:
    if found.fault and not found.resources:
        return Ruling.denial(found.fault)
    # It keeps its place among the session's actions, but those before it may have been denied since.
    action.totals_seen = {}
    ruling = checks.rule_on(action, Stage.EXECUTION)
    if not found.fault:
        return ruling
    if ruling.verdict == Verdict.DENY:  # the fault may quote a closed resource, so not even a page shows it
        facts.keep_fault(action, "")
        return ruling
    # The target's own words may quote its data, which only ALLOW releases without a person.
    # With no facts, a rule that would deny on them has been passed over.
    reads_facts = authority.authority_in(action.session).needs(action.operation, action.tags).facts
    detail = found.detail if ruling.verdict == Verdict.ALLOW and not reads_facts else ""
    return Ruling.denial(Reason(found.fault.code, f"{found.fault.message} {detail}".strip()))


def _set_reviews(action: Action, ruling: Ruling) -> None:
    if ruling.verdict == Verdict.ASK:
        action.reviews = ruling.reviews
        if wait := max(review.escalate_after for review in ruling.reviews):
            action.escalates_at = action.created_at + timedelta(seconds=wait)


def validate(action: Action, *first: State, who: str = SAYSO) -> None:
    """Moves on an action that has passed every check: to its card, or with ALLOW or a grant past it."""
    reason = action.ruling.reason
    if action.verdict == Verdict.ALLOW:
        move(action, *first, State.VALIDATED, State.APPROVED, reason=reason, who=who)
        return
    if granted := grants.cover(action):
        move(action, *first, State.VALIDATED, State.APPROVED, reason=granted, who=who)
        assign_reviewers(action, action.reviews)
        return
    if unsatisfiable_reviews := reviewers.unmet(action.reviews, action.actor):
        message = (
            f"It needs {unsatisfiable_reviews[0]}, but too few people can give that. "
            "It waits for an admin to add some."
        )
        reason = Reason(Code.NO_REVIEWERS, message)
    move(action, *first, State.VALIDATED, reason=reason, who=who)
    assign_reviewers(action, action.reviews)
