"""Reads what holds right now. Nothing that can change is cached, so an edit counts from the next request."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField, Value

from database.prepared import prepared

from .engine.decide import Authority
from .engine.globs import Globs
from .engine.policy import HeldPermission
from .engine.policy import Policy as Rules
from .engine.reasons import Code, Denied
from .models import Agent, Halt, Permission, Policy, Session
from .models.policies import compile_version


def check_not_halted(agent: str) -> None:
    for halt in _halts(agent):
        why = f": {halt.reason.rstrip('.')}" if halt.reason else ""
        raise Denied(Code.HALTED, f"An admin has halted {halt}{why}. Nothing runs until that is lifted.")


def with_halted(sessions: QuerySet[Session]) -> QuerySet[Session]:
    """Fills in `may_be_halted`, which spares `check_session_not_halted` a statement of its own."""
    return sessions.annotate(may_be_halted=Exists(_halts_for(OuterRef("agent"))))  # type: ignore[no-redef]


def with_membership(sessions: QuerySet[Session]) -> QuerySet[Session]:
    """Fills in `known_member`, which spares `check_active` a statement for a group token's session."""
    member = User.groups.through.objects.filter(user=OuterRef("actor"), group=OuterRef("token__group"))
    return sessions.annotate(known_member=Exists(member))  # type: ignore[no-redef]


def check_session_not_halted(session: Session) -> None:
    """As of the moment when the session was read, like `check_active`."""
    if session.may_be_halted:
        check_not_halted(session.agent)


def check_active(session: Session) -> None:
    token = session.token
    if session.state == Session.State.PENDING and not session.overdue:
        problem = f"The session waits for {session.actor} to approve it. Then submit with a new actionId."
    elif session.state == Session.State.SUSPENDED and not session.overdue:
        problem = (
            f"The session is suspended. {session.reason} Nothing runs in it until a person resumes it. "
            "Stop, and tell the user."
        )
    elif session.state != Session.State.ACTIVE or session.overdue:
        problem = f"The session is {'expired' if session.overdue else session.state}. Nothing runs in it."
    elif token is None or not token.valid:
        problem = "The agent's token has expired or was revoked. Nothing runs in this session."
    elif token.group_id and not (session.known_member or session.actor.groups.filter(pk=token.group_id)):
        problem = f"{session.actor} has left the group of the agent's token. Nothing runs in this session."
    elif (token.group_id or session.observed) and not session.actor.is_active:
        problem = f"{session.actor} has been deactivated. Nothing runs in this session."
    elif session.observed and not token.agent.observed:
        problem = "The agent is no longer observed. Nothing runs in this session. Open a new one."
    elif not (token.agent.observed or _has_intent(token.agent, session.version.policy_id)):
        problem = f"The agent no longer has the intent {session.version.name}. Nothing runs in this session."
    else:
        return
    raise Denied(Code.SESSION_INACTIVE, problem)


def _has_intent(agent: Agent, policy_id: int | None) -> bool:
    return policy_id is not None and (
        agent.intent_id == policy_id or agent.intents.filter(pk=policy_id).exists()
    )


def intents_of(session: Session) -> list[Rules]:
    policy = session.version.policy
    newer = policy.current if policy and policy.current_id != session.version_id else None
    return [version.compiled for version in (session.version, newer) if version]


def authority_in(session: Session) -> Authority:
    return replace(authority_for(session.actor, intents_of(session)), observed=session.observed)


def authority_for(actor: User, intents: list[Rules]) -> Authority:
    permissions, guardrails = [], []
    for name, operations, resources, document, number in _permissions_and_guardrails(actor.pk):
        if document is not None:
            guardrails.append(compile_version(document, number))
        elif actor.is_active:
            permissions.append(_held_permission(name, tuple(operations), tuple(resources)))
    return Authority(permissions, intents, guardrails)


@prepared
def _halts(agent: str) -> QuerySet[Halt]:
    return _halts_for(agent)


def _halts_for(agent: str | OuterRef) -> QuerySet[Halt]:
    return Halt.objects.filter(Q(agent="") | Q(agent=agent))


@prepared
def _permissions_and_guardrails(actor_id: int) -> QuerySet[Permission, tuple[Any, ...]]:
    """In one statement. A permission's row has no document or number, and a guardrail's has no lists."""
    groups = User.groups.through.objects.filter(user=actor_id).values("group")
    held = Permission.objects.filter(Q(user=actor_id) | Q(group__in=groups)).order_by()
    in_force = Policy.objects.filter(type=Policy.Type.GUARDRAIL, current__isnull=False).order_by()
    null = Value(None, TextField())
    permissions = held.values_list("name", "operations", "resources", null, null)
    guardrails = in_force.values_list("name", null, null, "current__document", "current__number")
    return permissions.union(guardrails, all=True).order_by("name")


@lru_cache(maxsize=4096)
def _held_permission(name: str, operations: tuple[str, ...], resources: tuple[str, ...]) -> HeldPermission:
    return HeldPermission(name, frozenset(operations), Globs(resources))
