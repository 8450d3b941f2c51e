"""`sayso draft`, and what its file does once it is applied."""

import re
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from actions import decisions
from actions.analysis import seen_calls
from actions.context import past
from actions.models import Action
from intents import owners
from intents.models import Agent, Operation, Permission, Policy
from sayso.config.export import export
from tests.drafting.conftest import Calls, comments, draft, entries
from tests.harness.gateway import Gateway
from tests.project.test_cost import counting_steps

GUARDRAIL = """
policies:
  - name: careful
    type: guardrail
    verdicts: {wipe: DENY, mail: ASK, refund: [{when: "has(args.all_of_it)", verdict: DENY}]}
"""


@pytest.mark.on_postgres
def test_the_draft_allows_known_reads_asks_about_the_rest_and_lists_nothing_unseen(company, call):
    call("get_item", {"item": "a"})
    call("pay", {"payee": "acme", "amount": 5})
    call("get_customer", {"id": 7})
    Calls(actor="ben")("refund", {"amount": 12})
    text = draft()
    assert text == draft()
    assert entries(text) == {
        "operations": [
            {"name": "get_customer", "arguments": {"properties": {"id": {"type": "number"}}}},
            {"name": "refund", "arguments": {"properties": {"amount": {"type": "number"}}}},
        ],
        "permissions": [
            {
                "name": "helpdesk-ana",
                "user": "ana",
                "operations": ["get_customer"],
                "resources": ["get_customer"],
            },
            {"name": "helpdesk-ben", "user": "ben", "operations": ["refund"], "resources": ["refund"]},
        ],
        "policies": [
            {
                "name": "helpdesk",
                "type": "intent",
                "description": "What helpdesk was seen to do",
                "verdicts": {"get_customer": "ASK", "get_item": "ALLOW", "pay": "ASK", "refund": "ASK"},
            }
        ],
        "agents": [
            {"name": "helpdesk", "description": "Answers customers", "mode": "enforce", "intent": "helpdesk"}
        ],
    }
    changes = company.apply(text).changes
    assert [each for each in changes if not each.startswith("created")] == ["updated agent helpdesk"]
    assert company.apply(text).changes == []
    ana, ben = Calls(), Calls(actor="ben")
    assert ana.said("get_item", {"item": "b"}) == "ALLOW"
    assert ben.said("refund", {"amount": 12.5}) == "ASK"
    assert ben.said("refund", {"amount": 1, "to": "eve"}) == "invalid_arguments"
    assert ben.said("pay", {"payee": "acme"}) == ana.said("refund", {"amount": 1}) == "forbidden"
    assert ana.said("set_price", {"item": "a", "price": 1}) == "outside_intent"
    assert ana.said("wipe") == "unknown_operation"


def test_calls_that_did_not_go_ahead_are_evidence_and_earn_nothing(company, call):
    company.apply(GUARDRAIL)
    ben = Calls(actor="ben")
    call("refund", {"amount": 5})
    ben("refund", {"amount": 9000, "all_of_it": True})
    ben("pay", {"payee": "eve"})
    call("set_price", {"item": "a"})
    call("wipe", times=3)
    call("no such name")
    call("mail", {"to": "waits"})
    rejected = call("mail", {"to": "eve"})
    decisions.reject(rejected, rejected.actor, rejected.digest)
    text = draft()
    assert entries(text)["policies"][0]["verdicts"] == {"refund": "ASK"}
    assert entries(text)["operations"][0]["arguments"] == {"properties": {"amount": {"type": "number"}}}
    assert [each["user"] for each in entries(text)["permissions"]] == ["ana"]
    for evidence in ("3 guardrail", "1 forbidden", "1 invalid_arguments", "1 rejected", "'no such name'"):
        assert evidence in text
    approved = call("mail", {"to": "cai"})
    decisions.approve(approved, approved.actor, approved.digest)
    assert entries(draft())["policies"][0]["verdicts"] == {"mail": "ASK", "refund": "ASK"}


