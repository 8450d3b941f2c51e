"""Makes a record of payments through the real submission and decisions, with no server."""

from uuid import uuid4

from django.contrib.auth.models import User
from django.test import Client

from actions import decisions, submit
from intents import tokens
from intents.models import Agent, Session


class History:
    """One session of the pricer's."""

    def __init__(self):
        ana, self.ben = (User.objects.get(username=name) for name in ("ana", "ben"))
        token = tokens.issue(Agent.objects.get(name="pricer"), ana, "shell:test")[1]
        reply = Client().post(
            "/api/v1/sessions", {}, "application/json", headers={"Authorization": f"Bearer {token}"}
        )
        self.session = Session.objects.get(pk=reply.json()["id"])

    def pay(self, **arguments):
        return submit.submit(
            self.session, {"actionId": uuid4().hex, "operation": "pay", "arguments": arguments}
        )[0]

    def approved(self, times, **arguments):
        for _ in range(times):
            action = self.pay(**arguments)
            decisions.approve(action, self.ben, action.digest)

    def rejected(self, **arguments):
        action = self.pay(**arguments)
        decisions.reject(action, self.ben, action.digest)
