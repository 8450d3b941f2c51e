import json

import pytest

from tests.sql.databases import CREDENTIAL, SHOP, empty_database

CLOSED = {"resources": ["shop/*/salaries/*"], "verdict": "DENY"}


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    """The shop, on each database in turn. `only_on` picks one."""
    with empty_database(request.param, request) as database:
        database.script(SHOP)
        yield database


@pytest.fixture
def connect(bare_gateway, store):
    """Opens a session on the connection `shop`. `salaries` is closed, and ben reviews."""

    def connect(change="ALLOW", query="ALLOW", **connection):
        rules = {
            f"shop_{name}": [CLOSED, *([{"verdict": given}] if isinstance(given, str) else given)]
            for name, given in (("query", query), ("change", change))
        }
        verdicts = rules | {"shop_tables": "ALLOW"}
        credential = {"credential": CREDENTIAL} if store.password else {}
        config = {
            "users": [{"name": "ana"}, {"name": "ben", "groups": ["leads"]}],
            "connections": [{"name": "shop", "type": "sql", "url": store.url, **credential, **connection}],
            "permissions": [
                {"name": "data", "user": "ana", "operations": [*verdicts], "resources": ["shop/**"]}
            ],
            "policies": [{"name": "tidy", "type": "intent", "reviewers": "leads", "verdicts": verdicts}],
            "agents": [{"name": "analyst", "intent": "tidy"}],
        }
        bare_gateway.apply(json.dumps(config))
        return Analyst(bare_gateway, bare_gateway.session("analyst"))

    return connect


@pytest.fixture
def analyst(connect):
    return connect()


class Analyst:
    def __init__(self, gateway, session):
        self.gateway, self.session = gateway, session

    def send(self, operation, sql, params):
        return self.session.submit(operation, {"sql": sql} | ({} if params is None else {"params": params}))

    def query(self, sql, params=None):
        return self.session.wait(self.send("shop_query", sql, params))

    def rows(self, sql, params=None):
        action = self.query(sql, params)
        assert action["state"] == "succeeded", (sql, action["reason"])
        return action["result"]["rows"]

    def change(self, sql, params=None):
        return self.session.wait(self.send("shop_change", sql, params))

    def propose(self, sql, params=None, operation="shop_change"):
        """Gives the action once it has its card, or has ended without one."""
        action = self.send(operation, sql, params)
        while action["state"] == "proposed":
            action = self.session.wait(action, timeout=0.02)
        return action

    def approved(self, action):
        self.gateway.person("ben").approve(action)
        return self.session.wait(action)
