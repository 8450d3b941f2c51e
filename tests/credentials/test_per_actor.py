import json
from base64 import b64encode
from io import StringIO
from secrets import token_urlsafe

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command

from actions.analysis.explain import explain
from actions.models import ActorToken
from audit.models import Event
from intents import entries
from intents.models import Connection, Policy
from sayso.monitoring import doctor
from tests.harness.gateway import outcome
from tests.harness.target import Target
from tests.sayso.accounts.visitor import Visitor, account, words

PAGE = "/accounts/tokens/"
DENIED = ("denied", "no_actor_token")
PRICE = {"item": "a", "price": 1}


@pytest.fixture(autouse=True)
def per_actor(shop_with):
    shop_with(credential="per-actor")


def get(gateway, actor="ana"):
    return gateway.session(actor=actor).run("get_item", {"item": "a"})


def amend(person, card, price):
    path = f"/api/v1/approvals/{card['reviewUrl'].rpartition('/')[2]}/amendment"
    return person.http.post(path, json={"digest": card["digest"], "arguments": PRICE | {"price": price}})


def token_events():
    events = Event.objects.filter(kind__startswith="actor_token").order_by("pk")
    return [(each.kind, each.who, each.subject, json.loads(each.data)) for each in events]


@pytest.mark.on_postgres
def test_a_person_follows_the_link_stores_a_token_and_never_sees_it_again(gateway, shop, server):
    denied = get(gateway)
    assert outcome(denied) == DENIED
    assert f" {gateway.url}{PAGE} " in denied["reason"]["message"]
    ana = Visitor(gateway, "ana")
    page = ana.submit(ana.http.get(PAGE), token=" anas-token-4711\n")
    assert "Stored on" in page.text
    shop.default = lambda request: (200, {"you": request.headers["Authorization"]})
    assert get(gateway)["result"]["body"] == {"you": "[redacted]"}
    assert [each.headers["Authorization"] for each in shop.received] == ["Bearer anas-token-4711"]

    call_command("export", stdout=(export := StringIO()))
    kept = [page.text, export.getvalue(), server.log, *Event.objects.values(), *ActorToken.objects.values()]
    assert "anas-token" not in str(kept)
    assert "Stored on" not in Visitor(gateway, "ben").http.get(PAGE).text
    assert "is removed" in ana.submit(page, form=1, remove="").text
    assert ana.submit(page, form=1, remove="").status_code == 200  # from a second tab
    assert outcome(get(gateway)) == DENIED
    assert token_events() == [
        (f"actor_token.{verb}", "user:ana", "user:ana", {"connection": "shop"})
        for verb in ("stored", "removed")
    ]


def test_each_actor_sends_their_own_and_it_takes_no_words_out_of_anothers_result(
    gateway, shop, shop_with, store
):
    shop_with(headers={"X-Api-Key": "per-actor"})
    store("ana", "anas-token-4711"), store("ben", "overdue")
    shop.default = (200, {"invoice": "overdue"})
    bodies = [get(gateway, name)["result"]["body"]["invoice"] for name in ("ben", "ana") * 3]
    assert bodies == ["[redacted]", "overdue"] * 3
    assert [each.headers["X-Api-Key"] for each in shop.received] == ["overdue", "anas-token-4711"] * 3


LONGEST = token_urlsafe(4096)[:4096]


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ({"token": "token abcdefgh"}, "token abcdefgh"),
        ({"token": "abcdefgh", "login": "ana"}, "Basic " + b64encode(b"ana:abcdefgh").decode()),
        ({"token": LONGEST}, f"Bearer {LONGEST}"),
    ],
    ids=["scheme", "login", "longest"],
)
def test_how_a_token_becomes_a_header(gateway, shop, typed, sent):
    ana = Visitor(gateway, "ana")
    ana.submit(ana.http.get(PAGE), **typed)
    shop.default = (400, [sent, typed["token"]])
    assert get(gateway)["result"]["body"] == ["[redacted]"] * 2
    assert shop.received[0].headers["Authorization"] == sent


def test_what_is_no_token_is_refused_and_not_shown(gateway):
    ana = Visitor(gateway, "ana")
    page = ana.http.get(PAGE)
    bad = {
        "": "required",
        "shrt": "at least 6",
        "hunter2\nX: y": "one line",
        "hunter2\0": "Null",
        "hunter" * 999: "at most",
    }
    for token, complaint in bad.items():
        said = words(ana.submit(page, token=token))
        assert (complaint in said, "hunter" in said) == (True, False)
    assert "Nothing was stored" in ana.submit(page, token="hunter22", connection="repo\0").text
    assert Visitor(gateway).post(PAGE, token="hunter22").url.path == "/accounts/login/"
    assert not ActorToken.objects.exists()


