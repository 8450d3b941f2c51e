"""The real MCP client, for tests that are not async."""

from contextlib import ExitStack, asynccontextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.harness.gateway import NO_TLS


class Caller(ExitStack):
    def __init__(self, server, **options):
        super().__init__()
        self.portal = self.enter_context(start_blocking_portal())
        self.client = self.enter_context(self.portal.wrap_async_context_manager(Client(server, **options)))
        self.progress, self.steps = [], []

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def start(self, name, arguments):
        """Gives a future. Cancelling it cancels the request."""

        async def note(progress, total, message):
            self.progress.append(message)
            self.steps.append((progress, total))

        return self.portal.start_task_soon(self.client.call_tool, name, arguments, 60, note)

    def call(self, name, arguments):
        return text_of(self.start(name, arguments).result(90))


@asynccontextmanager
async def over_http(url, token):
    """A `server` for Caller."""
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=90, verify=NO_TLS) as http,
        streamable_http_client(url, http_client=http, max_sse_event_size=None) as streams,
    ):
        yield streams


def text_of(result):
    return "\n".join(part.text for part in result.content)
