"""`sayso-mcp`: a bridge from an MCP client that speaks stdio to the gateway's `/mcp`."""

import asyncio
import math
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

try:
    from mcp import MCPError, stdio_server, types
    from mcp.server import Server, ServerRequestContext
except ModuleNotFoundError as error:
    error.add_note("sayso-mcp needs the client's `mcp` extra: install sayso-client[mcp].")
    raise

from . import options
from .bridge import Bridge
from .errors import SaysoError
from .session import Session
from .words import describe

WAIT = 45  # seconds: the TypeScript SDK gives up after 60


class Tools:
    def __init__(self, session: Session, wait: float) -> None:
        self.bridge, self.wait = Bridge(session), wait
        self.server = Server(
            "sayso", on_list_tools=self.list, on_call_tool=self.call, lifespan=self._connections
        )

    async def list(self, context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        try:
            return types.ListToolsResult.model_validate(await self.bridge.list_tools())
        except SaysoError as error:
            raise MCPError(types.INTERNAL_ERROR, error.message) from None

    async def call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        last = -math.inf

        async def pass_on(news: dict[str, Any]) -> None:
            nonlocal last
            # It must grow, and a gateway that has restarted counts from 0 again.
            last = max(news["progress"], math.nextafter(last, math.inf))
            await context.session.report_progress(last, news.get("total"), news.get("message"))

        try:
            result = await self.bridge.call(params.name, params.arguments or {}, self.wait, pass_on)
        except SaysoError as error:
            return types.CallToolResult(content=[types.TextContent(text=describe(error))], is_error=True)
        return types.CallToolResult.model_validate(result)

    @asynccontextmanager
    async def _connections(self, server: object) -> AsyncIterator[None]:
        async with self.bridge.http:
            yield


async def _speak(server: Server[Any]) -> None:
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


async def _serve(given: Namespace) -> None:
    # Not waiting for the session's approval here, since a client gives a server only seconds to start.
    chosen = {**options.session_options(given), "reopen_when_enforced": given.reopen_when_enforced}
    async with await Session.aconnect(**chosen, wait=False) as session:
        tools, stopped = Tools(session, given.wait), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            with suppress(NotImplementedError):  # Windows
                asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        speaking = asyncio.create_task(_speak(tools.server))
        speaking.add_done_callback(lambda _: stopped.set())
        await stopped.wait()
        await tools.bridge.withdraw()
    if not speaking.done():
        os._exit(0)  # the SDK's thread is stuck in a read of stdin, and Python would wait for it
    speaking.result()


def main() -> None:
    parser = ArgumentParser("sayso-mcp", description="Serve a Sayso session's operations over MCP's stdio.")
    options.add_session_options(parser)
    text = "how long to hold a call before answering that it still waits (default %(default)s)"
    parser.add_argument("--wait", type=options.seconds, default=WAIT, metavar="SECONDS", help=text)
    text = "go on in a new session when an observed agent is switched to enforce"
    parser.add_argument("--reopen-when-enforced", action="store_true", help=text)
    try:
        asyncio.run(_serve(parser.parse_args()))
    except SaysoError as error:
        sys.exit(f"sayso-mcp: {error.message}")


if __name__ == "__main__":
    main()
