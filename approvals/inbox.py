"""What is in a person's inbox. The number of queries does not grow with the number of cards."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, Subquery
from django.utils import timezone

from actions.models import HAS_CARD, Action, Decision
from actions.states import FINAL, State
from intents import reviewers
from intents.engine.policy import Review
from intents.models import Session

from . import visibility
from .history import touching

PAGE = 20
LATELY, LATEST = timedelta(hours=24), 500


@dataclass(frozen=True, order=True)
class Entry:
    """A card that waits for this person. The most urgent sorts first."""

    unknown: bool  # these never expire, so they must not crowd out the cards that do
    expires_at: datetime
    arrived_at: datetime
    id: UUID


class Other(NamedTuple):
    """A card that is shown as a row, with what tells whether the row has changed."""

    id: UUID
    updated_at: datetime
    last_vote: int | None


def waiting_for(person: User, search: str = "") -> list[Entry]:
    now = timezone.now()
    voted = Decision.objects.filter(person=person, action=OuterRef("pk"))
    undecided = Q(~Exists(voted), state=State.VALIDATED, expires_at__gt=now)
    actions = visibility.actions_for(person).filter(undecided | Q(state=State.UNKNOWN))
    pending = Session.objects.filter(actor=person, state=Session.State.PENDING)
    sessions = (pending | visibility.suspended_for(person)).filter(expires_at__gt=now)
    for word in search.split():
        who = Q(agent__icontains=word) | Q(actor__username__icontains=word)
        actions = actions.filter(who | Q(operation__icontains=word) | touching(word))
        sessions = sessions.filter(who | Q(version__name__icontains=word))

    entries = [Entry(False, *row) for row in sessions.values_list("expires_at", "updated_at", "id")]
    groups, settles_any = reviewers.groups_of(person), person.has_perm(visibility.SETTLER)
    rows = actions.values_list("state", "review_specs", "actor__username", "expires_at", "updated_at", "uuid")
    for state, specs, actor, expires_at, updated_at, card_id in rows:
        unknown = state == State.UNKNOWN
        asked = any(Review(*spec).admits(person.username, groups, actor) for spec in specs)
        if asked or (unknown and settles_any):
            entries.append(Entry(unknown, expires_at, updated_at, card_id))
    return sorted(entries)


def others_for(person: User, waiting: list[Entry]) -> tuple[list[Other], list[Other]]:
    """The newest cards that need nothing from this person: those under way, and those lately settled."""
    vote = Subquery(Decision.objects.filter(action=OuterRef("pk")).order_by("-pk").values("pk")[:1])
    cards = visibility.actions_for(person).filter(HAS_CARD).order_by("-updated_at")
    rows = cards.values_list("uuid", "updated_at", vote)
    mine = {entry.id for entry in waiting}
    unfinished = map(Other._make, rows.filter(state__in=set(State) - FINAL)[: len(mine) + PAGE])
    settled = map(Other._make, rows.filter(state__in=FINAL, updated_at__gt=_lately())[:PAGE])
    return [each for each in unfinished if each.id not in mine][:PAGE], list(settled)


def _lately() -> datetime:
    """A day ago, or less on a busy day: someone who may see few cards must not read past all the others."""
    since = timezone.now() - LATELY
    settled = Action.objects.filter(HAS_CARD, state__in=FINAL, updated_at__gt=since).order_by("-updated_at")
    return max([since, *settled.values_list("updated_at", flat=True)[LATEST : LATEST + 1]])
