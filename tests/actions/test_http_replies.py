"""What comes back from an HTTP target: binary bodies, headers, a 202, a weak ETag and a 429."""

import json
import os
import time
from base64 import b64decode
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import pytest

from actions.models import Action
from intents import halts, sessions
from intents.models import Session
from tests.harness.gateway import outcome
from tests.harness.waiting import eventually

SECRET = os.environ["SAYSO_CREDENTIAL_SHOP"]
LINK = '</things?page=2>; rel="next"'


def test_a_binary_body_is_base64_and_text_stays_text(call, shop):
    for content, kind in [(bytes(range(256)), None), (b"123", "image/png"), (b"a\0", "application/x-tar")]:
        shop.replies.append((200, content, {"Content-Type": f"{kind}; charset=utf-8"} if kind else {}))
        result = call()["result"]
        assert b64decode(result.pop("body"), validate=True) == content
        kind = kind or "application/octet-stream"
        assert result == {"status": 200, "revision": None, "encoding": "base64", "contentType": kind}
    for content, kind in [
        ("é".encode(), None),
        ("é".encode(), "application/octet-stream"),
        ("é".encode(), "image/svg+xml"),
        (b"\xe9", "application/csv; charset=latin-1"),
    ]:
        shop.replies.append((200, content, {"Content-Type": kind} if kind else {}))
        assert call()["result"] == {"status": 200, "body": "é", "revision": None}


@pytest.mark.parametrize("size", [10, 2 * 2**20, 4 * 2**20])
def test_a_binary_body_is_redacted_and_cut_into_valid_base64(call, shop, size):
    shop.replies.append((200, b"\xff" + SECRET.encode() + b"\x89" * size, {"Link": LINK}))
    result = call()["result"]
    content = b64decode(result["body"], validate=True)
    assert content.rstrip(b"\x89") == b"\xff[redacted]"
    assert (result["redacted"], result.get("truncated", False)) == (True, size > 10)
    assert len(content) > min(size, 1_500_000)


def test_only_the_headers_that_matter_are_kept_and_a_202_says_what_it_means(call, shop):
    shop.replies.append((202, {}, {"link": LINK, "Location": f"/j?{SECRET}", "Retry-After": "5", "X-A": "1"}))
    result = call()["result"]
    assert result["headers"] == {"Link": LINK, "Location": "/j?[redacted]", "Retry-After": "5"}
    assert "only accepted" in result["notice"]


@pytest.mark.parametrize(
    ("paths", "headers", "kept"),
    [
        ({"keep": ["body.id"]}, {"Link": LINK}, None),
        ({"keep": ["body.id", "headers.Link"]}, {"Link": LINK, "Location": "/a"}, {"Link": LINK}),
        ({"mask": ["headers.Location"]}, {"Location": "/a"}, {"Location": "[masked]"}),
        ({"mask": ["headers.Location"]}, {}, None),
    ],
)
def test_a_result_filter_covers_the_headers(call, shop, paths, headers, kept):
    shop.replies.append((202, {"id": 1}, headers))
    result = call(result=paths)["result"]
    assert (result["body"], result.get("headers"), "notice" in result) == ({"id": 1}, kept, True)


@pytest.mark.parametrize(
    ("base", "etag", "weak"), [('W/"1"', '"2"', True), ('"1"', 'W/"1"', True), ('"1"', '"2"', False)]
)
def test_a_weak_etag_is_named_as_the_cause(call, shop, base, etag, weak):
    shop.replies.append((412, {}, {"ETag": etag}))
    action = call(revisioned=True, baseRevision=base)
    message = action["reason"]["message"]
    assert outcome(action) == ("denied", "stale_revision")
    assert ("weak ETag" in message, "Read it again" in message) == (weak, not weak)


def test_what_cannot_be_sent_gets_no_card(gateway, shop):
    entry = {
        "name": "set_price",
        "connection": "shop",
        "request": "PUT /items/{item}",
        "resource": "items/{item}",
        "send": {"note": "header"},
        "arguments": {"properties": {"item": {}, "note": {}}},
    }
    gateway.apply(json.dumps({"operations": [entry]}))
    action = gateway.session().submit("set_price", {"item": "tea", "note": "a\r\nX-Admin: 1"})
    assert (outcome(action), gateway.person("ben").cards()) == (("denied", "invalid_arguments"), [])


def approved_write(gateway, **fields):
    agent = gateway.session()
    action = agent.submit("set_price", {"item": "tea", "price": 3}, **fields)
    gateway.person("ben").approve(action)
    return agent, action


@pytest.mark.any_stack
@pytest.mark.parametrize("as_date", [False, True])
def test_a_429_is_waited_out_and_the_write_has_one_effect(gateway, shop, as_date):
    times = []

    def limited(request):
        times.append(time.time())
        if len(times) > 1:
            return 200, {"done": True}
        return 429, {}, {"Retry-After": formatdate(times[0] + 3, usegmt=True) if as_date else "2"}

    shop.default = limited
    agent, action = approved_write(gateway)
    done = agent.wait(action)
    assert (done["state"], done["result"]["body"]) == ("succeeded", {"done": True})
    assert "Waiting" not in done["reason"]["message"]
    first, second = shop.received
    assert (first.body, first.headers.items()) == (second.body, second.headers.items())
    assert times[1] - times[0] >= 2


@pytest.mark.any_stack
@pytest.mark.parametrize("code", ["halted", "session_inactive"])
def test_nothing_more_is_sent_after_a_stop_during_the_wait(gateway, shop, code):
    shop.replies.append((429, {}, {"Retry-After": "600"}))
    agent, action = approved_write(gateway)
    eventually(lambda: "Waiting 600 s" in agent.get(action)["reason"]["message"])
    if code == "halted":
        halts.halt("pricer", "shell:test")
    else:
        sessions.end(Session.objects.get(), "shell:test", "Enough.")
    now = datetime.now(UTC)
    Action.objects.update(due_at=now, lease_until=now)  # the pause is over
    stopped = eventually(lambda: Action.objects.exclude(state="executing").first())
    assert (stopped.state, stopped.reason_code, len(shop.received)) == ("denied", code, 1)


@pytest.mark.parametrize(
    ("value", "words"), [("120", "pause of 120 s"), ("soon", "refused it (429)"), ("9" * 400, "refused it")]
)
def test_a_pause_beyond_the_expiry_or_unreadable_fails_at_once(gateway, shop, value, words):
    shop.replies.append((429, {}, {"Retry-After": value}))
    agent, action = approved_write(gateway, expiresAt=(datetime.now(UTC) + timedelta(seconds=60)).isoformat())
    done = agent.wait(action)
    assert (outcome(done), done["counted"], len(shop.received)) == (("failed", "target_refused"), False, 1)
    assert words in done["reason"]["message"]
    assert done["result"]["headers"] == {"Retry-After": value}
