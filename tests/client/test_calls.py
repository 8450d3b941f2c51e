import asyncio

import pytest

from sayso_client import Denied, Rejected, describe
from tests.harness.waiting import eventually


def test_an_allowed_call_gives_its_result_in_sync_and_async_code(session, shop):
    assert session.call("get_item", {"item": "tea"})["body"] == {"ok": True}
    assert asyncio.run(session.acall("get_item", {"item": "tea"}))["body"] == {"ok": True}
    assert len(shop.received) == 2


def test_a_denial_carries_its_reason(session):
    with pytest.raises(Denied) as denial:
        session.call("delete_item", {"item": "tea"})
    assert denial.value.code == "outside_intent"


def test_a_guarded_function_waits_for_its_reviewer(session, gateway, background):
    @session.guard()
    def pay(payee, amount=500):
        return f"paid {amount}"

    lead = gateway.person("ben")
    approved = background(pay, "acme")
    lead.approve(eventually(lead.cards)[0])
    assert approved.result(30) == "paid 500"
    rejected = background(pay, "acme")
    lead.reject(eventually(lead.cards)[0], comment="Paid already")
    assert isinstance(rejected.exception(30), Rejected)
    assert describe(rejected.exception()) == "Rejected by a reviewer. It did not run. Reason: Paid already"
