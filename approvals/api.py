"""The reviewer's routes. They take a login and a CSRF token, and never an agent's credential."""

from typing import Any, cast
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
from actions.api.replies import action_reply
from actions.api.requests import OPTIONAL, Strict, Text
from actions.models import Action
from intents import sessions
from intents.models import Session

from . import visibility

OBJECT = {"type": "object"}


class Decision(Strict):
    decision = ChoiceField(["approve", "reject"])
    digest = Text(max_length=200, help_text="From the card that was shown.")
    comment = Text(max_length=4000, allow_blank=True, **OPTIONAL)


def summary(card: Action | Session) -> dict[str, Any]:
    if isinstance(card, Action):
        return {"id": card.uuid, "kind": "action", "agent": card.agent, **action_reply(card)}
    return {
        "id": card.id,
        "kind": "session",
        "sessionId": card.id,
        "digest": card.digest,
        "state": card.state,
        "agent": card.agent,
        "actorId": card.actor.username,
        "intent": card.version.name,
        "purpose": card.purpose,
        "params": card.params,
        "expiresAt": card.expires_at,
        "reviewUrl": card.review_url,
    }


class ForPeople(APIView):
    authentication_classes = [SessionAuthentication]
    permission_classes = [IsAuthenticated]

    @property
    def person(self) -> User:
        return cast(User, self.request.user)


class Approvals(ForPeople):
    @extend_schema(operation_id="listApprovals", responses={200: OBJECT, **problems(403)})
    def get(self, request: Request) -> Response:
        """The cards that I may decide."""
        return Response({"results": [summary(card) for card in visibility.waiting_for(self.person)]})


class Decide(ForPeople):
    @extend_schema(
        operation_id="decide", request=Decision, responses={200: OBJECT, **problems(403, 404, 409, 415)}
    )
    def post(self, request: Request, id: UUID) -> Response:
        """Approve or reject a card."""
        body = Decision.check(request.data)
        card = visibility.find(self.person, id)
        approve, comment = body["decision"] == "approve", (body.get("comment") or "").strip()
        if isinstance(card, Session):
            return Response(summary(sessions.decide(card, self.person, approve, body["digest"], comment)))
        act = decisions.approve if approve else decisions.reject
        return Response(summary(act(card, self.person, body["digest"], comment)))
