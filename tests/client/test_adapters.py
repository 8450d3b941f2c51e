"""What every adapter must do, against a real gateway. drivers/base.py says how to add one."""

import json
from contextlib import suppress
from functools import cache

import pytest

from actions.models import Action
from intents.tool_names import tool_name
from sayso_client import CannotTell, NoEffect
from tests.client.drivers import claude_code, copilot, langchain, mcp, omnigent, openai_agents, plain
from tests.client.reviewing import amend
from tests.harness.target import DROP
from tests.harness.waiting import eventually

PLAIN = [plain.Decorator, plain.AsyncCall]
DRIVERS = [
    *PLAIN,
    copilot.Copilot,
    copilot.CopilotRemote,
    omnigent.Omnigent,
    langchain.LangChain,
    langchain.LangChainAsync,
    langchain.LangChainRemote,
    mcp.Mcp,
    claude_code.ClaudeCode,
    openai_agents.OpenAIAgents,
    openai_agents.OpenAIAgentsRemote,
]

CONFIG = """
users: [{{name: ana}}, {{name: ben, groups: [leads]}}]
connections: [{{name: bank, type: http, url: "{bank}"}}]
operations:
  - name: {operation}
    description: Pay a supplier
    {runner}
    arguments:
      properties: {{payee: {{type: string}}, amount: {{type: integer}}}}
      required: [payee, amount]
permissions: [{{name: paying, user: ana, operations: [{operation}], resources: ["**"]}}]
policies:
  - name: paying
    type: intent
    reviewers: leads
    ask_timeout: {ask_timeout}
    verdicts:
      {operation}:
        - {{when: "args.amount > 1000", verdict: DENY, reason: Too much for an agent}}
        - {{when: "args.amount > 100", verdict: ASK}}
        - {{verdict: ALLOW}}
agents: [{{name: pricer, intent: paying}}]
"""
SMALL, LARGE, HUGE = ({"payee": "acme", "amount": amount} for amount in (5, 500, 5000))


def cases(drivers):
    """Every adapter reaches the gateway through the plain client, so only that runs on both databases."""
    return [
        pytest.param(each, id=each.__name__, marks=[] if each in PLAIN else pytest.mark.any_stack)
        for each in drivers
    ]


@pytest.fixture(params=cases(DRIVERS))
def kind(request):
    return request.param


@pytest.fixture
def start(kind, request, bare_gateway, relay, shop):
    def start(patience=30, ask_timeout=3600):
        runner = "connection: bank\n    request: POST /" if kind.runner == "sayso" else ""
        bare_gateway.apply(
            CONFIG.format(bank=shop.url, operation=kind.operation, runner=runner, ask_timeout=ask_timeout)
        )
        shop.replies += [(200, {"receipt": f"R-{number}"}) for number in (1, 2, 3)]
        agent = kind(request, relay.url, bare_gateway.session().token, patience, shop.url)
        agent.start()
        return agent

    return start


@pytest.fixture
def paid(shop):
    return lambda: [json.loads(request.body) for request in shop.received]


@pytest.fixture
def ben(bare_gateway):
    return cache(lambda: bare_gateway.person("ben"))


def states():
    return sorted(Action.objects.values_list("state", flat=True))


def test_an_allowed_call_runs_once_and_the_model_gets_its_result(start, paid):
    [told] = start().turn(SMALL)
    assert "R-1" in told
    assert paid() == [SMALL]
    eventually(lambda: states() == ["succeeded"])


@pytest.mark.parametrize(
    "kind", cases([copilot.CopilotRemote, langchain.LangChainRemote, openai_agents.OpenAIAgentsRemote])
)
def test_an_operation_with_a_dot_is_offered_under_a_valid_name(kind, start, paid, model, monkeypatch):
    monkeypatch.setattr(kind, "operation", "bank.pay")
    agent = start()
    agent.operation = tool_name("bank.pay")
    assert "R-1" in agent.turn(SMALL)[0]
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == [agent.operation]
    assert (paid(), Action.objects.get().operation) == ([SMALL], "bank.pay")


@pytest.mark.parametrize("kind", cases([langchain.LangChainRemote]))
def test_a_stored_conversation_may_call_an_operation_by_its_own_name(kind, start, monkeypatch):
    monkeypatch.setattr(kind, "operation", "bank.pay")
    assert "R-1" in start().turn(SMALL)[0]


def test_a_denied_call_does_not_run_and_the_model_is_told_why(start, paid):
    agent = start()
    [told] = agent.turn(HUGE)
    assert "Denied" in told
    assert "Too much for an agent" in told
    assert agent.token not in told
    assert paid() == []


