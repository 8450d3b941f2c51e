"""A card as one person sees it now. Making one is cheap; only `html` reads and lays out the arguments."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Count, Q, QuerySet
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.safestring import SafeString

from actions.models import AMENDED, Action, Decision, Grant
from actions.review import grants, obstacles, suspension
from actions.review.obstacles import Obstacle
from actions.states import FINAL, State
from audit.canonical import digest
from database.prepared import prepared
from intents import reviewers
from intents.engine.policy import Review
from intents.engine.reasons import Code
from intents.models import Session

from . import rules, visibility
from .display import previews, values
from .display.commands import commands_of
from .display.facts import looked_up
from .display.request import exact_request
from .display.rows import changed_rows
from .display.text import LIGHT, NEVER_LIGHT, weight

REFUSED = Q(~AMENDED, state__in=(State.DENIED, State.REJECTED))
EARLIER = 5
OUTLINE = ("state", "operation", "resource", "reason_code", "created_at")  # what earlier.html shows


@dataclass(frozen=True)
class Quorum:
    review: Review
    approvers: list[str]  # whose approval counts towards it
    possible: bool


@dataclass
class Details:
    """What `load_details` reads for a card. Its copies for other people share it."""

    loaded: bool = False
    recalled: set[int] = field(default_factory=set)  # the earlier rejections that it may show


@dataclass
class ActionCard:
    action: Action
    person: User
    grant: Grant | None  # given on this card, or covering it
    quorums: list[Quorum]
    refusals: int  # in the whole session, this action aside
    obstacle: Obstacle | None
    asked: set[str]  # who may decide it
    approvers: list[str]
    task: str = ""  # what this person can do: decide, reconsider (having approved), settle, or nothing
    details: Details = field(default_factory=Details)

    def for_person(self, person: User) -> "ActionCard":
        """For someone who may see it."""
        task = _task(self.action, person, person.username in self.asked, self.approvers)
        return replace(self, person=person, task=task)

    @property
    def id(self) -> UUID:
        return self.action.uuid

    @property
    def final(self) -> bool:
        return self.action.state in FINAL

    @property
    def followed(self) -> bool:
        """Whether what it says can still change, so that an open page must keep asking about it."""
        may_report_late = self.action.state == State.FAILED and self.action.reason_code == Code.SETTLED
        return not self.final or may_report_late or bool(self.grant and self.grant.in_force)

    @property
    def grant_fell_through(self) -> bool:
        return not self.grant and any(each.terms_text for each in self.action.decisions.all())

    @property
    def unsatisfiable(self) -> bool:
        return self.action.state == State.VALIDATED and not all(each.possible for each in self.quorums)

    @cached_property
    def version(self) -> str:
        action = self.action
        votes = len(action.decisions.all())
        grant = self.grant and (self.grant.left, self.grant.in_force)
        around = [self.quorums, self.refusals, self.task, grant, self.obstacle]
        return digest(repr([action.updated_at, action.pruned_at, votes, *around]))

    def facts(self) -> dict[str, Any]:
        action = self.action
        return {
            "kind": "action",
            "actionId": action.action_id,
            "state": action.state,
            "digest": action.digest,
        }

    def html(self, whole: bool) -> SafeString:
        """Without `whole`, a card that would slow the inbox down is only a link, with no buttons."""
        action = self.action
        context: dict[str, Any] = {"card": self, "action": action, "session": action.session}
        context["bulky"] = not whole and _too_large_for_inbox(action)
        if not context["bulky"]:
            load_details([self], whole)
            session = action.session
            sent = [action.envelope_text, values.dump(action.resources), session.params_text, session.purpose]
            context["bulky"] = not whole and sum(map(weight, [*sent, action.shown_text])) > LIGHT
            context["bulky_result"] = not whole and weight(action.result_text) > LIGHT
        if not context["bulky"]:
            context |= self._request(whole) | self._background()
            if action.state == State.VALIDATED:
                context["rejections"] = self._rejections()
                context["grantable"] = self.task == "decide" and not grants.obstacle(action, self.person)
                context["proposed"] = grants.ceiling_for(action) and grants.proposed(action)
        return render_to_string("approvals/action_card.html", context)

    def _request(self, whole: bool) -> dict[str, Any]:
        action = self.action
        if action.pruned_at:
            return {}
        arguments = action.envelope["arguments"]
        resources = action.resources or ([action.resource] if action.resource else [])
        effect = action.connector.side_effect(action.definition)
        return {
            "effect": values.sentence(effect, arguments, previews.unfilled(action)),
            **looked_up(action),
            **changed_rows(action),  # whose `effect` is the more exact
            **previews.arguments_and_preview(action),
            **exact_request(action, whole),
            "evidence": previews.evidence(action) if action.state == State.UNKNOWN else "",
            "resources": resources,
            "bulky_resources": weight(values.dump(resources)) > LIGHT,
        }

    def _rejections(self) -> list[tuple[Action, bool]]:
        """Each with whether this person may open it. Of the session's own, they see the outline anyway."""
        action = self.action
        if not (ids := self.details.recalled):
            return []
        visible = set(visibility.actions_for(self.person).filter(pk__in=ids).values_list("pk", flat=True))
        shown = Action.objects.filter(Q(pk__in=visible) | Q(pk__in=ids, session=action.session_id))
        shown = visibility.slim(shown.select_related("session")).prefetch_related("decisions__person")
        return [(each, each.pk in visible) for each in shown.order_by("-finished_at")[:EARLIER]]

    def _background(self) -> dict[str, Any]:
        action = self.action
        # Harmless reads must not be able to push a denial out of sight.
        refused = _last_refused(action.session_id, action.pk) if self.refusals else []
        for each in refused:
            each.amended = False  # spares a query for each
        shown = {*refused, *_just_before(action.session_id, action.pk)}
        asking = rules.asking(action)
        return {
            "earlier": sorted(shown, key=lambda each: each.pk),
            "rules": asking,
            "commands": commands_of(action, [rule for _, rule in asking]),
        }


