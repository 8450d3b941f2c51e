"""The reviewer's routes. They take a login and a CSRF token, and never an agent's credential."""

from typing import Any, cast
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.authentication import SessionAuthentication
from rest_framework.fields import ChoiceField, IntegerField
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from actions import decisions
from actions.api.problems import problems
from actions.api.requests import OPTIONAL, Object, Strict, Text
from actions.models import Action, Grant
from actions.models.grant_terms import Terms
from actions.review import grants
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


class GrantVote(AboutCard):
    count = IntegerField(min_value=1, help_text="How many more actions it may cover.")
    seconds = IntegerField(min_value=1, help_text="How long it lasts, from the last vote.")
    arguments = Object(help_text='Those that may differ: each "any", or {"min": …, "max": …}.', **OPTIONAL)
    comment = Text(max_length=4000, allow_blank=True, help_text="The agent gets it.", **OPTIONAL)


class Resumption(AboutCard):
    decision = ChoiceField(["resume", "end"])


class Paging(Serializer[Any]):
    limit = IntegerField(
        required=False, min_value=1, help_text="The most cards, of the three lists together."
    )
    offset = IntegerField(default=0, min_value=0, help_text="How many cards to skip.")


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
    @extend_schema(operation_id="listApprovals", parameters=[Paging], responses={200: CARDS, **problems(403)})
    def get(self, request: Request) -> Response:
        """The cards that I may decide, in the inbox's order; also unknown outcomes and suspended sessions."""
        paging = Paging(data=request.query_params)
        paging.is_valid(raise_exception=True)
        limit, offset = paging.validated_data.get("limit"), paging.validated_data["offset"]
        waiting = inbox.Inboxes().waiting_for(visibility.viewer_for(self.person))
        entries = waiting[offset:][:limit]
        ids = [entry.id for entry in entries]
        actions = visibility.actions_for(self.person).select_related("replaces", "session")
        actions = actions.defer("session__params_text", "session__counts")
        found: dict[UUID, Action | Session] = {
            **actions.in_bulk(ids, field_name="uuid"),
            **visibility.sessions_for(self.person).in_bulk(ids),
        }
        lists: dict[str, list[object]] = {"results": [], "unknown": [], "suspended": []}
        for card in (summary(found[entry.id]) for entry in entries if entry.id in found):
            lists.get(card["state"], lists["results"]).append(card)
        if limit is None:
            return Response(lists)
        following = f"{settings.PUBLIC_URL}{request.path}?limit={limit}&offset={offset + limit}"
        more = offset + limit < len(waiting)
        return Response({**lists, "count": len(waiting), "next": following if more else None})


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


class Granting(ForPeople):
    @extend_schema(operation_id="grant", request=GrantVote, responses={200: ACTION_CARD, **REFUSALS})
    def post(self, request: Request, id: UUID) -> Response:
        """Approve an action, and vote for a standing grant that covers more like it."""
        body = GrantVote.check(request.data)
        terms = Terms(body["count"], body["seconds"], body.get("arguments") or {})
        comment = (body.get("comment") or "").strip()
        action = decisions.approve(self.find_action(id), self.person, body["digest"], comment, terms)
        return Response(summary(action))

    @extend_schema(operation_id="revokeGrant", responses={200: ACTION_CARD, **problems(403, 404, 409)})
    def delete(self, request: Request, id: UUID) -> Response:
        """Revoke the standing grant that was given on this card, or that covered it."""
        action = self.find_action(id)
        visibility.require_may_end(action.session, self.person)
        grants.revoke(action.grant or get_object_or_404(Grant, origin=action), f"user:{self.person}")
        return Response(summary(action))


class Resume(ForPeople):
    @extend_schema(operation_id="resumeSession", request=Resumption, responses={200: CARD, **REFUSALS})
    def post(self, request: Request, id: UUID) -> Response:
        """Resume a suspended session, or end it."""
        body, person = Resumption.check(request.data), self.person
        session = get_object_or_404(visibility.sessions_for(person), pk=id)
        visibility.require_may_end(session, person)
        if body["digest"] != session.digest:
            raise Problem(409, "digest_mismatch", "This is not the session that you were shown. Reload.")
        if body["decision"] == "resume":
            return Response(summary(sessions.resume(session, person)))
        return Response(summary(sessions.end(session, f"user:{person}", f"{person} ended this session.")))
