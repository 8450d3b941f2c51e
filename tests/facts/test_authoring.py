"""What an admin does with facts: edits them, tries them, tests rules on them and replays them."""

import json
import re
from html import unescape
from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.urls import reverse

from actions import actor_tokens
from actions.analysis import suggestions
from actions.analysis.explain import explain
from actions.models import Action
from audit.models import Event
from intents.models import Connection, Operation, Policy
from sayso.config.files import ConfigError
from tests.admin.conftest import root, staff  # noqa: F401
from tests.facts.conftest import ORDER
from tests.harness.waiting import eventually

AMOUNT = {"amount": "facts.order.body.total"}


@pytest.fixture
def admin(root):  # noqa: F811
    return root


def command(*arguments):
    call_command(*arguments, stdout=(out := StringIO()))
    return out.getvalue()


def order(**body):
    return {"order": {"body": body}}


def refund():
    return Operation.objects.get(name="refund")


def test_the_form_edits_facts_as_yaml_and_names_what_loosens(orders, admin):
    orders.define()
    [text], stored = admin.open(refund())["facts"], refund().facts
    assert "show:\r\n    Total: body.total\r\n    Buyer: body.buyer" in text
    assert (admin.consequences(refund()), refund().facts) == ([], stored)
    edited = text.replace("Buyer: body.buyer", "").replace("- Views", "- Total").replace("args.order", "1")
    assert admin.consequences(refund(), facts=edited) == [
        "refund looks up order with other arguments, so rules and cards may see another thing",
        "Total becomes volatile: refund runs even if it has changed since the card showed it",
        "The cards of refund no longer show Buyer, and a change to it stops nothing",
    ]
    for typed, cause in [
        ("", "A rule of pricing for refund reads facts.order"),
        ("- name: [", "not valid YAML"),
        ("- " * 2000, "not valid YAML"),
        ("- &a {name: a}\n- *a", "Write each value out"),
        ("order", "must be a list"),
        ("- {[a]: b}", "keys must be"),
        (text.replace("get_order", "set_price"), "is a write"),
    ]:
        errors = admin.submit(refund(), facts=typed)
        assert errors
        assert cause in str(errors)
    assert admin.save(refund(), facts=edited) == {}
    assert refund().facts[0]["volatile"] == ["Total"]
    with pytest.raises(ConfigError, match=r"facts\.order|facts has no order"):
        orders.define(facts=None)


@pytest.mark.any_stack
def test_an_admin_tries_a_look_up_and_only_ever_with_their_own_token(orders, admin, staff):  # noqa: F811
    orders.define(fixed=AMOUNT, link="https://shop.example.com/{order}")
    start = reverse("admin:try-look-up", args=[refund().pk])
    server = orders.gateway.person("root").http

    def tried(number):
        reply = server.post(start, data={"actor": "ana", "arguments": json.dumps({"order": number})})
        url = reply.headers["Location"]
        return url, unescape(eventually(lambda: "is looking it up" not in (t := admin.get(url).text) and t))

    assert start in admin.get(admin.url(refund())).text
    url, found = tried(2)
    for text in ('<dt>Buyer</dt><dd>"hush-buyer"', "amount (fixed)</dt><dd>300", '"status": 200', ".com/2"):
        assert text in found
    assert "it was not found" in tried(9)[1]
    assert "do not fit the schema" in tried("x")[1]
    assert (len(orders.reads), orders.writes, Action.objects.count()) == (2, [], 0)
    assert [each.who for each in Event.objects.filter(kind="look_up.tried")] == ["user:root"] * 3
    assert staff("reader", "view_operation").post(start, {"actor": "ana"}).status_code == 403
    assert staff("other", "change_operation").get(url).url == start

    Connection.objects.filter(name="shop").update(credential="per-actor")
    shop = Connection.objects.get(name="shop")
    actor_tokens.store(User.objects.get(username="ana"), shop, "Bearer token-of-ana")
    assert "none is stored" in tried(2)[1]
    actor_tokens.store(User.objects.get(username="root"), shop, "Bearer token-of-root")
    tried(2)
    assert [each.headers["Authorization"].split()[-1] for each in orders.reads[2:]] == ["token-of-root"]


