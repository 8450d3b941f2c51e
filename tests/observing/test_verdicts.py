import json

import pytest
from django.contrib.auth.models import User

from actions import submit
from actions.models import Action
from audit.models import Event
from intents import halts
from intents.models import Operation, Session
from intents.tool_names import tool_name
from tests.harness.gateway import outcome
from tests.mcp.plain_http import call, message, told

GOES_AHEAD = ("approved", "observed")
TEA = {"item": "tea"}


def guard(gateway, verdicts, more=""):
    gateway.apply(f"policies: [{{name: fence, type: guardrail, verdicts: {verdicts}{more}}}]")


def claim(agent, action):
    return agent.call(action, "claim", claimId="mine")


@pytest.mark.on_postgres
def test_a_tool_that_is_not_defined_is_recorded_and_left_to_the_caller(gateway):
    agent = gateway.session("helpdesk", actor="dee")  # who has no permission at all
    assert [agent.opened[key] for key in ("state", "mode", "intent")] == ["active", "observe", ""]
    for name in ("Read", "mcp__crm__find", "crm.tickets.close", "send-mail"):
        action = agent.submit(name, {"to": ["a", {"b": 1}]})
        assert outcome(action) == GOES_AHEAD
        assert [action[key] for key in ("runner", "resources", "mode", "intentVerdict")] == [
            *("caller", [name], "observe", None)
        ]
        assert claim(agent, action).json()["state"] == "executing"
        agent.call(action, "result", claimId="mine", state="succeeded", result="sent")
        stored = Action.objects.get(operation=name)
        assert (stored.state, stored.writes, stored.defined) == ("succeeded", True, False)
        assert stored.envelope["arguments"] == {"to": ["a", {"b": 1}]}
    enforced = gateway.session().submit("Read", {})
    assert (*outcome(enforced), enforced["mode"]) == ("denied", "unknown_operation", "enforce")


def test_each_action_records_what_the_intent_would_have_said_and_goes_ahead(gateway):
    gateway.apply(
        "policies: [{name: pricing, type: intent, suspend_after_denials: 1, verdicts: {pay: ["
        "{when: 'args.amount > 1000', verdict: DENY}, {when: 'args.amount > 100', verdict: ASK},"
        "{verdict: ALLOW}]}}]"
    )
    agent = gateway.session("trial")
    for amount, verdict in ((5000, "DENY"), ("many", "DENY"), (500, "ASK"), (5, "ALLOW")):
        action = agent.submit("pay", {"payee": "acme", "amount": amount})
        assert (*outcome(action), action["verdict"], action["intentVerdict"]) == (
            *GOES_AHEAD,
            "ALLOW",
            verdict,
        )
        assert "the intent pricing is not in force" in action["reason"]["message"]
        assert claim(agent, action).status_code == 200  # which checks it all again
        proposed = json.loads(Event.objects.filter(data__contains=action["actionId"]).earliest("pk").data)
        assert (proposed["mode"], proposed["intentVerdict"]) == ("observe", verdict)
    assert agent.submit("unheard_of", {})["intentVerdict"] == "DENY"
    unlisted = agent.run("delete_item", TEA)
    assert (unlisted["state"], unlisted["intentVerdict"]) == ("succeeded", "DENY")
    assert Session.objects.get().state == "active"


def test_the_schema_and_the_permission_of_a_defined_operation_bind(gateway, shop):
    assert outcome(gateway.session("helpdesk", "dee").submit("get_item", TEA)) == ("denied", "forbidden")
    agent = gateway.session("helpdesk")
    assert outcome(agent.submit("get_item", {"item": 3})) == ("denied", "invalid_arguments")
    assert outcome(agent.submit("mine", {}, resource="items/tea")) == ("denied", "resource_mismatch")
    assert not shop.received
    assert agent.run("get_item", TEA)["state"] == "succeeded"


def test_guardrails_bind_by_name_by_resource_and_by_count(gateway):
    guard(gateway, """{Bash: DENY, "*": [{resources: ["drop_*"], verdict: DENY}], pay: DENY}""")
    agent = gateway.session("helpdesk")
    for name, arguments in (("Bash", {}), ("drop_table", {}), ("DROP_view", {}), ("pay", {"payee": "a"})):
        assert outcome(agent.submit(name, arguments)) == ("denied", "guardrail")
    approved = agent.submit("mail", {})
    guard(gateway, """{mail: [{when: "'mail' in session.counts", verdict: DENY}], page: DENY}""")
    assert outcome(agent.submit("mail", {})) == ("denied", "guardrail")
    guard(gateway, "{mail: DENY}")
    assert claim(agent, approved).json()["code"] == "guardrail"


def test_a_halt_binds_before_and_after_approval(gateway):
    agent = gateway.session("helpdesk")
    approved = agent.submit("mail", {})
    halts.halt("helpdesk", "shell:test")
    assert outcome(agent.submit("mail", {})) == ("denied", "halted")
    assert claim(agent, approved).status_code == 409
    assert outcome(agent.get(approved)) == ("denied", "halted")


