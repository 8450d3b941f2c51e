"""What a card shows, in Chromium."""

import re

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from actions.models import Action
from tests.approvals.scenes import button, card_of, patch, price, state_of

pytestmark = pytest.mark.any_stack


def test_a_card_gives_what_the_decision_needs(gateway, visit):
    agent = gateway.session(purpose="Pay the tea merchant")
    agent.run("delete_item", {"item": "coffee"})
    for _ in range(5):
        agent.run("get_item", {"item": "tea"})
    action = agent.submit("pay", {"payee": "acme", "amount": 500}, baseRevision="v7")
    card = card_of(visit("ben"), action)
    for words in ("Pays 500 EUR to acme", "payees/acme", "v7", "pricer for ana", "Pay the tea merchant"):
        expect(card).to_contain_text(words)
    expect(card).to_contain_text("Rule 2 of pricing v1 asks about pay when args.amount > 100")
    expect(card.locator(".earlier li.denied")).to_contain_text("delete_item items/coffee")
    expect(card.locator(".earlier li")).to_have_count(6)
    countdown = card.locator(".countdown")
    expect(countdown).to_have_text(re.compile(r"Expires in 5\d:\d\d"))
    expect(countdown).not_to_have_text(countdown.inner_text())


def test_the_end_of_a_10_kb_argument_and_the_next_field_are_on_the_card(gateway, visit):
    action = price(gateway.session(), note="harmless " * 1200 + "HARMFUL-TAIL", then="NEXT-FIELD")
    shown = card_of(visit("ben"), action).inner_text()
    assert "HARMFUL-TAIL" in shown
    assert "NEXT-FIELD" in shown


def test_invisible_characters_show_as_escapes_and_markup_as_text(gateway, visit):
    trick = "a\u200bb\u202e<img src=x>"
    action = price(
        gateway.session(purpose=trick, params={trick: trick}), trick, note=trick, then={trick: [trick]}
    )
    card = card_of(visit("ben"), action)
    # In the purpose, a parameter and its name, the side effect, the resource, and four arguments.
    assert card.inner_text().count("aU+200BbU+202E<img src=x>") == 9
    assert not {"\u200b", "\u202e"} & set(card.inner_html())


def test_a_patch_is_a_diff_for_each_file(gateway, remote, visit):
    edit = "--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"
    mode = "diff --git a/src/b.txt b/src/b.txt\nold mode 100644\nnew mode 100755\n"
    action = patch(gateway, remote, edit + mode)
    card = card_of(visit("ben"), action)
    expect(card.locator(".diff del")).to_have_text("two")
    expect(card.locator(".diff ins")).to_have_text("2")
    expect(card.locator(".file").last).to_contain_text("src/b.txt Makes it executable")
    expect(card).to_contain_text(remote.revision())
    button(card, "Approve").click()
    expect(state_of(card)).to_have_text("Succeeded")
    assert remote.count() == 2


def test_a_huge_card_is_decided_only_on_its_own_page_where_its_fold_is_announced(gateway, visit):
    action = price(gateway.session(), note="a\u200b" * 200_000 + "HARMFUL-TAIL")
    page = visit("ben")
    expect(button(page, "Approve")).to_have_count(0)
    page.get_by_role("link", name="Open all of it").click()
    warning = page.get_by_text("Part of this card is folded")
    expect(warning).to_be_visible()
    page.get_by_text("Folded: 400,012 characters").click()
    expect(warning).to_be_hidden()
    assert "HARMFUL-TAIL" in card_of(page, action).text_content()
    expect(button(page, "Approve")).to_be_enabled()


def test_a_session_card_shows_the_verdicts_and_params_to_its_actor(gateway, visit):
    page = visit("ana")
    agent = gateway.session("assistant", intent="pricing", params={"customer": "c-17"})
    card = card_of(page, agent.opened)
    for words in ("delete_item DENY", "ASK when args.amount > 100", "c-17"):
        expect(card).to_contain_text(words)
    button(card, "Approve").click()
    expect(state_of(card)).to_have_text("Active")


def test_a_card_that_nobody_could_approve_says_so(gateway):
    gateway.apply(
        "policies: [{name: pricing, type: intent, reviewers: leads, quorum: 3, verdicts: {set_price: ASK}}]"
    )
    action, ben = price(gateway.session()), gateway.person("ben")
    assert action["reason"]["code"] == "no_reviewers"
    assert "Nobody could approve this" in ben.http.get(action["reviewUrl"]).text
    gateway.apply("users: [{name: dee, groups: [leads]}]")
    assert "Nobody could approve this" not in ben.http.get(action["reviewUrl"]).text


def test_denied_and_pruned_actions_have_pages(gateway):
    agent, ana = gateway.session("patcher"), gateway.person("ana")
    for operation, arguments in [
        ("<b>", {}),
        ("propose_patch", {"patch": 1}),
        ("propose_patch", {"patch": "?"}),
    ]:
        action = agent.submit(operation, arguments, resource="repo", baseRevision="1")
        assert action["reason"]["code"] in ana.http.get(action["reviewUrl"]).raise_for_status().text
    Action.objects.update(pruned_at=timezone.now(), resource="", resources=[])
    assert "retention period ended" in ana.http.get(action["reviewUrl"]).text
    assert "&lt;b&gt;" in ana.http.get("/history").text
