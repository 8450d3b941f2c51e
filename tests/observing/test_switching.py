import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import transaction

from audit.models import Event
from intents.models import Agent, Session
from sayso.config.export import export
from sayso.config.files import ConfigError
from tests.harness.gateway import outcome
from tests.mcp.plain_http import call

ENFORCE = "agents: [{name: trial, intent: pricing}]"
OVER = {"payee": "acme", "amount": 5000}


def test_only_an_observed_agent_needs_no_intent_and_only_its_export_names_a_mode(gateway):
    with pytest.raises(ConfigError, match="give either one pinned intent"):
        gateway.apply("agents: [{name: helpdesk}]")
    with pytest.raises(ConfigError, match="mode"):
        gateway.apply("agents: [{name: trial, intent: pricing, mode: watch}]")
    text = export()
    assert text.count("mode: ") == 2
    report = gateway.apply(text)
    assert not report.changes
    assert sum("is observed: no intent is in force" in each for each in report.warnings) == 2


@pytest.mark.on_postgres
def test_enforcing_ends_the_observed_sessions_and_is_audited(gateway):
    agent, other = gateway.session("trial"), gateway.session("helpdesk")
    approved = agent.submit("pay", OVER)
    gateway.apply(ENFORCE, check=True)
    assert agent.get(approved)["state"] == "approved"
    gateway.apply(ENFORCE)
    told = [each.http.get("/api/v1/session").json()["endedByEnforcing"] for each in (agent, other)]
    assert told == [True, False]
    assert agent.get(approved)["state"] == "cancelled"
    assert outcome(agent.submit("mail", {})) == ("denied", "session_inactive")
    assert outcome(gateway.session("trial").submit("pay", OVER)) == ("denied", "outside_intent")
    assert other.submit("mail", {})["state"] == "approved"
    saved = Event.objects.filter(subject="agent:trial").order_by("pk")
    assert [json.loads(each.data)["entry"].get("mode") for each in saved] == ["observe", None]
    assert Event.objects.filter(subject=f"session:{agent.id}").latest("pk").who == "shell:test"


def test_an_observed_session_that_was_not_ended_runs_nothing(gateway):
    agent = gateway.session("trial")
    approved = agent.submit("mail", {})
    Agent.objects.update(mode="enforce")
    assert agent.call(approved, "claim", claimId="mine").json()["code"] == "session_inactive"


@pytest.mark.on_postgres
def test_no_session_that_opens_during_the_switch_stays_observed(gateway):
    host, switching = gateway.http(gateway.token("trial")), threading.Event()

    def open_some(_):
        for _ in range(5):
            host.post("/api/v1/sessions", json={}).raise_for_status()
            switching.set()

    with ThreadPoolExecutor(4) as pool:
        opening = pool.map(open_some, range(4))
        switching.wait(30)
        with transaction.atomic():
            gateway.apply(ENFORCE)
        list(opening)
    assert set(Session.objects.filter(observed=True).values_list("state", flat=True)) == {"ended"}


def test_observing_does_not_loosen_a_live_session(gateway):
    agent = gateway.session(key="job")
    gateway.apply("agents: [{name: pricer, intent: pricing, mode: observe}]")
    assert outcome(agent.submit("pay", OVER)) == ("denied", "outside_intent")
    assert outcome(agent.submit("mail", {})) == ("denied", "unknown_operation")
    again = gateway.http(gateway.token()).post("/api/v1/sessions", json={"key": "job"}).json()
    assert (again["id"], again["mode"]) == (agent.id, "enforce")


def test_observing_with_no_intent_leaves_a_live_session_working_under_the_one_it_had(gateway):
    agent, host = gateway.session(key="job"), gateway.http(gateway.token())
    gateway.apply("agents: [{name: pricer, mode: observe}]")
    assert outcome(agent.submit("pay", {"payee": "acme", "amount": 5})) == ("approved", "allowed")
    assert outcome(agent.submit("pay", OVER)) == ("denied", "outside_intent")
    assert host.post("/api/v1/sessions", json={"key": "job"}).json().get("id") == agent.id
    gateway.apply("agents: [{name: pricer, intent: coding}]")
    assert outcome(agent.submit("pay", {"payee": "acme", "amount": 5})) == ("denied", "session_inactive")


def test_an_intent_that_is_being_tried_out_stops_nothing(gateway):
    host, body = gateway.http(gateway.token("helpdesk")), {"key": "job", "params": {"a": 1}}
    first = host.post("/api/v1/sessions", json=body).json()
    gateway.apply(
        "policies: [{name: typed, type: intent, params: {properties: {a: {type: string}}}}]\n"
        "agents: [{name: helpdesk, mode: observe, intent: typed}]"
    )
    assert host.post("/api/v1/sessions", json=body).json()["id"] == first["id"]
    assert host.post("/api/v1/sessions", json={**body, "key": "next"}).json()["intent"] == "typed"


def test_an_agent_with_several_intents_names_one_and_needs_no_approval(gateway):
    gateway.apply("agents: [{name: assistant, mode: observe, intents: [coding, pricing]}]")
    host = gateway.http(gateway.token("assistant"))
    assert host.post("/api/v1/sessions", json={}).json()["code"] == "intent_required"
    agent = gateway.session("assistant", intent="coding")
    assert (agent.opened["state"], gateway.person("ana").cards()) == ("active", [])
    assert agent.submit("pay", OVER)["intentVerdict"] == "DENY"


def test_an_mcp_client_gets_an_enforced_session_at_once(gateway):
    http = gateway.http(gateway.token("trial"))
    assert not call(http, "delete_item", {"item": "tea"}).json()["result"].get("isError")
    gateway.apply(ENFORCE)
    assert call(http, "delete_item", {"item": "tea"}).json()["result"]["isError"]
    assert not call(http, "get_item", {"item": "tea"}).json()["result"].get("isError")


@pytest.mark.parametrize("intent", ["strict", "pricing"])
def test_the_switch_does_not_lift_a_suspension(gateway, intent):
    gateway.apply(
        "policies: [{name: strict, type: intent, suspend_after_denials: 1, verdicts: {get_item: ALLOW}},\n"
        "  {name: careful, type: guardrail, verdicts: {delete_item: DENY}}]\n"
        "agents: [{name: trial, mode: observe, intent: strict}]"
    )
    agent, http = gateway.session("trial"), gateway.http(gateway.token("trial"))
    agent.submit("delete_item", {"item": "tea"})
    call(http, "delete_item", {"item": "tea"})
    gateway.apply(f"agents: [{{name: trial, intent: {intent}}}]")
    session = agent.http.get("/api/v1/session").json()
    assert (session["state"], session["endedByEnforcing"]) == ("ended", False)
    assert "The session was suspended" in call(http, "get_item", {"item": "tea"}).text


def test_a_guardrail_that_nobody_could_answer_without_an_intent_is_pointed_out(gateway):
    report = gateway.apply("policies: [{name: two, type: guardrail, quorum: 2, verdicts: {pay: ASK}}]")
    assert any("two has cards that nobody could approve for helpdesk," in each for each in report.warnings)


def test_a_host_can_watch_for_the_switch_without_the_list_of_operations(gateway):
    agent = gateway.session("helpdesk")
    whole, short, bad = (
        agent.http.get(f"/api/v1/session{query}").json()
        for query in ("", "?operations=false", "?operations=x")
    )
    assert whole["operations"]
    assert (short, bad["code"]) == ({**whole, "operations": []}, "invalid_request")
