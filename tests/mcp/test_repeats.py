"""Waiting and repeating at `/mcp`, with two web processes."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone

from actions import decisions
from actions.api.mcp import repeats
from actions.models import Action, McpRequest
from intents.models import Session
from tests.harness.gateway import Gateway
from tests.harness.processes import Sayso
from tests.harness.target import DROP
from tests.harness.waiting import eventually
from tests.mcp.plain_http import PRICE, TEA, call, message, states, told

pytestmark = pytest.mark.on_postgres

MAX_WAITS = 6
SUCCESS = '"status": 200'


@pytest.fixture(scope="module")
def second_server(django_db_setup):
    # Without Redis, no hint reaches it from the first.
    server = Sayso("serve", "--port", 0, SAYSO_RESYNC_INTERVAL="0.1", SAYSO_MAX_WAITS=str(MAX_WAITS))
    yield server
    server.stop()


@pytest.fixture
def both(gateway, second_server):
    """A client of each web process, with the same agent token."""
    second, token = Gateway(second_server.url, gateway.folder), gateway.token()
    yield gateway.http(token), second.http(token)
    second.close()


@pytest.fixture
def background():
    with ThreadPoolExecutor(16) as pool:
        yield pool.submit


@pytest.fixture
def ben(gateway):
    return gateway.person("ben")


def test_identical_calls_at_once_are_one_session_and_one_action(both, ben, shop, background):
    replies = [background(call, http, "set_price", PRICE) for http in both * 4]
    eventually(lambda: McpRequest.objects.count() == 8)
    ben.approve(*ben.cards())
    assert all(SUCCESS in told(reply.result()) for reply in replies)
    assert (states(), len(shop.received), Session.objects.count()) == (["succeeded"], 1, 1)


def test_a_call_that_follows_an_answer_at_once_is_new(both, shop):
    shop.replies += [(200, {"n": number}) for number in range(8)]
    answers = [json.loads(told(call(http, "get_item", TEA)))["body"] for http in both * 4]
    assert answers == [{"n": number} for number in range(8)]


def test_a_repeat_follows_an_amendment_and_gets_its_outcome_once(both, ben, shop):
    first, second = both
    assert "Waiting for approval" in told(call(first, "set_price", PRICE, "wait=0"))
    action = Action.objects.get()
    new = decisions.amend(action, User.objects.get(username="ben"), action.digest, {**PRICE, "price": 4})
    assert str(new.uuid) in told(call(second, "set_price", PRICE, "wait=0"))
    ben.approve(*ben.cards())
    assert '"price": 4' in told(call(second, "set_price", PRICE))
    assert "Waiting for approval" in told(call(first, "set_price", PRICE, "wait=0"))
    assert (states(), len(shop.received)) == (["rejected", "succeeded", "validated"], 1)


def test_unknown_is_told_until_it_is_settled_also_in_the_next_session(both, ben, shop):
    shop.replies.append(DROP)
    call(both[0], "set_price", PRICE, "wait=0")
    ben.approve(*ben.cards())
    for http in both:
        assert "Outcome unknown" in told(call(http, "set_price", PRICE))
        Session.objects.update(expires_at=timezone.now())
    action = Action.objects.get()
    decisions.settle(action, User.objects.get(username="ben"), action.digest, True, "The price is set")
    assert "The price is set" in told(call(both[0], "set_price", PRICE))
    assert "Waiting for approval" in told(call(both[1], "set_price", PRICE, "wait=0"))
    assert (states(), Session.objects.count()) == (["succeeded", "validated"], 3)


def test_another_session_never_joins(gateway):
    for token in (gateway.token(), gateway.token(), gateway.session().token):
        call(gateway.http(token), "set_price", PRICE, "wait=0")
    assert states() == ["validated"] * 3


def test_a_named_call_keeps_its_action_and_its_name_fits_no_other_call(both, shop):
    meta = {"sayso/callId": "one"}
    assert all(SUCCESS in told(call(http, "get_item", TEA, meta=meta)) for http in both)
    assert "belongs to another" in told(call(both[0], "get_item", {"item": "jam"}, meta=meta))
    assert len(shop.received) == 1


def test_a_call_that_the_agent_withdrew_can_be_made_again(gateway):
    agent = gateway.session()
    call(agent.http, "set_price", PRICE, "wait=0", meta={"sayso/callId": "one"})
    agent.call({"actionId": "one"}, "cancel").raise_for_status()
    assert "Waiting for approval" in told(call(agent.http, "set_price", PRICE, "wait=0"))


def cancel(http, client, request_id):
    body = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}
    assert http.post("/mcp", json=body, headers={"Mcp-Session-Id": client}).status_code == 202


def test_a_cancellation_reaches_its_own_request_on_another_process(both, ben, shop, background):
    first, second = both
    held = background(call, second, "set_price", PRICE, headers={"Mcp-Session-Id": "a"})
    eventually(ben.cards)
    cancel(first, "b", 1)
    cancel(first, "a", 2)
    assert not McpRequest.objects.get(action__isnull=False).cancelled
    cancel(first, "a", 1)
    assert "cancelled" in held.result().json()["error"]["message"]
    ben.approve(*ben.cards())
    assert SUCCESS in told(call(first, "set_price", PRICE))
    assert len(shop.received) == 1


@pytest.mark.parametrize(("seconds_later", "runs"), [(-60, 1), (60, 2)])
def test_a_cancellation_takes_a_delivery_back_only_if_they_crossed(both, shop, seconds_later, runs):
    call(both[0], "get_item", TEA, headers={"Mcp-Session-Id": "a"})
    McpRequest.objects.update(delivered_at=timezone.now() - timedelta(seconds=seconds_later))
    cancel(both[1], "a", 1)
    assert SUCCESS in told(call(both[0], "get_item", TEA))
    assert len(shop.received) == runs


def test_a_cancellation_that_overtakes_its_call_keeps_the_outcome_for_the_repeat(both, shop):
    cancel(both[1], "a", 1)
    call(both[0], "get_item", TEA, headers={"Mcp-Session-Id": "a"})
    assert SUCCESS in told(call(both[0], "get_item", TEA, id=2, headers={"Mcp-Session-Id": "a"}))
    assert len(shop.received) == 1


def test_an_outcome_that_has_lain_unreceived_says_that_it_is_old(gateway, shop):
    http = gateway.http(gateway.token())
    assert "made earlier" not in told(call(http, "get_item", TEA))
    McpRequest.objects.update(delivered_at=None)
    Action.objects.update(finished_at=timezone.now() - timedelta(days=1))
    assert "made earlier" in told(call(http, "get_item", TEA))
    assert len(shop.received) == 1


def test_repeats_of_a_named_call_add_no_rows(gateway):
    http = gateway.http(gateway.token())
    assert all(SUCCESS in told(call(http, "get_item", TEA, meta={"sayso/callId": "one"})) for _ in range(3))
    assert McpRequest.objects.count() == 1


def test_repeats_do_not_pile_up(gateway):
    http = gateway.http(gateway.token())
    call(http, "set_price", PRICE, "wait=0")
    same = McpRequest.objects.values("session_id", "action_id", "call_digest").get()
    McpRequest.objects.bulk_create(McpRequest(**same) for _ in range(repeats.MAX_KEPT))
    call(http, "set_price", PRICE, "wait=0")
    assert (McpRequest.objects.count(), states()) == (repeats.MAX_KEPT, ["validated"])


def test_held_calls_count_as_waits(both, ben, background):
    http = both[1]
    call(http, "set_price", PRICE, "wait=0")
    held = [background(call, http, "set_price", {**TEA, "price": 10 + each}) for each in range(MAX_WAITS)]
    eventually(lambda: len(states()) == 1 + MAX_WAITS)
    refusal = eventually(lambda: (reply := call(http, "set_price", PRICE, "wait=0")).is_error and reply)
    assert (refusal.status_code, refusal.json()["error"]["data"]["code"]) == (429, "too_many_waits")
    for card in ben.cards():
        ben.reject(card)
    assert all("Rejected" in told(each.result()) for each in held)
    assert SUCCESS in told(call(http, "get_item", TEA))


def test_a_process_that_stops_answers_its_calls_and_another_goes_on(gateway, ben, shop, background, request):
    server, token = Sayso("serve", "--port", 0, SAYSO_RATE_LIMIT="2"), gateway.token()
    request.addfinalizer(server.stop)
    http = gateway.http(token)
    http.base_url = server.url
    held = background(call, http, "set_price", PRICE)
    eventually(ben.cards, 60)
    assert [http.post("/mcp", json=message("ping")).status_code for _ in range(3)][-1] == 429
    assert server.stop() == 0
    assert "Call this tool again" in told(held.result())
    ben.approve(*ben.cards())
    assert SUCCESS in told(call(gateway.http(token), "set_price", PRICE))
    assert len(shop.received) == 1


def test_a_call_costs_the_database_the_same_however_many_like_it_came_before(gateway):
    """Counted in steps of SQLite's virtual machine. On PostgreSQL it checks only that each call is new."""
    session, steps = Session.objects.get(pk=gateway.session().id), []
    envelope = {"operation": "delete_item", "arguments": TEA}
    if connection.vendor == "sqlite":
        connection.connection.set_progress_handler(lambda: steps.append(1), 1)
    costs = []
    for number in range(60):
        request = repeats.new_request(session, envelope, str(number))
        repeats.join_or_submit(request, session, envelope, f"call-{number}")
        repeats.mark_delivered(request)
        costs.append(len(steps))
        steps.clear()
    connection.close()
    assert states() == ["denied"] * 60
    assert costs[-1] <= 1.1 * costs[4]
