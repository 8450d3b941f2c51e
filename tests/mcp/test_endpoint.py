"""`/mcp`, through the SDK's client in both eras of the protocol."""

import json

import pytest

from actions.models import Action
from tests.harness.waiting import eventually
from tests.mcp.caller import Caller, over_http, text_of

PRICE = {"item": "tea", "price": 3}


def states():
    return list(Action.objects.order_by("pk").values_list("state", flat=True))


@pytest.fixture(params=["legacy", "2026-07-28"])
def mode(request):
    return request.param


@pytest.fixture
def by_url(bare_gateway, request):
    def by_url(token, query="", mode="legacy"):
        caller = Caller(over_http(f"{bare_gateway.url}/mcp?{query}", token), mode=mode)
        request.addfinalizer(caller.close)
        return caller

    return by_url


def test_a_url_and_a_token_are_enough(gateway, shop, by_url, mode):
    caller, ben = by_url(gateway.token(), mode=mode), gateway.person("ben")
    assert caller.tools().keys() == {"get_item", "set_price"}
    for _ in range(2):
        assert json.loads(caller.call("get_item", {"item": "tea"}))["status"] == 200
    request = caller.start("set_price", PRICE)
    [card] = eventually(ben.cards)
    eventually(lambda: any(card["reviewUrl"] in message for message in caller.progress))
    ben.approve(card, comment="Go on")
    assert text_of(request.result(60)).startswith('The reviewer ben says: Go on\n{"status": 200')
    assert (states(), len(shop.received)) == (["succeeded"] * 3, 3)
