import asyncio
import logging
import pickle

import pytest

from actions.models import Action
from intents.models import Session as Stored
from sayso_client import Call, Cancelled, Denied, Failed, Refused, Rejected, Session, Unknown, describe
from tests.client.reviewing import amend
from tests.harness.target import DROP
from tests.harness.waiting import eventually

TEA = {"item": "tea", "price": 4}


def test_an_allowed_call_gives_its_result_in_sync_and_async_code(session, shop, background):
    assert session.call("get_item", {"item": "tea"})["body"] == {"ok": True}
    for _ in range(2):  # each in an event loop of its own
        assert background(asyncio.run, session.acall("get_item", {"item": "tea"})).result(30)["status"] == 200
    assert len(shop.received) == 3


def test_a_denial_carries_its_reason_even_to_another_process(session):
    with pytest.raises(Denied) as denial:
        session.call("delete_item", {"item": "tea"})
    assert pickle.loads(pickle.dumps(denial.value)).code == "outside_intent"


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [((409, {"why": "Sold out"}), Failed, "Sold out"), (DROP, Unknown, "may have")],
)
def test_failed_and_unknown_are_told_apart(reply, error, words, session, gateway, shop, background):
    shop.replies, ben = [reply], gateway.person("ben")
    call = background(session.call, "set_price", TEA)
    ben.approve(*eventually(ben.cards))
    assert type(call.exception(30)) is error
    assert words in describe(call.exception())


def test_ending_the_session_cancels_a_waiting_call(session, gateway, background):
    call = background(session.call, "set_price", TEA)
    eventually(gateway.person("ben").cards)
    session.end()
    assert isinstance(call.exception(30), Cancelled)


def test_a_session_waits_for_its_actor_and_ends_with_its_block(gateway, background, monkeypatch):
    monkeypatch.setenv("SAYSO_URL", gateway.url + "/")
    monkeypatch.setenv("SAYSO_AGENT_TOKEN", gateway.token("assistant") + "\r\n")
    ana, links = gateway.person("ana"), []
    refused = background(Session.open, "coding")
    ana.reject(*eventually(ana.cards), comment="Not now")
    assert isinstance(refused.exception(30), Rejected)
    opening = background(Session.open, "coding", on_wait=links.append)
    [card] = eventually(ana.cards)
    eventually(lambda: links == [card["reviewUrl"]])
    ana.approve(card)
    with opening.result(30) as session:
        assert {each.name for each in session.operations()} == {"read_file", "propose_patch"}
    assert sorted(Stored.objects.values_list("state", flat=True)) == ["ended", "rejected"]


def test_a_git_tool_asks_the_model_for_the_resource_and_the_base(gateway):
    with Session.open(agent_token=gateway.token("patcher"), url=gateway.url) as session:
        [patch] = [each for each in session.operations() if each.name == "propose_patch"]
    assert set(patch.schema["required"]) == {"patch", "message", "resource", "baseRevision"}
    assert "repo" in patch.schema["properties"]["resource"]["description"]
    given = {"patch": "p", "resource": "repo/a.txt", "baseRevision": "abc"}
    assert patch.call(given) == Call("propose_patch", {"patch": "p"}, "repo/a.txt", "abc")


def test_an_allowed_tool_costs_one_request_before_it_runs(session, relay):
    with Session(session.token, url=relay.url) as watched:
        assert watched.run(Call("pay", {"payee": "acme", "amount": 1}), lambda _: len(relay.received)) == 1


def test_twins_of_one_call_run_the_tool_once(session, background):
    runs, call = [], Call("pay", {"payee": "acme", "amount": 1})
    twins = [background(session.run, call, lambda _: runs.append(1) or "paid", "one-id") for _ in range(6)]
    assert [twin.result(60) for twin in twins] == ["paid"] * 6
    assert runs == [1]


