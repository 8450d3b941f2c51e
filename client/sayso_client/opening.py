"""The one request that takes the agent token."""

from dataclasses import dataclass, field
from typing import Any

from .errors import nonsense
from .wire import Wire

# The gateway's reason for ending a session whose agent was switched to `enforce`.
ENFORCED = "The agent is no longer observed: its intent is now in force."


@dataclass(frozen=True)
class Opener:
    url: str | None
    agent_token: str = field(repr=False)
    patience: float
    body: dict[str, Any]  # always with a key, so that a retry or another thread opens no second session

    async def open(self, deadline: float) -> dict[str, Any]:
        wire = Wire(self.url, self.agent_token, self.patience)
        with wire.http:
            reply = await wire.request("POST", "sessions", self.body, deadline=deadline + 1)
        if not isinstance(reply, dict) or not isinstance(reply.get("token"), str):
            raise nonsense("it is not a session")
        return reply


def ended_by_enforcing(reply: dict[str, Any]) -> bool:
    """And not by a person or by time, which opening another session must not undo."""
    return (reply.get("mode"), reply.get("state"), reply.get("reason")) == ("observe", "ended", ENFORCED)
