"""Omnigent: a function policy that leaves every tool call to Sayso. It needs nothing from the package."""

import json
import os
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from typing import Any

from .actions import Call
from .errors import Denied, Rejected, SaysoError
from .operations import as_arguments
from .running import Running
from .session import PATIENCE, Session
from .words import describe, review_notes

Verdict = dict[str, str] | None  # None abstains
START_PROBE = "sys_agent_start"  # looks like a tool call, but only asks whether the agent may start


def policy(
    intent: str | None = None,
    params: Mapping[str, Any] | None = None,
    url: str | None = None,
    patience: float = PATIENCE,
    timeout: float | None = None,
    reopen_when_enforced: bool = False,
) -> Callable[[Mapping[str, Any]], Awaitable[Verdict]]:
    """The factory that an agent's config.yaml names. It takes no actor: a model can write such a file."""
    options = json.dumps(
        {
            "intent": intent,
            "params": params,
            "url": url,
            "patience": patience,
            "timeout": timeout,
            "reopen_when_enforced": reopen_when_enforced,
        }
    )

    async def evaluate(event: Mapping[str, Any]) -> Verdict:
        if event["type"] not in ("tool_call", "tool_result") or event["target"] == START_PROBE:
            return None
        conversation = _conversation(event["context"]["conversation_id"], options)
        if event["type"] == "tool_result":
            return await conversation.report(event)
        try:
            await conversation.claim(event["data"]["name"], event["data"]["arguments"])
        except SaysoError as error:
            return {"result": "DENY", "reason": describe(error)}
        return {"result": "ALLOW"}

    return evaluate


class Conversation:
    def __init__(self, name: str | None, options: dict[str, Any]) -> None:
        self.name, self.options = name, options
        self.session: Session | None = None
        self.rejection: Rejected | None = None
        self.running = Running()

    async def claim(self, tool: str, arguments: Any) -> None:
        # The event has no call id, and only some of Omnigent's harnesses take changed arguments.
        permit = await (await self._session()).aclaim(Call(tool, as_arguments(arguments)), amendable=False)
        self.running.add(tool, arguments, permit)

    async def report(self, event: Mapping[str, Any]) -> Verdict:
        call, data = event.get("request_data") or {}, event["data"]
        if self.session and (permit := self.running.take(event["target"], call.get("arguments"))):
            result = data.get("result") if isinstance(data, dict) else data
            await self.session.areport(permit, result)
            if (notes := review_notes(permit.action)) and isinstance(result, str):
                return {"result": "ALLOW", "data": f"{notes}\n{result}"}  # replaces what the model reads
        return None

    async def _session(self) -> Session:
        if self.rejection:  # or the model could ask for a new session with every call
            raise self.rejection
        if not self.name:
            raise Denied("no_conversation", "Omnigent did not say which conversation this call belongs to.")
        if not self.session:
            name = f"Omnigent conversation {self.name}"
            actor = os.environ.get("SAYSO_ACTOR") or None
            try:
                self.session = await Session.aconnect(actor=actor, key=name, purpose=name, **self.options)
            except Rejected as error:
                self.rejection = error
                raise
        return self.session


@lru_cache(maxsize=1024)  # Omnigent calls the factory again for every event
def _conversation(name: str | None, options: str) -> Conversation:
    return Conversation(name, json.loads(options))
