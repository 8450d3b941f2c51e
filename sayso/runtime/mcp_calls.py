"""Holds an MCP call without a thread, and tells its client meanwhile how it is getting on."""

import asyncio
import json
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from django.db import close_old_connections

from actions import hints
from actions.api.mcp.results import UNDER_WAY
from actions.api.mcp.views import CallResponse
from actions.worker.outages import OUTAGES

from .sending import send_headers, send_reply
from .waits import Waits, draining

log = logging.getLogger(__name__)

PROGRESS_EVERY = 2  # seconds
CHECK_EVERY = 0.25  # seconds between looks at an action that a worker is checking
LEAST_STEP = 0.001  # MCP's progress must grow with every notification

_sdk_loaded = False


async def load_sdk() -> None:
    """On a thread of its own, where it holds up neither the loop nor an agent's turn."""
    global _sdk_loaded
    if not _sdk_loaded:
        await asyncio.to_thread(import_module, "actions.api.mcp.protocol")
        _sdk_loaded = True


class HeldCall:
    def __init__(
        self,
        response: CallResponse,
        in_turn: Callable[[Callable[[], None]], asyncio.Future[None]],
        leaving: asyncio.Task[Any],
        send: Any,
    ) -> None:
        """`in_turn` runs a function on one of the agent's threads. `leaving` ends when the client leaves."""
        self.response, self.call = response, response.call
        self.in_turn, self.leaving, self.send = in_turn, leaving, send
        self.looking: asyncio.Future[None] | None = None
        self.streaming = False
        # What to tell the client: the target's progress, or None if what the call waits for has changed.
        self.news: asyncio.Queue[hints.Progress | None] = asyncio.Queue()

    async def answer(self, waits: Waits) -> None:
        if self.call.reply is None:
            with waits.counting(self.response.allowance):
                await self.hold(waits)
        if self.leaving.done():
            if self.call.delivered:
                await self.in_turn(partial(_despite_outages, self.call.undeliver))
            return
        reply = self.call.reply or self.call.still_waiting()
        if self.streaming:
            await self.send_event(reply, more=False)
        else:
            self.response["Content-Length"] = len(reply)
            await send_reply(self.send, self.response, reply)

    async def hold(self, waits: Waits) -> None:
        watching = asyncio.create_task(self.watch(waits))
        tasks: list[asyncio.Task[Any]] = [watching, asyncio.create_task(draining.wait())]
        if self.response.progress_token is not None and self.response.seconds:
            tasks.append(asyncio.create_task(self.report_progress()))
        try:
            await asyncio.wait([*tasks, self.leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        if watching.done():
            watching.result()
        elif self.looking:
            await self.looking  # it may be recording a delivery

    async def watch(self, waits: Waits) -> None:
        """Returns when there is a reply, or the time is up."""
        call, clock = self.call, asyncio.get_running_loop().time
        deadline = clock() + self.response.seconds
        on_progress = None if self.response.progress_token is None else self.news.put_nowait
        while call.reply is None and clock() < deadline:
            # The topic changes when the session is approved, and when the action is amended.
            async with hints.subscription(topic := call.topic, on_progress) as sleep:
                while call.reply is None and clock() < deadline and call.topic == topic:
                    interval = CHECK_EVERY if call.being_checked else waits.resync_interval
                    await sleep(min(deadline - clock(), interval))
                    before = call.status
                    self.looking = self.in_turn(partial(_despite_outages, call.look))
                    await asyncio.shield(self.looking)
                    if call.status != before and call.reply is None:
                        self.news.put_nowait(None)

    async def report_progress(self) -> None:
        """A card's link goes out at once. The last message is repeated, so that the client keeps waiting."""
        every = min(PROGRESS_EVERY, self.response.seconds / 4)
        last, progress = hints.Progress(0, None, UNDER_WAY), -LEAST_STEP
        if self.call.status != UNDER_WAY:
            self.news.put_nowait(None)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(every):
                    last = await self.news.get() or hints.Progress(0, None, self.call.status)
            progress = max(last.progress, progress + LEAST_STEP, math.nextafter(progress, math.inf))
            params = {"progressToken": self.response.progress_token, "progress": progress}
            if last.total is not None and progress <= last.total:
                params["total"] = last.total
            params["message"] = last.message or UNDER_WAY
            notification = {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}
            await self.send_event(json.dumps(notification).encode(), more=True)

    async def send_event(self, message: bytes, more: bool) -> None:
        """The reply becomes a stream only now, since clients take longer replies as plain JSON."""
        if not self.streaming:
            self.streaming = True
            del self.response["Content-Length"]
            self.response["Content-Type"] = "text/event-stream"
            self.response["Cache-Control"] = "no-cache, no-transform"
            self.response["X-Accel-Buffering"] = "no"  # or nginx would hold the events back
            await send_headers(self.send, self.response)
        event = b"event: message\ndata: %b\n\n" % message
        await self.send({"type": "http.response.body", "body": event, "more_body": more})


def _despite_outages(step: Callable[[], None]) -> None:
    """The action is on record, so the call goes on waiting for it."""
    try:
        step()
    except OUTAGES as error:
        log.error("The database is unavailable: %s", error)
    finally:
        close_old_connections()
