import json
import re

import pytest
from playwright.sync_api import expect

from actions.models import Action
from intents import halts
from intents.models import AgentToken, Policy
from tests.harness.accessibility import assert_accessible
from tests.mcp.plain_http import message

pytestmark = pytest.mark.any_stack


def test_axe_finds_no_violation_in_light_or_dark_and_nothing_overflows_a_phone(gateway, root, browse):
    gateway.person("ben").approve(gateway.session().submit("pay", {"payee": "a\u200b" * 40, "amount": 500}))
    pricing = Policy.objects.get(name="pricing")
    root.save(pricing, {"verdict:gone": "ASK", "verdict:delete_item": "ALLOW"})
    halts.halt("patcher", "user:root")
    page, actions = browse("root", "/healthz"), root.url(Action, "changelist")
    for path in (
        "/admin/",
        root.url(pricing),
        root.url(pricing, "history"),
        root.url(Action.objects.get()),
        actions,
        actions + "overview/",
        actions + "try/?intent=pricing&actor=ana&operation=pay",
        "/admin/intents/halt/",
    ):
        page.goto(path)
        if "try" in path:
            page.get_by_role("button", name="Show the verdict").click()
            page.wait_for_selector("#verdict")
        page.evaluate("document.querySelectorAll('details').forEach((fold) => fold.open = true)")
        assert_accessible(page)


def test_rules_are_added_moved_removed_and_corrected(gateway, root, browse):
    pricing = Policy.objects.get(name="pricing")
    page = browse("root", root.url(pricing), viewport={"width": 390, "height": 800})
    page.locator("[name=_continue]").click()
    expect(page.locator(".messagelist .success")).to_be_visible()
    assert pricing.versions.count() == 1

    page.get_by_label("Find an operation").fill("supplier")
    expect(page.locator(".line:visible")).to_have_count(1)
    pay = page.get_by_role("group", name="pay")
    rules = pay.locator(".rule")
    rules.first.get_by_role("button", name="Remove").click()
    pay.get_by_role("button", name="Add rule").click()
    page.keyboard.type("amount > 9")
    rules.last.get_by_label("finance").check()
    rules.last.get_by_role("button", name="Up").click()
    page.locator("[name=_save]").click()
    expect(rules.first.get_by_label("When")).to_have_accessible_description(re.compile("undeclared"))

    rules.first.get_by_label("When").fill("args.amount\n  > 900")
    page.locator("[name=_save]").click()
    expect(page.locator(".consequences")).to_contain_text("pay: DENY → ASK")
    page.get_by_role("button", name="Save anyway").click()
    expect(page.locator(".messagelist .success")).to_be_visible()
    assert Policy.objects.get(name="pricing").verdicts == pricing.verdicts | {
        "pay": [
            {"when": "args.amount\n  > 900", "reviewers": ["finance"], "verdict": "ASK"},
            *pricing.verdicts["pay"][1:],
        ]
    }


def test_reloading_a_new_token_neither_shows_it_nor_issues_another(gateway, root, browse):
    page = browse("root", root.url(AgentToken))
    page.locator("#id_agent").select_option(label="pricer")
    page.locator("#id_actor").select_option(label="ana")
    page.get_by_role("button", name="Issue token").click()
    expect(page.locator("#secret")).to_be_visible()
    page.wait_for_load_state()
    page.reload()
    expect(page.get_by_role("button", name="Issue token")).to_be_visible()
    assert AgentToken.objects.count() == 1


@pytest.mark.parametrize("agent", ["pricer", "assistant"])
def test_the_lines_that_a_new_token_offers_connect_an_mcp_client(gateway, root, browse, agent):
    page = browse("root", root.url(AgentToken), permissions=["clipboard-read", "clipboard-write"])
    page.locator("#id_agent").select_option(label=agent)
    page.locator("#id_actor").select_option(label="ana")
    page.get_by_role("button", name="Issue token").click()
    page.wait_for_load_state()
    page.get_by_role("button", name="Copy these lines").click()
    expect(page.get_by_text("Copied.")).to_be_visible()
    server = json.loads(page.evaluate("navigator.clipboard.readText()"))["mcpServers"]["sayso"]
    reply = gateway.http(headers=server["headers"]).post(server["url"], json=message("tools/list"))
    assert len(reply.json()["result"]["tools"]) == 2
