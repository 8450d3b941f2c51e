"""`/mcp`. Like any route for agents, it checks the host, the token, the rate and the JSON first."""

import json
import secrets
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple, cast

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.views import APIView

from actions.api import authentication, throttle
from audit.canonical import canonical, digest
from intents import sessions
from intents.models import AgentToken, Session
from intents.problems import Problem

from . import access, repeats, tools
from .calls import Call, filled_in

CLIENT_HEADER = "Mcp-Session-Id"
NEED_A_SESSION = ("initialize", "server/discover", "tools/list", "tools/call")
PARSE_ERROR, REFUSED = -32700, -32000  # JSON-RPC's codes


class ServerState(NamedTuple):
    """What the server that will hold a call tells the view, as `scope["server_state"]`."""

    has_left: Callable[[], bool]  # the client
    check_room: Callable[[Hashable], None]  # for one more wait of an allowance


class CallResponse(HttpResponse):
    """The server sends the call's reply as its body, and holds it with no thread until there is one."""

    def __init__(self, call: Call, allowance: Hashable, seconds: float, progress_token: object) -> None:
        super().__init__(content_type="application/json")
        self.call, self.allowance, self.seconds = call, allowance, seconds
        self.progress_token = progress_token


class Endpoint(APIView):
    authentication_classes = [authentication.EitherToken]
    throttle_classes = [throttle.PerToken]
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        own = (settings.PUBLIC_URL.lower(), f"{request.scheme}://{request.get_host()}".lower())
        if request.headers.get("Origin", own[1]).lower() not in own:
            raise Problem(403, "foreign_origin", "A page from another origin may not use /mcp.")
        super().initial(request, *args, **kwargs)

    def check_throttles(self, request: Request) -> None:
        try:
            if isinstance(token := request.auth, AgentToken) and token.group_id:
                token.member = sessions.actor_of(token, access.actor_in(request))  # has their own allowance
        finally:  # a bad request counts too
            super().check_throttles(request)

    def post(self, request: Request) -> HttpResponse:
        from . import protocol  # slow to import

        options = access.options_in(request)
        request.body  # noqa: B018  # keeps the bytes for the SDK, which parsing would use up
        message = cast(dict[str, Any], request.data)  # if it is anything else, the SDK refuses it
        response = protocol.answer(request, message)
        if response.status_code == 202 and message.get("method") == "notifications/cancelled":
            self.cancel(request, message.get("params") or {}, options)
        answer = json.loads(response.content) if response.status_code == 200 else {}
        if "result" not in answer or message["method"] not in NEED_A_SESSION:
            return response
        session = access.session_of(cast(AgentToken | Session, request.auth), options)
        if message["method"] == "initialize":
            # Nothing is kept under this id. It only tells apart the request ids of a session's clients.
            response[CLIENT_HEADER] = secrets.token_hex(16)
        elif message["method"] == "tools/list":
            access.check_not_closed(request.auth, session)
            response.content = filled_in(answer, {"tools": tools.listing(session)})
        elif message["method"] == "tools/call":
            server_state: ServerState = cast(ASGIRequest, request).scope["server_state"]
            server_state.check_room(allowance := throttle.allowance_of(session))
            revision = request.headers.get(protocol.REVISION_HEADER)
            call = Call(answer, partial(protocol.is_tool_result, revision=revision), server_state.has_left)
            call.start(session, message["params"], _name(request, message["id"]))
            return CallResponse(call, allowance, options["wait"], _progress_token(request, message["params"]))
        return response

    def cancel(self, request: Request, params: dict[str, Any], options: dict[str, Any]) -> None:
        """With a session id, a client cancels in a request of its own and leaves the first one open."""
        if name := _name(request, params.get("requestId")):
            repeats.cancel(access.session_of(cast(AgentToken | Session, request.auth), options), name)

    def handle_exception(self, error: Exception) -> Any:
        """MCP clients show the message of a JSON-RPC error, and many drop any other body."""
        response = super().handle_exception(error)
        problem = json.loads(response.content)
        code = PARSE_ERROR if problem["code"] == "invalid_json" else REFUSED
        fault = {"code": code, "message": problem["detail"], "data": {"code": problem["code"]}}
        response.content = json.dumps({"jsonrpc": "2.0", "id": None, "error": fault})
        response["Content-Type"] = "application/json"
        return response


def _name(request: Request, request_id: object) -> str:
    client = request.headers.get(CLIENT_HEADER)
    return digest(canonical([client, request_id])) if client else ""


def _progress_token(request: Request, params: dict[str, Any]) -> object:
    """None if the client wants no notifications, or could not read a stream of them."""
    return (params.get("_meta") or {}).get("progressToken") if request.accepts("text/event-stream") else None
