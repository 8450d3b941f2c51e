import json
import re
import subprocess

import pytest
from mcp import MCPError, StdioServerParameters

from actions.models import Action
from intents.models import Session as StoredSession
from sayso_client import Session
from sayso_client.mcp import Tools
from tests.actions.git.remote import EDIT
from tests.client.relay import Relay
from tests.harness.commands import client_environment
from tests.harness.processes import Sayso
from tests.harness.services import free_port
from tests.harness.target import DROP
from tests.harness.waiting import eventually
from tests.mcp.caller import Caller, text_of

pytestmark = pytest.mark.any_stack

PRICE = {"item": "tea", "price": 3}


@pytest.fixture
def serve(gateway, request):
    def serve(token=None, wait=0.2, **options):
        session = Session(token or gateway.session().token, **{"url": gateway.url, **options})
        request.addfinalizer(session.close)
        caller = Caller(Tools(session, wait).server, mode="legacy")
        request.addfinalizer(caller.close)
        return caller

    return serve


def until(caller, words, name="set_price", arguments=PRICE):
    return eventually(lambda: words in (text := caller.call(name, arguments)) and text)


def states():
    return list(Action.objects.order_by("pk").values_list("state", flat=True))


def test_a_client_reads_proposes_and_after_approval_one_commit_lands(gateway, remote, tmp_path):
    env = client_environment(tmp_path, SAYSO_URL=gateway.url, SAYSO_AGENT_TOKEN=gateway.token("assistant"))
    program = StdioServerParameters(command="sayso-mcp", args=["--intent", "coding", "--wait", "1"], env=env)
    ana, ben, reading = gateway.person("ana"), gateway.person("ben"), {"resource": "repo/a.txt"}
    with Caller(program, mode="legacy") as caller:
        assert caller.tools().keys() == {"read_file", "propose_patch"}
        waiting = until(caller, "approval of the session", "read_file", reading)
        assert ana.cards()[0]["reviewUrl"] in waiting
        assert states() == []
        ana.approve(ana.cards()[0])
        revision = json.loads(until(caller, "three", "read_file", reading))["revision"]
        patch = {**reading, "baseRevision": revision, "patch": EDIT, "message": "Use a digit"}
        until(caller, "Waiting for approval at", "propose_patch", patch)
        assert remote.count() == 1
        ben.approve(ben.cards()[0])
        landed = json.loads(until(caller, '"revision"', "propose_patch", patch))
    assert landed == {"revision": remote.revision()}
    assert (remote.count(), remote.show("a.txt")) == (2, b"one\n2\nthree\n")
    assert StoredSession.objects.get().state == "ended"


def test_a_repeat_joins_the_waiting_and_then_the_undelivered_action(serve, gateway, shop):
    caller, ben = serve(), gateway.person("ben")
    text = until(caller, "Waiting for approval")
    [card] = ben.cards()
    assert card["reviewUrl"] in text
    assert caller.start("set_price", dict(reversed(PRICE.items()))).result().is_error
    assert any(card["reviewUrl"] in message for message in caller.progress)
    ben.approve(card)
    eventually(lambda: states() == ["succeeded"])
    until(caller, '"status": 200')
    assert (states(), len(shop.received)) == (["succeeded"], 1)
    until(caller, "Waiting for approval")
    assert states() == ["succeeded", "validated"]


def test_a_client_that_timed_out_gets_the_result_when_it_asks_again(serve, gateway, shop):
    caller, ben = serve(wait=60), gateway.person("ben")
    request = caller.start("set_price", PRICE)
    [card] = eventually(ben.cards)
    request.cancel()
    caller.tools()  # by its answer, the server has read the cancellation
    ben.approve(card)
    eventually(lambda: states() == ["succeeded"])
    assert '"status": 200' in caller.call("set_price", PRICE)
    assert len(shop.received) == 1


def test_another_process_in_the_session_joins_what_waits_and_not_what_is_over(serve, gateway):
    token, ben = gateway.session().token, gateway.person("ben")
    first = serve(token)
    until(first, "Waiting for approval")
    ben.reject(ben.cards()[0])
    until(first, "Rejected")
    link = re.search(r"http\S+", until(first, "Waiting for approval"))[0]
    assert link in until(serve(token), "Waiting for approval")
    assert states() == ["rejected", "validated"]


