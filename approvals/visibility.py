"""People see what they review and what was done in their name. Auditors see everything."""

from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.http import Http404
from django.utils import timezone

from actions import decisions
from actions.models import Action, Audience
from actions.states import State
from intents.models import Session

AUDITOR = "actions.view_action"


def actions_for(person: User) -> QuerySet[Action]:
    actions = Action.objects.select_related("actor", "session__version")
    if person.has_perm(AUDITOR):
        return actions
    asked = Audience.objects.filter(group__in=person.groups.values("name"))
    mine = Q(actor=person) | Q(pk__in=asked.values("action"))
    return actions.filter(mine | Q(state=State.UNKNOWN) if person.has_perm("actions.settle_action") else mine)


def sessions_for(person: User) -> QuerySet[Session]:
    sessions = Session.objects.select_related("actor", "version")
    return sessions if person.has_perm(AUDITOR) else sessions.filter(actor=person)


def find(person: User, card_id: UUID) -> Action | Session:
    found = (
        actions_for(person).filter(uuid=card_id).first() or sessions_for(person).filter(pk=card_id).first()
    )
    if found is None:
        raise Http404
    return found


def waiting_for(person: User) -> list[Action | Session]:
    """The cards that this person may decide, most urgent first."""
    now = timezone.now()
    actions = actions_for(person).filter(state=State.VALIDATED, expires_at__gt=now)
    sessions = sessions_for(person).filter(actor=person, state=Session.State.PENDING, expires_at__gt=now)
    cards: list[Action | Session] = [
        *sessions,
        *(each for each in actions if decisions.may_decide(each, person)),
    ]
    return sorted(cards, key=lambda card: card.expires_at)
