"""Serves Django over ASGI with one thread hop a request, and holds long-polls without a thread."""

import asyncio
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import BytesIO
from typing import Any

from django.conf import settings
from django.core import signals
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.db import Error, close_old_connections
from django.http import HttpResponse, HttpResponseBadRequest, HttpResponseBase

from actions import hints
from actions.api import authentication, problems
from actions.api.mcp.views import CallResponse, ServerState
from actions.api.views import Unfinished
from actions.worker.turns import Owner
from audit.canonical import digest
from intents import tokens
from intents.problems import TryAgain

from .agent_threads import AgentThreads
from .mcp_calls import HeldCall, load_sdk
from .middleware import MCP_PATHS, is_agent_route
from .sending import send_reply
from .waits import Waits, draining

Scope = dict[str, Any]
Reply = tuple[HttpResponseBase, bytes]

UNKNOWN_OWNER = Owner("", 0, "")  # a token that is not valid, or has not been looked up yet
MAX_KNOWN_TOKENS = 20_000


class Handler:
    def __init__(self) -> None:
        # Two thread pools, so that neither a flood of agents nor a slow page keeps the other out.
        self.agents, self.pages = AgentHandler(), PageHandler()
        self.waits = Waits()

    async def __call__(self, scope: Scope, receive: Any, send: Any) -> None:
        body = bytearray()
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:  # `sayso serve` has refused it sooner
                await send_reply(send, *_closing(body_too_large()))
                return
            if not message.get("more_body"):
                break
        else:
            return
        try:
            if scope["path"] in MCP_PATHS:
                await self.serve_mcp(scope, bytes(body), receive, send)
                return
            response, content = await self.respond(scope, bytes(body))
            if isinstance(response, Unfinished) and response.seconds > 0:
                wait = response.allowance, response.topic, response.seconds
                del response, content  # they may be megabytes
                if not (reply := await self.long_poll(scope, receive, *wait)):
                    return
                response, content = reply
        except TryAgain as refusal:
            response, content = _closing(problems.handle(refusal, None))
        await send_reply(send, response, content)

    async def serve_mcp(self, scope: Scope, body: bytes, receive: Any, send: Any) -> None:
        leaving = asyncio.create_task(receive())
        try:
            owner = await self.agents.owner_of(scope)
            if owner != UNKNOWN_OWNER:
                await load_sdk()
            server_state = ServerState(leaving.done, self.waits.check_room)
            response, content = await self.agents.respond({**scope, "server_state": server_state}, body)
            del body
            if isinstance(response, CallResponse):
                in_turn = partial(self.agents.threads.submit, owner)
                await HeldCall(response, in_turn, leaving, send).answer(self.waits)
            else:
                await send_reply(send, response, content)
        finally:
            leaving.cancel()

    async def long_poll(
        self, scope: Scope, receive: Any, allowance: Hashable, topic: str, seconds: float
    ) -> Reply | None:
        """None: the client has left."""
        self.waits.check_room(allowance)
        holding, leaving = (
            asyncio.create_task(self.hold(scope, topic, seconds)),
            asyncio.create_task(receive()),
        )
        tasks = [holding, leaving, asyncio.create_task(draining.wait())]
        try:
            with self.waits.counting(allowance):
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        if leaving in done:
            return None
        return await (holding if holding in done else self.repeat_request(scope))

    async def hold(self, scope: Scope, topic: str, seconds: float) -> Reply:
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        async with hints.subscription(topic) as sleep:
            while True:
                await sleep(min(deadline - clock(), self.waits.resync_interval))
                reply = await self.repeat_request(scope)
                if not isinstance(reply[0], Unfinished) or clock() >= deadline:
                    return reply
                del reply

    async def repeat_request(self, scope: Scope) -> Reply:
        return await self.respond({**scope, "held": True}, b"")

    async def respond(self, scope: Scope, body: bytes) -> Reply:
        if is_agent_route(scope["path"]):
            return await self.agents.respond(scope, body)
        with self.agents.threads.person_waiting():
            return await self.pages.respond(scope, body)


def body_too_large() -> HttpResponse:
    return problems.problem(413, "body_too_large", "A request body may be at most 2 MiB.")


def _closing(refusal: HttpResponse | None) -> Reply:
    assert refusal  # noqa: S101
    refusal["Content-Length"] = len(refusal.content)
    refusal["Connection"] = "close"  # or it would keep its file descriptor
    return refusal, refusal.content


class ThreadedHandler(BaseHandler):
    """Runs `MIDDLEWARE` and the view in one call. Django's ASGIHandler changes threads for each of them."""

    def __init__(self) -> None:
        self.load_middleware()

    def run(self, scope: Scope, body: bytes) -> Reply:
        signals.request_started.send(type(self), scope=scope)
        try:
            scheme = "https" if settings.BEHIND_TLS else "http"
            request = ASGIRequest({**scope, "scheme": scheme}, BytesIO(body))
        except (UnicodeDecodeError, ValueError):
            response: HttpResponseBase = HttpResponseBadRequest("The URL or a header cannot be read.")
        else:
            request.META["CONTENT_LENGTH"] = str(len(body))  # or DRF reads a chunked body as empty
            response = self.get_response(request)
        try:
            return response, response.content if isinstance(response, HttpResponse) else b"".join(response)
        finally:
            response.close()


class PageHandler(ThreadedHandler):
    def __init__(self) -> None:
        super().__init__()
        self.threads = ThreadPoolExecutor(settings.PAGE_THREADS, "pages")

    async def respond(self, scope: Scope, body: bytes) -> Reply:
        return await asyncio.get_running_loop().run_in_executor(self.threads, self.run, scope, body)


class AgentHandler(ThreadedHandler):
    def __init__(self) -> None:
        super().__init__()
        self.threads = AgentThreads(settings.API_THREADS)
        self.owners: dict[str, Owner] = {}  # by a digest of the token and of the actor named with it

    async def respond(self, scope: Scope, body: bytes) -> Reply:
        owner = await self.owner_of(scope)
        if not scope.get("held"):
            self.threads.check_room(owner)
        return await self.threads.submit(owner, partial(self.run, scope, body), len(body))

    async def owner_of(self, scope: Scope) -> Owner:
        """A token's first request is looked up apart, so that new sessions give an agent no more turns."""
        secret = authentication.secret_in(_header(scope, "Authorization"))
        # Not for a session token, whose holder could crowd out the known owners by making names up.
        named = _header(scope, authentication.ACTOR_HEADER) if secret.startswith(tokens.AGENT) else ""
        actor = authentication.actor_in(named)
        key = digest(f"{secret}\n{actor}")
        owner = self.owners.pop(key, None) or await self.threads.submit(
            UNKNOWN_OWNER, partial(_look_up, secret, actor)
        )
        if owner:
            self.owners[key] = owner
            if len(self.owners) > MAX_KNOWN_TOKENS:
                del self.owners[next(iter(self.owners))]  # the one that has gone longest unused
        return owner or UNKNOWN_OWNER


def _header(scope: Scope, name: str) -> str:
    """Joined as Django joins a repeated header, so that the view finds the same."""
    wanted = name.lower().encode()
    return b",".join(value for key, value in scope["headers"] if key == wanted).decode("latin-1")


def _look_up(secret: str, actor: str) -> Owner | None:
    try:
        return authentication.owner_of(secret, actor)
    except Error:
        return None  # the request itself meets the outage, and reports it
    finally:
        close_old_connections()