def test_explain_try_it_and_policy_tests_take_facts(orders, admin):
    rules = [{"resources": ["orders/3"], "verdict": "DENY"}, {"when": "args.amount < 50", "verdict": "ALLOW"}]
    orders.define([*rules, {"when": "facts.order.body.vip", "verdict": "ASK"}], fixed=AMOUNT)

    def verdict(facts, number=1):
        options = ["--intent=pricing", "--actor=ana", f"--facts={json.dumps(facts)}"]
        return command("explain", "refund", json.dumps({"order": number}), *options)

    assert verdict(order(total=20)).startswith("ALLOW")
    assert verdict(order(total=90, vip=True)).startswith("ASK")
    assert "vip" in verdict(order(total=90))
    assert verdict({}, 3).startswith("DENY (outside_intent)")
    for facts, cause in [
        ({}, "Give order under `facts`"),
        ({"ordr": {}}, "no fact ordr.*order"),
        ({"order": {"total": 1}}, "under body"),
    ]:
        with pytest.raises(CommandError, match=cause):
            verdict(facts)
    call = {"intent": "pricing", "actor": "ana", "operation": "refund", "arguments": {"order": 1}}
    assert "Give order" in admin.post(reverse("admin:try"), call | {"arguments": '{"order": 1}'}).text
    test = call | {"name": "small", "facts": order(total=20), "expect": "ALLOW"}
    orders.gateway.apply(json.dumps({"tests": [test]}))
    with pytest.raises(ConfigError, match="small: The verdict depends on"):
        orders.gateway.apply(json.dumps({"tests": [test | {"facts": {}, "expect": "DENY"}]}))
    assert not orders.shop.received


def test_the_admin_sees_the_stored_facts_and_why_a_rule_failed_on_them(orders, admin):
    action = orders.define([{"when": "facts.order.body.vip", "verdict": "ALLOW"}]).run("refund", {"order": 1})
    assert "An admin can see why" in action["reason"]["message"]
    shown = dict(
        re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", admin.get(admin.url(Action.objects.get())).text, re.S)
    )
    assert "vip" in shown["Why a rule failed"]
    assert json.loads(unescape(shown["Facts"]))["order"]["body"]["total"] == 20


def test_replay_reads_the_stored_facts_and_counts_the_actions_that_have_none(orders, tmp_path):
    orders.define("ALLOW", facts=None).run("refund", {"order": 1})
    session = orders.define([{"resources": ["orders/3"], "verdict": "DENY"}, {"verdict": "ALLOW"}])
    for number in (1, 2, 3):
        session.run("refund", {"order": number})
    orders.rows[1]["total"] = 900
    rules = [{"when": "facts.order.body.total > 100", "verdict": "DENY"}, {"verdict": "ALLOW"}]
    draft = {"name": "pricing", "type": "intent", "verdicts": {"refund": rules}}
    (file := tmp_path / "draft.yaml").write_text(json.dumps([draft]))
    change, *summary = command("replay", str(file)).splitlines()
    assert change.startswith("ALLOW to DENY: 'refund orders/2'")
    assert summary[:3] == [
        "2 replayed, 1 changed",
        "1 ALLOW to DENY",
        "2 not replayable: the verdict depends on facts that were not looked up for the action",
    ]


def test_a_suggestion_keeps_to_the_numbers_that_the_cards_showed(orders, monkeypatch):
    monkeypatch.setattr(suggestions, "ENOUGH", 2)
    for facts, total in ((None, 5), ([ORDER], 200), ([ORDER], 300)):
        session, orders.rows[2]["total"] = orders.define("ASK", facts=facts), total
        action = session.reaches(session.submit("refund", {"order": 2}), "validated")
        orders.gateway.person("ben").approve(action)
        session.reaches(action, "succeeded")
    [found] = suggestions.suggest(Policy.objects.get(name="pricing").current)
    assert (found.approvals, found.without_facts, found.unlimited_facts) == (2, 1, ["Buyer", "Views"])
    intent, ana = suggestions.accept(found, "user:root"), User.objects.get(username="ana")
    cases = [order(total=250), order(total=301), order(total="250"), order(), {"order": {"body": "text"}}]
    verdicts = [explain(intent, ana, "refund", {"order": 2}, facts=each).ruling.verdict for each in cases]
    assert verdicts == ["ALLOW", "ASK", "ASK", "ASK", "ASK"]
