"""What the fault run asks for. The seed fixes every action and the order of the faults, not the timing."""

import json
from dataclasses import dataclass, field
from random import Random

from tests.faults import books

LANES = 12  # agents that work at once, each with its own actor and its own reviewer
OPERATIONS = {"charge": 20, "store": 13, "look": 8, "by_host": 18, "stdio_write": 16, "http_write": 11}
OPERATIONS[books.CHANGE] = 14
MCP_SERVERS = ("stdio", "http")  # each has the tool `write`
THROUGH_MCP = 0.5  # the share of their calls that is submitted at /mcp, where the fate allows it
FATES = {
    "allowed": 30,
    "approved": 44,
    "forbidden": 3,  # policy denies it
    "rejected": 6,
    "contested": 3,  # one reviewer approves while another rejects
    "cancelled": 4,  # just after its approval, in a race with the claim
    "ignored": 2,  # nobody decides, so it has to expire
    "session_ended": 2,  # before the approval
    "permission_revoked": 3,  # before the approval
    "approver_revoked": 3,  # between the approval and the host's claim
}
# What the target, or for `by_host` the agent's host, does with the first delivery.
ANSWERS = {
    "ok": 85,
    "fail_after": 3,
    "slow": 7,
    "refuse": 3,
    "drop": 1,
    "crash_after": 0.5,
    "crash_before": 0.5,
}


@dataclass
class PlannedAction:
    """One planned action, and then everything that Sayso acknowledged about it."""

    id: str
    operation: str
    fate: str
    answer: str
    digest: str = ""
    approval_sent_at: float | None = None
    decisions: set[str] = field(default_factory=set)
    states: set[str] = field(default_factory=set)
    through_mcp: bool = False

    @property
    def arguments(self):
        verdict = {"allowed": "allow", "forbidden": "deny"}.get(self.fate, "ask")
        if self.operation == books.CHANGE:
            return {"sql": books.INSERT, "params": [f"<{self.id} {self.answer}>", verdict]}
        return {"id": self.id, "verdict": verdict, "answer": self.answer}


def entries(seed, count):
    random = Random(seed)

    def pick(weights):
        return random.choices(list(weights), list(weights.values()))[0]

    for number in range(count):
        fate = pick(FATES)
        operation = "by_host" if fate == "approver_revoked" else pick(OPERATIONS)
        # A call at /mcp can set no expiry, and has to outlive its session to be repeated.
        can = operation.startswith(MCP_SERVERS) and fate not in ("ignored", "session_ended")
        # Repeating one that its own agent has withdrawn is meant to make a new action.
        through_mcp = can and random.random() < THROUGH_MCP and fate != "cancelled"
        yield PlannedAction(f"a{number}", operation, fate, pick(ANSWERS), through_mcp=through_mcp)


def configuration(target_url, stdio, http, books_url, timeout):
    words = {name: {"type": "string"} for name in ("id", "verdict", "answer")}
    rules = [
        {"when": "args.verdict == 'allow'", "verdict": "ALLOW"},
        {"when": "args.verdict == 'ask'", "verdict": "ASK"},
    ]
    sql_rules = [
        {"when": "args.params[1] == 'allow' && facts.preview.rows == 1", "verdict": "ALLOW"},
        {"when": "args.params[1] == 'ask'", "verdict": "ASK"},
    ]
    operations = [
        {"name": "charge", "connection": "bank", "request": "POST /charge"},
        {"name": "store", "connection": "depot", "request": "PUT /store", "idempotent": True},
        {"name": "look", "connection": "depot", "request": "GET /look", "effect": "read"},
        {"name": "by_host"},
    ]
    connections = [
        {"name": "bank", "type": "http", "url": target_url},
        {"name": "depot", "type": "http", "url": target_url},
        {"name": "stdio", "type": "mcp", "command": stdio.command, "directory": str(stdio.folder)},
        {"name": "http", "type": "mcp", "url": http.url},
        {"name": "books", "type": "sql", "url": books_url, "credential": "SAYSO_CREDENTIAL_BOOKS"},
    ]
    resources = [f"{each}/*" for each in ("things", *MCP_SERVERS)] + ["books/public/entries/*"]
    shared = {"resource": "things/{id}", "arguments": {"properties": words, "required": list(words)}}
    intent = {"name": "work", "type": "intent", "reviewers": "leads", "ask_timeout": "8h"}
    intent["suspend_after_rejections"] = 0  # each lane keeps one session through all of its rejections
    return json.dumps(
        {
            "users": [
                *({"name": f"actor{lane}", "groups": ["staff"]} for lane in range(LANES)),
                *({"name": f"lead{lane}", "groups": ["leads"]} for lane in range(LANES)),
                {"name": "rival", "groups": ["leads"]},
            ],
            "connections": [each | {"timeout": f"{timeout}s"} for each in connections],
            "operations": [each | shared for each in operations],
            "permissions": [
                {"name": "work", "group": "staff", "operations": list(OPERATIONS), "resources": resources}
            ],
            "policies": [intent | {"verdicts": dict.fromkeys(OPERATIONS, rules) | {books.CHANGE: sql_rules}}],
            "agents": [{"name": "worker", "intent": "work"}],
        }
    )
