"""Drives a running server over HTTP, as agents and reviewers do."""

import ssl
from uuid import uuid4

import httpx
from django.contrib.auth.models import User
from django.test import Client

from intents import tokens
from intents.models import Agent
from sayso.config.apply import apply
from sayso.config.files import read
from tests.harness.waiting import eventually

NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # or every client would load the CA bundle


class Gateway:
    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        self.clients = []

    def apply(self, text, **options):
        file = self.folder / "config.yaml"
        file.write_text(text)
        return apply(read([file]), "shell:test", **options)

    def http(self, token=None, **options):
        if token:
            options["headers"] = {"Authorization": f"Bearer {token}"}
        self.clients.append(httpx.Client(base_url=self.url, timeout=60, verify=NO_TLS, **options))
        return self.clients[-1]

    def token(self, agent="pricer", actor="ana"):
        return tokens.issue(Agent.objects.get(name=agent), User.objects.get(username=actor), "shell:test")[1]

    def session(self, agent="pricer", actor="ana", **body):
        reply = self.http(self.token(agent, actor)).post("/api/v1/sessions", json=body)
        assert reply.status_code == 201, reply.text
        return AgentSession(self.http(reply.json()["token"]), reply.json())

    def cookies(self, name):
        """Those of a browser in which this person has signed in."""
        client = Client()
        client.force_login(User.objects.get(username=name))
        return {"sessionid": client.cookies["sessionid"].value, "csrftoken": "c" * 32}

    def person(self, name):
        cookies = self.cookies(name)
        return Person(self.http(cookies=cookies, headers={"X-CSRFToken": cookies["csrftoken"]}))

    def close(self):
        for client in self.clients:
            client.close()


class AgentSession:
    def __init__(self, http, opened):
        self.http, self.opened = http, opened
        self.id, self.token = opened["id"], opened["token"]

    def post(self, operation, arguments, **fields):
        envelope = {"actionId": uuid4().hex, "operation": operation, "arguments": arguments, **fields}
        return self.http.post("/api/v1/actions", json=envelope)

    def submit(self, operation, arguments, **fields):
        reply = self.post(operation, arguments, **fields)
        assert reply.status_code == 201, reply.text
        return reply.json()

    def get(self, action):
        return self.http.get(f"/api/v1/actions/{action['actionId']}").raise_for_status().json()

    def wait(self, action, timeout=30):
        return self.http.get(f"/api/v1/actions/{action['actionId']}/wait?timeout={timeout}").json()

    def reaches(self, action, state):
        return eventually(lambda: (now := self.get(action))["state"] == state and now)

    def run(self, operation, arguments, **fields):
        return self.wait(self.submit(operation, arguments, **fields))

    def call(self, action, verb, **body):
        """`verb` is cancel, claim or result."""
        return self.http.post(f"/api/v1/actions/{action['actionId']}/{verb}", json=body)


class Person:
    def __init__(self, http):
        self.http = http

    def cards(self):
        return self.http.get("/api/v1/approvals").raise_for_status().json()["results"]

    def decide(self, card, decision, **body):
        """`card` is an action as the API gives it, or one of `cards`."""
        path = f"/api/v1/approvals/{card['reviewUrl'].rpartition('/')[2]}/decision"
        return self.http.post(path, json={"decision": decision, "digest": card["digest"], **body})

    def approve(self, card, **body):
        return self.decide(card, "approve", **body).raise_for_status().json()

    def reject(self, card, **body):
        return self.decide(card, "reject", **body).raise_for_status().json()


def outcome(action):
    return action["state"], action["reason"]["code"]
