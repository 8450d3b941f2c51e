"""Calls a tool of an upstream MCP server, once. Each call has a connection, or a process, of its own."""

import json
import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from asgiref.sync import async_to_sync, sync_to_async
from mcp import Client, ClientSession, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from actions.connectors.network import tls
from actions.connectors.protocol import (
    Failed,
    Job,
    Outcome,
    Succeeded,
    Target,
    Tool,
    Uncertain,
    Unreached,
)
from actions.connectors.redaction import redact
from intents.engine.reasons import Code, Reason, quoted

from . import listing

MAX_TOOLS = 1000
MAX_EVENT_BYTES = 16 * 2**20  # above the gateway's limit, so that it sees and marks the cut
# Not proof that nothing ran: a tool can pass on such an error from a call of its own.
REFUSALS = (types.METHOD_NOT_FOUND, types.INVALID_PARAMS)

# The SDK logs whatever it cannot parse, and a server may well print its credential.
for name in ("mcp", "client"):
    logging.getLogger(name).setLevel(logging.CRITICAL)


def call_tool(job: Job) -> Outcome:
    with Path(os.devnull).open("w") as stderr:
        return async_to_sync(_attempt)(job, stderr)


def list_tools(target: Target, stderr: TextIO) -> list[Tool] | Unreached:
    async def ask() -> list[Tool]:
        async with _connected(target, stderr) as session:
            return listing.tools_of(await _tools(session), target.name)

    try:
        return async_to_sync(ask)()
    except Exception as error:
        return _unreached(target, error)


async def _attempt(job: Job, stderr: TextIO) -> Outcome:
    outcome: Outcome | None = None
    sent = False
    try:
        async with _connected(job.target, stderr) as session:
            if outcome := listing.refusal(job.operation, job.target.name, await _tools(session)):
                return outcome
            if job.operation.writes and not await sync_to_async(job.record_receipt)("sent"):
                return Unreached("This attempt lost its lease, so it sent nothing.")
            sent = True
            return (outcome := await _call(job, session))
    except Exception as error:  # the SDK has no common base for what it raises, and groups much of it
        if outcome:  # only closing the connection failed
            return outcome
        if sent:
            return Uncertain(f"{job.target.name} gave no complete answer ({_cause(error)}).")
        return _unreached(job.target, error)


@asynccontextmanager
async def _connected(target: Target, stderr: TextIO) -> AsyncIterator[ClientSession]:
    # anyio's deadline, since asyncio's would cut through the shield under which the SDK kills and reaps.
    with anyio.fail_after(target.timeout):
        async with AsyncExitStack() as stack:
            if target.command:
                # Of Sayso's own variables, the SDK passes on only HOME, LOGNAME, PATH, SHELL, TERM and USER.
                program, *args = target.command
                child = StdioServerParameters(
                    command=program, args=args, env=target.env, cwd=target.directory
                )
                transport = stdio_client(child, stderr)
            else:
                headers = {"Authorization": target.credential} if target.credential else {}
                http = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(None), verify=tls())
                await stack.enter_async_context(http)
                transport = streamable_http_client(
                    target.url, http_client=http, max_sse_event_size=MAX_EVENT_BYTES
                )
            # The bare session, since the SDK's client would send a call again when a server asks it to.
            client = Client(transport, cache=None, validate_tool_results=False)
            yield (await stack.enter_async_context(client)).session


async def _tools(session: ClientSession) -> list[Any]:
    page = await session.list_tools()
    tools = list(page.tools)
    while page.next_cursor and len(tools) <= MAX_TOOLS:
        page = await session.list_tools(params=types.PaginatedRequestParams(cursor=page.next_cursor))
        tools += page.tools
    if len(tools) > MAX_TOOLS:
        raise MCPError(types.INTERNAL_ERROR, f"A server may list at most {MAX_TOOLS} tools")
    return [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]


async def _call(job: Job, session: ClientSession) -> Outcome:
    name = job.target.name
    try:
        reply = await session.call_tool(job.operation.tool, job.arguments)
    except MCPError as error:
        if error.code not in REFUSALS:
            raise
        return Failed(Reason(Code.TARGET_REFUSED, f"{name} refused it: {_cause(error)}."))
    fields = {"content", "structured_content"}
    result = json.loads(reply.model_dump_json(by_alias=True, exclude_none=True, include=fields))
    if reply.is_error:
        return Failed(Reason(Code.TARGET_REFUSED, f"{name} reported an error. The result says why."), result)
    return Succeeded(result)


def _unreached(target: Target, error: Exception) -> Unreached:
    return Unreached(f"{target.name} could not be reached ({_cause(error)}). Try later.")


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return quoted(redact(error.message)) if isinstance(error, MCPError) else type(error).__name__
