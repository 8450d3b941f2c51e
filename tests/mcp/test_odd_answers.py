"""A complete answer is an answer, however odd, and what is stored of it is valid MCP."""

import base64
import json

import pytest
from mcp import types

from actions.connectors.mcp.exchanges import Exchange
from actions.connectors.mcp.replies import outcome_of
from intents.models import Session
from tests.harness.gateway import outcome
from tests.mcp.upstream import NOTE, said

pytestmark = pytest.mark.any_stack

DEEP = b"[" * 400 + b"]" * 400


def text(words):
    return {"type": "text", "text": words}


def image(mebibytes):
    return {"type": "image", "mimeType": "image/png", "data": "AAAA" * (mebibytes * 2**18)}


def stored(result):
    made = outcome_of(Exchange(answered=True, result=result), "up", state_lost=False, filtered=False).result
    types.CallToolResult.model_validate(made)
    assert len(json.dumps(made, ensure_ascii=False, separators=(",", ":")).encode()) <= 16 * 2**20
    return made


@pytest.mark.parametrize("kind", ["application/json", "text/plain", "text/event-stream"])
def test_bytes_that_the_sdk_cannot_parse_are_still_an_answer(upstream, import_tools, note, kind):
    def respond(request):
        message = json.loads(request.body)
        if message["method"] != "tools/call":
            return upstream.respond(request)
        body = b'{"jsonrpc":"2.0","id":%d,"result":%s}' % (message["id"], sent)
        ending = b"" if sent == b'"done"' else b"\r\n\r\n"
        return 200, b"data: " + body + ending if "stream" in kind else body, {"Content-Type": kind}

    upstream.target.replies[:] = [respond] * 100
    import_tools("up")
    for sent, first, notice in [
        (rb'{"content":[{"type":"text","text":"cut \ud83d"}]}', "cut \ufffd", "not valid text"),
        (b'{"content":[{"type":"text","text":"caf\xe9"}]}', "caf\ufffd", "not valid text"),
        (b'{"content":[{"type":"text","text":"a"}],"structuredContent":{"n":NaN}}', "a", "Numbers"),
        (b'{"content":[{"type":"text","text":"a"}],"structuredContent":{"n":%s}}' % DEEP, "a", "nested"),
        (
            b'{"content":[{"type":"text","text":"a"}],"structuredContent":{"n":%s}}' % (b"9" * 5000),
            "a",
            "Numbers",
        ),
        (b'"done"', "done", "not valid MCP"),
    ]:
        action = note()
        assert action["state"] == "succeeded", sent
        assert action["result"]["content"] == [text(first)]
        assert notice in action["result"]["notices"][0]


@pytest.mark.parametrize(
    ("result", "content"),
    [
        ({"content": [{"type": "video", "url": "a"}]}, [text('{"type":"video","url":"a"}')]),
        ({"content": [{"type": "text", "text": 7}]}, [text('{"type":"text","text":7}')]),
        ({"content": [{"text": "a"}, text("b")]}, [text("a"), text("b")]),
        ({"toolResult": 7}, [text('{"toolResult":7}')]),
        ({"content": text("a")}, [text("a")]),
        ({"content": [text("a\0b")]}, [text("a\0b")]),
        ({"content": None}, []),
        ({}, []),
        (None, []),
    ],
)
def test_content_is_made_valid(result, content):
    assert stored(result)["content"] == content


@pytest.mark.parametrize(
    "data", ["data:image/png;base64,AAAA", "QQ==QQ==", base64.b64encode(b"shop-secret-4711").decode()]
)
def test_an_image_that_no_client_could_decode_becomes_text(data):
    result = stored({"content": [{**image(0), "data": data}]})
    assert result["content"][0]["type"] == "text"
    assert "c2hvcC1zZWNyZXQ" not in str(result)


def test_what_a_strict_client_would_refuse_is_put_right():
    block = {**image(0), "data": "QU\nJDRA=", "annotations": {"lastModified": "2025-01-01T10:00:00"}}
    assert stored({"content": [block]})["content"] == [{**image(0), "data": "QUJDRA==", "annotations": {}}]


@pytest.mark.parametrize("error", [{"code": -32602}, {"code": -32602, "message": "cut \ud83d"}])
def test_an_odd_refusal_is_still_a_refusal(upstream, import_tools, note, error):
    import_tools("up")
    upstream.reply = {"error": error}
    assert outcome(note()) == ("failed", "target_refused")


def test_a_large_screenshot_stays_an_image(upstream, import_tools, note):
    import_tools("up")
    upstream.reply = {"result": {"content": [text("the page"), image(3)]}}
    assert note()["result"] == upstream.reply["result"]


def test_beyond_the_limit_the_small_parts_stay_and_the_rest_is_named():
    result = stored({"content": [image(17), text("the page")], "structuredContent": {"a": "b" * 2**24}})
    assert result.keys() == {"content", "notices"}
    assert result["content"] == [text("the page")]
    assert [notice.split(" was left out")[0] for notice in result["notices"]] == [
        "Part 1 (image)",
        "The structured content",
    ]


def test_a_text_beyond_the_limit_keeps_its_start():
    result = stored({"content": [text('é"' * 5 * 2**20)]})
    assert result["content"][0]["text"].startswith('é"' * 3 * 2**20)
    assert result["notices"][0].startswith("The end of part 1 (text) was left out")


def test_a_reply_past_what_is_read_is_cut_off_with_the_cause(upstream, import_tools, note):
    import_tools("up")
    upstream.reply = (200, b" " * (2**26 + 1), {"Content-Type": "application/json"})
    assert "its reply is over 64 MiB" in note()["reason"]["message"]


def test_a_child_is_held_to_the_same(connect, program, import_tools, note):
    connect(command=program)
    import_tools("up")
    assert note("half an emoji")["result"]["content"] == [text("cut \ufffd")]
    assert "its reply is over 64 MiB" in note("flood")["reason"]["message"]


@pytest.mark.parametrize("status", [401, 403, 429])
def test_a_call_that_http_refuses_fails_with_the_cause_and_does_not_count(
    upstream, import_tools, note, status
):
    import_tools("up")
    upstream.reply = (status, b"No")
    during_the_call = note()
    upstream.target.replies[:], upstream.target.default = [], (status, b"No")
    for action in (during_the_call, note()):
        assert outcome(action) == ("failed", "target_refused")
        assert f"HTTP {status}" in action["reason"]["message"]
    assert len(upstream.calls) == 1
    assert [session.counts for session in Session.objects.all()] == [{"up_note": 0}] * 2


def test_a_malformed_tool_costs_no_other(upstream, import_tools, note):
    upstream.tools = [7, {"name": "broken", "inputSchema": "text"}, {**NOTE, "description": "cut \ud83d"}]
    assert "its inputSchema is not an object" in import_tools("up")
    assert note()["result"] == said("noted")["result"]
