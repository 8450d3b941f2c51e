"""Every page, as a whole."""

import pytest
from playwright.sync_api import expect

from tests.approvals.scenes import grant, patch, price, unknown
from tests.harness.accessibility import assert_accessible

pytestmark = pytest.mark.any_stack


def test_axe_finds_no_violation_in_light_or_dark_and_nothing_overflows_a_phone(gateway, remote, shop, browse):
    agent = gateway.session(purpose="Keep prices current", params={"region": "EU"})
    agent.run("delete_item", {"item": "tea"})
    unknown(gateway, shop, agent)
    gateway.person("ben").reject(price(agent), comment="No")
    wide = [dict.fromkeys(["first" * 9, "b", "c", "d", "e"], "w" * 100)]
    action = price(
        agent, "x" * 300, note="one\u200b\ntwo", then={"k" * 200: {"rows": wide, "list": [1, "1"]}}
    )
    patch(gateway, remote, f"--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+{'2' * 300} \n")
    gateway.session("assistant", "ben", intent="pricing")
    page = browse("ben")
    for path in (
        "/",
        "/history",
        f"/sessions/{agent.id}",
        action["reviewUrl"],
        f"{action['reviewUrl']}/amend",
        "/no",
    ):
        page.goto(path)
        assert_accessible(page)


def test_the_api_docs_work_offline_under_the_content_security_policy(bare_gateway, browse):
    page, asked = browse(None, "/healthz"), []
    page.on("request", lambda request: asked.append(request.url))
    assert "unsafe" not in page.goto("/api/docs").headers["content-security-policy"]
    page.locator("[id$=-listApprovals]").get_by_role("button").first.click()
    expect(page.get_by_text("sessionId").first).to_be_visible()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("not_authenticated")
    assert all(url.startswith((bare_gateway.url, "data:")) for url in asked)


def test_a_refusal_is_a_page_that_says_what_to_do(gateway):
    agent, ben = gateway.session(), gateway.person("ben").http
    grant("ben", "view_action")
    end = f"/sessions/{agent.id}/end"
    for reply, status, words in (
        (ben.get("/", params={"q": "x" * 201}), 400, "too long"),
        (ben.get("/", headers={"Host": "elsewhere"}), 400, "SAYSO_PUBLIC_URL"),
        (ben.post(end), 403, "An admin can"),
        (ben.post(end, headers={"X-CSRFToken": "d" * 32}), 403, "reload it"),
    ):
        assert (reply.status_code, words in reply.text) == (status, True)
