"""What a reviewer sees of the facts."""

import re
import threading
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from playwright.sync_api import expect

from actions.models import Action
from tests.approvals.scenes import button, card_of, id_of
from tests.facts.conftest import ORDER

LINK = "https://shop.example.com/orders/{order}"


def page_of(path, name="ben"):
    client = Client()
    client.force_login(User.objects.get(username=name))
    reply = client.get(f"/approvals/{id_of(path)}" if isinstance(path, dict) else path)
    assert reply.status_code == 200
    return reply.text


def test_the_card_shows_the_targets_text_apart_ages_and_says_what_changed(orders, browse):
    orders.rows[2]["buyer"] = "<img src=x>\u202e"
    fact = ORDER | {"show": ORDER["show"] | {"Coupon": "body.coupon"}}
    session = orders.define(facts=[fact], link=LINK, fixed={"amount": "facts.order.body.total"})
    action = session.reaches(session.submit("refund", {"order": 2}), "validated")
    Action.objects.update(looked_at=timezone.now() - timedelta(minutes=5, seconds=1))
    page = browse("ben")
    expect(page.locator("#link")).to_have_text("Live")
    card = card_of(page, action)
    facts = card.locator(".looked-up")
    assert facts.locator("dt").all_inner_texts() == ["Total", "Buyer", "Views", "Coupon", "Link"]
    expect(facts.locator("dd")).to_have_text(
        [
            "300 number",
            "<img src=x>U+202E",
            "0 number · may change before it runs",
            "absent",
            LINK.format(order=2),
        ]
    )
    expect(facts.get_by_role("link")).to_have_attribute("rel", "noopener noreferrer")
    colours = card.locator(".said").evaluate_all("all => all.map(each => getComputedStyle(each).color)")
    assert colours[0] == colours[2] != colours[3]  # the fourth is the resource
    expect(facts.locator(".age")).to_contain_text("5 min ago")
    # An hour a second. A single jump could be undone by the next message, which sets the page's clock.
    page.evaluate("() => { const now = Date.now, t = now(); Date.now = () => t + (now() - t) * 3600; }")
    expect(facts.locator(".age")).to_contain_text(re.compile(r"\d+ h \d+ min ago"))
    page.reload()

    orders.rows[2] |= {"total": 301, "views": 9}
    button(card, "Approve").click()
    session.reaches(action, "denied")
    page.goto(action["reviewUrl"])
    expect(card).to_contain_text("The target changed, so this did not run. What differs: Total.")
    expect(facts.locator(".changed")).to_have_text(re.compile(r"Was\s*300 number\s*Now\s*301 number"))


def test_a_large_value_keeps_the_card_out_of_the_inbox_which_never_reads_whole_facts(orders):
    session = orders.define("ASK")
    orders.rows[2]["buyer"] = "line\n" * 20_000
    small, large = (session.reaches(session.submit("refund", {"order": n}), "validated") for n in (1, 2))
    with CaptureQueriesContext(connection) as queries:
        inbox, _ = page_of("/"), page_of("/history")
    whole = page_of(large)
    assert not [each for each in queries if "facts_text" in each["sql"]]
    assert ("hush-buyer" in inbox, inbox.count("too large for the inbox"), "line\n" in inbox) == (
        True,
        1,
        False,
    )
    assert "Folded: 100,000 characters" in whole
    assert ">300</bdi>" in whole
    assert id_of(small) in inbox


def test_a_card_has_no_verdict_while_it_is_looked_up_and_then_says_why_that_failed(orders, caplog):
    fixed = {"amount": "facts.order.body.total"}
    session = orders.define(fixed=fixed, request="POST /refunds/{amount}", side_effect="Pays {amount}")
    release = threading.Event()
    orders.shop.default = lambda request: release.wait(30) and (404, {"message": "<b>gone</b>"})
    action = session.submit("refund", {"order": 2})
    try:
        waiting, history = page_of(action, "ana"), page_of("/history", "ana")
    finally:
        release.set()
    session.reaches(action, "denied")
    failed = page_of(action, "ana")
    assert "There is no verdict yet" in waiting
    assert "no verdict yet" in history
    for html in (waiting, failed):
        assert "Why it asks" not in html
        assert "(amount, not looked up)" in html
        assert "no exact request without the facts, which fill in amount" in html
    assert re.search("The look-up.*get_order: .*404", failed)
    assert not [each for each in caplog.records if each.levelname == "ERROR"]


@pytest.mark.parametrize(("order", "links"), [("a b", ["https://shop.example.com/orders/a%20b"]), ("..", [])])
def test_a_link_needs_no_facts(orders, order, links):
    keys = {"facts": None, "resource": "orders/all", "arguments": {"properties": {"order": {}}}}
    html = page_of(orders.define("ASK", link=LINK, **keys).submit("refund", {"order": order}))
    assert re.findall('href="(https://shop[^"]*)"', html) == links
    assert "At the target" not in html


def test_the_grant_form_says_that_the_facts_must_stay_the_same(orders):
    session = orders.define(intent={"grantable": ["refund"]})
    action = session.reaches(session.submit("refund", {"order": 2}), "validated")
    assert "holds only while the facts are the same" in page_of(f"/approvals/{id_of(action)}/grant")
