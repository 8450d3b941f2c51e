"""The peer: Omnigent's server and its policy route, which stores no record of its decision."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.harness.processes import ROOT
from tests.harness.services import free_port

from .programs import listening
from .wire import Client, expect

PROGRAM = ROOT / ".runtimes/omnigent/bin/omnigent"
TABLE = """
VERDICTS = {"lookup": "ALLOW", "erase": "DENY"}
def policy():
    async def decide(event):
        return {"result": VERDICTS[event["data"]["name"]]} if event["type"] == "tool_call" else None
    return decide
"""
CONDITION = 'event.data.arguments.amount <= 100 ? {"result": "ALLOW"} : {"result": "DENY"}'
POLICIES = {
    "table": {"path": "table.policy", "arguments": {}},
    "cel": {"path": "omnigent.policies.builtins.cel.cel_policy", "arguments": {"expression": CONDITION}},
}
QUIET = {"OMNIGENT_ANALYTICS": "0", "OMNIGENT_NO_UPDATE_CHECK": "1", "OMNIGENT_DISABLE_CATALOG_LOOKUP": "1"}


@contextmanager
def serving(home: Path) -> Iterator[str]:
    home.mkdir()
    (home / "table.py").write_text(TABLE)
    port = free_port()
    command = [str(PROGRAM), "server", "--host=127.0.0.1", f"--port={port}", "--no-open"]
    command.append(f"--database-uri=sqlite:///{home}/omnigent.db")
    for name, function in POLICIES.items():
        spec = {
            "spec_version": 1,
            "name": name,
            "instructions": "Keep the accounts.",
            "executor": {"type": "omnigent", "config": {"harness": "openai-agents"}},
            "guardrails": {"policies": {name: {"type": "function", "function": function}}},
        }
        (home / "agents" / name).mkdir(parents=True)
        (home / "agents" / name / "config.yaml").write_text(json.dumps(spec))
        command.append(f"--agent={home / 'agents' / name}")
    env = {"HOME": str(home), "PYTHONPATH": str(home), "PATH": "/usr/bin:/bin", **QUIET}
    with listening(command, port, home, env) as url:
        yield url


class Conversation(Client):
    def __init__(self, url: str, policy: str) -> None:
        super().__init__(url)
        agents = {agent["name"]: agent["id"] for agent in self.call("/v1/agents")["data"]}
        session = self.call("/v1/sessions", {"agent_id": agents[policy]}, 201)
        self.path = f"/v1/sessions/{session['id']}/policies/evaluate"
        self.used = time.monotonic()

    def evaluate(self, tool: str, verdict: str, amount: int = 5) -> None:
        if time.monotonic() - self.used > 4:  # its server hangs up on a connection that is idle for 5 s
            self.connection.close()
        self.used = time.monotonic()
        data = {"name": tool, "arguments": {"payee": "acme", "amount": amount}}
        reply = self.call(self.path, {"event": {"type": "PHASE_TOOL_CALL", "data": data}})
        expect(reply["result"], f"POLICY_ACTION_{verdict}")
