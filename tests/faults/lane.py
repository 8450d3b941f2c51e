"""One agent of the fault run, with its reviewer. Like any good client, it repeats what got no answer."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from random import Random
from secrets import token_hex

import httpx

from tests.faults import books
from tests.faults.mcp_call import McpCall
from tests.harness.gateway import NO_TLS

PATIENCE = 600
LOST_REPLIES = 0.02
FOLLOW_UPS = 0.15  # the share of actions that get a second host or a long-poll
UNSETTLED = ("proposed", "validated", "approved", "executing")
REPORTS = {
    "ok": {"state": "succeeded"},
    "slow": {"state": "succeeded"},
    "refuse": {"state": "failed", "noEffect": True},
    "fail_after": {"state": "failed"},
    "drop": {"state": "unknown"},
}


class Lane:
    def __init__(self, run, number):
        self.run, self.random = run, Random(f"{run.seed}/{number}")
        self.actor, self.lead = f"actor{number}", f"lead{number}"
        self.http = httpx.Client(timeout=60, verify=NO_TLS)
        self.usual = self.open()

    def send(self, method, path, headers, body=None):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            url = f"{self.random.choice(self.run.urls)}/api/v1/{path}"
            try:
                reply = self.http.request(method, url, headers=headers, json=body)
            except httpx.TransportError:
                self.run.tally("connection lost")
            else:
                self.run.tally(str(reply.status_code))
                if reply.status_code < 500 and reply.status_code != 429:
                    assert reply.status_code in (200, 201, 409), reply.text
                    if self.random.random() >= LOST_REPLIES:
                        return reply
                    self.run.tally("reply dropped")
            time.sleep(0.1)
        raise TimeoutError(f"{method} {path} got no answer in {PATIENCE} s")

    def open(self):
        agent = {"Authorization": f"Bearer {self.run.cluster.token('worker', self.actor)}"}
        reply = self.send("POST", "sessions", agent, {"key": token_hex(8)})
        return {"Authorization": f"Bearer {reply.json()['token']}"}

    def call(self, method, path, body=None, headers=None):
        """Gives the action, or None for a 409. What a reply says of it has been acknowledged."""
        reply = self.send(method, path, headers or self.session, body)
        if reply.status_code == 409:
            return None
        self.entry.states.add(reply.json()["state"])
        return reply.json()

    def play(self, entry):
        # Ending the usual session would cancel, and so hide, an earlier action that is stuck.
        self.entry, self.session = entry, self.open() if entry.fate == "session_ended" else self.usual
        if entry.through_mcp:
            call = McpCall(self, PATIENCE)
            at_once(call.make, lambda: self.meet_fate(self.call("GET", f"actions/{call.action_id()}")))
            return
        envelope = {"actionId": entry.id, "operation": entry.operation, "arguments": entry.arguments}
        if entry.fate == "ignored":
            envelope["expiresAt"] = (datetime.now(UTC) + timedelta(seconds=2)).isoformat()
        action, deadline = self.call("POST", "actions", envelope), time.monotonic() + PATIENCE
        while action["state"] == "proposed" and time.monotonic() < deadline:
            action = self.call("GET", f"actions/{entry.id}/wait?timeout=0.1")
        if entry.operation == books.CHANGE and action["state"] in ("denied", "expired"):  # it has no card
            entry.digest = action["digest"]
        else:
            self.meet_fate(action)

    def meet_fate(self, action):
        self.action, self.path = action, f"actions/{action['actionId']}"
        self.entry.digest = action["digest"]
        getattr(self, self.entry.fate)()

    def decide(self, decision, person=None):
        cookies = self.run.cluster.cookies(person or self.lead)
        headers = {"Cookie": "; ".join(map("=".join, cookies.items())), "X-CSRFToken": cookies["csrftoken"]}
        if decision == "approve":
            self.entry.approval_sent_at = time.monotonic()
        path = f"approvals/{self.action['reviewUrl'].rpartition('/')[2]}/decision"
        if self.call("POST", path, {"decision": decision, "digest": self.entry.digest}, headers):
            self.entry.decisions.add(decision)

    def follow(self):
        """Now and then two hosts race for the claim, or the agent waits for the worker's result."""
        follows_up = self.random.random() < FOLLOW_UPS
        if self.entry.operation == "by_host":
            at_once(*[self.host] * (2 if follows_up else 1))
        elif follows_up:
            self.wait()

    def wait(self):
        return self.call("GET", f"{self.path}/wait?timeout=5")["state"]

    def host(self):
        claim = {"claimId": token_hex(16)}
        if self.call("POST", f"{self.path}/claim", claim):
            answer = self.run.ledger.deliver(self.entry.arguments, claim["claimId"])
            if answer in REPORTS:  # otherwise the host dies before it reports
                self.call("POST", f"{self.path}/result", claim | REPORTS[answer])

    @contextmanager
    def outside(self, user, group):
        ids = "(SELECT id FROM auth_user WHERE username = %s), (SELECT id FROM auth_group WHERE name = %s)"
        self.run.sql(f"DELETE FROM auth_user_groups WHERE (user_id, group_id) = ({ids})", user, group)
        yield
        insert = f"INSERT INTO auth_user_groups (user_id, group_id) VALUES ({ids}) ON CONFLICT DO NOTHING"
        self.run.sql(insert, user, group)

    # The fates of plan.py.

    allowed = forbidden = follow

    def ignored(self):
        pass

    def approved(self):
        self.decide("approve")
        self.follow()

    def rejected(self):
        self.decide("reject")
        self.approved()

    def contested(self):
        at_once(lambda: self.decide("approve"), lambda: self.decide("reject", "rival"))
        self.follow()

    def cancelled(self):
        self.decide("approve")
        at_once(lambda: self.call("POST", f"{self.path}/cancel"), self.follow)

    def session_ended(self):
        self.send("DELETE", "session", self.session)
        self.approved()

    def permission_revoked(self):
        with self.outside(self.actor, "staff"):
            self.decide("approve")
            deadline = time.monotonic() + PATIENCE
            if self.entry.operation == "by_host":
                self.host()
            while self.wait() in UNSETTLED and time.monotonic() < deadline:
                pass

    def approver_revoked(self):
        self.decide("approve")
        with self.outside(self.lead, "leads"):
            self.follow()


def at_once(*steps):
    with ThreadPoolExecutor(len(steps)) as pool:
        list(pool.map(lambda step: step(), steps))
