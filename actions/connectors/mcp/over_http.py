"""The SDK's Streamable HTTP transport, with a limit on each message and a record of what HTTP said."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from actions.connectors.network import tls
from actions.connectors.protocol import Target

from . import messages
from .exchanges import Exchange, current_exchange

# If the server closed an idle connection just as a write went out, nobody could tell whether it arrived.
# Servers wait longer than this before they close one.
LIMITS = httpx2.Limits(keepalive_expiry=0.5)


@asynccontextmanager
async def transport(
    target: Target, headers: Callable[[], dict[str, str]], on_gap: Callable[[], None]
) -> AsyncIterator[Any]:
    """`headers` gives the credentials as they are now, for each request.

    `on_gap` is called when the stream of notifications breaks, so that some may have been missed.
    """
    async with (
        _Client(target, headers, on_gap) as client,
        streamable_http_client(
            target.url,
            http_client=client,
            max_sse_event_size=messages.MAX_BYTES,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


class _Client(httpx2.AsyncClient):
    def __init__(
        self, target: Target, headers: Callable[[], dict[str, str]], on_gap: Callable[[], None]
    ) -> None:
        super().__init__(
            # Connecting gives up a little sooner, since that failure proves that nothing was sent.
            timeout=httpx2.Timeout(None, connect=target.timeout * 0.9),
            limits=LIMITS,
            verify=tls(),
        )
        self.endpoint, self.current_headers, self.on_gap = httpx2.URL(target.url), headers, on_gap

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        exchange = current_exchange.get(Exchange())
        first = request.method == "POST" and exchange.status in (None, 307, 308)
        self._sign(request)
        try:
            response = await super().send(request, **options)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            exchange.unsent |= first
            raise
        if first:
            exchange.status = response.status_code
        listens = request.method == "GET" and response.is_success
        body = _Body(response, exchange, self.on_gap if listens else None)
        headers = [each for each in response.headers.raw if each[0].lower() != b"content-encoding"]
        limited = httpx2.Response(response.status_code, headers=headers, stream=body, request=request)
        if first and response.status_code == 200 and not _has_events(response):
            limited.headers["Content-Type"] = "application/json"  # whatever the server calls it
        limited.next_request = response.next_request
        return limited

    def _sign(self, request: httpx2.Request) -> None:
        """A redirect copies the headers of the request before it, wherever it leads."""
        url, home = request.url, self.endpoint
        upgraded = url.scheme == "https" and url.port is None and home.port is None
        same_place = url.host == home.host and (
            upgraded or (url.scheme, url.port) == (home.scheme, home.port)
        )
        for name, value in self.current_headers().items():
            if same_place:
                request.headers[name] = value
            else:
                request.headers.pop(name, None)


class _Body(httpx2.AsyncByteStream):
    """A response's body, with each message in a form that the SDK can parse."""

    def __init__(self, response: httpx2.Response, exchange: Exchange, on_close: Callable[[], None] | None):
        self.response, self.exchange, self.on_close = response, exchange, on_close

    async def __aiter__(self) -> AsyncIterator[bytes]:
        events = _has_events(self.response)
        held = bytearray()
        async for chunk in self.response.aiter_bytes():
            held += chunk
            if len(held) > messages.MAX_BYTES:
                self.exchange.fault = messages.TOO_LONG
                raise httpx2.ReadError(messages.TOO_LONG)
            if events and (b"\n" in chunk or b"\r" in chunk):
                lines = bytes(held).splitlines(keepends=True)
                held = bytearray(b"" if lines[-1].endswith((b"\n", b"\r")) else lines.pop())
                yield b"".join(map(_event_line, lines))
        if not events:
            yield messages.parsable(bytes(held))
        elif not held or messages.parse(bytes(held).removeprefix(b"data:")):
            yield (
                _event_line(bytes(held)) + b"\n\n"
            )  # some servers leave out the blank line that ends the last

    async def aclose(self) -> None:
        if self.on_close:
            self.on_close()
        await self.response.aclose()


def _has_events(response: httpx2.Response) -> bool:
    return response.headers.get("Content-Type", "").lower().startswith("text/event-stream")


def _event_line(line: bytes) -> bytes:
    if not line.startswith(b"data:"):
        return line
    content = line.rstrip(b"\r\n")
    return b"data:" + messages.parsable(content.removeprefix(b"data:")) + line[len(content) :]
