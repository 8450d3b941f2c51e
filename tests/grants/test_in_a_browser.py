from playwright.sync_api import expect

from tests.approvals.scenes import button, card_of, id_of, price, state_of
from tests.grants.steps import give, pay


def test_two_reviewers_give_a_grant_and_one_revokes_it(gateway, intent, browse):
    intent(quorum=2)
    agent = gateway.session()
    action = price(agent, note="Spring sale")
    first = browse("ben")
    first.get_by_role("link", name="Approve these too").click()
    first.get_by_role("combobox", name="price").select_option("range")
    first.get_by_role("combobox", name="note").select_option("any")
    first.get_by_role("textbox", name="To").fill("3")
    button(first, "Approve this and these too").click()
    expect(first.get_by_role("alert")).to_contain_text("must include its present value")
    first.get_by_role("textbox", name="To").fill("6.5")
    button(first, "Approve this and these too").click()
    expect(card_of(first, action).locator(".terms")).to_contain_text("price may be from 4 to 6.5")

    second = browse("cai", f"/approvals/{id_of(action)}/grant")
    expect(second.locator("form .terms")).to_contain_text("At most 10 more actions, within 15m")
    button(second, "Approve this and these too").click()
    expect(card_of(second, action)).to_contain_text("0 of 10 used")
    assert agent.wait(price(agent, price=6, note="Again"))["state"] == "succeeded"

    first.get_by_role("link", name="Revoke").click()
    button(first, "Revoke").click()
    expect(first.locator(".grant")).to_contain_text("1 of 10 used · Revoked by ben")
    assert price(agent, note="Once more")["state"] == "validated"


def test_a_page_that_showed_no_terms_cannot_agree_to_those_proposed_since(gateway, intent, ben):
    intent(quorum=2)
    agent = gateway.session()
    card = give(ben, pay(agent))
    form = {"digest": card["digest"], "count": 5, "seconds": "10m"}
    reply = gateway.person("cai").http.post(f"/approvals/{id_of(card)}/grant", data=form)
    assert "Other terms are proposed" in reply.text
    assert agent.get(card)["state"] == "validated"


def test_a_suspended_session_comes_to_the_inbox_and_is_resumed_there(intent, agent, ben, browse):
    intent(suspend_after_rejections=1)
    page = browse("ben")
    ben.reject(pay(agent))
    card = page.locator(f"#card-{agent.id}")
    expect(state_of(card)).to_have_text("Suspended")
    button(card, "Resume").click()
    expect(state_of(card)).to_have_text("Active")
    assert pay(agent)["state"] == "validated"
