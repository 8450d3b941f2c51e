import re
from io import StringIO
from uuid import uuid4

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from ruamel.yaml import YAML

from actions import submit
from intents import sessions, tokens
from intents.models import Agent
from tests.admin.conftest import company, root, staff  # noqa: F401


class Calls:
    """One session, whose calls go through the real submission, with no server."""

    def __init__(self, agent="helpdesk", actor="ana", group=None):
        holder = Group.objects.get(name=group) if group else User.objects.get(username=actor)
        token = tokens.issue(Agent.objects.get(name=agent), holder, "shell:test")[0]
        self.session = sessions.open_session(token, actor=actor)[0]

    def __call__(self, operation, arguments=(), times=1):
        for _ in range(times):
            envelope = {"actionId": uuid4().hex, "operation": operation, "arguments": dict(arguments)}
            action = submit.submit(self.session, envelope)[0]
        return action

    def said(self, operation, arguments=()):
        action = self(operation, arguments)
        return action.reason_code if action.verdict == "DENY" else action.verdict


def draft(agent="helpdesk", *options):
    out = StringIO()
    call_command("draft", agent, *options, stdout=out)
    return out.getvalue()


def entries(text):
    return YAML(typ="safe", pure=True).load(text)


def comments(text):
    """As one line, since prose is wrapped."""
    return " ".join(" ".join(re.findall(r"^ *# (.*)", text, re.MULTILINE)).split())


@pytest.fixture
def call(company):  # noqa: F811
    """Ana's session of an observed agent that has no intent."""
    company.apply("agents: [{name: helpdesk, mode: observe, description: Answers customers}]")
    return Calls()
