"""The agent's side of the public HTTP API, told aloud. It knows nothing of Sayso's insides."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import httpx

Reply = dict[str, Any]
UNDER_WAY = ("proposed", "validated", "approved", "executing")


def say(speaker: str, text: str, link: str = "") -> None:
    """A link has a line to itself, unbroken, so that it can be clicked or copied."""
    text = "".join(c if c.isprintable() else " " for c in text)
    lines = textwrap.wrap(text, 70, break_long_words=False, break_on_hyphens=False)
    print(f"  {speaker:<7}" + "\n         ".join([*lines, link] if link else lines), flush=True)


class Session:
    def __init__(self, http: httpx.Client, token: str) -> None:
        self.http, self.token = http, token

    def request(self, method: str, path: str, body: Reply | None = None) -> Reply:
        reply = self.http.request(method, path, json=body, headers={"Authorization": f"Bearer {self.token}"})
        return dict(reply.raise_for_status().json())

    def begins(self) -> bool:
        session = self.request("GET", "/session")
        if session["state"] == "pending":
            say("YOU", f"Approve or reject the intent {session['intent']}:", session["reviewUrl"])
        while session["state"] == "pending":
            session = self.request("GET", "/session/wait")
        if session["state"] != "active":
            say("sayso", f"The session is {session['state']}, so nothing can run. {session['reason']}")
            return False
        say("sayso", f"{session['agent']} works for {session['actorId']}, bound to {session['intent']}.")
        return True

    def call(self, operation: str, arguments: Reply, **fields: str) -> Reply | None:
        """The result, or None if the action did not succeed."""
        envelope = {"actionId": uuid4().hex, "operation": operation, "arguments": arguments, **fields}
        action = self.follow(self.request("POST", "/actions", envelope))
        while action["replacedBy"]:
            say("sayso", "AMENDED: new arguments make a new action, which needs its own approval.")
            action = self.follow(self.request("GET", f"/actions/{action['replacedBy']}"))
        if action["state"] != "succeeded":
            reason = action["reason"]
            say("sayso", f"{action['state'].upper()} ({reason['code']}): {reason['message']}")
            return None
        why = "APPROVED" if action["verdict"] == "ASK" else "ALLOWED"
        say("sayso", f"{why}: {operation} ran on {action['resource']}.")
        return dict(action["result"])

    def follow(self, action: Reply) -> Reply:
        path = f"/actions/{action['actionId']}/wait"
        while action["state"] == "proposed":  # it has no card until a worker has checked it
            action = self.request("GET", f"{path}?timeout=0.2")
        if action["state"] == "validated":
            say("YOU", f"{action['operation']} waits for you. Approve or reject it:", action["reviewUrl"])
        while action["state"] in UNDER_WAY:
            action = self.request("GET", path)
        return action


@contextmanager
def session(address: str, agent_token: str, **request: str) -> Iterator[Session]:
    with httpx.Client(base_url=f"{address}/api/v1", timeout=60, trust_env=False) as http:
        opened = Session(http, Session(http, agent_token).request("POST", "/sessions", request)["token"])
        yield opened
        opened.request("DELETE", "/session")