def test_a_call_whose_outcome_is_unknown_is_never_made_again(serve, gateway, shop):
    shop.replies.append(DROP)
    caller, ben = serve(wait=60), gateway.person("ben")
    request = caller.start("set_price", PRICE)
    ben.approve(eventually(ben.cards)[0])
    assert "Outcome unknown" in text_of(request.result(60))
    assert "Outcome unknown" in caller.call("set_price", PRICE)
    assert states() == ["unknown"]


def test_what_ran_while_the_gateway_was_out_of_reach_is_not_run_again(serve, gateway, shop, request):
    relay, ben = Relay(gateway), gateway.person("ben")
    request.addfinalizer(relay.close)
    caller = serve(wait=60, url=relay.url, patience=2)

    def submit_and_vanish(request, forward):
        relay.spoil = lambda request, forward: (503, {})
        return forward()

    relay.once("/mcp", submit_and_vanish)
    assert "Outcome unknown" in caller.call("set_price", PRICE)
    ben.approve(ben.cards()[0])
    eventually(lambda: states() == ["succeeded"])
    relay.spoil = lambda request, forward: forward()
    assert '"status": 200' in caller.call("set_price", PRICE)
    assert len(shop.received) == 1


def test_only_what_sayso_runs_and_the_intent_permits_is_offered(serve):
    caller = serve(wait=60)
    assert caller.tools().keys() == {"get_item", "set_price"}
    assert "nothing here to run it" in caller.call("pay", {"payee": "acme", "amount": 500})
    assert "denies delete_item" in caller.call("delete_item", {"item": "tea"})
    assert states() == ["denied"]


def test_a_rejected_session_tells_the_model_so(serve, gateway):
    caller, ana = serve(gateway.session("assistant", intent="pricing").token, 60), gateway.person("ana")
    request = caller.start("get_item", {"item": "tea"})
    ana.reject(ana.cards()[0], comment="Not today")
    assert "Not today" in text_of(request.result(60))


def test_a_wrong_token_is_an_error_and_not_an_empty_list(serve):
    with pytest.raises(MCPError, match="token"):
        serve("sayso_session_wrong").tools()


def test_an_upstream_image_stays_an_image(gateway, upstream, import_tools, serve):
    import_tools("up")
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    upstream.reply = {"result": {"content": [image]}}
    [part] = serve(gateway.session("noter").token, 60).start("up_note", {}).result(60).content
    assert part.model_dump(by_alias=True, exclude_none=True) == image


def test_a_call_outlasts_a_restart_of_the_gateway_and_runs_once(serve, gateway, shop, request):
    port = free_port()
    first = Sayso("serve", "--port", port)
    request.addfinalizer(first.stop)
    caller, ben = serve(wait=60, url=first.url, patience=60), gateway.person("ben")
    call = caller.start("set_price", PRICE)
    [card] = eventually(ben.cards)
    eventually(lambda: caller.progress)
    assert first.stop() == 0
    second = Sayso("serve", "--port", port, SAYSO_RESYNC_INTERVAL="0.1")
    request.addfinalizer(second.stop)
    heard = len(caller.progress)
    eventually(lambda: len(caller.progress) > heard, 60)
    ben.approve(card)
    assert '"status": 200' in text_of(call.result(60))
    assert (states(), len(shop.received)) == (["succeeded"], 1)
    assert caller.steps == sorted(set(caller.steps))


def test_a_call_that_the_gateway_cannot_read_is_denied_with_the_cause(serve):
    told = serve(wait=60).call("set_price", {**PRICE, "price": 2**64})
    assert (told.startswith("Denied"), "64 bits" in told, states()) == (True, True, [])


def test_a_server_that_is_stopped_withdraws_its_cards(gateway, tmp_path):
    env = client_environment(tmp_path, SAYSO_URL=gateway.url, SAYSO_SESSION_TOKEN=gateway.session().token)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "set_price", "arguments": PRICE}},
    ]
    with subprocess.Popen(["sayso-mcp"], env=env, stdin=subprocess.PIPE, text=True) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
        eventually(gateway.person("ben").cards, 60)
        server.terminate()
        assert server.wait(60) == 0
    assert states() == ["cancelled"]
    assert StoredSession.objects.get().state == "active"