def test_a_name_cannot_pass_for_one_that_has_rules(gateway):
    guard(gateway, "{Bash: ASK}")
    gateway.apply("operations: [{name: crm.close}]")
    agent = gateway.session("helpdesk")
    alike = ["PAY", "Set-Price", "de1ete_item", "Read_File", "bash", "crm_close", tool_name("crm.close")]
    for name in (*alike, "p\u0430y", "pay ", "tag:x", "*", "a/b"):
        assert outcome(agent.submit(name, {})) == ("denied", "unknown_operation"), name
    assert "too much like pay" in agent.submit("Pay", {})["reason"]["message"]
    assert outcome(agent.submit("payment", {})) == GOES_AHEAD


def test_a_tool_that_is_defined_or_deleted_after_its_approval_does_not_run(gateway):
    agent = gateway.session("helpdesk")
    mail, page, pay = agent.submit("mail", {}), agent.submit("page", {}), agent.submit("pay", {"payee": "a"})
    gateway.apply("operations: [{name: mail}, {name: Page}]")
    Operation.objects.filter(name="pay").delete()
    codes = [claim(agent, action).json()["code"] for action in (mail, page, pay)]
    assert codes == ["definition_changed", "unknown_operation", "definition_changed"]


def test_a_guardrail_asks_its_own_reviewers_or_the_intents_or_else_the_actor(gateway):
    guard(gateway, "{mail: ASK, wire: [{verdict: ASK, reviewers: finance}]}")
    for name, tool, reviewer, other in (
        ("helpdesk", "mail", "ana", "ben"),
        ("helpdesk", "wire", "cai", "ana"),
        ("trial", "mail", "ben", "ana"),
    ):
        agent = gateway.session(name)
        action = agent.submit(tool, {"to": "x"})
        assert outcome(action) == ("validated", "awaiting_approval")
        assert gateway.person(other).decide(action, "approve").status_code in (403, 404)
        gateway.person(reviewer).approve(action)
        assert claim(agent, action).status_code == 200


def test_a_card_for_an_undefined_tool_can_be_amended_and_gives_no_standing_grant(gateway):
    guard(gateway, "{mail: ASK}")
    action, ana = gateway.session("helpdesk").submit("mail", {"to": "x"}), gateway.person("ana").http
    card = f"/api/v1/approvals/{action['reviewUrl'].rpartition('/')[2]}"
    grant = ana.post(f"{card}/grant", json={"digest": action["digest"], "count": 2, "seconds": 60})
    assert grant.json()["code"] == "not_grantable"
    new = ana.post(f"{card}/amendment", json={"digest": action["digest"], "arguments": {"to": "y"}}).json()
    assert (new["arguments"], new["verdict"], new["mode"]) == ({"to": "y"}, "ASK", "observe")


def test_an_intent_that_reads_facts_has_its_say_once_they_are_there(gateway, shop):
    gateway.apply("""
operations:
  - name: pay
    resource: payees/{payee}
    arguments: {properties: {payee: {type: string}}, required: [payee]}
    facts: [{name: item, read: get_item, arguments: {item: args.payee}}]
policies:
  - {name: pricing, type: intent, verdicts: {pay: [{when: facts.item.status == 200, verdict: ASK}]}}
""")
    agent = gateway.session("trial")
    action = agent.submit("pay", {"payee": "acme"})
    assert (action["state"], action["intentVerdict"]) == ("proposed", None)
    judged = agent.wait(action)
    assert (*outcome(judged), judged["intentVerdict"]) == (*GOES_AHEAD, "ASK")


def test_a_session_can_make_up_only_so_many_tools(gateway):
    agent = gateway.session("helpdesk")
    Session.objects.update(counts={f"t{number}": 1 for number in range(submit.MAX_TOOLS - 1)})
    states = [agent.submit(name, {})["state"] for name in ("last", "one_more", "last")]
    assert states == ["approved", "denied", "approved"]


def test_the_lists_of_tools_follow_permissions_and_guardrails_alone(gateway):
    guard(gateway, "{set_price: DENY}")
    listed = {each["name"] for each in gateway.session("trial").opened["operations"]}
    assert listed == {"get_item", "delete_item", "pay", "read_file", "propose_patch"}
    http = gateway.http(gateway.token("helpdesk"))
    tools = http.post("/mcp", json=message("tools/list")).json()["result"]["tools"]
    assert {each["name"] for each in tools} == listed - {"pay"}


def test_mcp_records_an_undefined_tool_and_says_that_nothing_there_can_run_it(gateway):
    http = gateway.http(gateway.token("helpdesk"))
    assert "mail is not defined, so there is nothing here to run it" in told(call(http, "mail", {"to": "x"}))
    action = Action.objects.get()
    assert (action.operation, action.envelope["arguments"], action.state) == ("mail", {"to": "x"}, "denied")


@pytest.mark.parametrize("signalled", [True, False])
def test_a_deactivated_actors_own_tools_stop_too(gateway, signalled):
    agent = gateway.session("helpdesk")
    approved = agent.submit("mail", {})
    User.objects.filter(username="ana").update(is_active=False)
    if signalled:
        User.objects.get(username="ana").save()
    assert Session.objects.get().state == ("ended" if signalled else "active")
    assert claim(agent, approved).status_code == 409
    assert outcome(agent.submit("mail", {})) == ("denied", "session_inactive")
