"""The agent's routes."""

from contextlib import suppress
from typing import cast

from django.http import Http404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from actions import claims, hints, limits, submit, withdrawals
from actions.models import Action, actions_named
from actions.states import State
from intents import sessions, tokens
from intents.models import AgentToken, Session
from intents.problems import Problem, TryAgain

from . import authentication, requests, throttle
from .problems import problems
from .replies import ACTION_SCHEMA, SESSION_SCHEMA, action_reply, session_reply

MAX_WAIT = 300
WAIT_QUERY = requests.WaitQuery()  # shared, because making a serializer copies all of its fields
CLAIM_HEADER = "Sayso-Claim-Id"


class Unfinished(Response):
    """A reply that the server holds back, with no thread, until `topic` has news or the time is up."""

    def __init__(self, data: object, session: Session, subject: Action | Session, seconds: float) -> None:
        super().__init__(data)
        self.allowance = throttle.allowance_of(session)
        self.topic = hints.topic(subject)
        self.seconds = seconds


def _timeout(request: Request) -> float:
    return float(min(MAX_WAIT, WAIT_QUERY.run_validation(request.query_params)["timeout"]))


class Sessions(APIView):
    authentication_classes = [authentication.AgentToken]
    throttle_classes = [throttle.PerToken]

    def check_throttles(self, request: Request) -> None:
        token = cast(AgentToken, request.auth)
        try:
            if token.group_id:  # each member has an allowance of their own
                actor = requests.NewSession.check(request.data).get("actor")
                token.member = sessions.actor_of(token, actor or "")
        finally:  # a bad request counts too
            super().check_throttles(request)

    @extend_schema(
        operation_id="openSession",
        request=requests.NewSession,
        responses={200: SESSION_SCHEMA, 201: SESSION_SCHEMA, **problems(403, 409, 415)},
    )
    def post(self, request: Request) -> Response:
        """Open a session. Hand the model's side only the `token` in the reply."""
        given = {key: value for key, value in requests.NewSession.check(request.data).items() if value}
        token = cast(AgentToken, request.auth)
        session, new = sessions.open_session(token, check_room_for_card=limits.check_room_for_card, **given)
        return Response(
            {**session_reply(session), "token": tokens.session_token(session)}, 201 if new else 200
        )


class InSession(APIView):
    authentication_classes = [authentication.SessionToken]
    throttle_classes = [throttle.PerToken]

    @property
    def session(self) -> Session:
        return cast(Session, self.request.auth)

    def find(self, action_id: str) -> Action:
        for action in actions_named(self.session.agent, self.session.actor_id, action_id):
            if action.session_id == self.session.pk:
                action.session = self.session
                return action
        raise Http404


class ThisSession(InSession):
    @extend_schema(
        operation_id="getSession",
        parameters=[requests.SessionQuery],
        responses={200: SESSION_SCHEMA, **problems()},
    )
    def get(self, request: Request) -> Response:
        """The session's state, and the operations that it can use."""
        query = requests.SessionQuery().run_validation(request.query_params.dict())
        return Response(session_reply(self.session, query["operations"]))

    @extend_schema(operation_id="endSession", responses={200: SESSION_SCHEMA, **problems()})
    def delete(self, request: Request) -> Response:
        """End the session, and cancel what has not started."""
        ended = sessions.end(self.session, f"agent:{self.session.agent}", "The agent ended the session.")
        return Response(session_reply(ended))


class SessionWait(InSession):
    @extend_schema(
        operation_id="waitForSession",
        parameters=[requests.WaitQuery],
        responses={200: SESSION_SCHEMA, **problems()},
    )
    def get(self, request: Request) -> Response:
        """Wait until the session is no longer pending, or the time is up."""
        seconds, reply = _timeout(request), session_reply(self.session)
        pending = reply["state"] == Session.State.PENDING
        return Unfinished(reply, self.session, self.session, seconds) if pending else Response(reply)


