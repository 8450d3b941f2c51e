"""One open connection to a server, or one process of it, from its start to its end. It never reconnects."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TextIO

import anyio
from mcp import Client, ClientSession, MCPError, types
from mcp.client import MCPMessage, NotificationFilter
from mcp.shared.dispatcher import ProgressFnT
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from actions.connectors.protocol import Target

from . import over_http, over_stdio
from .exchanges import Exchange, current_exchange, keep_result

MAX_TOOLS = 1000
CLOSE_TIMEOUT = 3  # seconds for an HTTP server to take the end of its session
LISTEN_AGAIN = 5  # seconds


class Unavailable(Exception):
    """The server could not be opened, or did not list its tools."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange


class Link:
    session: ClientSession  # not the SDK's client, which would send a call again when a server asks it to

    def __init__(self, target: Target, headers: Callable[[], dict[str, str]], stderr: TextIO | None) -> None:
        self.target, self.headers, self.stderr = target, headers, stderr
        self.tools: list[Any] = []  # as last listed
        self.tools_may_have_changed = True
        self.ended = ""  # why it can answer no more
        self._scope = anyio.CancelScope()
        self._opened, self._closing = asyncio.Event(), asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def open(self, deadline: float) -> None:
        exchange = Exchange()
        self._scope.deadline = deadline
        self._task = asyncio.create_task(self._run(exchange))
        with anyio.CancelScope(deadline=deadline):
            await self._opened.wait()
        if self.ended or not self._opened.is_set():
            exchange.error = exchange.error or TimeoutError()
            exchange.fault = exchange.fault or self.ended
            raise Unavailable(exchange)

    async def close(self) -> None:
        self._end("Sayso closed it")
        if self._task:
            await asyncio.shield(self._task)

    async def list_tools(self, deadline: float) -> None:
        self.tools_may_have_changed = False  # first, since a change may be announced while it lists
        try:
            self.tools = await self._all_pages(deadline)
        except Unavailable:
            self.tools_may_have_changed = True
            raise

    async def call(
        self,
        tool: str,
        arguments: dict[str, Any],
        deadline: float,
        on_progress: ProgressFnT,
    ) -> Exchange:
        if self.ended:
            return Exchange(unsent=True, fault=self.ended)
        request = self.session.call_tool(tool, arguments, progress_callback=on_progress)
        exchange = await self._exchange(request, deadline)
        self.tools_may_have_changed |= not exchange.answered  # the server may have restarted
        return exchange

    async def _exchange(self, request: Awaitable[object], deadline: float) -> Exchange:
        exchange = Exchange()
        await exchange.make(request, deadline)
        exchange.fault = exchange.fault or self.ended
        return exchange

    async def _all_pages(self, deadline: float) -> list[Any]:
        tools: list[Any] = []
        params = None
        for _ in range(MAX_TOOLS):
            exchange = await self._exchange(self.session.list_tools(params=params), deadline)
            if not exchange.answered:
                raise Unavailable(exchange)
            if not isinstance(exchange.result, dict) or not isinstance(exchange.result.get("tools"), list):
                raise Unavailable(Exchange(fault="its list of tools is not a list"))
            tools += exchange.result["tools"]
            if len(tools) > MAX_TOOLS:
                break
            if not (cursor := exchange.result.get("nextCursor")):
                return tools
            params = types.PaginatedRequestParams(cursor=str(cursor))
        raise Unavailable(Exchange(fault=f"a server may list at most {MAX_TOOLS} tools"))

    async def _run(self, opening: Exchange) -> None:
        """The SDK wants one task to open and to close a connection."""
        current_exchange.set(opening)
        if self.target.command:
            transport = over_stdio.transport(self.target, self.stderr, self._end)
        else:
            transport = over_http.transport(self.target, self.headers, self._doubt_tools)
        middleware: list[Any] = [keep_result, NotificationFilter(self._on_notification)]
        try:
            # anyio's scope, since asyncio's cancelling would cut through the shields around cleaning up.
            with self._scope:
                client = Client(transport, cache=None, validate_tool_results=False, middleware=middleware)
                async with client, anyio.create_task_group() as tasks:
                    self.session = client.session
                    if self._needs_subscription():
                        tasks.start_soon(self._listen, client)
                    self._scope.deadline = float("inf")
                    self._opened.set()
                    await self._closing.wait()
                    self._scope.deadline = anyio.current_time() + CLOSE_TIMEOUT
                    tasks.cancel_scope.cancel()
        except Exception as error:
            opening.error = error
        finally:
            self._end(opening.cause if opening.error else "it did not answer in time")
            self._opened.set()

    def _needs_subscription(self) -> bool:
        """In the revisions without a session id, a server announces changes only to those who ask."""
        tools = self.session.server_capabilities and self.session.server_capabilities.tools
        return self.session.protocol_version in MODERN_PROTOCOL_VERSIONS and bool(
            tools and tools.list_changed
        )

    async def _listen(self, client: Client) -> None:
        while True:
            with suppress(MCPError, RuntimeError, TimeoutError):
                async with client.listen(tools_list_changed=True) as changes:
                    self._doubt_tools()
                    async for _ in changes:
                        self._doubt_tools()
            self._doubt_tools()
            await anyio.sleep(LISTEN_AGAIN)

    def _on_notification(self, message: MCPMessage[Any]) -> MCPMessage[Any]:
        if message.method == "notifications/tools/list_changed":
            self._doubt_tools()
        return message

    def _doubt_tools(self) -> None:
        self.tools_may_have_changed = True

    def _end(self, cause: str) -> None:
        self.ended = self.ended or cause
        self._closing.set()