def test_a_call_that_needs_approval_runs_only_after_it_and_the_model_gets_the_comment(
    start, paid, ben, background
):
    turn = background(start().turn, LARGE)
    [card] = eventually(ben().cards)
    assert paid() == []
    ben().approve(card, comment="Only this once")
    [told] = turn.result(60)
    assert "R-1" in told
    assert told.count("Only this once") == 1
    assert paid() == [LARGE]


def test_a_rejected_call_does_not_run_and_the_model_gets_the_comment(start, paid, ben, background):
    turn = background(start().turn, LARGE)
    ben().reject(eventually(ben().cards)[0], comment="They were paid on Monday")
    [told] = turn.result(60)
    assert "Rejected" in told
    assert "They were paid on Monday" in told
    assert paid() == []


def test_a_call_that_nobody_decides_expires(start, paid):
    [told] = start(ask_timeout=0.3).turn(LARGE)
    assert "Expired" in told
    assert paid() == []


def test_an_amended_call_never_runs_with_the_old_arguments(kind, start, paid, ben, background):
    turn = background(start().turn, LARGE)
    amended = {**LARGE, "amount": 321}
    amend(ben(), *eventually(ben().cards), amended)
    if kind.amends:
        ben().approve(ben().cards()[0])
    [told] = turn.result(60)
    assert paid() == ([amended] if kind.amends else [])
    assert ("R-1" if kind.amends else "321") in told
    eventually(lambda: states() == (["rejected", "succeeded"] if kind.amends else ["cancelled", "rejected"]))


def test_nothing_runs_while_the_gateway_is_down(start, paid, relay):
    agent = start(patience=0.2)
    relay.close()
    [told] = agent.turn(SMALL)
    assert "Denied" in told
    assert "cannot be reached" in told
    assert paid() == []


def test_nothing_runs_when_the_gateway_answers_nonsense(start, paid, relay):
    agent = start()
    relay.spoil = lambda request, forward: (200, {"state": "executing", "claimed": True})
    [told] = agent.turn(SMALL)
    assert "makes no sense" in told
    assert paid() == []


def test_two_calls_in_parallel_each_get_their_own_decision(kind, start, paid, ben, background):
    other = {"payee": "bolt", "amount": 600}
    turn = background(start().turn, LARGE, other)
    eventually(lambda: len(ben().cards()) == (2 if kind.overlaps else 1))
    for _ in range(2):
        action = eventually(Action.objects.filter(state="validated").last)
        decide = ben().approve if action.envelope["arguments"] == other else ben().reject
        decide({"reviewUrl": action.review_url, "digest": action.digest})
    first, second = turn.result(60)
    assert "Rejected" in first
    assert "R-1" in second
    assert paid() == [other]


def test_a_retry_after_a_lost_reply_has_one_effect(start, paid, relay):
    agent = start()
    relay.once(agent.submits_to, lambda request, forward: forward() and DROP)
    assert "R-1" in agent.turn(SMALL)[0]
    assert paid() == [SMALL]
    eventually(lambda: states() == ["succeeded"])


@pytest.mark.parametrize(
    "kind",
    cases([plain.Decorator, langchain.LangChain, langchain.LangChainAsync, openai_agents.OpenAIAgents]),
)
def test_a_tool_that_raises_keeps_its_count_unless_it_says_that_it_had_no_effect(kind, start, monkeypatch):
    errors = [CannotTell, NoEffect, TimeoutError]

    def pay(self, payee, amount):
        raise errors.pop()

    monkeypatch.setattr(kind, "pay", pay)
    agent = start()
    for _ in range(3):
        with suppress(CannotTell, NoEffect, TimeoutError):
            agent.turn(SMALL)
    found = [(action.state, action.counted) for action in Action.objects.order_by("pk")]
    assert found == [("failed", True), ("failed", False), ("unknown", True)]


def test_a_new_call_runs_even_if_it_looks_like_the_last(start, paid):
    agent = start()
    assert "R-1" in agent.turn(SMALL)[0]
    assert "R-2" in agent.turn(SMALL)[0]
    assert paid() == [SMALL, SMALL]


@pytest.mark.parametrize("kind", cases(each for each in DRIVERS if hasattr(each, "replay")))
def test_a_resumed_run_repeats_no_call_that_had_finished(start, paid):
    other = {"payee": "bolt", "amount": 6}
    told = start().replay(SMALL, other)
    assert paid() in ([SMALL, other], [other, SMALL])
    assert all("R-1" in text or "R-2" in text for text in told)
    assert len(told) == 2
