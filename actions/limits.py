"""How much one agent token may have waiting, over all of its sessions for one actor.

Only one session is locked, so on PostgreSQL requests of the same instant may pass a limit by a few.
"""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Count, IntegerField, QuerySet, Sum, Value

from database.prepared import prepared
from intents.engine.policy import Verdict
from intents.models import Session
from intents.problems import Problem, TryAgain

from .models import Action
from .states import State

CARDS_PER_SESSION = 100
# Of a token's cards, and of its queue on a connection. Inboxes and sweepers read those rows again and again.
MAX_MIB = 32

Card = tuple[UUID, int | None]  # its session and its size
CARD, SESSION_CARD = ("session", "size"), ("pk", Value(0, IntegerField()))


def check_room_for_card(session: Session) -> None:
    """For a new action of this session, or for the session itself if it has just been opened."""
    cards = _all_cards(session.agent, session.actor_id, session.token_id, session.pk)
    _check_cards(session, cards)


def check_room_for_work(session: Session) -> None:
    """An unknown outcome and a suspension cannot be refused, so the action that may lead to one is."""
    _check_cards(session, _incident_cards(session.agent, session.actor_id, session.token_id))


def check_room_for_claim(session: Session) -> None:
    """Every claim that is open may end as an unknown outcome."""
    count = len(_incident_cards_and_claims(session.agent, session.actor_id, session.token_id))
    if count >= settings.MAX_CARDS:
        detail = (
            f"An agent token may have at most {settings.MAX_CARDS:,} open claims, unknown outcomes and "
            "suspended sessions together. Do not run it. Claim it again when some are reported or settled."
        )
        raise TryAgain("too_many_cards", detail)


def _check_cards(session: Session, cards: list[Card]) -> None:
    if sum(session_id == session.pk for session_id, _ in cards) >= CARDS_PER_SESSION:
        limit = f"A session may have at most {CARDS_PER_SESSION} cards"
    elif len(cards) >= settings.MAX_CARDS:
        limit = f"An agent token and its sessions may have at most {settings.MAX_CARDS:,} cards"
    elif sum(size or 0 for _, size in cards) >= MAX_MIB * 2**20:
        limit = f"An agent token and its sessions may have at most {MAX_MIB} MiB of cards"
    else:
        return
    raise Problem(429, "too_many_cards", f"{limit} waiting, unknown outcomes included. Wait for a decision.")


def check_room_in_queue(session: Session, connection: str) -> None:
    [(count, size)] = _queued(session.agent, session.actor_id, session.token_id, connection) or [(0, 0)]
    if count >= settings.MAX_QUEUED or size >= MAX_MIB * 2**20:
        detail = (
            f"An agent token and its sessions may have at most {settings.MAX_QUEUED:,} actions, or "
            f"{MAX_MIB} MiB, queued for {connection or 'a look-up'}. Nothing was done. "
            "Send it again when some have run."
        )
        raise TryAgain("too_many_queued", detail)


@prepared
def _queued(agent: str, actor: int, token: int | None, connection: str) -> QuerySet[Action, tuple[int, int]]:
    """Their number and their bytes, or no row if there are none."""
    ready = [State.PROPOSED, State.APPROVED]
    queued = _unfinished(agent, actor, token).filter(connection=connection, state__in=ready)
    sums = queued.values("agent").annotate(count=Count("*"), bytes=Sum("size", default=0))
    return sums.values_list("count", "bytes")


@prepared
def _all_cards(agent: str, actor: int, token: int | None, opening: UUID) -> QuerySet[Action, Card]:
    waiting = [State.PROPOSED, State.VALIDATED]
    asking = _unfinished(agent, actor, token).filter(verdict=Verdict.ASK, state__in=waiting)
    pending = Session.objects.filter(state=Session.State.PENDING, token=token, actor=actor).exclude(
        pk=opening
    )
    return _incidents(agent, actor, token, asking.values_list(*CARD), pending.values_list(*SESSION_CARD))


@prepared
def _incident_cards(agent: str, actor: int, token: int | None) -> QuerySet[Action, Card]:
    return _incidents(agent, actor, token)


@prepared
def _incident_cards_and_claims(agent: str, actor: int, token: int | None) -> QuerySet[Action, Card]:
    claimed = _unfinished(agent, actor, token).filter(state=State.EXECUTING, connection="")
    return _incidents(agent, actor, token, claimed.values_list(*CARD))


def _incidents(
    agent: str, actor: int, token: int | None, *more: QuerySet[Any, Any]
) -> QuerySet[Action, Card]:
    """The cards that no ASK raised: unknown outcomes and suspended sessions. `more` joins the query."""
    unknown = _actions(agent, actor, token).filter(state=State.UNKNOWN)
    suspended = Session.objects.filter(state=Session.State.SUSPENDED, token=token, actor=actor)
    return unknown.values_list(*CARD).union(suspended.values_list(*SESSION_CARD), *more, all=True)


def _unfinished(agent: str, actor: int, token: int | None) -> QuerySet[Action]:
    return _actions(agent, actor, token).filter(due_at__isnull=False)


def _actions(agent: str, actor: int, token: int | None) -> QuerySet[Action]:
    """The token's. The agent and the actor select the indexes `action_unfinished` and `action_unknown`."""
    return Action.objects.filter(agent=agent, actor=actor, session__token=token)
