"""Opening, approving and closing a session. Nothing here can change the intent that it is bound to."""

import secrets
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from audit.canonical import canonical
from audit.kinds import Kind
from audit.record import SAYSO, record
from database.prepared import prepared

from .authority import check_not_halted, with_halted, with_membership
from .engine import schemas
from .engine.reasons import Denied, quoted
from .entries import fields_of
from .models import Agent, AgentToken, Policy, PolicyVersion, Session
from .problems import Problem
from .signals import session_changed, session_closed, session_suspended, session_waits

State = Session.State
WAS_SUSPENDED = " The session was suspended."  # follows the reason of a session that `end_all` found so


def lock(session_id: UUID) -> Session:
    """Everything that changes a session or one of its actions takes this lock first."""
    # Two steps: a join in the locking query would give the other rows as they stood before the wait.
    lock_without_reading(session_id)
    return read(session_id)


def lock_without_reading(session_id: UUID) -> None:
    if connection.features.has_select_for_update:  # on SQLite the transaction is the lock
        _locked(session_id)


def read(session_id: UUID) -> Session:
    for session in _with_its_authority(session_id):
        return session
    raise Session.DoesNotExist


@prepared
def _locked(pk: UUID) -> QuerySet[Session, tuple[UUID]]:
    return Session.objects.select_for_update().filter(pk=pk).values_list("pk")


@prepared
def _with_its_authority(pk: UUID) -> QuerySet[Session]:
    related = ("actor", "token__agent", "version__policy__current")
    # The editable form of the policy, beside its versions, would double the row.
    policy = [f"version__policy__{name}" for name in fields_of(Policy) if name != "name"]
    unread = ("actor__last_login", "actor__date_joined", "token__created_at", "token__last_used_at")
    versions = ("version__created_at", "version__policy__current__created_at")
    session = Session.objects.select_related(*related).defer(*policy, *unread, *versions).filter(pk=pk)
    return with_membership(with_halted(session))


def open_session(
    token: AgentToken,
    intent: str = "",
    key: str = "",
    purpose: str = "",
    params: dict[str, Any] | None = None,
    check_room_for_card: Callable[[Session], None] = lambda session: None,
    actor: str = "",
) -> tuple[Session, bool]:
    """Gives the session, and whether it is new."""
    params_text = canonical(params or {})
    # Large params take a while to check, so that is done before any lock.
    checked = choose_intent(token.agent, intent) if params and not token.agent.observed else None
    fault = _params_fault(checked, params) if checked else None
    with transaction.atomic():
        if token.group_id:
            lock_people(User.objects.filter(username=actor, groups=token.group_id))
        person = actor_of(token, actor)
        agent = _lock_agent_and_token(token)
        policy = choose_intent(agent, intent)
        if key and (live := _live(agent, person, key)):
            # An admin who changes an observed agent's intent, or takes it away, must not lock its host out.
            same_intent = live.version.policy_id == (policy and policy.pk) or (agent.observed and not intent)
            if not same_intent or live.params_text != params_text:
                detail = "A live session has this key with another intent or params."
                raise Problem(409, "session_conflict", detail)
            if token.group_id and not (live.token and live.token.group_id == token.group_id):
                # That session would go on if its actor left this token's group.
                detail = f"A live session has this key, but no token for {token.group} opened it."
                raise Problem(409, "session_conflict", detail)
            return live, False
        if policy and not agent.observed:
            if not checked or policy.current_id != checked.current_id:
                fault = _params_fault(policy, params)
            if fault:
                detail = f"The params do not fit the schema of {policy}: {fault}."
                raise Problem(400, "invalid_params", detail)
        session = _create(token, agent, person, policy, key=key, purpose=purpose, params_text=params_text)
        if not session.pinned:
            check_room_for_card(session)
            session_waits.send(Session, session=session)
    return session, True


def actor_of(token: AgentToken, name: str) -> User:
    """Whom the token acts for, if its holder names this user. No refusal tells whether the user exists."""
    if token.actor:
        if name in ("", token.actor.username):
            return token.actor
        raise Problem(403, "actor_not_allowed", f"This token acts only for {token.actor}. Name no actor.")
    if not name:
        detail = f"This token acts for {token.acts_for}. Name one as the actor."
        raise Problem(400, "actor_required", detail)
    for member in _active_member(token.group_id, name):
        return member
    detail = f"This token acts only for active members of {token.group}, and {quoted(name)} is not one."
    raise Problem(403, "actor_not_allowed", detail)


@prepared
def _active_member(group_id: int | None, name: str) -> QuerySet[User]:
    return User.objects.filter(username=name, groups=group_id, is_active=True)


def lock_people(people: QuerySet[User]) -> None:
    """Opening a group token's session takes turns with its actor's leaving. It comes before other locks."""
    list(people.select_for_update(no_key=True, of=["self"]).order_by("pk").only("pk"))


def _params_fault(policy: Policy, params: dict[str, Any] | None) -> str | None:
    schema = policy.current and policy.current.compiled.params
    return schemas.fault(schema, params or {}) if schema else None


def _lock_agent_and_token(token: AgentToken) -> Agent:
    # The agent's row makes two opens of one key take turns; the token's lets no session slip past `revoke`.
    agent = Agent.objects.select_for_update(no_key=True).filter(pk=token.agent_id).first()
    # `no_key`, or they would deadlock with whoever closes a session: its commit checks the foreign keys.
    unrevoked = AgentToken.objects.select_for_update(no_key=True).filter(pk=token.pk, revoked_at=None)
    if not agent or not unrevoked.first():
        raise Problem(401, "not_authenticated", "The agent token has been revoked.")
    return agent


