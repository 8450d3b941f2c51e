"""Serves Django over ASGI with one thread hop a request, and holds long-polls without a thread."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any

from django.conf import settings
from django.core import signals
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.http import HttpResponse, HttpResponseBadRequest, HttpResponseBase

from actions import hints
from actions.api.views import Unfinished

Scope = dict[str, Any]
Reply = tuple[HttpResponseBase, bytes]

draining = asyncio.Event()  # the server is about to stop, so no long-poll is held any longer


class Handler(BaseHandler):
    def __init__(self) -> None:
        self.load_middleware()
        # Two pools, so that neither a flood of agents nor a slow page keeps the other side out.
        self.agents = ThreadPoolExecutor(settings.API_THREADS, "api")
        self.people = ThreadPoolExecutor(settings.PAGE_THREADS, "pages")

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
                await sleep(deadline - clock())
                response, content = await self.look_again(scope)
                if not isinstance(response, Unfinished) or clock() >= deadline:
                    return response, content

    async def look_again(self, scope: Scope) -> Reply:
        return await self.respond({**scope, "held": True}, b"")

    async def respond(self, scope: Scope, body: bytes) -> Reply:
        pool = self.agents if scope["path"].startswith(("/api/v1/action", "/api/v1/session")) else self.people
        return await asyncio.get_running_loop().run_in_executor(pool, self.run, scope, body)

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