class Actions(InSession):
    @extend_schema(
        operation_id="submitAction",
        request=requests.Envelope,
        parameters=[
            OpenApiParameter(
                CLAIM_HEADER,
                location="header",
                description="Also claim it, if the caller may run it at once. The reply then has `claimed`.",
            )
        ],
        responses={200: ACTION_SCHEMA, 201: ACTION_SCHEMA, **problems(409, 415)},
    )
    def post(self, request: Request) -> Response:
        """Submit an action. A denied one is a 201 too: it is on record."""
        requests.Envelope.check(request.data)
        action, new = submit.submit(self.session, sent := dict(request.data))
        claim_id = request.headers.get(CLAIM_HEADER)
        if claim_id and action.state == State.APPROVED and not (action.connection or action.revisioned):
            with suppress(TryAgain):  # the action is on record, so the reply must say so
                action = claims.claim(action, claim_id)
        reply = action_reply(action)
        if action.pruned_at == action.created_at:  # clients check that the reply is about their call
            reply["arguments"], reply["resource"] = sent["arguments"], sent.get("resource")
        if claim_id:
            reply["claimed"] = action.state == State.EXECUTING and claims.holds(action, claim_id)
        return Response(reply, 201 if new else 200)


class OneAction(InSession):
    @extend_schema(operation_id="getAction", responses={200: ACTION_SCHEMA, **problems(404)})
    def get(self, request: Request, actionId: str) -> Response:
        """Read one of this session's actions."""
        return Response(action_reply(self.find(actionId)))


class Wait(InSession):
    @extend_schema(
        operation_id="waitForAction",
        parameters=[requests.WaitQuery],
        responses={200: ACTION_SCHEMA, **problems(404)},
    )
    def get(self, request: Request, actionId: str) -> Response:
        """Wait until the action is final, unknown or claimable, or the time is up."""
        seconds, action = _timeout(request), self.find(actionId)
        if hints.ends_wait(action):
            return Response(action_reply(action))
        return Unfinished(action_reply(action), self.session, action, seconds)


class Cancel(InSession):
    @extend_schema(
        operation_id="cancelAction", request=None, responses={200: ACTION_SCHEMA, **problems(404, 409)}
    )
    def post(self, request: Request, actionId: str) -> Response:
        """Withdraw an action before it executes."""
        return Response(action_reply(withdrawals.cancel(self.find(actionId))))


class Claim(InSession):
    @extend_schema(
        operation_id="claimAction",
        request=requests.Claim,
        responses={200: ACTION_SCHEMA, **problems(404, 409, 415)},
    )
    def post(self, request: Request, actionId: str) -> Response:
        """Take an approved action that the caller runs. Run it only after a 200."""
        body = requests.Claim.check(request.data)
        action = claims.claim(self.find(actionId), body["claimId"], body.get("revision"))
        if action.state == State.EXECUTING and claims.holds(action, body["claimId"]):
            return Response(action_reply(action))
        if action.state in (State.DENIED, State.EXPIRED):
            raise Problem(409, action.reason_code, action.reason_message, action=action_reply(action))
        detail = f"Do not run it: the action is {action.state}, and this claim does not hold it."
        raise Problem(409, "not_claimable", detail, action=action_reply(action))


class Result(InSession):
    throttle_classes = []  # a report that is turned away would make a known outcome unknown

    @extend_schema(
        operation_id="reportResult",
        request=requests.Report,
        responses={200: ACTION_SCHEMA, **problems(404, 409, 415)},
    )
    def post(self, request: Request, actionId: str) -> Response:
        """Report how a claimed action went. The first report of success or failure stands."""
        body = requests.Report.check(request.data)
        state, no_effect = State(body["state"]), bool(body.get("noEffect"))
        action = claims.report(self.find(actionId), body["claimId"], state, body.get("result"), no_effect)
        return Response(action_reply(action))
