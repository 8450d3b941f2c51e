"""The card's fold with the request that will be sent."""

import json
import os
from base64 import b64encode

import pytest
from playwright.sync_api import expect

from tests.approvals.scenes import card_of
from tests.harness.waiting import eventually

SECRET = os.environ["SAYSO_CREDENTIAL_SHOP"]


@pytest.fixture
def submit(gateway):
    def submit(arguments, **keys):
        entry = {
            "name": "set_price",
            "connection": "shop",
            "request": "PUT /items/{item}?v=2",
            "resource": "items/{item}",
            "send": {"force": "query", "trace": {"in": "header", "name": "X-Trace"}},
            "revisioned": True,
            "arguments": {"properties": {name: {} for name in ("item", "force", "trace", "note")}},
        }
        gateway.apply(json.dumps({"operations": [entry | keys]}))
        return gateway.session().submit("set_price", {"item": "tea", **arguments}, baseRevision='"7"')

    return submit


def test_the_fold_shows_what_the_target_then_gets(gateway, shop, submit, visit):
    arguments = {"force": "a&b", "trace": "SAYSO_CREDENTIAL_SHOP", "note": "<img src=x>"}
    action = submit(arguments, headers={"X-Api-Key": "SAYSO_CREDENTIAL_SHOP"})
    page = visit("ben")
    fold = card_of(page, action).locator(".request")
    expect(fold.locator(".head")).to_be_hidden()
    fold.locator("summary").click()
    first, *headers = fold.locator(".head > div").all_inner_texts()
    marked = fold.locator(".said").all_inner_texts()
    assert marked == ["tea?v=2&force=a%26b", arguments["trace"], '"7"', '{"note":"<img src=x>"}']
    assert SECRET not in page.content()

    gateway.person("ben").approve(action)
    (sent,) = eventually(lambda: shop.received)
    assert (first, marked[-1]) == (f"{sent.method} {shop.url}{sent.path}", sent.body.decode())
    assert headers == [f"{k}: {v}".replace(SECRET, "SAYSO_CREDENTIAL_SHOP") for k, v in sent.headers.items()]
    assert (sent.headers["X-Api-Key"], sent.headers["X-Trace"]) == (SECRET, "SAYSO_CREDENTIAL_SHOP")


def page_of(gateway, action):
    return gateway.person("ben").http.get(action["reviewUrl"]).raise_for_status().text


def test_a_key_written_into_the_definition_is_hidden(gateway, submit):
    action = submit(
        {}, request="PUT /items/{item}?api_key=hunter2&author=a&assignee=b", headers={"X-Token": "hunter2"}
    )
    page = page_of(gateway, action)
    assert ("hunter2" in page, page.count("(hidden)")) == (False, 2)


def test_a_large_request_is_left_to_the_cards_own_page(gateway, submit, visit):
    action = submit({"note": {"k" * 400: [1] * 200}}, encoding="form")
    expect(card_of(visit("ben"), action).locator(".request")).to_contain_text("too large for the inbox")
    assert "%5B199%5D=1" in page_of(gateway, action)


def test_a_binary_body_shows_its_start(gateway, submit):
    file = {"filename": "a.png", "base64": b64encode(b"\x89<PNG" * 9000).decode()}
    page = page_of(gateway, submit({"note": file}, encoding="multipart", send={"note": "file"}))
    assert 100 < page.count(r"\x89&lt;PNG") < 400
    assert "the first 2,000" in page


def test_an_action_with_denied_arguments_has_no_request(gateway, submit):
    action = submit({"trace": {"a": ["\n"]}})
    page = gateway.person("ana").http.get(action["reviewUrl"]).raise_for_status().text
    assert (action["state"], "Exact request" in page) == ("denied", False)
