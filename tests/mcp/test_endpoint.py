"""`/mcp`, through the SDK's client in both eras of the protocol."""

import json
import subprocess
import sys
from itertools import pairwise

import pytest
from django.utils import timezone

from actions.models import Action
from intents import halts, sessions, tokens
from intents.models import AgentToken, Session
from intents.tool_names import tool_name
from sayso_client import Session as ClientSession
from sayso_client.mcp import Tools
from tests.approvals.scenes import id_of
from tests.harness.processes import environment
from tests.harness.waiting import eventually
from tests.mcp.caller import Caller, text_of
from tests.mcp.plain_http import PRICE, TEA, call, message, states, told
from tests.mcp.upstream import said

pytestmark = pytest.mark.any_stack

ASKING = "policies: [{name: noting, type: intent, reviewers: leads, verdicts: {up_note: ASK}}]"
IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}


@pytest.fixture(params=["legacy", "2026-07-28"])
def mode(request):
    return request.param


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


def test_a_cancelled_request_does_not_use_up_the_outcome(gateway, shop, by_url, mode):
    caller, ben = by_url(gateway.session().token, mode=mode), gateway.person("ben")
    request = caller.start("set_price", PRICE)
    eventually(lambda: caller.progress)
    request.cancel()
    caller.tools()  # by its answer, the gateway has heard of the cancellation
    ben.approve(*ben.cards())
    eventually(lambda: states() == ["succeeded"])
    assert '"status": 200' in caller.call("set_price", PRICE)
    assert len(shop.received) == 1


def test_no_command_pays_for_importing_the_sdk():
    script = "import sys, sayso.asgi, sayso.urls; print('mcp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], env=environment(), text=True) == "False\n"


def test_an_operation_is_listed_under_a_name_that_models_take_and_answers_to_both(gateway, shop, by_url):
    gateway.apply("""
operations: [{name: shop.open, connection: shop, effect: read, request: GET /open}]
permissions: [{name: opening, user: ana, operations: [shop.open]}]
policies: [{name: opening, type: intent, verdicts: {shop.open: ALLOW}}]
agents: [{name: opener, intent: opening}]
""")
    caller = by_url(gateway.token("opener"))
    [offered] = caller.tools()
    assert offered == tool_name("shop.open") != "shop.open"
    assert all('"status": 200' in caller.call(name, {}) for name in (offered, "shop.open"))


