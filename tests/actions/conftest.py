import json
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.db import transaction

from actions import decisions
from actions.models import Action
from actions.signals import action_changed
from actions.tasks import queue_if_ready


@pytest.fixture
def under(bare_gateway, shop):
    """Opens a session in which the operations are allowed when a condition holds, and otherwise ask."""
    bare_gateway.apply((Path(__file__).parent / "context.yaml").read_text().replace("$SHOP", shop.url))

    def under(when, *operations):
        verdicts = dict.fromkeys(["payroll", "diary", "search", "pay", "send"], "ALLOW")
        verdicts |= {name: [{"when": when, "verdict": "ALLOW"}, {"verdict": "ASK"}] for name in operations}
        bare_gateway.apply(json.dumps([{"name": "job", "type": "intent", "verdicts": verdicts}]))
        return bare_gateway.session()

    return under


@pytest.fixture
def approve_unqueued(gateway):
    """Approves an action as if the broker had lost its message, and keeps the sweeper off it."""

    def approve(reply):
        action = Action.objects.get(action_id=reply["actionId"])
        with transaction.atomic():
            decisions.approve(action, User.objects.get(username="ben"), action.digest)
            Action.objects.filter(pk=action.pk).update(due_at=None)
        return action.pk

    action_changed.disconnect(queue_if_ready)
    yield approve
    action_changed.connect(queue_if_ready)


@pytest.fixture
def call(gateway, shop):
    """Defines an allowed operation on the shop, and runs it."""

    def call(arguments=None, connection=None, baseRevision=None, **operation):
        defaults = {
            "request": "POST /things",
            "connection": "shop",
            "arguments": {"additionalProperties": True},
        }
        config = {
            "operations": [{"name": "call", **defaults, **operation}],
            "permissions": [{"name": "call", "user": "ana", "operations": ["call"]}],
            "policies": [{"name": "pricing", "type": "intent", "verdicts": {"call": "ALLOW"}}],
            "connections": [{"name": "shop", "type": "http", "url": shop.url, **connection}]
            if connection
            else [],
        }
        gateway.apply(json.dumps(config))
        return gateway.session().run("call", arguments or {}, baseRevision=baseRevision)

    return call
