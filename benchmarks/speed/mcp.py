"""An allowed MCP call to an echo server: direct, through ContextForge, and through one Sayso on SQLite.

One client speaks to all of them, in turns, and checks each echo. A gateway's delay is its median less the
direct one. ContextForge runs twice: with its defaults it connects to the server for each call, and with
USE_STATEFUL_SESSIONS it keeps the connection, as Sayso does. With either, it stores no record of a call.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from tests.harness.process_table import descendants
from tests.harness.services import free_port

from . import contextforge
from .install import Install
from .mcp_client import McpClient
from .programs import listening
from .table import Row
from .wire import delays, expect

ECHO = [sys.executable, "-I", str(Path(__file__).with_name("echo.py"))]
PEERS = {"with its defaults": {}, "with stateful sessions": {"USE_STATEFUL_SESSIONS": "true"}}
SESSIONS = 50


def measure(scale: float) -> Iterator[Row]:
    with Install() as sayso, ExitStack() as stack:
        port = free_port()
        upstream = stack.enter_context(listening([*ECHO, str(port)], port, sayso.folder, {}))
        token = configure(sayso, upstream)
        sayso.serve()
        parties = {"direct": partial(McpClient, upstream, {}, "echo")}
        for name, settings in PEERS.items():
            url, headers = stack.enter_context(
                contextforge.serving(sayso.folder / name, upstream, **settings)
            )
            parties[name] = partial(McpClient, url, headers, contextforge.TOOL)
        for transport in ("http", "stdio"):
            parties[transport] = partial(new_session, sayso, token, transport)
        yield from _delays(parties, scale)
        yield _first_calls(parties, scale)
    for transport in ("http", "stdio"):
        yield _memory(transport, round(SESSIONS * min(scale, 1)) or 1)


def configure(sayso: Install, upstream: str) -> str:
    """Puts the echo server behind Sayso, and gives an agent token that may call it."""
    http = {"name": "http", "type": "mcp", "url": f"{upstream}/mcp"}
    file = sayso.folder / "connections.yaml"
    file.write_text(json.dumps({"connections": [http, {"name": "stdio", "type": "mcp", "command": ECHO}]}))
    sayso.run("sayso", "apply", str(file))
    for transport in ("http", "stdio"):
        sayso.run("sayso", "import-tools", transport)
    sayso.run("sayso", "apply", str(Path(__file__).with_name("echo.yaml")))
    return sayso.run("sayso", "token", "parrot", "--actor", "ana")


def new_session(sayso: Install, token: str, transport: str) -> McpClient:
    return McpClient(sayso.urls[0], sayso.session(token=token).headers, f"{transport}_echo")


def _delays(parties: dict[str, Callable[[], McpClient]], scale: float) -> Iterator[Row]:
    ms = delays({name: new().echo for name, new in parties.items()}, round(20 * scale) or 1, 20)
    added = {name: ms[name] - ms["direct"] for name in ms}
    yield Row("MCP call, direct", f"{ms['direct']:.1f} ms")
    for name in PEERS:
        ratio = added["http"] / added[name]
        result = f"Sayso adds {added['http']:.1f} ms: {ratio:.2f}x ContextForge's {added[name]:.1f} ms"
        yield Row(f"MCP call, beside ContextForge {name}", result, "at most 0.5x", ratio <= 0.5)
    ratio = ms["stdio"] / ms["http"]
    result = f"{ms['stdio']:.1f} ms: {ratio:.2f}x the {ms['http']:.1f} ms to the HTTP server"
    yield Row("MCP call through Sayso to stdio", result, "at most 1.5x", ratio <= 1.5)


def _first_calls(parties: dict[str, Callable[[], McpClient]], scale: float) -> Row:
    taken: dict[str, list[float]] = {name: [] for name in parties}
    for _ in range(round(10 * min(scale, 1)) or 1):
        for name, new in parties.items():
            client = new()
            began = time.perf_counter()
            client.echo()
            taken[name].append(1000 * (time.perf_counter() - began))
    ms = {name: f"{median(times):.0f} ms" for name, times in taken.items()}
    peers = ", ".join(f"{ms[name]} {name}" for name in PEERS)
    result = f"Sayso: {ms['http']} to HTTP, {ms['stdio']} to stdio. ContextForge: {peers}"
    return Row("A session's first MCP call", result, "report")


def _memory(transport: str, sessions: int) -> Row:
    """On a Sayso of its own, which has no other session."""
    port = free_port()
    with Install() as sayso, listening([*ECHO, str(port)], port, sayso.folder, {}) as upstream:
        token = configure(sayso, upstream)
        pid = sayso.serve().webs[0].process.pid
        new_session(sayso, token, transport).echo()
        with_one = megabytes(pid)
        for _ in range(sessions - 1):
            new_session(sayso, token, transport).echo()
        result = f"Sayso: {megabytes(pid):.0f} MB, against {with_one:.0f} MB with one"
        servers = [each.pid for each in descendants(pid) if each.command == ECHO]
        expect(len(servers), sessions if transport == "stdio" else 0)
        if servers:
            guards = [each.pid for each in descendants(pid) if each.pid not in servers]
            result += (
                f". The servers: {megabytes(*servers):.0f} MB. Their guards: {megabytes(*guards):.0f} MB"
            )
    return Row(f"Memory with {sessions} live MCP sessions, {transport}", result, "report")


def megabytes(*pids: int) -> float:
    """The proportional set size, so that a page that several processes share counts once in all."""
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(text.partition("\nPss:")[2].split()[0]) for text in rollups) / 1024