def test_what_was_submitted_is_what_runs(session, gateway, background):
    gateway.apply(
        "operations: [{name: pay, resource: 'payees/{payee}', arguments: {additionalProperties: true}}]"
    )

    @session.guard()
    def pay(payee, amount=500):
        return payee, amount

    payees, ben = ["acme"], gateway.person("ben")
    call = background(pay, payees)
    [card] = eventually(ben.cards)
    payees.append("thief")
    ben.approve(card)
    assert call.result(30) == (["acme"], 500)
    assert Action.objects.get().envelope["arguments"] == {"payee": ["acme"], "amount": 500}


def test_an_amendment_cannot_bring_back_a_default_that_nobody_saw(gateway, background):
    gateway.apply("policies: [{name: pricing, type: intent, reviewers: leads, verdicts: {pay: ASK}}]")
    runs, ben = [], gateway.person("ben")
    with Session.open(agent_token=gateway.token(), url=gateway.url) as session:
        call = background(session.guard("pay")(lambda payee, amount=9999: runs.append(amount)), "acme", 1)
        amend(ben, *eventually(ben.cards), {"payee": "acme"})
        ben.approve(*ben.cards())
        assert isinstance(call.exception(30), TypeError)
    assert runs == []


def test_only_a_methods_own_object_is_left_out_of_the_arguments(session):
    class Bank:
        @session.guard()
        def pay(self, payee, amount):
            return "paid"

    assert Bank().pay("acme", 1) == "paid"
    with pytest.raises(Denied, match="cls"):
        session.guard("pay")(lambda cls, payee, amount: pytest.fail(cls))("first", "acme", 1)


def test_an_async_function_is_guarded_too(session, run):
    @session.guard()
    async def pay(payee, amount):
        raise LookupError(payee)

    with pytest.raises(LookupError):
        run(pay("acme", 1))
    assert Action.objects.get().state == "failed"


@pytest.mark.parametrize("amount", [float("nan"), object(), "\0", "\ud800", 2**64, "x" * 2**21], ids=type)
def test_arguments_that_the_gateway_cannot_take_are_refused(amount, session):
    with pytest.raises(Refused):
        session.run(Call("pay", {"payee": "acme", "amount": amount}), pytest.fail)


def test_calling_an_operation_that_the_caller_must_run_says_so(session):
    with pytest.raises(Refused, match="guard"):
        session.call("pay", {"payee": "acme", "amount": 1})
    assert Action.objects.get().state == "cancelled"


class Unprintable:
    def __str__(self):
        raise RuntimeError


def test_any_result_goes_on_record_and_comes_back_untouched(session):
    cycle, deep = [], []
    cycle.append(cycle)
    for _ in range(5000):
        deep = [deep]
    odd = {1: b"\xff", (2,): {3}, "a\0": "\ud800", "n": [float("nan"), 2**70]}
    for result in (odd, cycle, deep, Unprintable(), 10**5000, '"é' * 2**20):
        assert session.run(Call("pay", {"payee": "acme", "amount": 1}), lambda _, r=result: r) is result
    recorded = list(Action.objects.order_by("pk"))
    assert [action.state for action in recorded] == ["succeeded"] * 6
    assert recorded[0].result["n"] == ["nan", str(2**70)]
    assert recorded[-1].result["truncated"] is True


def test_a_token_reaches_no_repr_log_record_or_error(session, gateway, caplog):
    caplog.set_level(logging.DEBUG)
    permit = session.claim(Call("pay", {"payee": "acme", "amount": 1}))
    session.report(permit, f"my token is {session.token}")
    with pytest.raises(Refused) as refusal:
        Session(f"{session.token}\nx", url=gateway.url)
    seen = repr([session, vars(session), permit, refusal.value, caplog.text, Action.objects.get().result])
    assert session.token not in seen
    assert permit.claim_id not in seen


@pytest.mark.parametrize(
    ("options", "cause"), [({}, "SAYSO_SESSION_TOKEN"), ({"token": "t", "url": "localhost:1"}, "SAYSO_URL")]
)
def test_a_missing_setting_is_named(options, cause):
    with pytest.raises(Refused, match=cause):
        Session(**options)
