"""Opens a session, waits for its approval, and opens the next when the switch to `enforce` ends it."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import errors
from .journey import POLL
from .waiting import pause
from .wire import Wire

log = logging.getLogger("sayso_client")

OnWait = Callable[[str], object]
CLOSED = {"rejected": errors.Rejected, "expired": errors.Expired, "ended": errors.Cancelled}


@dataclass(frozen=True)
class Opener:
    """The one request that takes the agent token."""

    url: str | None
    agent_token: str = field(repr=False)
    patience: float
    body: dict[str, Any]  # always with a key, so that a retry or another thread opens no second session
    waits_for_approval: bool

    async def open(self, deadline: float) -> dict[str, Any]:
        wire = Wire(self.url, self.agent_token, self.patience)
        with wire.http:
            reply = await wire.request("POST", "sessions", self.body, deadline=deadline + 1)
        if not isinstance(reply, dict) or not isinstance(reply.get("token"), str):
            raise errors.nonsense("it is not a session")
        return reply


class Lifecycle:
    """The wire of the current session, and those of the observed sessions that it took over from."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.earlier: list[Wire] = []
        self.reopener: Opener | None = None  # kept while the session is observed, if the host asked for that

    @property
    def first_token(self) -> str:
        return (self.earlier or [self.wire])[0].token

    async def read(self, deadline: float = math.inf, path: str = "session") -> dict[str, Any]:
        if isinstance(reply := await self.wire.request("GET", path, deadline=deadline + 1), dict):
            return reply
        raise errors.nonsense("it is not a session")

    async def wait_for_approval(self, reply: Any, on_wait: OnWait, deadline: float = math.inf) -> None:
        link_shown = False
        while True:
            match reply:
                case {"state": "active"}:
                    return
                case {"state": str(state), "reason": str(reason)} if state in CLOSED:
                    raise CLOSED[state](f"session_{state}", reason or f"The session is {state}.")
                case {"state": "suspended", "reason": str(reason)}:
                    message = f"The session is suspended until a person resumes it. {reason}"
                    raise errors.Denied("session_inactive", message)
                case {"state": "pending", "reviewUrl": str(link)}:
                    if link_shown:
                        await pause(0.2)
                    else:
                        on_wait(link)
                    link_shown = True
                case _:
                    raise errors.nonsense("it is not a session")
            if (left := deadline - time.monotonic()) <= 0:
                raise errors.Expired("timeout", "Nobody approved the session in time.")
            hold = min(POLL, left)
            reply = await self.wire.request("GET", "session/wait", hold=hold, deadline=deadline + 1)

    async def reopen_if_enforced(self, on_wait: OnWait, deadline: float = math.inf) -> None:
        """Before a call is sent, since a call that the old session has denied has used up its id."""
        if not (opener := self.reopener):
            return
        reply = await self.read(deadline, "session?operations=false")
        if reply.get("endedByEnforcing"):  # not by a person or by time, which a new session must not undo
            reply = await opener.open(deadline)
            if reply["token"] != self.wire.token:  # or another thread was first
                log.warning("The agent is no longer observed. Its calls go on in a new session.")
                self.earlier.append(self.wire)
                self.wire = Wire(self.wire.url, reply["token"], opener.patience)
        if reply.get("mode") != "observe":
            if opener.waits_for_approval:
                await self.wait_for_approval(reply, on_wait, deadline)
            self.reopener = None

    async def request_about_action(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """Only an action's own session knows it, and a tool may have been running when that one ended."""
        *later, first = self.wire, *reversed(self.earlier)
        for wire in later:
            try:
                return await wire.request(method, path, body, **options)
            except errors.Refused as refusal:
                if refusal.code != "not_found":
                    raise
        return await first.request(method, path, body, **options)

    def drop_connections(self) -> None:
        for wire in (*self.earlier, self.wire):
            wire.http.close()
