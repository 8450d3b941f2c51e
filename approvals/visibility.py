"""People see what they review and what was done in their name. Auditors see everything."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib.auth.models import Group, Permission, User
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.http import Http404

from actions.models import AMENDED, Action, Audience
from actions.states import State
from intents import reviewers
from intents.engine.reasons import Code
from intents.models import Session

AUDITOR = "actions.view_action"
SETTLER = "actions.settle_action"
ENDER = "intents.change_session"
PERMISSIONS = (AUDITOR, SETTLER, ENDER)  # those that bear on what an inbox shows
# Each may hold megabytes, so only a card that is being drawn loads them.
BULK = ("envelope_text", "definition_text", "result_text", "resources", "shown_text")
UNSHOWN = ("facts_text",)  # as large, and no card needs it


@dataclass(frozen=True)
class Viewer:
    """A person with their groups and permissions, to pick their cards from those read for many people."""

    person: User
    groups: frozenset[str]
    permissions: frozenset[str]  # of PERMISSIONS

    @property
    def settles_any(self) -> bool:
        return SETTLER in self.permissions

    def sees(self, actor_id: int, audience: set[str], state: str, reason_code: str) -> bool:
        """Whether `actions_for` has such an action."""
        if AUDITOR in self.permissions or actor_id == self.person.pk or not self.groups.isdisjoint(audience):
            return True
        return self.settles_any and (state == State.UNKNOWN or reason_code == Code.SETTLED)


def viewers_for(people: Collection[User]) -> dict[int, Viewer]:
    """By the person's key, in two statements however many they are. `has_perm` takes two for each person."""
    keys = [person.pk for person in people]
    groups: defaultdict[int, set[str]] = defaultdict(set)
    for key, name in Group.objects.filter(user__in=keys).values_list("user", "name"):
        groups[key].add(name)
    names = ("content_type__app_label", "codename")
    relevant = Permission.objects.filter(codename__in=[each.split(".")[1] for each in PERMISSIONS])
    own = relevant.filter(user__in=keys).order_by().values_list("user", *names)
    by_group = relevant.filter(group__user__in=keys).order_by().values_list("group__user", *names)
    held = {(key, f"{app}.{codename}") for key, app, codename in own.union(by_group)}

    def permissions_of(person: User) -> frozenset[str]:
        granted = (name for name in PERMISSIONS if person.is_superuser or (person.pk, name) in held)
        return frozenset(granted if person.is_active else ())

    return {each.pk: Viewer(each, frozenset(groups[each.pk]), permissions_of(each)) for each in people}


def viewer_for(person: User) -> Viewer:
    return viewers_for([person])[person.pk]


def actions_for(person: User) -> QuerySet[Action]:
    actions = Action.objects.select_related("actor", "session__version")
    if person.has_perm(AUDITOR):
        return actions
    asked = Exists(_asked(person).filter(action=OuterRef("pk")))
    return actions.filter(Q(asked, *_unasked(person), _connector=Q.OR))


def ordered_subsets_for(person: User) -> list[QuerySet[Action]]:
    """`actions_for` in overlapping subsets, each newest first by an index on `key`, the action's key.

    As one query, a page for someone who may see little would read past everyone else's history.
    """
    if person.has_perm(AUDITOR):
        return [Action.objects.annotate(key=F("pk")).order_by("-key")]
    groups = reviewers.groups_of(person)
    subsets: list[QuerySet[Any]] = [
        *(Action.objects.filter(audience__group=each).annotate(key=F("audience__action")) for each in groups),
        *(Action.objects.filter(each).annotate(key=F("pk")) for each in _unasked(person)),
    ]
    return [each.order_by("-key") for each in subsets]


def slim(actions: QuerySet[Action]) -> QuerySet[Action]:
    return actions.defer(*BULK, *UNSHOWN, "session__params_text").annotate(amended=AMENDED)  # type: ignore[no-redef]


def sessions_for(person: User) -> QuerySet[Session]:
    sessions = Session.objects.select_related("actor", "version")
    if person.has_perm(AUDITOR):
        return sessions
    return sessions.filter(Q(actor=person) | Exists(_asked(person).filter(session=OuterRef("pk"))))


def may_end(session: Session, person: User) -> bool:
    """Whoever is asked about a session's actions is the first to see it go wrong. They may resume it too."""
    return (
        session.actor_id == person.pk
        or person.has_perm(ENDER)
        or _asked(person).filter(session=session).exists()
    )


def require_may_end(session: Session, person: User) -> None:
    if not may_end(session, person):
        raise PermissionDenied


def find(person: User, card_id: UUID) -> Action | Session:
    # Nearly everyone who acts on a card was asked about it, and their permissions need not be read.
    asked = Exists(_asked(person).filter(action=OuterRef("pk")))
    found = (
        Action.objects.select_related("actor").filter(asked, uuid=card_id).first()
        or actions_for(person).filter(uuid=card_id).first()
        or sessions_for(person).filter(pk=card_id).first()
    )
    if found is None:
        raise Http404
    return found


def _unasked(person: User) -> list[Q]:
    """What they may see even if none of their groups was asked."""
    unknown = [Q(state=State.UNKNOWN), Q(reason_code=Code.SETTLED)] if person.has_perm(SETTLER) else []
    return [Q(actor=person), *unknown]


def _asked(person: User) -> QuerySet[Audience]:
    return Audience.objects.filter(group__in=person.groups.values("name"))