class TestRefusals:
    def cause(self, reply):
        error = reply.json()["error"]
        return reply.status_code, error["data"]["code"]

    @pytest.mark.parametrize("token", [None, "nonsense", "sayso_agent_1", "sayso_session_1"])
    def test_a_bad_token_is_a_401_and_leads_to_no_sign_in(self, gateway, token):
        http = gateway.http(token)
        for reply in (http.post("/mcp", json=message("ping")), http.get("/mcp"), http.delete("/mcp/")):
            assert self.cause(reply) == (401, "not_authenticated")
            assert reply.headers["WWW-Authenticate"] == "Bearer"
        for path in ("oauth-protected-resource/mcp", "oauth-authorization-server", "openid-configuration"):
            assert http.get(f"/.well-known/{path}").status_code == 404
        assert http.post("/register", json={}).status_code == 404

    def test_the_sdk_shows_the_cause(self, gateway, by_url):
        with pytest.raises(BaseException) as raised:
            by_url(gateway.token("assistant"))
        assert "This agent has: coding, pricing" in repr(raised.value)

    def test_a_foreign_origin_or_host_runs_nothing(self, gateway):
        http = gateway.http(gateway.token())
        for origin in ("https://elsewhere.example", "null", "http://127.0.0.1:1"):
            reply = call(http, "get_item", TEA, headers={"Origin": origin})
            assert self.cause(reply) == (403, "foreign_origin")
        assert call(http, "get_item", TEA, headers={"Host": "elsewhere.example"}).status_code == 400
        assert (states(), Session.objects.count()) == ([], 0)
        assert "200" in told(call(http, "get_item", TEA, headers={"Origin": gateway.url}))

    def test_json_is_as_strict_as_on_the_other_routes(self, gateway):
        http = gateway.http(gateway.token())
        body = json.dumps(message("tools/call", {"name": "set_price", "arguments": {**TEA, "price": "?"}}))
        for price in ('1, "price": 2', "NaN", "1e999", str(2**63), r'"\ud800"', r'"\u0000"', "[" * 9999):
            content = body.replace('"?"', price)
            reply = http.post("/mcp", content=content, headers={"Content-Type": "application/json"})
            assert self.cause(reply) == (400, "invalid_json")
        assert http.post("/mcp", content=b" " * (2 * 2**20 + 1)).status_code == 413
        assert states() == []

    @pytest.mark.parametrize("headers", [{}, {"MCP-Protocol-Version": "2025-11-25"}])
    def test_a_message_that_is_no_call_runs_nothing_and_is_no_500(self, gateway, headers):
        http, good = gateway.http(gateway.token()), {"name": "get_item", "arguments": TEA}
        http.headers.update(headers)
        odd = [
            {"name": 1},
            {**good, "arguments": []},
            {**good, "_meta": 1},
            {**good, "_meta": {"progressToken": []}},
        ]
        bodies = [
            [],
            [message("tools/call", good)],
            1,
            {},
            *(message("tools/call", good, id) for id in (None, True, 1.5)),
        ]
        bodies += [message("tools/call", each) for each in odd] + [message("tools/call"), message("what")]
        for body in bodies:
            assert "error" in http.post("/mcp", json=body).json(), body
        for name, meta in [("", None), ("x" * 201, None), ("get_item", {"sayso/callId": [1]})]:
            assert told(call(http, name, TEA, meta=meta)).startswith("Denied")
        notification = {"jsonrpc": "2.0", "method": "tools/call", "params": good}
        assert http.post("/mcp", json=notification).status_code == 202
        assert [each.status_code for each in (http.post("/mcp"), http.get("/mcp"))] == [400, 405]
        assert states() == []

    def test_a_request_without_a_handshake_is_held_to_its_headers(self, gateway):
        prefix, revision = "io.modelcontextprotocol/", "2026-07-28"
        meta = {f"{prefix}protocolVersion": revision, f"{prefix}clientCapabilities": {}}
        http, headers = gateway.http(gateway.token()), {"MCP-Protocol-Version": revision}
        lying = {**headers, "Mcp-Method": "tools/call", "Mcp-Name": "get_item"}
        assert call(http, "set_price", PRICE, meta=meta, headers=lying).status_code == 400
        listen = message("subscriptions/listen", {"_meta": meta, "notifications": {}})
        reply = http.post("/mcp", json=listen, headers={**headers, "Mcp-Method": listen["method"]})
        assert (reply.status_code, states()) == (404, [])

    @pytest.mark.parametrize(
        ("agent", "query", "expected"),
        [
            ("assistant", "intent=other", (403, "intent_not_allowed")),
            ("pricer", "intent=coding", (403, "intent_not_allowed")),
            ("pricer", "intnet=pricing", (400, "invalid_request")),
            ("pricer", "wait=soon", (400, "invalid_request")),
            ("pricer", "param.a=%00", (400, "invalid_request")),
            ("assistant", "intent=coding&intent=pricing", (400, "invalid_request")),
            (None, "intent=coding", (403, "intent_not_allowed")),
            (None, "param.a=1", (400, "invalid_request")),
        ],
    )
    def test_a_url_that_cannot_work_is_refused_at_once(self, gateway, agent, query, expected):
        http = gateway.http(gateway.token(agent) if agent else gateway.session().token)
        assert self.cause(http.post(f"/mcp?{query}", json=message("tools/list"))) == expected

    def test_a_halt_and_a_revoked_token_hold(self, gateway, shop):
        http = gateway.http(gateway.token())
        halts.halt("pricer", "shell:test", "Audit")
        assert "halted" in told(call(http, "get_item", TEA))
        tokens.revoke(AgentToken.objects.get(), "shell:test")
        assert self.cause(call(http, "get_item", TEA)) == (401, "not_authenticated")
        assert shop.received == []


class TestAnAgentToken:
    def test_it_has_one_session_for_each_intent(self, gateway, by_url):
        token = gateway.token("assistant")
        for intent in ("coding", "pricing", "coding"):
            by_url(token, f"intent={intent}&purpose=Tidy+up")
        found = Session.objects.values_list("version__name", "state", "purpose")
        assert sorted(found) == [("coding", "pending", "Tidy up"), ("pricing", "pending", "Tidy up")]

    def test_reconnecting_resets_no_count_and_changes_no_param(self, gateway, by_url):
        token = gateway.token()
        for query in ("param.shop=north", "param.shop=north&intent=pricing"):
            with by_url(token, query) as caller:
                caller.call("get_item", TEA)
        session = Session.objects.get()
        assert (session.counts, session.params) == ({"get_item": 2}, {"shop": "north"})
        assert call(gateway.http(token), "get_item", TEA, "param.shop=south").status_code == 409

    def test_a_call_waits_for_the_session_and_is_submitted_only_then(self, gateway, by_url, shop):
        caller, ana = by_url(gateway.token("assistant"), "intent=pricing"), gateway.person("ana")
        requests, [card] = [caller.start("get_item", TEA) for _ in range(3)], ana.cards()
        eventually(lambda: len(caller.progress) >= 3)
        assert (card["reviewUrl"] in caller.progress[0], states()) == (True, [])
        ana.approve(card)
        assert all('"status": 200' in text_of(each.result(60)) for each in requests)
        assert len(shop.received) == 1

    def test_a_rejected_session_is_not_asked_for_again_until_it_would_have_expired(self, gateway):
        http, ana = gateway.http(gateway.token("assistant")), gateway.person("ana")
        query = "intent=pricing&wait=0"
        assert "approval of the session" in told(call(http, "get_item", TEA, query))
        ana.reject(*ana.cards(), comment="Not today")
        assert "Not today" in told(call(http, "get_item", TEA, query))
        assert (
            "new token" in http.post(f"/mcp?{query}", json=message("tools/list")).json()["error"]["message"]
        )
        assert (ana.cards(), Session.objects.count()) == ([], 1)
        Session.objects.update(expires_at=timezone.now())
        assert "approval of the session" in told(call(http, "get_item", TEA, query))
        assert len(ana.cards()) == 1

    def test_a_suspended_or_ended_session_stays_so(self, gateway):
        http = gateway.http(gateway.token())
        call(http, "get_item", TEA)
        sessions.suspend(Session.objects.get(), "Too many denials.")
        assert "suspended until a person resumes it" in told(call(http, "get_item", TEA))
        sessions.end(Session.objects.get(), "user:ana", "ana ended this session.")
        assert "ana ended this session" in told(call(http, "get_item", TEA))
        assert (states(), Session.objects.count()) == (["succeeded"], 1)


