"""Serves Django over ASGI with one thread hop a request, and holds long-polls without a thread."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any

from django.conf import settings
from django.core import signals
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpResponse, HttpResponseBadRequest, HttpResponseBase
from django.middleware.common import CommonMiddleware
from django.middleware.security import SecurityMiddleware

from actions import hints
from actions.api.views import Unfinished

Scope = dict[str, Any]
Reply = tuple[HttpResponseBase, bytes]

CROWD = 100  # long-polls
draining = asyncio.Event()  # the server is about to stop, so no long-poll is held any longer


class Handler:
    def __init__(self) -> None:
        # Two sides, so that neither a flood of agents nor a slow page keeps the other out.
        self.agents, self.people = Agents(), People()
        self.held: set[asyncio.Task[Reply]] = set()

    async def __call__(self, scope: Scope, receive: Any, send: Any) -> None:
        body = bytearray()
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if not message.get("more_body"):
                break
        else:
            return
        response, content = await self.respond(scope, bytes(body))
        if isinstance(response, Unfinished) and response.seconds > 0:
            holding = asyncio.create_task(self.hold(scope, response))
            self.held.add(holding)
            holding.add_done_callback(self.held.remove)
            leaving = asyncio.create_task(receive())
            rivals = [holding, leaving, asyncio.create_task(draining.wait())]
            try:
                done, _ = await asyncio.wait(rivals, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for rival in rivals:
                    rival.cancel()
            if leaving in done:
                return
            response, content = await (holding if holding in done else self.look_again(scope))
        headers = [
            *response.items(),
            *(("Set-Cookie", each.OutputString()) for each in response.cookies.values()),
        ]
        encoded = [(name.encode("ascii"), value.encode("latin-1")) for name, value in headers]
        await send({"type": "http.response.start", "status": response.status_code, "headers": encoded})
        await send({"type": "http.response.body", "body": content})

    async def hold(self, scope: Scope, first: Unfinished) -> Reply:
        clock = asyncio.get_running_loop().time
        deadline = clock() + first.seconds
        async with hints.subscription(first.topic) as sleep:
            while True:
                # Without a hint too, in case one was lost. A crowd looks less often, to leave time.
                resync = settings.RESYNC_INTERVAL * min(1 + len(self.held) // CROWD, 4)
                await sleep(min(deadline - clock(), resync))
                response, content = await self.look_again(scope)
                if not isinstance(response, Unfinished) or clock() >= deadline:
                    return response, content

    async def look_again(self, scope: Scope) -> Reply:
        return await self.respond({**scope, "held": True}, b"")

    async def respond(self, scope: Scope, body: bytes) -> Reply:
        side = self.agents if scope["path"].startswith(("/api/v1/action", "/api/v1/session")) else self.people
        return await asyncio.get_running_loop().run_in_executor(side.threads, side.run, scope, body)


class Side(BaseHandler):
    threads: ThreadPoolExecutor

    def run(self, scope: Scope, body: bytes) -> Reply:
        signals.request_started.send(type(self), scope=scope)
        try:
            # Daphne would take a root path from a request header.
            scheme = "https" if settings.BEHIND_TLS else "http"
            request = ASGIRequest({**scope, "root_path": "", "scheme": scheme}, BytesIO(body))
        except (UnicodeDecodeError, ValueError):
            response: HttpResponseBase = HttpResponseBadRequest("The URL or a header cannot be read.")
        else:
            request.META["CONTENT_LENGTH"] = str(len(body))  # or DRF reads a chunked body as empty
            response = self.get_response(request)
        try:
            return response, response.content if isinstance(response, HttpResponse) else b"".join(response)
        finally:
            response.close()


class People(Side):
    def __init__(self) -> None:
        self.threads = ThreadPoolExecutor(settings.PAGE_THREADS, "pages")
        self.load_middleware()


class Agents(Side):
    """Their routes take a bearer token and give JSON, so they skip what pages and cookies need."""

    def __init__(self) -> None:
        self.threads = ThreadPoolExecutor(settings.API_THREADS, "api")
        self._view_middleware = self._template_response_middleware = self._exception_middleware = ()
        chain = convert_exception_to_response(self._get_response)  # type: ignore[attr-defined]
        for middleware in (CommonMiddleware, SecurityMiddleware):
            chain = convert_exception_to_response(middleware(chain))
        self._middleware_chain = chain
