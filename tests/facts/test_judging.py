"""Sayso looks the target up, judges by what it finds, and holds what the card showed."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone

from actions.models import Action
from actions.worker import retention
from audit.models import Event
from intents.models import Permission, Session
from sayso_client import Session as Client
from tests.facts.conftest import GET_ORDER, NUMBER, ORDER
from tests.harness.gateway import outcome
from tests.harness.target import DROP
from tests.harness.waiting import eventually

CALLER = {"connection": None, "request": None}


def card_for(session, order=2):
    return session.reaches(session.submit("refund", {"order": order}), "validated")


def vote(gateway, card, verb, **body):
    path = f"/api/v1/approvals/{card['reviewUrl'].rpartition('/')[2]}/{verb}"
    return gateway.person("ben").http.post(path, json={"digest": card["digest"], **body})


def test_rules_read_the_fact_which_the_agent_has_no_permission_for_and_is_never_given(orders):
    session = orders.define()
    first = session.submit("refund", {"order": 1})
    assert outcome(first) == ("proposed", "looking_up")
    allowed, denied, asked = session.wait(first), session.run("refund", {"order": 3}), card_for(session)
    assert [(each["state"], each["verdict"]) for each in (allowed, denied, asked)] == [
        ("succeeded", "ALLOW"),
        ("denied", "DENY"),
        ("validated", "ASK"),
    ]
    assert orders.writes == [{"order": 1}]
    assert "hush" not in str([allowed, denied, asked, session.opened])
    assert Session.objects.get().counts == {"refund": 2}
    verdicts = [json.loads(each.data).get("verdict") for each in Event.objects.filter(kind="action.moved")]
    assert list(filter(None, verdicts)) == ["ALLOW", "DENY", "ASK"]


@pytest.mark.any_stack
def test_what_can_be_denied_without_facts_never_reaches_the_target(orders):
    rules = [
        {"when": "facts.order.body.total > 1000", "verdict": "DENY"},
        {"resources": ["orders/2"], "verdict": "DENY"},
        {"resources": ["orders/1", "orders/2"], "when": "facts.order.body.total < 50", "verdict": "ALLOW"},
    ]
    session = orders.define(rules)
    denied = [session.submit("refund", {"order": order}) for order in (2, 3, "one")]
    denied.append(orders.gateway.session(actor="ben").submit("refund", {"order": 1}))
    assert [each["reason"]["code"] for each in denied] == ["outside_intent"] * 2 + [
        "invalid_arguments",
        "forbidden",
    ]
    assert not orders.shop.received


@pytest.mark.any_stack
@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        ((404, {"message": "hush"}), "not found"),
        ((503, b"hush"), "Try later"),
        ((429, b"hush"), "Try later"),
        (DROP, "Try later"),
        ((403, b"hush"), "refused"),
        ((200, {"total": 1, "note": "hush \ud83d"}), "an admin can see why"),
        ((200, [{"total": 1}]), "an admin can see why"),
        ((200, {"text": "hush" * 2**16}), "an admin can see why"),
    ],
)
def test_a_fact_that_cannot_be_fetched_denies_with_no_card(orders, reply, advice):
    session = orders.define("ASK")
    orders.shop.replies.append(reply)
    action = session.run("refund", {"order": 2})
    assert (*outcome(action), action["verdict"], action["counted"]) == (
        "denied",
        "fact_unavailable",
        "DENY",
        False,
    )
    assert advice in action["reason"]["message"]
    assert "hush" not in str(action)
    assert (Action.objects.get().reviews, orders.gateway.person("ben").cards()) == ([], [])


@pytest.mark.any_stack
@pytest.mark.parametrize(
    "keys",
    [
        {"rules": [{"when": "{'a': true}[facts.order.body.buyer]", "verdict": "ALLOW"}]},
        {"fixed": {"note": "{'a': 1}[facts.order.body.buyer]"}},
        {
            "fixed": {"note": "facts.order.body.buyer"},
            "arguments": {"properties": {"order": {}, "note": {"enum": ["a"]}}},
        },
        {
            "facts": [
                ORDER,
                {"name": "again", "read": "get_order", "arguments": {"order": "facts.order.body.buyer"}},
            ]
        },
    ],
)
def test_no_error_quotes_a_fact_to_the_agent(orders, keys):
    action = orders.define(**keys).run("refund", {"order": 1})
    assert action["state"] == "denied"
    assert "hush" not in str(action)


def test_a_fixed_argument_and_a_later_fact_read_an_earlier_one(orders):
    orders.rows[1]["parent"] = 2
    parent = {"name": "parent", "read": "get_order", "arguments": {"order": "facts.order.body.parent"}}
    rules = [{"when": "args.amount == 300", "verdict": "ALLOW"}]
    session = orders.define(rules, facts=[ORDER, parent], fixed={"amount": "facts.parent.body.total"})
    action = session.run("refund", {"order": 1})
    assert (action["state"], action["arguments"]) == ("succeeded", {"order": 1})
    assert orders.writes == [{"order": 1, "amount": 300}]


def test_a_shown_value_that_changes_stops_the_action_unless_it_is_volatile(orders):
    session, ben = orders.define(), orders.gateway.person("ben")
    kept, stale = card_for(session), card_for(session)
    orders.rows[2]["views"] = 9
    ben.approve(kept)
    assert session.wait(kept)["state"] == "succeeded"
    orders.rows[2]["buyer"] = "hush-other"
    ben.approve(stale)
    action = session.wait(stale)
    assert outcome(action) == ("denied", "stale_revision")
    assert "Buyer" in action["reason"]["message"]
    assert "hush" not in str(action)
    assert len(orders.writes) == 1


@pytest.mark.any_stack
@pytest.mark.parametrize(
    ("views", "code"), [(10, "outside_intent"), (5, "approval_required"), (None, "fact_unavailable")]
)
def test_it_is_judged_again_on_the_new_facts(orders, views, code):
    rules = [
        {"when": "facts.order.body.views > 9", "verdict": "DENY"},
        {"when": "facts.order.body.views > 4", "verdict": "ASK"},
        {"verdict": "ASK"},
    ]
    session = orders.define(rules)
    card = card_for(session)
    orders.rows[2] = views and {**orders.rows[2], "views": views}
    orders.gateway.person("ben").approve(card)
    assert outcome(session.wait(card)) == ("denied", code)
    assert not orders.writes


@pytest.mark.any_stack
def test_people_are_told_why_a_rule_failed_at_the_second_look(orders):
    session = orders.define([{"when": "facts.order.body.views < 9", "verdict": "ASK"}])
    card = card_for(session)
    del orders.rows[2]["views"]
    orders.gateway.person("ben").approve(card)
    assert outcome(session.wait(card)) == ("denied", "condition_error")
    assert "Key not found" in orders.gateway.person("ben").http.get(card["reviewUrl"]).text


@pytest.mark.any_stack
def test_a_batch_learns_nothing_past_the_denial_that_suspends_its_session(orders):
    session, release = (
        orders.define(intent={"suspend_after_denials": 1}),
        orders.shop.hold((200, orders.rows[2])),
    )
    slow = session.submit("refund", {"order": 2})
    eventually(lambda: orders.reads)
    assert outcome(session.run("refund", {"order": 3})) == ("denied", "outside_intent")
    release.set()
    assert [each["code"] for each in session.wait(slow)["reasons"]] == ["session_inactive"]


@pytest.mark.any_stack
def test_an_action_that_has_lost_its_permission_gets_no_second_look(orders):
    session = orders.define()
    card = card_for(session)
    Permission.objects.filter(name="refunds").delete()
    orders.gateway.person("ben").approve(card)
    assert (outcome(session.wait(card)), len(orders.reads)) == (("denied", "forbidden"), 1)


def test_the_digest_covers_what_is_shown_and_the_earlier_one_approves_nothing(orders):
    session = orders.define()
    proposed = session.submit("refund", {"order": 2})
    assert session.reaches(proposed, "validated")["digest"] != proposed["digest"]
    assert orders.gateway.person("ben").decide(proposed, "approve").json()["code"] == "digest_mismatch"


def test_a_callers_action_becomes_claimable_only_after_another_look(orders):
    session, ben = orders.define(**CALLER), orders.gateway.person("ben")
    kept, stale = card_for(session), card_for(session)
    release = orders.shop.hold((200, orders.rows[2]))
    ben.approve(kept)
    early = session.call(kept, "claim", claimId="c" * 20)
    assert (early.status_code, early.json()["code"]) == (429, "looking_up")
    release.set()
    assert session.wait(kept)["state"] == "approved"
    assert session.call(kept, "claim", claimId="c" * 20).json()["state"] == "executing"
    orders.rows[2]["total"] = 301
    ben.approve(stale)
    assert outcome(session.wait(stale)) == ("denied", "stale_revision")


@pytest.mark.any_stack
def test_a_claim_that_comes_late_waits_for_another_look(orders):
    session = orders.define(**CALLER)
    action = session.run("refund", {"order": 1})
    Action.objects.update(looked_at=timezone.now() - timedelta(minutes=1))
    orders.rows[1]["total"] = 21
    assert session.call(action, "claim", claimId="c" * 20).status_code == 429
    assert outcome(session.wait(action)) == ("denied", "stale_revision")


@pytest.mark.any_stack
def test_the_python_client_runs_a_guarded_tool_that_has_facts(orders):
    token = orders.define(**CALLER).token
    with Client(token, url=orders.gateway.url) as client:

        @client.guard("refund")
        def refund(order):
            return f"refunded {order}"

        assert refund(order=1) == "refunded 1"


def test_an_amendment_looks_afresh_and_one_that_fails_leaves_the_card(orders):
    session = orders.define(fixed={"amount": "facts.order.body.total"})
    card = card_for(session)
    for order, code in ((9, "fact_unavailable"), (3, "outside_intent")):
        assert vote(orders.gateway, card, "amendment", arguments={"order": order}).json()["code"] == code
        assert session.get(card)["state"] == "validated"
    orders.rows[3]["total"] = 400
    assert vote(orders.gateway, card, "amendment", arguments={"order": 3, "amount": 300}).is_success
    new = session.get({"actionId": session.get(card)["replacedBy"]})
    orders.gateway.person("ben").approve(new)
    session.wait(new)
    assert orders.writes == [{"order": 3, "amount": 400}]


@pytest.mark.any_stack
def test_a_standing_grant_covers_only_what_its_card_showed_and_its_rules_read(orders):
    orders.rows[2]["risk"] = 1
    rules = [{"when": "facts.order.body.risk > 0", "verdict": "ASK"}]
    session = orders.define(rules, intent={"grantable": ["refund"]})
    card = card_for(session)
    vote(orders.gateway, card, "grant", count=5, seconds=600, arguments={}).raise_for_status()
    session.wait(card)
    orders.rows[2]["views"] = 3
    assert session.run("refund", {"order": 2})["grant"]
    for change in ({"risk": 2}, {"risk": 1, "total": 301}):
        orders.rows[2] |= change
        assert card_for(session)["grant"] is None


@pytest.mark.on_postgres
@pytest.mark.parametrize("limit", ["session.counts.refund < 5", "actor.totals.refunds.last_1h <= 5"])
def test_limits_stay_exact_under_parallel_requests(orders, limit):
    rules = [{"when": f"facts.order.body.total < 50 && {limit}", "verdict": "ALLOW"}]
    session = orders.define(rules, spends={"refunds": 1})
    with ThreadPoolExecutor(12) as pool:
        actions = list(pool.map(lambda _: session.run("refund", {"order": 1}), range(12)))
    assert sorted(each["state"] for each in actions) == ["denied"] * 7 + ["succeeded"] * 5
    assert len(orders.writes) == 5


@pytest.mark.on_postgres
def test_a_slow_look_up_holds_no_lock_and_can_be_cancelled(orders):
    session, release = orders.define(), orders.shop.hold((200, orders.rows[1]))
    slow = session.submit("refund", {"order": 1})
    eventually(lambda: orders.reads)
    assert session.run("refund", {"order": 3})["state"] == "denied"
    assert session.call(slow, "cancel").json()["state"] == "cancelled"
    release.set()
    assert session.run("refund", {"order": 3})["state"] == "denied"
    assert (session.get(slow)["state"], orders.writes) == ("cancelled", [])


@pytest.mark.any_stack
def test_a_look_up_sets_no_label_and_keeps_only_what_its_read_keeps(orders):
    read = GET_ORDER | {"labels": ["private"], "result": {"mask": ["body.buyer"]}}
    orders.define(others=[read]).run("refund", {"order": 1})
    assert (Session.objects.get().labels, Action.objects.get().facts["order"]["body"]["buyer"]) == (
        {},
        "[masked]",
    )


@pytest.mark.any_stack
def test_retention_removes_the_facts(orders, settings):
    orders.define(arguments=NUMBER, fixed={"to": "facts.order.body.buyer"}).run("refund", {"order": 1})
    assert "hush" in Action.objects.get().facts_text
    Action.objects.update(finished_at=timezone.now() - timedelta(days=2))
    settings.RETENTION_DAYS = 1
    retention.prune()
    assert "hush" not in str([*Action.objects.values(), *Event.objects.values()])
