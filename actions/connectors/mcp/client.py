"""Calls a tool of an upstream MCP server, once, over the link that is kept open for the job's session."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, TextIO, TypeVar

from actions.connectors import upstreams
from actions.connectors.protocol import Job, Outcome, Refused, Target, Tool, Unreached
from actions.connectors.redaction import redact, redact_start
from intents.engine.reasons import Code, Reason

from . import listing, replies
from .exchanges import REFUSING_STATUSES, Exchange
from .link import Link, Unavailable

PROBE_TIMEOUT = 2  # seconds for a server to show, after a call has timed out, that it does not hang
PROGRESS_INTERVAL = 0.1  # seconds, on average
PROGRESS_BURST = 20  # reports that may come sooner
MAX_PROGRESS_TEXT = 1000

# The SDK logs whatever it cannot parse, and a server may well print its credential.
for name in ("mcp.client", "mcp.shared", "client"):
    logging.getLogger(name).setLevel(logging.CRITICAL)

Result = TypeVar("Result")
_loop = asyncio.new_event_loop()  # serves every link
threading.Thread(target=_loop.run_forever, name="mcp-upstreams", daemon=True).start()


def call_tool(job: Job) -> Outcome:
    deadline = time.monotonic() + job.target.timeout
    try:
        with upstreams.using(job, lambda: Upstream(job.target)) as upstream:
            upstream.target = job.target  # the same but for its credentials, which may be newer
            return _attempt(job, upstream, deadline)
    except upstreams.NoRoom:
        return Unreached(
            f"No more servers may be open at once, so {job.target.name} was not called. Try later."
        )
    except Unavailable as error:
        return _unavailable(job.target, error.exchange)


def list_tools(target: Target, stderr: TextIO) -> list[Tool] | Unreached:
    upstream = Upstream(target, stderr)
    try:
        link = _start(upstream.ready_link(time.monotonic() + target.timeout, list_again=True)).result()
    except Unavailable as error:
        return Unreached(_unavailable(target, error.exchange).reason.message)
    finally:
        upstream.close().result()
    return listing.tools_of(link.tools, target.name)


def _attempt(job: Job, upstream: "Upstream", deadline: float) -> Outcome:
    approved_by_a_person = bool(job.approvers or job.grant)
    link = upstream.link
    if (
        approved_by_a_person
        or not link
        or link.ended
        or link.tools_may_have_changed
        or upstream.busy.locked()
    ):
        link = _start(upstream.ready_link(deadline, list_again=approved_by_a_person)).result()
    state_lost = upstream.lost_state(link, job) and not job.is_look_up
    if refusal := listing.refusal(job.operation, job.target.name, link.tools):
        return refusal
    if job.operation.writes and not job.record_receipt("sent"):
        return Unreached("This attempt lost its lease, so it sent nothing.")
    exchange = _start(upstream.call(link, job, deadline)).result()
    if state_lost and exchange.answered:
        upstream.untold = False
    return replies.outcome_of(exchange, job.target.name, state_lost, filtered=bool(job.operation.result))


def _unavailable(target: Target, exchange: Exchange) -> Refused | Unreached:
    if exchange.status in REFUSING_STATUSES:
        reason = Reason(Code.TARGET_REFUSED, f"{target.name} refused it ({exchange.cause}).")
        return Refused(reason, unauthorized=exchange.status == 401)
    return Unreached(f"{target.name} could not be reached ({exchange.cause}). Try later.")


class Upstream:
    """One link after another to the same server. A new one opens only before a call, never for one."""

    def __init__(self, target: Target, stderr: TextIO | None = None) -> None:
        self.target, self.stderr = target, stderr
        self.link: Link | None = None
        self.busy = asyncio.Lock()  # while the link is being opened, asked for its tools or closed
        self.untold = False  # the session's state was lost, and no result has said so
        self._used: Link | None = None
        self._using = threading.Lock()
        self._probe: Future[None] | None = None

    async def ready_link(self, deadline: float, list_again: bool) -> Link:
        """An open link, whose list of tools is current."""
        try:
            async with asyncio.timeout_at(deadline):
                await self.busy.acquire()
        except TimeoutError as error:
            raise Unavailable(Exchange(error=error)) from None
        try:
            if self.link and await _still_serves(self.link, deadline, list_again):
                return self.link
            if self.link:
                await self.link.close()
            self.link = Link(self.target, lambda: self.target.request_headers, self.stderr)
            await self.link.open(deadline)
            await self.link.list_tools(deadline)
            return self.link
        finally:
            self.busy.release()

    def lost_state(self, link: Link, job: Job) -> bool:
        """Whether the session's earlier calls went to another link, and the model has not been told."""
        with self._using:
            if self._used is not link:
                self.untold = not self.target.stateless and job.follows_earlier_calls()
                self._used = link
            return self.untold

    async def call(self, link: Link, job: Job, deadline: float) -> Exchange:
        exchange = await link.call(job.operation.tool, job.arguments, deadline, _Progress(job).report)
        if isinstance(exchange.error, TimeoutError) and self.target.command:
            self._probe = _start(self._close_if_hung(link))
        return exchange

    def close(self) -> Future[None]:
        return _start(self._close())

    async def _close(self) -> None:
        async with self.busy:
            if self.link:
                await self.link.close()

    async def _close_if_hung(self, link: Link) -> None:
        async with self.busy:
            try:
                await link.list_tools(time.monotonic() + PROBE_TIMEOUT)
            except Unavailable:
                await link.close()


async def _still_serves(link: Link, deadline: float, list_again: bool) -> bool:
    """False if the link is lost for good. Raises if the server is only out of reach for now."""
    if link.ended:
        return False
    try:
        if list_again or link.tools_may_have_changed:
            await link.list_tools(deadline)
    except Unavailable as error:
        # A server that has forgotten a session should answer 404, and many answer 400.
        if link.ended or error.exchange.status in (400, 404):
            return False
        if link.target.command and isinstance(error.exchange.error, TimeoutError):
            _start(link.close())
        raise
    return True


class _Progress:
    """Passes a call's progress on, without credentials, and no faster than a person could read it."""

    def __init__(self, job: Job) -> None:
        self.job, self.began, self.reports = job, time.monotonic(), 0
        self.context = copy_context()  # it has the job's own secrets, and the link's task may not

    async def report(self, progress: float, total: float | None, message: str | None) -> None:
        allowed = PROGRESS_BURST + (time.monotonic() - self.began) / PROGRESS_INTERVAL
        if self.reports < allowed and math.isfinite(progress + (total or 0)):
            self.reports += 1
            text = "" if self.job.operation.result else message or ""  # no filter can be applied to it
            clean = redact if len(text) <= MAX_PROGRESS_TEXT else redact_start
            text = self.context.run(clean, text[:MAX_PROGRESS_TEXT])
            self.job.report_progress(progress, total, text)


def _start(work: Coroutine[Any, Any, Result]) -> Future[Result]:
    return asyncio.run_coroutine_threadsafe(work, _loop)
