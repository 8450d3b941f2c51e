"""Which session a request to `/mcp` acts in, and what its URL and headers may say."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request

from actions import limits
from actions.api import authentication, requests
from actions.api.authentication import ACTOR_HEADER
from actions.api.views import MAX_WAIT
from audit.canonical import canonical
from database.prepared import prepared
from intents import authority, session_ends, sessions
from intents.engine.reasons import quoted
from intents.models import AgentToken, Session
from intents.problems import Problem

WAIT = 45  # seconds: the TypeScript SDK gives up after 60
PARAM = "param."
KEY_PREFIX = "mcp:"


class Options(requests.Strict):
    intent = requests.Text(max_length=128, required=False)
    purpose = requests.Text(max_length=4000, required=False)
    wait = serializers.FloatField(min_value=0, default=WAIT)


def options_in(request: Request) -> dict[str, Any]:
    query = request.query_params
    if repeated := [name for name, values in query.lists() if len(values) > 1]:
        raise Problem(400, "invalid_request", f"The URL has {quoted(repeated[0])} more than once.")
    given = query.dict()
    params = {name.removeprefix(PARAM): given.pop(name) for name in list(given) if name.startswith(PARAM)}
    if "\0" in "".join(map(str, (*params, *params.values()))):
        raise Problem(400, "invalid_request", "A param may hold no NUL.")
    options = Options.check(given) if given else {"wait": WAIT}
    return {**options, "wait": min(MAX_WAIT, options["wait"]), "params": params, "actor": actor_in(request)}


def actor_in(request: Request) -> str:
    return authentication.actor_in(request.headers.get(ACTOR_HEADER, ""))


def session_of(credential: AgentToken | Session, options: dict[str, Any]) -> Session:
    if isinstance(credential, AgentToken):
        return _agent_session(
            credential,
            options["actor"],
            options.get("intent", ""),
            options.get("purpose", ""),
            options["params"],
        )
    if options["actor"] and options["actor"] != credential.actor.username:
        detail = (
            f"This session acts for {credential.actor}, and cannot change that. Leave {ACTOR_HEADER} out."
        )
        raise Problem(403, "actor_not_allowed", detail)
    if "purpose" in options or options["params"]:
        detail = "A session token's session is open already. Leave `purpose` and `param.NAME` out of the URL."
        raise Problem(400, "invalid_request", detail)
    if "intent" in options and options["intent"] != credential.version.name:
        detail = f"This session has the intent {credential.version.name}, and cannot change it."
        raise Problem(403, "intent_not_allowed", detail)
    return credential


def check_not_closed(credential: object, session: Session) -> None:
    """Whoever has only an agent token cannot look at the session, and would see an empty list of tools."""
    if isinstance(credential, AgentToken) and session.state not in Session.LIVE:
        detail = (
            f"This token's session is {session.state}: {session.reason.rstrip('.')}. It gets no other for "
            f"this intent until {session.expires_at:%Y-%m-%d %H:%M} UTC. To start sooner, use a new token."
        )
        raise Problem(403, "session_inactive", detail)


def _agent_session(
    token: AgentToken, actor: str, intent: str, purpose: str, params: dict[str, str]
) -> Session:
    """One for each token, actor and intent. A closed one keeps its place until it would have expired.

    Clients reconnect by themselves, which must not undo a person's decision or raise the same card again.
    """
    person, key = token.member or sessions.actor_of(token, actor), _key(token, intent)
    live = [each for each in _live(token.agent.name, person.pk, key, token.pk) if not each.overdue]
    for session in live or _closed(token, person, key):
        if session.params_text != canonical(params):
            detail = "This token's session for the intent has other params. Use them, or another token."
            raise Problem(409, "session_conflict", detail)
        return session
    return sessions.open_session(token, intent, key, purpose, params, limits.check_room_for_card, actor)[0]


def _key(token: AgentToken, intent: str) -> str:
    if not intent and token.agent.intent_id:
        return f"{KEY_PREFIX}{token.pk}:{token.agent.intent_id}"
    policy = sessions.choose_intent(token.agent, intent)
    return f"{KEY_PREFIX}{token.pk}:{policy.pk if policy else 0}"


def _closed(token: AgentToken, actor: User, key: str) -> QuerySet[Session]:
    # The switch to `enforce` may bring a new intent, and with it another key.
    suspended = Q(key__startswith=KEY_PREFIX, reason=session_ends.ENFORCED + sessions.WAS_SUSPENDED)
    closed = token.sessions.filter(Q(key=key) | suspended, actor=actor, expires_at__gt=timezone.now())
    return closed.exclude(reason__in=session_ends.CHANGES_OF_AUTHORITY)


@prepared
def _live(agent: str, actor: int, key: str, token: int) -> QuerySet[Session]:
    """The conditions select the index of `one_live_session_per_key`."""
    same = Session.objects.filter(agent=agent, actor=actor, key=key, token=token, state__in=Session.LIVE)
    unread = ("counts", "totals", "labels", "created_at", "updated_at", "token__created_at")
    return authority.with_halted(same.exclude(key="").select_related("token").defer(*unread))
