"""The draft in the admin: verdicts, replay and Enforce."""

import json
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone
from playwright.sync_api import expect

from actions.analysis import enforcement_cost
from actions.analysis.replay import ProposedPolicies, Replay
from actions.models import Action
from audit.kinds import Kind
from audit.models import Event
from intents.engine.policy import read_policy
from intents.models import Agent, Operation, Policy, Session
from sayso.config.export import export
from tests.drafting.conftest import Calls, draft
from tests.harness.accessibility import assert_accessible

RIGHTS = ["view_action", "change_agent", "add_policy", "add_operation", "add_permission"]


def address():
    return f"/admin/intents/agent/{Agent.objects.get(name='helpdesk').pk}/draft/"


def opened(person, query=""):
    return person.get(address() + query, follow=True)


def press(person, page, button="replay", **verdicts):
    keys = {row["tool"].name: row["key"] for row in page.context["rows"]}
    data = {**person.inputs(page), button: "", **{keys[name]: each for name, each in verdicts.items()}}
    return person.post(page.wsgi_request.get_full_path(), data, follow=True)


def verdicts_in_force():
    agent = Agent.objects.get(name="helpdesk")
    return None if agent.observed else agent.intent.verdicts


@pytest.fixture
def history(call):
    call("get_item", {"item": "a"}, times=2)
    call("refund", {"amount": 5}, times=6)
    call("wipe", {"note": "<script>alert(1)</script>", "password": "hunter"}, times=2)
    Action.objects.filter(operation="get_item").update(created_at=timezone.now() - timedelta(days=2))
    return call


def test_the_replay_gives_cards_a_day_and_the_denials_and_saves_nothing(history, root, monkeypatch):
    before, page = export(), opened(root)
    assert page.context["file"] == draft()
    assert "About 4 cards a day, and no denials." in page.text
    page = press(root, page, wipe="DENY")
    assert "About 3 cards a day, and 2 denials." in page.text
    assert "2 of wipe denied: unknown_operation" in page.text
    assert [each.call for each in page.context["denials"]] == ["wipe"] * 2
    assert "<script>alert" not in page.text
    assert "hunter" not in page.text
    assert "&lt;script&gt;alert" in page.text
    assert "No cards, and 2 denials." in press(root, page, refund="ALLOW").text
    assert "8 cards in less than a day of calls" in opened(root, "?since=1d").text
    monkeypatch.setattr(enforcement_cost, "MAX_REPLAYED", 3)
    page = press(root, page, get_item="DENY", wipe="ALLOW")  # the newest calls say nothing of either figure
    assert "About 3 cards a day, and about 2 denials." in page.text
    assert "3 replayed" in page.text
    assert "only the newest calls of each tool" in page.text
    assert export() == before


def test_the_replay_judges_by_the_definitions_permissions_and_guardrails_of_today(company, call, root):
    for name in ("refund", "mail", "sync", "pay"):
        call(name, {"payee": "acme"})
    company.apply("""
operations: [{name: refund, arguments: {additionalProperties: true}}, {name: mail}]
policies: [{name: careful, type: guardrail, verdicts: {sync: DENY, pay: ASK}}]
""")
    cost = press(root, opened(root), pay="ALLOW").context["cost"]
    assert set(cost.denials) == {
        ("refund", "forbidden"),
        ("mail", "invalid_arguments"),
        ("sync", "guardrail"),
    }
    assert cost.headline == "1 card in less than a day of calls, and 3 denials."


@pytest.mark.on_postgres
def test_enforce_applies_what_was_read_and_not_what_came_since(company, history, root):
    page = press(root, opened(root), wipe="DENY", refund="ALLOW")
    history("refund", {"amount": 5, "to": "eve"})
    history("steal")
    Calls(actor="ben")("refund")
    assert "is now enforced" in press(root, page, "enforce").text
    assert verdicts_in_force() == {"get_item": "ALLOW", "refund": "ALLOW"}
    assert company.apply(page.context["file"]).changes == []
    assert not Operation.objects.filter(name__in=["wipe", "steal"])
    assert set(Session.objects.values_list("state", flat=True)) == {"ended"}
    saved = Event.objects.filter(kind=Kind.CONFIG_SAVED, who="user:root")
    assert {each.subject: json.loads(each.data)["entry"]["name"] for each in saved} == {
        "operation:refund": "refund",
        "permission:helpdesk-ana": "helpdesk-ana",
        "policy:helpdesk": "helpdesk",
        "agent:helpdesk": "helpdesk",
    }
    after = export()
    assert "enforced already" in press(root, page, "enforce", refund="ASK").text
    assert export() == after


