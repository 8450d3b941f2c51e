import json
import os

import pytest

from tests.harness.gateway import outcome
from tests.harness.target import DROP

SECRET = os.environ["SAYSO_CREDENTIAL_SHOP"]


def test_a_write_is_sent_with_its_headers_and_gives_the_real_result(call, shop):
    shop.replies.append((201, {"id": 7}, {"ETag": '"v2"'}))
    action = call({"n": 1}, headers={"X-Team": "ops"}, revisioned=True, baseRevision='"v1"')
    assert action["result"] == {"status": 201, "body": {"id": 7}, "revision": '"v2"'}
    (sent,) = shop.received
    assert (sent.body, sent.headers["X-Team"], sent.headers["If-Match"]) == (b'{"n":1}', "ops", '"v1"')
    assert (sent.headers["Authorization"], sent.headers["Idempotency-Key"]) == (
        SECRET,
        action["reviewUrl"][-36:],
    )


def test_a_revision_is_ignored_unless_the_write_is_revisioned(call, shop):
    assert call(baseRevision="*")["state"] == "succeeded"
    assert "If-Match" not in shop.received[0].headers


def test_an_argument_stays_inside_its_place_in_the_url(call, shop):
    call(
        {"id": "a?b#c%2e é", "mode": "write", "tags": ["x", 1]},
        request="GET /things/{id}?mode=read",
        effect="read",
    )
    path, query = shop.received[0].path.split("?")
    assert path == "/things/a%3Fb%23c%252e%20%C3%A9"
    assert query.split("&")[1:] == ["mode=read", "tags=x", "tags=1"]


@pytest.mark.parametrize("value", ["..", "a/b", ["a", "b"]])
def test_a_path_cannot_be_left_even_where_the_resource_does_not_cover_it(call, shop, value):
    assert call({"id": value}, request="POST /things/{id}/close")["state"] == "denied"
    assert shop.received == []


def test_a_form_is_encoded_as_one(call, shop):
    call({"a": "x&y=z", "b": True}, encoding="form")
    assert shop.received[0].body == b"a=x%26y%3Dz&b=true"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ((412, {}), ("denied", "stale_revision")),
        ((422, {}), ("failed", "target_refused")),
        ((307, {}, {"Location": "/other"}), ("failed", "target_refused")),
        ((303, {}, {"Location": "/done"}), ("unknown", "outcome_unknown")),
    ],
)
def test_the_status_decides_and_no_redirect_is_followed(call, shop, reply, expected):
    shop.replies.append(reply)
    assert (outcome(call()), len(shop.received)) == (expected, 1)


@pytest.mark.parametrize(
    ("body", "state"), [({"ok": True}, "succeeded"), ({"ok": False}, "failed"), (b"hm", "unknown")]
)
def test_succeeded_when_reads_the_reply(call, shop, body, state):
    shop.replies.append((200, body))
    assert call(succeeded_when="status == 200 && body.ok")["state"] == state


@pytest.mark.any_stack
@pytest.mark.parametrize(
    ("size", "ok", "when", "state"),
    [
        (4 * 2**20, True, "body.ok", "succeeded"),
        (4 * 2**20, False, "body.ok", "failed"),
        (8 * 2**20, True, "body.ok", "succeeded"),
        (8 * 2**20 + 1, True, "status == 200", "succeeded"),
        (8 * 2**20 + 1, False, "!string(body).contains('false')", "unknown"),
    ],
)
def test_succeeded_when_judges_all_of_a_reply_that_is_cut(call, shop, size, ok, when, state):
    end = b'","ok":%s}' % json.dumps(ok).encode()
    shop.replies.append((200, b'{"rows":"'.ljust(size - len(end), b"x") + end))
    action = call(succeeded_when=when)
    assert (action["state"], action["result"]["truncated"]) == (state, True)


def test_a_read_is_tried_three_times(call, shop):
    shop.replies += [DROP, (500, {}), (503, {})]
    assert (call(effect="read")["state"], len(shop.received)) == ("failed", 3)


def test_an_idempotent_write_is_tried_again_under_the_same_key(call, shop):
    shop.replies.append(DROP)
    assert call(idempotent=True)["state"] == "succeeded"
    first, second = (request.headers["Idempotency-Key"] for request in shop.received)
    assert first == second


def test_a_refusal_does_not_settle_an_earlier_lost_reply(call, shop):
    shop.replies += [DROP, (412, {})]
    assert call(idempotent=True)["state"] == "unknown"


def test_a_write_that_times_out_is_unknown(call, shop):
    release = shop.hold(DROP)
    assert call(connection={"timeout": 1})["state"] == "unknown"
    release.set()


def test_a_target_that_was_never_reached_has_failed(call, shop):
    shop.close()
    assert outcome(call()) == ("failed", "unreachable")


def test_a_missing_credential_is_named_and_nothing_is_sent(call, shop):
    action = call(connection={"credential": "SAYSO_CREDENTIAL_ABSENT"})
    assert (action["state"], shop.received) == ("failed", [])
    assert "SAYSO_CREDENTIAL_ABSENT" in action["reason"]["message"]


def test_the_connections_and_the_operations_headers_are_filled_in(call, shop):
    shared = {"X-Api-Key": "SAYSO_CREDENTIAL_SHOP", "X-Team": "all"}
    call(connection={"headers": shared}, headers={"X-Team": "ops", "X-Other": "SAYSO_CREDENTIAL_SHOP"})
    sent = shop.received[0].headers
    assert [sent.get_all(name) for name in ("X-Api-Key", "X-Team", "X-Other")] == [
        [SECRET],
        ["ops"],
        [SECRET],
    ]
    action = call(headers={"X-Other": "SAYSO_CREDENTIAL_ABSENT"})
    assert (action["state"], action["counted"], len(shop.received)) == ("failed", False, 1)


def test_an_echoed_credential_does_not_reach_the_agent(call, shop):
    shop.replies.append((401, {"error": f"bad token {SECRET.split()[1]}", SECRET: [SECRET]}))
    assert call()["result"]["body"] == {"error": "bad token [redacted]", "[redacted]": ["[redacted]"]}


@pytest.mark.parametrize(
    "body", ["é".encode() * 2**21, b'"' * 2**21, json.dumps(["row"] * 400_000).encode()], ids=len
)
def test_a_large_result_is_cut_and_the_action_still_succeeds(call, shop, body):
    shop.replies.append((200, body))
    action = call()
    assert (action["state"], action["result"]["truncated"], action["result"]["status"]) == (
        "succeeded",
        True,
        200,
    )
    assert (
        2**20 < len(json.dumps(action["result"], ensure_ascii=False, separators=",:").encode()) <= 2 * 2**20
    )


@pytest.mark.parametrize("body", [b"\xff\x00", b'{"a": NaN}', b'"\\ud800"', b"[" * 5000], ids=len)
def test_a_strange_reply_comes_back_as_text(call, shop, body):
    shop.replies.append((200, body, {"Content-Type": "application/json; charset=nonsense"}))
    assert isinstance(call()["result"]["body"], str)


@pytest.mark.parametrize(
    ("start", "charset"), [(b"", "undefined"), (b"", "base64"), (b"\xef\xbb\xbf", "utf-8")]
)
def test_json_is_read_despite_a_bom_or_a_false_charset(call, shop, start, charset):
    shop.replies.append(
        (200, start + b'{"ok": true}', {"Content-Type": f"application/json; charset={charset}"})
    )
    assert call()["result"]["body"] == {"ok": True}
