"""Daphne, with a limit on request bodies that holds before they are taken in, and a gentle stop."""

import asyncio
import gc
import ipaddress
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast
from weakref import WeakSet

from daphne import server  # installs Twisted's asyncio reactor, so it comes before any other Twisted import
from daphne.http_protocol import WebRequest
from django.conf import settings
from django.core.management import CommandError
from twisted.internet.defer import Deferred
from twisted.web.http import HTTPChannel

from sayso.asgi import application

from . import open_files
from .handler import Scope, body_too_large
from .waits import draining

LINGER = 5  # seconds for a refused client to read the answer; closing at once would reset it away
DRAIN = 20  # seconds for the requests in flight to finish
_transports: WeakSet[Any] = WeakSet()  # of every connection, also once it has become a websocket


class LimitedRequest(WebRequest):  # type: ignore[misc]
    received = 0
    refused = False

    def gotLength(self, length: int | None) -> None:
        super().gotLength(0)
        self.check(length or 0)

    def handleContentChunk(self, data: bytes) -> None:
        self.received += len(data)
        self.check(self.received)
        if not self.refused:
            super().handleContentChunk(data)

    def requestReceived(self, *parts: bytes) -> None:
        if self.refused:
            self.channel.loseConnection()
        else:
            super().requestReceived(*parts)

    def finish(self) -> None:
        # Twisted heeds this header only in a request.
        if self.channel and self.responseHeaders.getRawHeaders("Connection") == ["close"]:
            self.channel.persistent = False
        super().finish()

    def check(self, size: int) -> None:
        if size > settings.DATA_UPLOAD_MAX_MEMORY_SIZE and not self.refused:
            self.refused = True
            reply = body_too_large()
            reply["Content-Length"], reply["Connection"] = len(reply.content), "close"
            transport = self.channel.transport
            transport.write(b"HTTP/1.1 413 Content Too Large\r\n" + reply.serialize())
            server.reactor.callLater(LINGER, transport.abortConnection)


class Channel(HTTPChannel):
    """Twisted's protocol for one HTTP connection."""

    def connectionMade(self) -> None:
        super().connectionMade()  # type: ignore[no-untyped-call]
        self.requestFactory = LimitedRequest
        _transports.add(self.transport)


class Server(server.Server):  # type: ignore[misc]
    def __init__(self, host: str, port: int, on_ready: Callable[[str], None]) -> None:
        self.host, self.on_ready = host, on_ready
        self.failure = ""
        self.running: set[asyncio.Task[Any]] = set()  # one for each request or websocket
        interface = host.strip("[]").replace(":", r"\:")
        super().__init__(
            self.run_application,
            endpoints=[f"tcp:port={port}:interface={interface}:backlog=1024"],
            request_buffer_size=2**20,
            server_name="sayso",
            ready_callable=self.use_own_channel,
        )

    def use_own_channel(self) -> None:
        self.http_factory.protocol = Channel

    async def run_application(self, scope: Scope, receive: Any, send: Any) -> None:
        self.running.add(task := cast(asyncio.Task[None], asyncio.current_task()))
        try:
            await application(scope, receive, send)
        finally:
            self.running.remove(task)

    def listen_success(self, port: Any) -> None:
        self.port = port
        host = ipaddress.ip_address(port.getHost().host)
        name = "127.0.0.1" if host.is_unspecified else f"[{host}]" if host.version == 6 else str(host)
        settings.ALLOWED_HOSTS.append(name)
        address = f"http://{name}:{port.getHost().port}"
        settings.PUBLIC_URL = settings.PUBLIC_URL or address
        server.reactor.callWhenRunning(self.on_ready, address)

    def listen_error(self, failure: Any) -> None:
        self.failure = failure.getErrorMessage()
        self.stop()

    def kill_all_applications(self) -> Deferred[None]:
        """Daphne's step before the reactor stops. Its own would cut off every request."""
        return Deferred.fromFuture(server.twisted_loop.create_task(self.drain()))

    async def drain(self) -> None:
        self.port.stopListening()
        draining.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN):
                while _close_idle_connections():
                    await asyncio.sleep(0.02)
                await asyncio.gather(*self.running, return_exceptions=True)


def _close_idle_connections() -> bool:
    """Says whether any connection is still open. What has been written to one is sent first."""
    still_open = [each for each in _transports if each.connected]
    for transport in still_open:
        if not (isinstance(transport.protocol, Channel) and transport.protocol.requests):
            transport.loseConnection()
    return bool(still_open)


def serve(host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Runs until SIGTERM or Ctrl-C. `on_ready` gets the address, on the server's own thread."""
    daphne = Server(host, port, on_ready)
    gc.freeze()  # what was loaded at start-up would lengthen every full collection
    # A thread gives up the interpreter for each row that it reads, and beside a busy thread it waits this
    # long to get it back. At Python's 5 ms, one agent's costly request would make a page take seconds.
    sys.setswitchinterval(0.0002)
    open_files.raise_limit()
    daphne.run()
    if daphne.failure:
        raise CommandError(f"{daphne.failure} Choose another with --host or --port.")