def test_it_is_denied_before_any_card_without_suspending_and_policy_speaks_first(gateway):
    gateway.apply("[{name: pricing, type: intent, suspend_after_denials: 2, verdicts: {set_price: ASK}}]")
    agent = gateway.session()
    assert [outcome(agent.submit("set_price", PRICE)) for _ in range(3)] == [DENIED] * 3
    assert gateway.person("ana").cards() == []
    assert outcome(agent.submit("get_item", {"item": "a"})) == ("denied", "outside_intent")


def test_try_it_names_the_missing_token_and_what_policy_would_say():
    tried = explain(Policy.objects.get(name="pricing"), User.objects.get(username="ana"), "set_price", PRICE)
    assert [finding.code for finding, _ in tried.reasons] == ["no_actor_token", "awaiting_approval"]


@pytest.mark.on_postgres
def test_an_amendment_runs_with_the_actors_token_and_removing_that_stops_a_card(gateway, shop, store):
    store("ana", "anas-token-4711"), store("ben", "bens-token-4711")
    agent, ben = gateway.session(), gateway.person("ben")
    amend(ben, agent.submit("set_price", PRICE), 2).raise_for_status()
    ben.approve(amended := ben.cards()[0])
    assert agent.wait(amended)["state"] == "succeeded"

    card = agent.submit("set_price", PRICE)
    ActorToken.objects.filter(person__username="ana").delete()
    assert amend(ben, card, 3).json()["code"] == "no_actor_token"
    ben.approve(card)
    assert outcome(agent.wait(card)) == DENIED
    assert [each.headers["Authorization"] for each in shop.received] == ["Bearer anas-token-4711"]


def test_a_token_does_not_follow_an_edited_url_nor_does_a_page_that_was_open(
    gateway, shop_with, store, request
):
    store("ana", "anas-token-4711")
    ana, elsewhere = Visitor(gateway, "ana"), Target()
    request.addfinalizer(elsewhere.close)
    page = ana.http.get(PAGE)
    shop_with(credential="per-actor", timeout=5)
    assert get(gateway)["state"] == "succeeded"
    shop_with(credential="per-actor", url=elsewhere.url)
    page = ana.submit(page, token="anas-token-4711")
    assert all(text in page.text for text in ("Nothing was stored", "is not in use", elsewhere.url))
    assert (outcome(get(gateway)), elsewhere.received) == (DENIED, [])
    assert any("0 usable, and 1 to be stored again" in each.text for each in doctor.examine())
    ana.submit(page, token="anas-other-4711")
    assert get(gateway)["state"] == "succeeded"


def test_tokens_go_with_their_connection_or_person_and_that_is_recorded(gateway, store):
    gateway.apply("connections: [{name: crm, type: http, url: 'http://127.0.0.1', credential: per-actor}]")
    store("ana", "anas-token-4711", "crm"), store("dee", "dees-token-4711")
    entries.delete(Connection.objects.get(name="crm"), "shell:test")
    User.objects.get(username="dee").delete()
    assert not ActorToken.objects.exists()
    assert [each[2:] for each in token_events()[2:]] == [
        ("user:ana", {"connection": "crm"}),
        ("user:dee", {"connection": "shop"}),
    ]


def test_a_row_that_is_given_to_another_person_is_of_no_use(gateway, store):
    store("ana", "anas-token-4711")
    ActorToken.objects.update(person=User.objects.get(username="ben"))
    assert outcome(get(gateway, "ben")) == DENIED


def test_the_admin_edits_such_a_connection_and_deletes_a_person_who_has_a_token(gateway, shop, store):
    store("dee", "dees-token-4711")
    account("root", is_staff=True, is_superuser=True)
    admin, row = Visitor(gateway, "root"), Connection.objects.get(name="shop")
    fields = {"name": "shop", "type": "http", "url": shop.url, "timeout": "7s", "credential": "per-actor"}
    page = admin.http.get(f"/admin/intents/connection/{row.pk}/change/")
    refused = admin.submit(page, **fields, headers='{"X-Api-Key": "hunter2222"}', oauth="")
    assert "looks like a secret" in refused.text
    admin.submit(page, **fields, headers="", oauth="")
    assert Connection.objects.values_list("timeout", "oauth").get(name="shop") == (7, {})
    admin.submit(admin.http.get(f"/admin/auth/user/{User.objects.get(username='dee').pk}/delete/"))
    assert token_events()[-1][:3] == ("actor_token.removed", "user:root", "user:dee")
