"""The SDK's transport to a child process, with a limit on each message and a child that cannot be orphaned.

Beside each server runs a small shell, the guard, which leads the server's process group. It waits on a pipe
that only this process holds. However this process ends, that pipe closes, and the guard ends the group.
"""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, TextIO

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from actions.connectors.protocol import Target

from . import messages

GUARD = "trap '' HUP INT TERM; read line; kill -s TERM 0; sleep 2; kill -s KILL 0"
EXITED = "its process has exited"
WATCH_EVERY = 0.25  # seconds
PATIENCE = 2  # seconds for a server to exit: after its input is closed, and again after SIGTERM


@asynccontextmanager
async def transport(
    target: Target, stderr: TextIO | None, on_end: Callable[[str], None]
) -> AsyncIterator[Any]:
    """`on_end` is told why, as soon as the server can answer no more."""
    loop = asyncio.get_running_loop()
    to_session, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_session = anyio.create_memory_object_stream[SessionMessage]()
    async with _process(target, stderr) as server:
        lines = asyncio.StreamReader(messages.MAX_BYTES)
        stdout, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), server.stdout)
        stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, server.stdin)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_read, lines, to_session, on_end)
                tasks.start_soon(_write, from_session, stdin)
                tasks.start_soon(_watch, server, on_end)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()
        finally:
            if not stdin.is_closing():
                stdin.abort()
            await _exit_of(server)
            stdout.close()


@asynccontextmanager
async def _process(target: Target, stderr: TextIO | None) -> AsyncIterator[Popen[bytes]]:
    inherited = get_default_environment()  # only HOME, LOGNAME, PATH, SHELL, TERM and USER
    with ExitStack() as stack:
        command = ["/bin/sh", "-c", GUARD]
        guard = stack.enter_context(
            Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env=inherited, process_group=0)
        )
        # The group's id cannot go to anyone else before the guard is reaped, which comes last.
        stack.callback(_signal_group, guard, signal.SIGKILL)
        server = Popen(
            target.command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=stderr or DEVNULL,
            env=inherited | target.env,
            cwd=target.directory or None,
            process_group=guard.pid,
        )
        try:
            yield server
        finally:
            _signal_group(guard, signal.SIGTERM)
            await _exit_of(server)
            server.kill()
            await _exit_of(server)


def _signal_group(guard: Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(guard.pid, number)


async def _exit_of(server: Popen[bytes]) -> None:
    with anyio.move_on_after(PATIENCE, shield=True):
        while server.poll() is None:
            await anyio.sleep(0.02)


async def _watch(server: Popen[bytes], on_end: Callable[[str], None]) -> None:
    """Its output does not end with it, if a child of its own still holds that."""
    while server.poll() is None:
        await anyio.sleep(WATCH_EVERY)
    await anyio.sleep(0.05)  # for its last answer to be read
    on_end(EXITED)


async def _read(
    lines: asyncio.StreamReader,
    to_session: MemoryObjectSendStream[SessionMessage | Exception],
    on_end: Callable[[str], None],
) -> None:
    with to_session, suppress(anyio.BrokenResourceError):
        try:
            async for line in lines:
                if message := messages.parse(line):
                    await to_session.send(SessionMessage(message))
                await anyio.lowlevel.checkpoint()  # a flood of other lines must not hold up the loop
        except ValueError:
            on_end(messages.TOO_LONG)
        else:
            on_end(EXITED)


async def _write(
    from_session: MemoryObjectReceiveStream[SessionMessage], stdin: asyncio.WriteTransport
) -> None:
    with from_session:
        async for each in from_session:
            # A server that sends requests and reads no answers must not fill this process's memory.
            while stdin.get_write_buffer_size() and not stdin.is_closing():
                await anyio.sleep(0.005)
            if not stdin.is_closing():
                stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