def _create(token: AgentToken, agent: Agent, actor: User, policy: Policy | None, **given: str) -> Session:
    version = policy.current if policy else PolicyVersion.no_intent()
    assert version  # noqa: S101
    pinned, rules = agent.observed or agent.intent_id is not None, version.compiled
    session = Session.objects.create(
        agent=agent.name,
        actor=actor,
        token=token,
        version=version,
        salt=secrets.token_hex(32),
        pinned=pinned,
        observed=agent.observed,
        state=State.ACTIVE if pinned else State.PENDING,
        expires_at=_deadline(token, rules.session_timeout if pinned else rules.ask_timeout),
        **given,
    )
    _record_change(session, Kind.SESSION_OPENED, f"agent:{agent.name}", token=token.prefix)
    return session


def decide(session: Session, person: User, approve: bool, digest: str, comment: str = "") -> Session:
    if person.pk != session.actor_id:
        raise Problem(403, "not_a_reviewer", "Only the person whom the agent works for can decide this.")
    expire_if_due(session)
    with transaction.atomic():
        session = lock(session.pk)
        if session.state != State.PENDING or session.overdue:
            raise Problem(
                409, "already_settled", f"This session is no longer waiting: it is {session.state}."
            )
        if digest != session.digest:
            raise Problem(409, "digest_mismatch", "This is not the session that you were shown. Reload.")
        if approve:
            _require_no_halt(session)
            session.expires_at = _deadline(session.token, session.version.compiled.session_timeout)
            _move(session, State.ACTIVE, f"user:{person}", comment)
        else:
            _move(session, State.REJECTED, f"user:{person}", comment or f"{person} rejected this session.")
    return session


@transaction.atomic
def end(session: Session, who: str, reason: str) -> Session:
    session = lock(session.pk)
    if session.state in Session.LIVE:
        _move(session, State.ENDED, who, reason)
    return session


@transaction.atomic
def end_all(sessions: QuerySet[Session], who: str, reason: str) -> None:
    # All of them are locked first: ending one may take the actor's tally, which comes after any session.
    live = sessions.filter(state__in=Session.LIVE).select_for_update(of=["self"]).order_by("pk")
    for session in list(live):
        # A reason of its own keeps a suspended session from passing for one that a host may replace unasked.
        end(session, who, reason + WAS_SUSPENDED * (session.state == State.SUSPENDED))


def suspend(session: Session, reason: str) -> None:
    """For a locked session. It keeps its key, so that a host cannot leave it behind by connecting again."""
    session.counted_from = timezone.now()
    _move(session, State.SUSPENDED, SAYSO, reason)
    session_suspended.send(Session, session=session)


@transaction.atomic
def resume(session: Session, person: User) -> Session:
    session = lock(session.pk)
    if session.state != State.SUSPENDED or session.overdue:
        state = State.EXPIRED if session.overdue else session.state
        raise Problem(409, "already_settled", f"This session is not suspended: it is {state}.")
    _require_no_halt(session)
    session.counted_from = timezone.now()
    _move(session, State.ACTIVE, f"user:{person}", f"{person} resumed this session.")
    return session


def expire_if_due(session: Session) -> None:
    if session.overdue:
        with transaction.atomic():
            session = lock(session.pk)
            if session.overdue:
                _move(session, State.EXPIRED, SAYSO, "The session has expired.")


def _require_no_halt(session: Session) -> None:
    try:
        check_not_halted(session.agent)
    except Denied as denial:
        raise Problem(409, denial.reason.code, denial.reason.message) from None


def choose_intent(agent: Agent, name: str) -> Policy | None:
    """None for an observed agent that has no intent."""
    choices = {policy.name: policy for policy in ([agent.intent] if agent.intent else agent.intents.all())}
    if agent.observed and not choices and not name:
        return None
    names = ", ".join(choices) or "none"
    if not name and len(choices) != 1:
        raise Problem(400, "intent_required", f"Name the session's intent. This agent has: {names}.")
    if name and name not in choices:
        raise Problem(403, "intent_not_allowed", f"This agent cannot use {quoted(name)}. It has: {names}.")
    return choices[name or next(iter(choices))]


def _live(agent: Agent, actor: User, key: str) -> Session | None:
    same = Session.objects.filter(agent=agent.name, actor=actor, key=key, state__in=Session.LIVE)
    if session := same.first():
        expire_if_due(session)
    return same.first()


def _deadline(token: AgentToken | None, seconds: float) -> datetime:
    deadline = timezone.now() + timedelta(seconds=seconds)
    return min(deadline, token.expires_at) if token and token.expires_at else deadline


def _move(session: Session, state: State, who: str, reason: str) -> None:
    session.state, session.reason, session.updated_at = state, reason, timezone.now()
    session.save(update_fields=["state", "reason", "updated_at", "expires_at", "counted_from"])
    _record_change(session, Kind.SESSION_MOVED, who, reason=reason)
    if state not in Session.LIVE:
        session_closed.send(Session, session=session, who=who)


def _record_change(session: Session, kind: Kind, who: str, **data: str) -> None:
    record(
        kind,
        who,
        session.subject,
        state=session.state,
        agent=session.agent,
        actor=session.actor.username,
        policies={session.version.name: [session.version.number]} if session.version.name else {},
        digest=session.digest,
        **({"mode": session.mode} if session.observed else {}),
        **data,
    )
    transaction.on_commit(lambda: session_changed.send_robust(Session, session=session))
