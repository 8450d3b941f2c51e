"""One token for a group, and the host's choice of the member that a session acts for."""

import json
import runpy
import subprocess
import sys

import pytest
from django.contrib.auth.models import Group
from mcp import StdioServerParameters

from actions.models import Action
from intents import tokens
from intents.models import Agent
from intents.models import Session as Stored
from sayso_client import Refused, Session
from sayso_client.omnigent import policy
from tests.harness.commands import client_environment
from tests.harness.processes import ROOT
from tests.mcp.caller import Caller

pytestmark = pytest.mark.any_stack

REFUND = {"customer": "c-17", "amount": 5}


@pytest.fixture
def env(bare_gateway, monkeypatch):
    bare_gateway.apply((ROOT / "examples/agents/gateway.yaml").read_text())
    token = tokens.issue(Agent.objects.get(), Group.objects.get(name="support"), "shell:test")[1]
    env = {"SAYSO_URL": bare_gateway.url, "SAYSO_AGENT_TOKEN": token}
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    return env


def actors():
    return list(Stored.objects.order_by("created_at").values_list("actor__username", flat=True))


def test_the_example_service_acts_with_each_users_own_permissions(env, monkeypatch, capsys):
    for user in ("alice", "carol", "bob"):
        monkeypatch.setattr(sys, "argv", ["many_users.py", user, "5"])
        runpy.run_path(ROOT / "examples/agents/many_users.py")
    alice, carol, bob = capsys.readouterr().out.splitlines()
    assert alice == "Refunded 5.0 EUR to c-17."
    assert carol.startswith("Denied by Sayso")
    assert "members of support" in bob
    found = Action.objects.order_by("pk").values_list("actor__username", "state")
    assert list(found) == [("alice", "succeeded"), ("carol", "denied")]


def test_two_users_with_one_key_get_a_session_each(env, run):
    with (
        Session.open(actor="alice", key="chat") as first,
        run(Session.aopen(actor="carol", key="chat")) as second,
    ):
        assert first.token != second.token
    assert actors() == ["alice", "carol"]


@pytest.mark.parametrize("actor", [None, ""])
def test_a_service_that_names_nobody_gets_no_session_whatever_its_environment_says(actor, env, monkeypatch):
    monkeypatch.setenv("SAYSO_ACTOR", "alice")
    with pytest.raises(Refused, match="actor"):
        Session.open(actor=actor)
    assert actors() == []


def test_joining_another_users_session_is_refused(env, monkeypatch):
    with Session.open(actor="alice") as session:
        monkeypatch.setenv("SAYSO_SESSION_TOKEN", session.token)
        with Session.connect(actor="alice") as joined:
            assert joined.token == session.token
        with pytest.raises(Refused, match="does not act for carol"):
            Session.connect(actor="carol")


def test_a_gateway_that_knows_no_actor_is_sent_none(gateway, relay):
    Session.open(agent_token=gateway.token(), url=relay.url).close()
    assert "actor" not in json.loads(relay.received[0].body)


def test_sayso_run_keeps_the_groups_token_and_the_choice_of_actor_from_its_child(env, tmp_path):
    env = client_environment(tmp_path, **env, SAYSO_ACTOR="carol", COPY=env["SAYSO_AGENT_TOKEN"])
    command = ["sayso-run", "--actor", "alice", "--", "sh", "-c", 'env; echo "$@"', "sh", "--actor", "carol"]
    printed = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    assert env["SAYSO_AGENT_TOKEN"] not in printed
    assert "SAYSO_ACTOR" not in printed
    assert printed.endswith("\n--actor carol\n")
    assert actors() == ["alice"]


def test_sayso_mcp_takes_the_actor_from_its_environment(env, tmp_path):
    env = client_environment(tmp_path, **env, SAYSO_ACTOR="carol")
    with Caller(StdioServerParameters(command="sayso-mcp", env=env), mode="legacy"):
        assert actors() == ["carol"]


def test_omnigent_takes_the_actor_from_its_environment_and_not_from_an_agents_file(env, omnigent):
    call = ("tool_call", "refund", {"name": "refund", "arguments": REFUND})
    assert omnigent.conversation({**env, "SAYSO_ACTOR": "alice"})(*call)["action"] == "ALLOW"
    with pytest.raises(TypeError, match="actor"):
        policy(actor="carol")
    assert actors() == ["alice"]
