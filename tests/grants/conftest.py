import json

import pytest


@pytest.fixture
def intent(gateway):
    """Saves `pricing` as an intent that asks about prices and payments, and permits grants for both."""

    def intent(**keys):
        pay = [{"when": "args.payee == 'crook'", "verdict": "DENY"}, {"verdict": "ASK"}]
        usual = {"name": "pricing", "type": "intent", "reviewers": "leads", "grantable": ["pay", "set_price"]}
        verdicts = {"get_item": "ALLOW", "set_price": "ASK", "delete_item": "ASK", "pay": pay}
        gateway.apply(json.dumps({"policies": [{**usual, "verdicts": verdicts, **keys}]}))

    intent()
    return intent


@pytest.fixture
def agent(gateway, intent):
    return gateway.session()


@pytest.fixture
def ben(gateway):
    return gateway.person("ben")
