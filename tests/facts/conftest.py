import json
from copy import deepcopy

import pytest

NUMBER = {"properties": {"order": {"type": "integer"}}, "required": ["order"]}
GET_ORDER = {
    "name": "get_order",
    "effect": "read",
    "connection": "shop",
    "request": "GET /orders/{order}",
    "arguments": NUMBER,
}
ORDER = {
    "name": "order",
    "read": "get_order",
    "arguments": {"order": "args.order"},
    "show": {"Total": "body.total", "Buyer": "body.buyer", "Views": "body.views"},
    "volatile": ["Views"],
}
REFUND = {
    "name": "refund",
    "connection": "shop",
    "request": "POST /refunds",
    "resource": "orders/{order}",
    "arguments": NUMBER,
    "facts": [ORDER],
}
BY_TOTAL = [
    {"when": "facts.order.body.total > 1000", "verdict": "DENY"},
    {"when": "facts.order.body.total < 50", "verdict": "ALLOW"},
    {"verdict": "ASK"},
]


class Orders:
    """A shop with orders, and the operation `refund`, which looks its order up."""

    def __init__(self, gateway, shop):
        self.gateway, self.shop = gateway, shop
        totals = {1: 20, 2: 300, 3: 5000}
        self.rows = {n: {"total": total, "buyer": "hush-buyer", "views": 0} for n, total in totals.items()}
        shop.default = self.respond

    def respond(self, request):
        if request.method != "GET":
            return 200, {"ok": True}
        row = self.rows.get(int(request.path.partition("?")[0].rpartition("/")[2]))
        return (200, deepcopy(row)) if row else (404, {"message": "hush-missing"})

    @property
    def reads(self):
        return [each for each in self.shop.received if each.method == "GET"]

    @property
    def writes(self):
        return [json.loads(each.body) for each in self.shop.received if each.method == "POST"]

    def define(self, rules=BY_TOTAL, intent=None, others=(GET_ORDER,), **keys):
        refund = {key: value for key, value in (REFUND | keys).items() if value is not None}
        policy = {"name": "pricing", "type": "intent", "reviewers": "leads", "verdicts": {"refund": rules}}
        permission = {"name": "refunds", "user": "ana", "operations": ["refund"], "resources": ["orders/*"]}
        config = {
            "operations": [refund, *others],
            "permissions": [permission],
            "policies": [policy | (intent or {})],
        }
        self.gateway.apply(json.dumps(config))
        return self.gateway.session()


@pytest.fixture
def orders(gateway, shop):
    return Orders(gateway, shop)