@pytest.mark.parametrize("flags", [[], ["--owner", "support"]])
def test_nothing_is_overwritten_and_an_old_intent_leaves_its_reviewers_and_a_warning(
    company, call, tmp_path, flags
):
    company.apply("""
permissions: [{name: helpdesk-ana, user: dee, operations: [pay, refund]}]
policies:
  - {name: helpdesk, type: intent, reviewers: leads, ask_timeout: 10m, verdicts: {get_item: DENY}}
  - {name: other, type: intent, verdicts: {refund: ALLOW}}
agents: [{name: helpdesk, mode: observe, intents: [helpdesk]}]
""")
    owners.set_owner(Agent.objects.get(name="helpdesk"), "support", "shell:test")
    call = Calls()
    call("get_item", {"item": "a"})
    call("refund")
    text = draft()
    for warning in (
        "Looser than helpdesk: get_item: DENY to ALLOW",
        "belongs to support",
        "other lists refund",
        "The permission helpdesk-ana names refund already",
    ):
        assert warning in comments(text)
    (file := tmp_path / "draft.yaml").write_text(text)
    call_command("apply", file, *flags, stdout=(out := StringIO()))
    assert re.findall(r"^(?:updated|deleted) .*", out.getvalue(), re.MULTILINE) == ["updated agent helpdesk"]
    assert owners.owner_of(Agent.objects.get(name="helpdesk")) == "support"
    intent = Agent.objects.get(name="helpdesk").intents.get()
    assert (intent.name, intent.reviewers, intent.ask_timeout) == ("helpdesk-2", ["leads"], 600)
    assert "is enforced already" in draft()


def test_a_tool_defined_since_gets_no_permission_and_a_deleted_one_no_definition(company, call):
    call("refund", {"amount": "all"})
    call("Lookup")
    call("pay", {"payee": "acme"})
    company.apply("""
operations:
  - {name: refund, connection: shop, request: POST /pay, arguments: {properties: {amount: {type: number}}}}
  - {name: lookup}
""")
    Operation.objects.get(name="pay").delete()
    text = draft()
    assert list(entries(text)) == ["policies", "agents"]
    assert entries(text)["policies"][0]["verdicts"] == {"refund": "ASK"}
    for note in (
        "refuses 1 of these calls",
        "denied to ana",
        "has been deleted",
        "could be taken for lookup",
    ):
        assert note in comments(text)


@pytest.mark.on_postgres
def test_enforcing_one_agent_does_not_stop_another_that_is_observed_with_the_same_tool(company, call):
    company.apply("agents: [{name: sales, mode: observe}]")
    sales = Calls("sales", "ben")
    call("search", {"query": "a"}, times=10)
    call("refund")
    sales("search", {"words": ["a"]})
    text = draft()
    for warning in (
        "search is also called by sales",
        "For them alone, it takes words. They earn ben a permission",
        "Still observed: sales. Their calls of the new operations will need a permission",
    ):
        assert warning in comments(text)
    company.apply(text)
    assert sales.said("search", {"words": ["b"]}) == "ALLOW"
    assert sales.said("refund") == "forbidden"
    text = draft("sales")
    assert "WARNING" not in text
    company.apply(text)
    assert Calls("sales", "ben").said("search", {"words": ["c"]}) == "ASK"


def test_names_that_look_alike_are_pointed_out_within_an_agent_and_across_agents(company, call):
    company.apply("agents: [{name: sales, mode: observe}]")
    sales = Calls("sales", "ben")
    sales("get-user")
    for name in ("get_user", "refund", "Refund"):
        call(name, times=3)
    text = draft()
    assert "RARE: its name looks like 'refund'" in text
    assert re.findall(r"Defining (\S+) stops (\S+)", comments(text)) == [("get_user", "sales")]
    company.apply(text)
    assert sales.said("get-user") == "unknown_operation"


