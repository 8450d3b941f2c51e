"""A call of the fault run that goes through `/mcp`, where it has no id and so may not always be repeated."""

import json
import time

import httpx

from tests.faults.checker import FINAL, PLANNED_ID
from tests.harness.gateway import NO_TLS
from tests.harness.waiting import eventually

HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
WAITS = (0, 0.1, 45)  # seconds. After a short one, the agent is told to call again.


class McpCall:
    def __init__(self, lane, patience):
        self.run, self.random, self.entry, self.patience = lane.run, lane.random, lane.entry, patience
        self.headers = HEADERS | lane.session
        params = {"name": self.entry.operation, "arguments": self.entry.arguments}
        self.message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}

    def stored(self):
        """The call's action, once there is one."""
        query = f"SELECT action_id, state FROM actions_action WHERE operation = %s AND {PLANNED_ID} = %s"
        return next(iter(self.run.sql(query, self.entry.operation, self.entry.id)), None)

    def action_id(self):
        return eventually(self.stored, self.patience)["action_id"]

    def make(self):
        """Repeats the call for as long as Sayso promises that this makes no second action."""
        deadline = time.monotonic() + self.patience
        while time.monotonic() < deadline:
            if (result := self.attempt()) and not result.get("isError"):
                assert result["content"][-1]["text"] == f"Wrote {self.entry.id}.", result
                self.entry.states.add("succeeded")
                self.run.tally("result through /mcp")
                return
            # Any other error, or a reply that was lost, may have been the outcome.
            told_to = result and "Call this tool again" in result["content"][0]["text"]
            if not told_to and (action := self.stored()) and action["state"] in {*FINAL, "unknown"}:
                return
            self.run.tally("call repeated through /mcp")
            time.sleep(0.1)
        raise TimeoutError(f"{self.entry.id} got no outcome in {self.patience} s")

    def attempt(self):
        url = f"{self.random.choice(self.run.urls)}/mcp?wait={self.random.choice(WAITS)}"
        try:
            reply = httpx.post(url, headers=self.headers, json=self.message, timeout=60, verify=NO_TLS)
        except httpx.TransportError:
            return self.run.tally("connection lost")
        self.run.tally(str(reply.status_code))
        if reply.status_code >= 500 or reply.status_code == 429:
            return None
        assert reply.status_code == 200, reply.text
        return json.loads(reply.text.rpartition("data:")[2] or "{}").get("result")