@pytest.mark.parametrize(
    ("change", "verdicts"),
    [
        ("", {"wipe": "ALLOW"}),
        ("operations: [{name: refund, description: Mine}]", {}),
        ("policies: [{name: helpdesk, type: intent}]", {}),
        ("agents: [{name: helpdesk, mode: observe, description: Answers customers, intent: coding}]", {}),
    ],
)
def test_what_was_not_replayed_is_shown_again_and_not_enforced(company, history, root, change, verdicts):
    page = opened(root)
    company.apply(change)
    before, page = export(), press(root, page, "enforce", **verdicts)
    assert "Nothing was saved" in page.text
    assert export() == before
    press(root, page, "enforce")
    assert verdicts_in_force()["wipe"] == verdicts.get("wipe", "ASK")


def test_it_takes_the_right_to_read_actions_and_to_write_each_kind_of_entry(history, root, staff):
    page = opened(root)
    for lacking in RIGHTS:
        person = staff(lacking, "view_agent", *{*RIGHTS} - {lacking})
        assert 'name="enforce"' not in opened(person).text
        assert press(person, page, "enforce").status_code == 403
    assert opened(staff("reader", "view_action")).status_code == 403
    assert verdicts_in_force() is None
    press(staff("able", *RIGHTS), page, "enforce")
    assert verdicts_in_force()
    Agent.objects.filter(name="helpdesk").update(mode="observe")  # and now it has an intent
    assert opened(staff("blind", *RIGHTS)).status_code == 403
    assert opened(staff("sighted", *RIGHTS, "view_policy")).status_code == 200


def test_odd_addresses_and_an_empty_history_get_an_answer(call, root):
    assert "has made no call" in opened(root).text
    call("refund")
    assert "is neither a duration" in opened(root, "?since=soon").text
    for query, status in [("?until=x", 400), ("?until=1&from=x", 400), (f"?until={10**30}&v=x", 200)]:
        assert opened(root, query).status_code == status
    assert root.get("/admin/intents/agent/0/draft/").status_code == 404
    press(root, press(root, opened(root), refund="DENY"), "enforce")
    assert verdicts_in_force() == {}
    assert "helpdesk is enforced." in opened(root).text


def test_an_edit_of_a_guardrail_or_of_an_intent_on_trial_is_replayed_on_observed_calls(company, call):
    def moves(**document):
        replay = Replay(ProposedPolicies([read_policy(document, 2)]))
        changes = [(each.was, each.now) for each in replay.run(replay.proposed.actions()) if each]
        assert not replay.skipped
        return changes

    company.apply("agents: [{name: pricer, mode: observe, intent: pricing}]")
    for session in (call, Calls("pricer")):
        session("wipe")
        session("pay", {"payee": "acme", "amount": 5000})
    assert moves(name="new", type="guardrail", verdicts={"wipe": "DENY"}) == [("ALLOW", "DENY")] * 2
    assert moves(name="pricing", type="intent", verdicts={"pay": "ASK"}) == [("DENY", "ASK")]


def test_in_a_browser_it_survives_back_a_second_tab_and_a_double_click(history, browse):
    User.objects.filter(username="dee").update(is_staff=True, is_superuser=True)
    page = browse("dee", address().replace("draft", "change"))
    page.get_by_role("link", name="Draft an intent").click()
    wipe = page.get_by_role("radiogroup", name="wipe")
    wipe.get_by_label("DENY").check()
    page.get_by_role("button", name="Replay").click()
    expect(page.locator("#replay")).to_contain_text("2 denials")
    page.get_by_text("The file that Enforce applies").click()
    assert_accessible(page)
    second = browse("dee", page.url)
    expect(second.get_by_role("radiogroup", name="wipe").get_by_label("DENY")).to_be_checked()
    page.go_back()
    expect(page.locator("#replay")).to_contain_text("no denials")
    page.go_forward()
    expect(wipe.get_by_label("DENY")).to_be_checked()
    page.get_by_role("button", name="Enforce").dblclick()
    expect(page.locator(".messagelist")).to_contain_text("The agent helpdesk is now enforced")
    second.get_by_role("button", name="Enforce").click()
    expect(second.locator(".messagelist")).to_contain_text("enforced already")
    assert verdicts_in_force() == {"get_item": "ALLOW", "refund": "ASK"}
    assert Policy.objects.filter(name__startswith="helpdesk").count() == 1
