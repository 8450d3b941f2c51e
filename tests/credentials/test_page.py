import pytest
from playwright.sync_api import expect

from actions.models import ActorToken
from tests.harness.accessibility import assert_accessible

pytestmark = pytest.mark.any_stack


def test_a_token_is_stored_in_a_browser_and_back_does_not_bring_it_up(gateway, shop_with, browse):
    shop_with(credential="per-actor")
    gateway.apply("connections: [{name: notes, type: mcp, command: [/opt/notes], env: {KEY: per-actor}}]")
    page = browse("ana")
    page.locator(".account summary").click()
    page.get_by_role("link", name="Your tokens").click()
    shop = page.get_by_role("region", name="shop")
    shop.get_by_label("Token").fill("anas-token-4711")
    shop.get_by_role("button", name="Store the token").dblclick()
    expect(shop.get_by_text("Stored on")).to_be_visible()
    assert_accessible(page)
    page.go_back()
    expect(shop.get_by_label("Token")).to_have_value("")
    assert ActorToken.objects.count() == 1


def test_back_works_after_a_refused_token_and_an_accepted_one(gateway, shop_with, browse):
    shop_with(credential="per-actor")
    page = browse("ana")
    page.goto(f"{gateway.url}/accounts/tokens/")
    for token, answer in (("abc", "Nothing was stored for shop. A token has"), ("anas-token", "Stored on")):
        page.get_by_label("Token", exact=True).fill(token)
        page.get_by_role("button", name="Store the token").click()
        expect(page.get_by_text(answer)).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Token", exact=True)).to_have_value("")
