"""Facts that cannot work are refused when they are written."""

import pytest

from intents import fact_reads
from intents.engine import links
from intents.models import Operation
from sayso.config.export import export
from sayso.config.files import ConfigError
from tests.facts.conftest import GET_ORDER, ORDER

pytestmark = pytest.mark.any_stack

TOTAL = {"amount": "facts.order.body.total"}


def rule(when):
    return {"rules": [{"when": when, "verdict": "ALLOW"}]}


def fact(**keys):
    return {"facts": [ORDER | keys]}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (rule("facts.ordr.body.total < 5"), "facts has no ordr.*order"),
        (rule("facts.order.total < 5"), "facts.order has no total"),
        ({"facts": None}, "facts has no order"),
        ({"fixed": {"amount": "facts.ordr.body.total"}}, "reads ordr.*order"),
        ({"fixed": {"amount": "facts.order.total"}}, "write body.total"),
        ({"fixed": TOTAL, "spends": {"euros": "amount"}}, "spends is needed before the facts"),
        ({"fixed": TOTAL, "resource": "a/{amount}"}, "resource is needed before the facts"),
        (fact(read="get_ordr"), "does not exist.*get_order"),
        (fact(read="set_price"), "is a write"),
        (fact(read="read_file", arguments={}), "needs a `resource`"),
        ({"others": [{"name": "get_order", "effect": "read"}]}, "has no connection"),
        (fact(arguments={"order": "facts.order.body.id"}), "circle"),
        ({"others": [GET_ORDER | {"facts": [ORDER]}]}, "circle"),
        (fact(arguments={"order": "args.order", "limit": 1}), "has no argument limit"),
        (fact(arguments={}), "needs the argument order"),
        (fact(arguments={"order": "args.ordr"}), "args has no ordr"),
        (fact(show={"Total": "total"}, volatile=[]), "write body.total"),
        (fact(show={"Total": "body[0]"}), "is no field"),
        (fact(volatile=["views"]), "nothing is shown as views"),
        (fact(shows={}), "no key shows"),
        (fact(name="the order"), "could not spell"),
        ({"facts": [ORDER, ORDER]}, "another fact has this name"),
        ({"facts": [ORDER, ORDER | {"name": "other"}]}, "two values are shown as Total"),
        ({"facts": [ORDER] * 9}, "at most 8"),
        ({"facts": ORDER}, "must be a list"),
        ({"link": "https://{order}.example.com/"}, "only after the host"),
        ({"link": "https://example.com{order}"}, "only after the host"),
        ({"link": "javascript:alert(1)"}, "must be an http"),
        ({"link": "https://example.com/{ordr}"}, "not one of the arguments"),
    ],
)
def test_it_is_refused_with_the_cause(orders, keys, cause):
    with pytest.raises(ConfigError, match=cause):
        orders.define(**keys)


def test_an_export_applies_as_it_is_and_keeps_the_order_of_what_is_shown(orders):
    orders.define(link="https://shop.example.com/orders/{order}")
    assert orders.gateway.apply(export()).changes == []
    shown = Operation.objects.get(name="refund").facts[0]["show"]
    assert [label for each in shown for label in each] == ["Total", "Buyer", "Views"]


def test_a_read_that_a_fact_needs_cannot_become_a_write_or_be_deleted(orders):
    orders.define()
    read = Operation.objects.get(name="get_order")
    assert "does not exist" in fact_reads.broken(deleted=[read])[0]
    read.effect = "write"
    assert "is a write" in fact_reads.broken(edited=read)[0]


@pytest.mark.parametrize(
    ("value", "link"),
    [
        (7, "https://example.com/a/7"),
        ("@evil.test?x=#", "https://example.com/a/%40evil.test%3Fx%3D%23"),
        ("%2e%2e", "https://example.com/a/%252e%252e"),
        *[(value, "") for value in ("..", "/evil.test", "\\evil.test", "a\nb", None, ["a", "b"], {})],
    ],
)
def test_an_argument_cannot_steer_a_link(value, link):
    assert links.filled_in("https://example.com/a/{x}", {"x": value}) == link
