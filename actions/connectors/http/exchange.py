"""Sends an operation's request to an HTTP service, once."""

import asyncio
import threading
import weakref
from contextlib import aclosing
from dataclasses import replace

import httpx

from actions.connectors.network import tls
from actions.connectors.protocol import Job, Outcome, Refused, Uncertain, Unreached
from actions.connectors.targets import filled_in
from intents.engine.reasons import Code, Denied, Reason

from .replies import MAX_JUDGED_BYTES, MAX_READ_BYTES, outcome_of
from .request import Destination, build

NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.LocalProtocolError)

_per_thread = threading.local()


def attempt(job: Job) -> Outcome:
    try:
        request = _request(job)
    except Denied as denial:
        return Refused(Reason(Code.TARGET_REFUSED, denial.reason.message))
    except UnicodeError as error:
        return Refused(Reason(Code.TARGET_REFUSED, f"The request could not be made: {type(error).__name__}."))
    if job.operation.writes and not job.record_receipt("sent"):
        return Unreached("This attempt lost its lease, so it sent nothing.")
    limit = MAX_JUDGED_BYTES if "body" in job.operation.succeeded_when else MAX_READ_BYTES
    try:
        response, content = _sender().send(request, job.target.timeout, limit)
    except NEVER_SENT as error:
        return Unreached(f"{job.target.name} could not be reached ({type(error).__name__}). Try later.")
    except (httpx.HTTPError, TimeoutError) as error:
        return Uncertain(f"{job.target.name} gave no complete answer ({type(error).__name__}).")
    return outcome_of(job, response, content, whole=len(content) <= limit)


def _request(job: Job) -> httpx.Request:
    destination = Destination(job.target.url, job.target.headers, job.target.credential)
    headers = {name: filled_in(value) for name, value in job.operation.headers.items()}
    operation = replace(job.operation, headers=headers)
    return build(operation, job.arguments, destination, job.key, job.base_revision)


class _Sender:
    """A thread's event loop and HTTP client, kept because making them costs a third of an exchange.

    The client is asynchronous because only that can be stopped at one deadline for the whole exchange:
    httpx's own timeouts start afresh with every byte that arrives.
    """

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        weakref.finalize(self, self.loop.close).atexit = False  # at exit, its thread may still be sending
        # No connection is reused. If the target closed an idle one just as a write went out, nobody
        # could tell whether that write had arrived.
        self.client = httpx.AsyncClient(verify=tls(), limits=httpx.Limits(max_keepalive_connections=0))

    def send(self, request: httpx.Request, seconds: float, limit: int) -> tuple[httpx.Response, bytes]:
        """Stops reading once the body is over `limit` bytes."""
        # Connecting gives up a little sooner, since that failure proves that nothing was sent.
        request.extensions["timeout"] = httpx.Timeout(None, connect=seconds * 0.9).as_dict()
        try:
            return self.loop.run_until_complete(self._exchange(request, seconds, limit))
        finally:
            self.client.cookies.clear()

    async def _exchange(
        self, request: httpx.Request, seconds: float, limit: int
    ) -> tuple[httpx.Response, bytes]:
        content = bytearray()
        async with (
            asyncio.timeout(seconds),
            aclosing(await self.client.send(request, stream=True)) as response,
        ):
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > limit:
                    break
        return response, bytes(content)


def _sender() -> _Sender:
    if not hasattr(_per_thread, "sender"):
        _per_thread.sender = _Sender()
    sender: _Sender = _per_thread.sender
    return sender
