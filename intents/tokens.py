"""Agent tokens are random and stored hashed. Session tokens are derived, and not stored at all."""

import re
import secrets
from datetime import datetime, timedelta
from uuid import UUID

from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from audit.canonical import digest
from audit.kinds import Kind
from audit.record import record
from database.prepared import prepared

from . import authority, sessions
from .models import Agent, AgentToken, Session

AGENT = "sayso_agent_"
SESSION = "sayso_session_"
LAST_USE_PRECISION = timedelta(minutes=1)  # spares most requests a write


@transaction.atomic
def issue(
    agent: Agent, actor: User | Group, who: str, expires_at: datetime | None = None, secret: str = ""
) -> tuple[AgentToken, str]:
    """With a group for `actor`, the token acts for any of its members."""
    secret = secret or AGENT + secrets.token_hex(32)
    token = AgentToken.objects.create(
        agent=agent,
        actor=actor if isinstance(actor, User) else None,
        group=actor if isinstance(actor, Group) else None,
        digest=digest(secret),
        prefix=secret[: len(AGENT) + 8],
        expires_at=expires_at,
    )
    _record(Kind.TOKEN_ISSUED, token, who)
    return token, secret


@transaction.atomic
def revoke(token: AgentToken, who: str) -> None:
    if AgentToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        _record(Kind.TOKEN_REVOKED, token, who)
    sessions.end_all(token.sessions.all(), who, "The agent's token was revoked.")


def find_agent_token(secret: str) -> AgentToken | None:
    for token in _agent_token(digest(secret)):
        if token.valid and (token.actor is None or token.actor.is_active):
            _record_use(token)
            return token
    return None


@prepared
def _agent_token(secret_digest: str) -> QuerySet[AgentToken]:
    return AgentToken.objects.select_related("agent", "actor").filter(digest=secret_digest)


def session_token(session: Session) -> str:
    signature = salted_hmac("session token", f"{session.id}{session.salt}", algorithm="sha256")
    return f"{SESSION}{session.id.hex}{signature.hexdigest()}"


def find_session(secret: str) -> Session | None:
    """Finds a closed session too: its holder may still read outcomes and report a late result."""
    match = re.fullmatch(SESSION + "([0-9a-f]{32})[0-9a-f]{64}", secret)
    for session in _session(UUID(match[1])) if match else ():
        if constant_time_compare(session_token(session), secret):
            if session.token:
                _record_use(session.token)
            return session
    return None


@prepared
def _session(pk: UUID) -> QuerySet[Session]:
    unread = ("counts", "totals", "labels", "created_at", "updated_at", "token__created_at")
    return authority.with_halted(Session.objects.select_related("token").defer(*unread).filter(pk=pk))


def _record_use(token: AgentToken) -> None:
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USE_PRECISION:
        with transaction.atomic():  # on SQLite only a transaction joins the queue for the write lock
            AgentToken.objects.filter(pk=token.pk).update(last_used_at=now)


def _record(kind: Kind, token: AgentToken, who: str) -> None:
    expires = token.expires_at and token.expires_at.isoformat()
    acts_for = {"group": str(token.group)} if token.group_id else {"actor": str(token.actor)}
    record(kind, who, f"token:{token.prefix}", agent=token.agent.name, expires=expires, **acts_for)
