"""In the REST API, an agent token only opens sessions. A session token does the rest, and cannot open one."""

from typing import Any
from urllib.parse import unquote

from django.contrib.auth.models import AnonymousUser
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from actions.worker.turns import Owner
from intents import sessions, tokens
from intents.problems import Problem

ACTOR_HEADER = "Sayso-Actor"
NO_MEMBER_NAMED = 0  # in place of an actor's id, when a group's token has no header that names a member


def secret_in(authorization: str) -> str:
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def actor_in(header: str) -> str:
    """A header is safe only for ASCII, so other names come percent-encoded. No username has a `%`."""
    return unquote(header).replace("\0", "\ufffd")  # PostgreSQL takes no NUL, even to compare


def owner_of(secret: str, actor: str = "") -> Owner | None:
    """Whose turn a request with this token takes. It grants nothing, so it may be remembered.

    A valid token has an owner whichever actor is named, or a header would get an agent the turns of others.
    """
    if not secret.startswith(tokens.AGENT):
        session = tokens.find_session(secret)
        return Owner(session.agent, session.actor_id, session.subject) if session else None
    if not (token := tokens.find_agent_token(secret)):
        return None
    try:
        actor_id = sessions.actor_of(token, actor).pk
    except Problem:
        actor_id = token.actor_id or NO_MEMBER_NAMED
    return Owner(token.agent.name, actor_id, token.prefix)


class Bearer(BaseAuthentication):
    kind: str

    def find(self, secret: str) -> object | None:
        raise NotImplementedError

    def authenticate(self, request: Request) -> tuple[AnonymousUser, object]:
        secret = secret_in(request.headers.get("Authorization", ""))
        found = self.find(secret) if secret else None
        if found is None:
            raise AuthenticationFailed(f"This route needs a valid {self.kind} token, as `Bearer TOKEN`.")
        return AnonymousUser(), found  # never the actor: a token must not pass for a person

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class AgentToken(Bearer):
    kind = "agent"

    def find(self, secret: str) -> object | None:
        return tokens.find_agent_token(secret)


class SessionToken(Bearer):
    kind = "session"

    def find(self, secret: str) -> object | None:
        return tokens.find_session(secret)


class EitherToken(Bearer):
    """For `/mcp`, which opens an agent token's session by itself."""

    kind = "agent or session"

    def find(self, secret: str) -> object | None:
        is_agents = secret.startswith(tokens.AGENT)
        return tokens.find_agent_token(secret) if is_agents else tokens.find_session(secret)


class AgentScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class: type[Bearer] = AgentToken
    name = "agentToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class SessionScheme(AgentScheme):  # type: ignore[no-untyped-call]
    target_class = SessionToken
    name = "sessionToken"
