"""From an empty install and one admin to an action's result, with nothing but a browser."""

import json

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

pytestmark = pytest.mark.any_stack

PASSWORD = "a long first password"


def sign_in(browse, name, path):
    page = browse(None, path)
    page.locator("[name=login]").fill(name)
    page.locator("[name=password]").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(lambda url: "/accounts/" not in url)
    return page


def step(page, link, **fields):
    page.goto("/admin/")
    page.locator(".steps").get_by_role("link", name=link).click()
    page.wait_for_load_state()
    for name, value in fields.items():
        field = page.locator(f"#id_{name}")
        field.select_option(label=value[0]) if isinstance(value, list) else field.fill(value)


def save(page):
    page.locator("[name=_save]").click()
    expect(page.locator(".messagelist .success")).to_be_visible()


def send(page, scheme, token, path, body):
    """Makes a request from the API's own page."""
    page.locator(".btn.authorize").first.click()
    login = page.locator(".auth-container", has_text=scheme)
    login.locator("input").fill(token)
    login.locator(".authorize").click()
    login.locator(".btn-done").click()
    route = page.locator(".opblock-post", has=page.locator(f'[data-path="{path}"]'))
    route.locator(".opblock-summary-control").click()
    route.get_by_role("button", name="Try it out").click()
    route.locator("textarea").fill(json.dumps(body))
    with page.expect_response(lambda reply: reply.url.endswith(path)) as reply:
        route.get_by_role("button", name="Execute").click()
    assert reply.value.status == 201, reply.value.text()
    return reply.value.json()


def test_an_admin_sets_up_an_action_that_two_people_approve(browse, shop):
    User.objects.create_superuser("root", password=PASSWORD)
    page = sign_in(browse, "root", "/admin/")

    for name in ("ana", "ben", "cai"):
        step(page, "Add people", username=name, password1=PASSWORD, password2=PASSWORD)
        save(page)
    step(page, "Make a group", name="finance")
    page.get_by_label("ben", exact=True).check()
    page.get_by_label("cai", exact=True).check()
    save(page)
    step(page, "add a connection", name="shop", type=["HTTP"], url=shop.url)
    save(page)
    schema = '{"properties": {"amount": {"type": "number"}}, "required": ["amount"]}'
    step(page, "Define an operation", name="refund", arguments=schema, connection=["shop"], request="POST /r")
    save(page)
    step(page, "Give a permission", name="refunds", user=["ana"], operations="refund")
    save(page)
    step(page, "Write an intent", name="support", quorum="2")
    page.get_by_role("group", name="refund").get_by_label("ASK").check()
    page.locator("#id_reviewers").get_by_label("finance").check()
    save(page)
    step(page, "Add an agent", name="helper", intent=["support"])
    save(page)
    step(page, "Issue a token", agent=["helper"], actor=["ana"])
    page.get_by_role("button", name="Issue token").click()
    token = page.locator("#secret").inner_text()

    step(page, "Send an action")
    session = send(page, "agentToken", token, "/api/v1/sessions", {})
    envelope = {"actionId": "first", "operation": "refund", "arguments": {"amount": 20}}
    send(page, "sessionToken", session["token"], "/api/v1/actions", envelope)

    shop.replies.append((200, {"receipt": "R-4711"}))
    ben = sign_in(browse, "ben", "/")
    ben.get_by_role("button", name="Approve").click()
    expect(ben.get_by_role("button", name="Approve")).to_have_count(0)
    assert shop.received == []
    cai = sign_in(browse, "cai", "/")
    cai.get_by_role("button", name="Approve").click()
    expect(cai.locator(".badge.succeeded").first).to_be_visible()
    assert [json.loads(request.body) for request in shop.received] == [{"amount": 20}]

    page.goto("/admin/")
    expect(page.locator(".steps .badge")).to_have_count(8)
    page.locator(".model-action").get_by_role("link", name="View").click()
    page.locator("#result_list tbody a").click()
    expect(page.locator(".facts")).to_contain_text("R-4711")