@dataclass
class SessionCard:
    session: Session
    task: str
    obstacle: Obstacle | None

    @property
    def id(self) -> UUID:
        return self.session.id

    @property
    def final(self) -> bool:
        return self.session.state not in (Session.State.PENDING, Session.State.SUSPENDED)

    @property
    def followed(self) -> bool:
        return self.session.state in Session.LIVE

    @property
    def version(self) -> str:
        return digest(repr([self.session.updated_at, self.task, self.obstacle]))

    def facts(self) -> dict[str, Any]:
        session = self.session
        return {
            "kind": "session",
            "sessionId": str(session.id),
            "state": session.state,
            "digest": session.digest,
        }

    def html(self, whole: bool) -> SafeString:
        intent = self.session.version.compiled
        context = {
            "card": self,
            "session": self.session,
            "intent": intent,
            "verdicts": list(intent.verdicts.items()),
            "hours": intent.session_timeout / 3600,
            "bulky": not whole and weight(self.session.params_text) > LIGHT,
        }
        if self.session.state == Session.State.SUSPENDED:
            refused = self.session.actions.filter(REFUSED).select_related("session")
            refused = visibility.slim(refused.exclude(reason_code=Code.SESSION_INACTIVE))
            context["earlier"] = list(refused.order_by("-pk")[:EARLIER])[::-1]
            return render_to_string("approvals/suspended_card.html", context)
        return render_to_string("approvals/session_card.html", context)


Card = ActionCard | SessionCard


def load(person: User, ids: Sequence[UUID]) -> list[Card]:
    """In the order given, without those that this person may not see."""
    actions = action_cards(person, visibility.actions_for(person).filter(uuid__in=ids)) if ids else []
    return with_sessions(person, ids, actions)


