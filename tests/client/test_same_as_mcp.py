"""The client and the gateway share no code, so each has its own tool schemas and words for a model."""

import pytest

from actions.api.mcp import results, tools
from actions.api.replies import comments_on
from actions.models import Action as Stored
from actions.states import FINAL, State
from intents.engine.policy import NAME
from intents.engine.reasons import Code
from intents.models import Session as StoredSession
from sayso_client import Action, Session, describe, operations, plain
from tests.client.reviewing import amend
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack


@pytest.mark.parametrize("agent", ["pricer", "patcher"])
def test_a_model_is_offered_the_same_tools_and_its_calls_become_the_same_envelopes(agent, gateway):
    with Session.open(agent_token=gateway.token(agent), url=gateway.url) as session:
        stored = StoredSession.objects.get()
        remote = [each for each in session.operations() if each.runner == "sayso"]
        listed = [(each["name"], each["description"], each["inputSchema"]) for each in tools.listing(stored)]
    assert listed == [(each.tool_name, each.description, each.schema) for each in remote] != []
    given = {"resource": "repo/a.txt", "baseRevision": "abc", "item": "tea"}
    for each in remote:
        assert each.call(given).envelope("1") == {
            "actionId": "1",
            **tools.envelope(stored, each.tool_name, given),
        }


def test_a_model_is_told_every_outcome_in_the_same_words(gateway):
    agent, ben = gateway.session(), gateway.person("ben")
    first = agent.submit("set_price", {"item": "tea", "price": 3})
    amend(ben, first, {"item": "té", "price": 4})
    ben.approve(*eventually(ben.cards), comment="Only this once")
    reply = agent.wait({"actionId": agent.get(first)["replacedBy"]})
    stored = Stored.objects.get(action_id=reply["actionId"])
    assert "A reviewer changed" in describe(Action.read(reply, stored.action_id))
    for state in {*FINAL, State.UNKNOWN}:
        for code in (Code.SETTLED, Code.DONE):
            for result, text in [(None, "null"), ("Done", '"Done"'), ({"é": [1]}, '{"é":[1]}')]:
                stored.state, stored.reason_code, stored.reason_message = state, code, "Because."
                stored.result_text = text
                changed = {"state": state, "reason": {"code": code, "message": "Because."}, "result": result}
                changed["comments"] = comments_on(stored)
                [block] = results.outcome(stored, lambda result: True)["content"]
                assert describe(Action.read({**reply, **changed}, stored.action_id)) == block["text"]


def test_both_know_the_same_tokens_and_names():
    assert plain.TOKEN == results.TOKEN
    assert operations.OPERATION_NAME == NAME
