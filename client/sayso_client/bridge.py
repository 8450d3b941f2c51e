"""Passes MCP requests on to the gateway's `/mcp`, which has the rules for waiting and repeating.

Each call goes under an id, so it is safe to send again when the gateway restarts or a reply is lost.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import httpx

from . import plain
from .errors import Refused, SaysoError, Unavailable, Unknown, nonsense
from .journey import WITHDRAWAL
from .session import Session
from .wire import NO_TLS

Result = dict[str, Any]
OnProgress = Callable[[dict[str, Any]], Awaitable[None]]

REVISION = "2025-11-25"  # of MCP
CALL_ID, STILL_WAITING = "sayso/callId", "sayso/stillWaiting"
PROGRESS_EVERY = 2  # seconds, so a gateway that is silent for much longer has gone
GRACE = 1  # seconds after `wait`, for the gateway's own answer to arrive
NO_ANSWER = "The Sayso gateway has not answered yet. Call this tool again with the same arguments."


@dataclass
class Attempts:
    """Those to get one answer. `id` also names the action, if the call starts one."""

    token: str = field(repr=False)  # of the session in which they began, which alone knows the outcome
    id: str = field(default_factory=lambda: uuid4().hex)
    arrivals: int = 0  # how many may have reached the gateway
    acknowledged: bool = False
    away_since: float | None = None


class Away(Exception):
    """The gateway is down or busy. The message says how."""


class Bridge:
    def __init__(self, session: Session) -> None:
        self.session, self.patience = session, session._wire.patience
        self.unanswered: dict[str, Attempts] = {}  # by the tool and its arguments
        self.http = httpx.AsyncClient(
            headers={
                "Content-Type": "application/json",
                "Accept": "application/json, text/event-stream",
                "MCP-Protocol-Version": REVISION,
            },
            timeout=session._wire.reply_timeout + PROGRESS_EVERY,
            limits=httpx.Limits(max_connections=None),
            verify=httpx.URL(session.url).scheme == "https" or NO_TLS,
        )

    async def list_tools(self) -> Result:
        await self.session._reopen_if_enforced()
        return await self._ask("tools/list", {}, Attempts(self.session.token))

    async def call(
        self, name: str, arguments: dict[str, Any], wait: float, on_progress: OnProgress
    ) -> Result:
        call = plain.snapshot({"name": name, "arguments": arguments})
        key, deadline = json.dumps(call, sort_keys=True), time.monotonic() + wait
        if key not in self.unanswered:
            await self.session._reopen_if_enforced(deadline)
        attempts = self.unanswered.setdefault(key, Attempts(self.session.token))
        params = {**call, "_meta": {CALL_ID: attempts.id, "progressToken": attempts.id}}
        result: Result = {"content": [{"type": "text", "text": NO_ANSWER}], "isError": True}
        try:
            async with asyncio.timeout(wait + GRACE):
                while True:
                    result = await self._ask("tools/call", params, attempts, deadline, on_progress)
                    if not result.pop("_meta", {}).get(STILL_WAITING):
                        break
                    if time.monotonic() >= deadline:
                        return result
                    await asyncio.sleep(0.05)  # a gateway that is stopping answers early
        except TimeoutError:
            return result
        except SaysoError as error:
            if attempts.arrivals:  # the id is kept, so a repeat finds out what became of the call
                raise Unknown(error.code, error.message) from None
            self._forget(key, attempts)
            raise
        self._forget(key, attempts)
        return result

    async def withdraw(self) -> None:
        """Cancels the actions that this process started, unless they have begun."""
        with suppress(TimeoutError):
            async with asyncio.timeout(WITHDRAWAL):
                await asyncio.gather(
                    *(self._cancel(each) for each in self.unanswered.values() if each.arrivals)
                )

    async def _cancel(self, attempts: Attempts) -> None:
        if not attempts.acknowledged:
            await asyncio.sleep(GRACE)  # the call may still be on its way
        action_id: str | None = attempts.id
        with suppress(SaysoError):
            while action_id:
                with suppress(Refused):
                    await self.session.acancel(action_id)
                action_id = (await self.session.apoll(action_id, 0)).replaced_by

    def _forget(self, key: str, attempts: Attempts) -> None:
        if self.unanswered.get(key) is attempts:
            del self.unanswered[key]

    async def _ask(
        self,
        method: str,
        params: dict[str, Any],
        attempts: Attempts,
        deadline: float = 0,
        on_progress: OnProgress | None = None,
    ) -> Result:
        body, delay = plain.encode({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), 0.05
        while True:
            try:
                return await self._post(body, max(0, deadline - time.monotonic()), attempts, on_progress)
            except Away as away:
                attempts.away_since = attempts.away_since or time.monotonic()
                if time.monotonic() + delay >= attempts.away_since + self.patience:
                    attempts.away_since = None
                    raise Unavailable("unavailable", f"The Sayso gateway {away}") from None
            await asyncio.sleep(delay)
            delay = min(2 * delay, 1)

    async def _post(
        self, body: bytes, wait: float, attempts: Attempts, on_progress: OnProgress | None
    ) -> Result:
        attempts.arrivals += 1
        try:
            url = f"{self.session.url}/mcp?wait={wait + 0.001:.3f}"
            headers = {"Authorization": f"Bearer {attempts.token}"}
            async with self.http.stream("POST", url, content=body, headers=headers) as response:
                if response.status_code != 200:
                    attempts.arrivals -= response.is_client_error
                    await response.aread()
                    raise _refusal(response)
                attempts.acknowledged, attempts.away_since = True, None
                return await _result_in(response, on_progress)
        except httpx.HTTPError as error:
            attempts.arrivals -= isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise Away(f"cannot be reached: {type(error).__name__}.") from None


async def _result_in(response: httpx.Response, on_progress: OnProgress | None) -> Result:
    """The gateway writes each message on one line, as the whole body or as the data of an event."""
    result: Result | None = None
    async for line in response.aiter_lines():  # to the end, so that the connection can be used again
        if not line or line.startswith(("event:", ":")):
            continue
        match _parsed(line.removeprefix("data:")):
            case {"method": "notifications/progress", "params": dict(params)} if on_progress:
                await on_progress(params)
            case {"result": dict(found)}:
                result = found
            case _:
                raise nonsense("it is not an MCP result. Check SAYSO_URL")
    if result is None:
        raise Away("cannot be reached: its reply broke off.")
    return result


def _refusal(response: httpx.Response) -> Exception:
    may_clear = response.is_server_error or response.status_code == 429
    match _parsed(response.text):
        case {"error": {"message": str(detail), "data": {"code": str(code)}}} | {
            "code": str(code),
            "detail": str(detail),
        }:
            code, detail = plain.redacted(code), plain.redacted(detail)
            return Away(f"turned the request away ({code}): {detail}") if may_clear else Refused(code, detail)
    if may_clear:
        return Away(f"cannot be reached: status {response.status_code}.")
    return nonsense(f"status {response.status_code} from /mcp. Check SAYSO_URL, and the gateway's version")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