def with_sessions(person: User, ids: Sequence[UUID], actions: list[ActionCard]) -> list[Card]:
    """Adds the cards of the ids that are sessions', and puts all in the order of `ids`."""
    cards: list[Card] = [*actions]
    others = set(ids) - {card.id for card in cards}
    sessions = list(visibility.sessions_for(person).filter(pk__in=others)) if others else []
    held_back = obstacles.find_for_sessions(sessions)
    for session in sessions:
        if session.state == Session.State.SUSPENDED:
            asked = visibility.may_end(session, person)
        else:
            asked = session.actor_id == person.pk and session.state == Session.State.PENDING
        task = "decide" if asked and not session.overdue else ""
        cards.append(SessionCard(session, task, held_back.get(session.pk)))
    by_id = {card.id: card for card in cards}
    return [by_id[each] for each in ids if each in by_id]


def action_cards(person: User, actions: QuerySet[Action]) -> list[ActionCard]:
    """It does not check that the person may see them."""
    actions = visibility.slim(actions.select_related("actor", "session__version__policy"))
    found = list(actions.prefetch_related("decisions__person"))
    refused = Action.objects.filter(REFUSED, session__in={each.session_id for each in found})
    counts = dict(refused.values_list("session").annotate(Count("pk")))
    standing = Grant.objects.filter(Q(origin__in=found) | Q(pk__in=[each.grant_id for each in found]))
    by_id = standing.select_related("session").defer("session__params_text").in_bulk()
    given = {grant.origin_id: grant for grant in by_id.values()}
    held_back = obstacles.find(found)

    @cache
    def eligible(review: Review, actor: User) -> set[str]:
        return set(reviewers.eligible(review, actor).values_list("username", flat=True))

    cards = []
    for action in found:
        votes = [
            each.person.username for each in action.decisions.all() if each.choice == Decision.Choice.APPROVE
        ]
        panels = [(review, eligible(review, action.actor)) for review in action.reviews]
        quorums = [
            Quorum(review, [name for name in votes if name in people], len(people) >= review.quorum)
            for review, people in panels
        ]
        asked = {name for _, people in panels for name in people}
        others = counts.get(action.session_id, 0) - (action.shown_state in (State.DENIED, State.REJECTED))
        grant = by_id.get(action.grant_id) or given.get(action.pk)
        card = ActionCard(action, person, grant, quorums, others, held_back.get(action.pk), asked, votes)
        cards.append(card.for_person(person))
    return cards


def load_details(cards: Sequence[Card], whole: bool) -> None:
    """Reads what `html` needs, for many cards in two statements. `html` calls it for a card that lacks it."""
    wanted = {
        card.action.pk: card
        for card in cards
        if isinstance(card, ActionCard)
        and not card.details.loaded
        and (whole or not _too_large_for_inbox(card.action))
    }
    if not wanted:
        return
    rows = Action.objects.filter(pk__in=wanted).values_list("pk", "session__params_text", *visibility.BULK)
    for pk, params_text, *bulk in rows:
        wanted[pk].action.session.params_text = params_text
        for name, value in zip(visibility.BULK, bulk, strict=True):
            setattr(wanted[pk].action, name, value)
    recalled = suspension.recall(
        [card.action for card in wanted.values() if card.action.state == State.VALIDATED]
    )
    for pk, card in wanted.items():
        card.details.loaded = True
        card.details.recalled = set(recalled.get(pk, ())) - {card.action.replaces_id}


def _too_large_for_inbox(action: Action) -> bool:
    """Whatever so many bytes hold, they weigh too much, so the inbox does not read them."""
    return action.state == State.VALIDATED and (action.size or 0) > NEVER_LIGHT


@prepared
def _just_before(session_id: UUID, pk: int) -> QuerySet[Action]:
    return Action.objects.filter(session=session_id, pk__lt=pk).only(*OUTLINE).order_by("-pk")[:EARLIER]


@prepared
def _last_refused(session_id: UUID, pk: int) -> QuerySet[Action]:
    others = Action.objects.filter(REFUSED, ~Q(pk=pk), session=session_id)
    return others.only(*OUTLINE).order_by("-pk")[:EARLIER]


def _task(action: Action, person: User, asked: bool, votes: list[str]) -> str:
    if action.state == State.UNKNOWN and (asked or person.has_perm(visibility.SETTLER)):
        return "settle"
    if asked and action.state == State.VALIDATED and action.expires_at > timezone.now():
        return "reconsider" if person.username in votes else "decide"
    return ""