def test_calls_under_a_token_for_a_group_earn_the_group_its_permission(company, call):
    Calls(actor="ben", group="leads")("refund")
    company.apply(draft())
    assert str(Permission.objects.get(name="helpdesk-leads").group) == "leads"
    assert Calls(actor="cai", group="leads").said("refund") == "ASK"


def test_params_that_an_observed_session_did_not_give_are_pointed_out(company):
    intent = "policies: [{name: typed, type: intent, params: {properties: {shop: {}}, required: [%s]}}]\n"
    company.apply(intent % "" + "agents: [{name: helpdesk, mode: observe, intent: typed}]")
    Calls()("mail")
    assert "cannot be opened" not in comments(draft())
    company.apply(intent % "shop")
    assert "such a session cannot be opened" in comments(draft())


def test_a_tool_with_the_name_of_a_built_in_operation_is_pointed_out(database, tmp_path):
    Gateway(None, tmp_path).apply("users: [{name: ana}]\nagents: [{name: helpdesk, mode: observe}]")
    Calls()("read_file")
    assert "WARNING: read_file is a name that git needs" in comments(draft())


def test_made_up_names_do_not_crowd_out_the_tools_in_use(call, monkeypatch):
    monkeypatch.setattr(seen_calls, "MAX_TOOLS", 2)
    for number in range(4):
        call(f"made_up_{number}")
    call("refund", times=2)
    text = draft()
    assert list(entries(text)["policies"][0]["verdicts"]) == ["made_up_0", "refund"]
    assert "3 calls of tools beyond" in text


@pytest.mark.any_stack
def test_the_databases_work_for_each_call_does_not_grow_with_the_history(call, monkeypatch):
    monkeypatch.setattr(past, "BATCH", 1)

    def steps_after(more):
        call("refund", times=more)
        with counting_steps(steps := []):
            list(seen_calls.SeenCalls("helpdesk", seen_calls.Period.until_now()).read())
        return len(steps)

    first, second, third = map(steps_after, (20, 20, 20))
    assert third - second < 1.05 * (second - first)


def test_since_takes_a_duration_or_a_date_and_stays_out_of_the_file(call):
    old, now = call("old"), timezone.now()
    Action.objects.filter(pk=old.pk).update(created_at=now - timedelta(days=10))
    call("new")
    assert list(entries(draft())["policies"][0]["verdicts"]) == ["new", "old"]
    moment = now - timedelta(days=2)
    forms = ["7d", " 36H ", "1.5d", f"{moment:%F}", f"{moment:%F %H:%M}", f"{moment:%FT%T}+02:00"]
    (text,) = {draft("helpdesk", "--since", each) for each in forms}
    assert list(entries(text)["policies"][0]["verdicts"]) == ["new"]
    for wrong in ("", "7", "7 weeks", "0d", "2027-13-01", "0001-01-01T00:00+01:00"):
        with pytest.raises(CommandError, match=r"--since: .* is neither a duration"):
            draft("helpdesk", "--since", wrong)
    with pytest.raises(CommandError, match="no call in an observed session since 2999-01-01"):
        draft("helpdesk", "--since", "2999-01-01")


def test_with_nothing_to_draft_it_says_why_and_changes_nothing(call):
    before = export(), Policy.objects.count()
    Calls("pricer")("pay", {"payee": "acme", "amount": 1})
    for agent, why in [
        ("helpdsk", r"no agent 'helpdsk' \(did you mean helpdesk"),
        ("helpdesk", r"no call in an observed session\.$"),
        ("pricer", "Give it `mode: observe`"),
    ]:
        with pytest.raises(CommandError, match=why):
            draft(agent)
    call("pay")
    with pytest.raises(CommandError, match=r"can earn a rule\.\n'pay': no call went ahead"):
        draft()
    assert (export(), Policy.objects.count()) == before