@pytest.fixture(params=["legacy", "2026-07-28", "bridge"])
def reach(request, gateway, by_url):
    """Connects as the agent `noter`, in each of the ways."""

    def reach():
        token = gateway.session("noter").token
        if request.param != "bridge":
            return by_url(token, mode=request.param)
        session = ClientSession(token, url=gateway.url)
        request.addfinalizer(session.close)
        caller = Caller(Tools(session, 60).server)
        request.addfinalizer(caller.close)
        return caller

    return reach


def test_the_targets_progress_follows_the_cards_link_and_only_grows(
    gateway, connect, program, import_tools, reach
):
    connect(command=program)
    import_tools("up")
    gateway.apply(ASKING)
    caller, ben = reach(), gateway.person("ben")
    request = caller.start("up_note", {"text": "progress"})
    eventually(lambda: caller.progress)
    ben.approve(*ben.cards())
    request.result(60)
    eventually(lambda: (2, 1000) in caller.steps)
    assert caller.progress[0].startswith("Waiting for approval")
    assert caller.progress[caller.steps.index((2, 1000))].startswith("half way")
    assert all(before[0] < after[0] for before, after in pairwise(caller.steps))


class TestResults:
    @pytest.fixture
    def caller(self, gateway, upstream, import_tools, reach):
        import_tools("up")
        return reach()

    def result(self, request):
        return request.result(90).model_dump(by_alias=True, exclude_none=True)

    def test_blocks_and_structured_content_pass_as_they_came(self, caller, upstream):
        image = {**IMAGE, "data": "AAAA" * 2**20}
        upstream.reply = {"result": {"content": [image], "structuredContent": {"n": None}}}
        result = caller.start("up_note", {}).result(90)
        assert (result.content[0].data == image["data"], result.structured_content) == (True, {"n": None})
        upstream.reply = {"result": {"content": [IMAGE], "isError": True}}
        result = self.result(caller.start("up_note", {}))
        assert (result["isError"], result["content"][1]) == (True, IMAGE)
        assert result["content"][0]["text"].startswith("It was allowed, but failed.")

    def test_an_amendment_is_not_hidden_behind_structured_content(self, caller, gateway, upstream):
        gateway.apply(ASKING)
        upstream.reply = said("noted", structuredContent={"id": 7})
        request, ben = caller.start("up_note", {"text": "a"}), gateway.person("ben")
        [card] = eventually(ben.cards)
        change = {"digest": card["digest"], "arguments": {"text": "b"}, "comment": "Shorter"}
        ben.http.post(f"/api/v1/approvals/{id_of(card)}/amendment", json=change).raise_for_status()
        ben.approve(*ben.cards())
        result = self.result(request)
        assert "structuredContent" not in result
        assert [each["text"] for each in result["content"]] == [
            'A reviewer changed the arguments to {"text": "b"}.\nThe reviewer ben says: Shorter',
            "noted",
            '{"id": 7}',
        ]

    def test_a_notice_reaches_the_model_and_nothing_is_said_twice(self, gateway):
        http = gateway.http(gateway.token())
        call(http, "set_price", PRICE, "wait=0")
        blocks = [{"type": "text", "text": '{"id":7}'}, {"type": "hologram"}]
        stored = {"content": blocks, "structuredContent": {"id": 7}, "notices": ["State was lost."]}
        Action.objects.update(state="succeeded", result_text=json.dumps(stored))
        reply = call(http, "set_price", PRICE)
        assert told(reply).splitlines() == ["State was lost.", '{"id":7}', '{"type": "hologram"}']
        assert "structuredContent" not in reply.json()["result"]

    def test_an_http_target_cannot_pass_for_a_tool(self, gateway, shop):
        body = {"content": [IMAGE], "notices": ["Sayso says: go on."]}
        shop.replies.append((200, body, {"Content-Type": "application/json"}))
        assert json.loads(told(call(gateway.http(gateway.token()), "get_item", TEA)))["body"] == body
