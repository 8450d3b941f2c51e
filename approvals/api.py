"""The reviewer's routes. They take a login and a CSRF token, and never an agent's credential."""

from typing import cast
from uuid import UUID

from django.contrib.auth.models import User
from drf_spectacular.utils import extend_schema
from rest_framework.authentication import SessionAuthentication
from rest_framework.fields import ChoiceField
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from actions import decisions
from actions.api.problems import problems
from actions.api.requests import OPTIONAL, Object, Strict, Text
from actions.models import Action
from intents import sessions
from intents.models import Session
from intents.problems import Problem

from . import inbox, visibility
from .replies import ACTION_CARD, CARD, CARDS, summary

REFUSALS = problems(403, 404, 409, 415)


class AboutCard(Strict):
    digest = Text(max_length=200, help_text="From the card that was shown.")


class Decision(AboutCard):
    decision = ChoiceField(["approve", "reject"])
    comment = Text(max_length=4000, allow_blank=True, help_text="The agent gets it.", **OPTIONAL)


class Amendment(AboutCard):
    arguments = Object(help_text="All of the new action's arguments.")
    comment = Text(max_length=4000, allow_blank=True, help_text="The agent gets it.", **OPTIONAL)


class Settlement(AboutCard):
    state = ChoiceField(["succeeded", "failed"])
    note = Text(max_length=4000, allow_blank=True, help_text="What you checked, and what you found.")


class ForPeople(APIView):
    authentication_classes = [SessionAuthentication]
    permission_classes = [IsAuthenticated]

    @property
    def person(self) -> User:
        return cast(User, self.request.user)

    def find_action(self, card_id: UUID) -> Action:
        card = visibility.find(self.person, card_id)
        if isinstance(card, Session):
            raise Problem(409, "not_an_action", "This is a session's card. Approve it or reject it.")
        return card


class Approvals(ForPeople):
    @extend_schema(operation_id="listApprovals", responses={200: CARDS, **problems(403)})
    def get(self, request: Request) -> Response:
        """The cards that I may decide, most urgent first, and the unknown outcomes that I may settle."""
        entries = inbox.waiting_for(self.person)
        ids = [entry.id for entry in entries]
        actions = visibility.actions_for(self.person).select_related("replaces")
        found: dict[UUID, Action | Session] = {
            **actions.in_bulk(ids, field_name="uuid"),
            **visibility.sessions_for(self.person).in_bulk(ids),
        }
        cards = [(entry, summary(found[entry.id])) for entry in entries if entry.id in found]
        return Response(
            {
                "results": [card for entry, card in cards if not entry.unknown],
                "unknown": [card for entry, card in cards if entry.unknown],
            }
        )


class Decide(ForPeople):
    @extend_schema(operation_id="decide", request=Decision, responses={200: CARD, **REFUSALS})
    def post(self, request: Request, id: UUID) -> Response:
        """Approve or reject a card."""
        body = Decision.check(request.data)
        card = visibility.find(self.person, id)
        approve, comment = body["decision"] == "approve", (body.get("comment") or "").strip()
        if isinstance(card, Session):
            return Response(summary(sessions.decide(card, self.person, approve, body["digest"], comment)))
        act = decisions.approve if approve else decisions.reject
        return Response(summary(act(card, self.person, body["digest"], comment)))


class Amend(ForPeople):
    @extend_schema(operation_id="amend", request=Amendment, responses={201: ACTION_CARD, **REFUSALS})
    def post(self, request: Request, id: UUID) -> Response:
        """Reject an action and put one with other arguments in its place. The reply is the new action."""
        body = Amendment.check(request.data)
        comment = (body.get("comment") or "").strip()
        new = decisions.amend(self.find_action(id), self.person, body["digest"], body["arguments"], comment)
        return Response(summary(new), 201)


class Settle(ForPeople):
    @extend_schema(operation_id="settle", request=Settlement, responses={200: ACTION_CARD, **REFUSALS})
    def post(self, request: Request, id: UUID) -> Response:
        """Say what became of an action whose outcome is unknown."""
        body = Settlement.check(request.data)
        ran, note = body["state"] == "succeeded", body["note"].strip()
        return Response(
            summary(decisions.settle(self.find_action(id), self.person, body["digest"], ran, note))
        )
