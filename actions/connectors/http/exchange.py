"""Sends an operation's request to an HTTP service, once."""

import asyncio
import threading
import weakref
from contextlib import aclosing, suppress
from typing import Any

import httpx

from actions.connectors.network import tls
from actions.connectors.protocol import Failed, Job, Outcome, Refused, Succeeded, Uncertain, Unreached
from actions.connectors.redaction import redact_start
from intents import strict_json
from intents.engine.conditions import ConditionError, reply_condition
from intents.engine.reasons import Code, Denied, Reason

from .request import Destination, build

MAX_READ_BYTES = 3 * 2**20  # above the gateway's limit, so that it sees and marks the cut
# `succeeded_when` needs the whole body. Parsing it and copying it into CEL hold up every other thread.
MAX_JUDGED_BYTES = 8 * 2**20
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.LocalProtocolError)
# These say that the request was not carried out. Servers also answer 408 and 499 when they stop halfway.
NOT_CARRIED_OUT = {307, 308, *range(400, 499)} - {408}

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
    return _outcome(job, response, content, whole=len(content) <= limit)


def _request(job: Job) -> httpx.Request:
    destination = Destination(job.target.url, job.target.headers, job.target.credential)
    return build(job.operation, job.arguments, destination, job.key, job.base_revision)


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


def _body(content: bytes, charset: str, whole: bool) -> Any:
    try:
        text = content.decode(charset, errors="replace")
    except (LookupError, UnicodeError):  # Python knows `undefined` and `base64`, but not as ways to read text
        text = content.decode(errors="replace")
    if whole:
        with suppress(ValueError):
            return strict_json.loads(text.removeprefix("\ufeff"))
    return (text if whole else redact_start(text)).replace("\0", "\ufffd")


def _outcome(job: Job, response: httpx.Response, content: bytes, whole: bool) -> Outcome:
    status, name = response.status_code, job.target.name
    charset, fits = response.encoding or "utf-8", len(content) <= MAX_READ_BYTES
    body = _body(content[:MAX_READ_BYTES], charset, fits)
    result = {"status": status, "body": body, "revision": response.headers.get("ETag")}
    if not fits:
        result["truncated"] = True
    if status == 412:
        message = f"{name} has changed since the base revision. Read it again and submit a new action."
        return Refused(Reason(Code.STALE_REVISION, message), result)
    if status >= 500:
        return Uncertain(f"{name} answered with status {status}.", result)
    try:
        source = job.operation.succeeded_when
        variables: dict[str, Any] = {"status": status}
        if whole:  # half a body could pass a condition that all of it would fail
            variables["body"] = body if fits else _body(content, charset, whole)
        good = reply_condition(source).holds(variables) if source else response.is_success
    except ConditionError:
        if response.is_success:
            what = "that answer" if whole else f"a body of over {MAX_JUDGED_BYTES >> 20} MiB"
            return Uncertain(f"{name} answered {status}, but succeeded_when cannot read {what}.", result)
        good = False
    if good:
        return Succeeded(result)
    if status in (302, 303):  # many forms redirect after they have done the work
        return Uncertain(f"{name} answered with a redirect ({status}), which Sayso does not follow.", result)
    reason = Reason(Code.TARGET_REFUSED, f"{name} refused it ({status}). The result says why.")
    return Refused(reason, result) if status in NOT_CARRIED_OUT else Failed(reason, result)
