import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from actions.connectors import oauth
from actions.connectors.credentials import Unavailable
from sayso.monitoring import doctor
from tests.harness.gateway import outcome
from tests.harness.target import DROP

pytestmark = pytest.mark.any_stack


@pytest.fixture
def agent(gateway, shop, shop_with, issuer):
    shop_with(oauth=issuer.config)
    shop.default = issuer.guarding(lambda request: (200, {"tokens": issuer.issued, "secret": issuer.secret}))
    return gateway.session()


def set_price(gateway, agent):
    gateway.person("ben").approve(card := agent.submit("set_price", {"item": "a", "price": 1}))
    return agent.wait(card)


def test_one_token_serves_parallel_calls_and_is_redacted(agent, issuer):
    issuer.delay = 0.3
    calls = [agent.submit("get_item", {"item": item}) for item in "abcd"]
    bodies = [agent.wait(call)["result"]["body"] for call in calls]
    assert bodies == [{"tokens": ["[redacted]"], "secret": "[redacted]"}] * 4


def test_after_a_401_a_write_is_sent_once_more_with_a_new_token(gateway, agent, issuer, shop):
    agent.run("get_item", {"item": "a"})
    issuer.valid.clear()
    assert set_price(gateway, agent)["result"]["body"]["tokens"] == ["[redacted]"] * 2
    assert [each.headers["Authorization"][7:] for each in shop.received[1:]] == issuer.issued


def test_a_target_that_takes_no_token_is_asked_only_twice(gateway, agent, shop):
    shop.default = (401, {})
    action = set_price(gateway, agent)
    assert (*outcome(action), action["counted"], len(shop.received)) == ("failed", "target_refused", False, 2)


def test_without_a_token_nothing_is_sent_and_doctor_says_why(gateway, agent, issuer, shop, mount):
    def finding():
        return next(each for each in doctor.examine() if each.subject == "OAuth for shop")

    issuer.secret = "rotated-secret-4711"
    action = set_price(gateway, agent)
    assert (*outcome(action), action["counted"], shop.received) == ("failed", "unreachable", False, [])
    assert "invalid_client" in action["reason"]["message"]
    assert (finding().level, "invalid_client" in finding().text) == ("FAIL", True)
    mount(issuer.secret)
    assert (set_price(gateway, agent)["state"], finding().level) == ("succeeded", "ok")


def test_it_is_renewed_before_it_expires_and_serves_on_if_that_fails(issuer, monkeypatch):
    now = [time.monotonic()]
    monkeypatch.setattr(oauth, "time", type("Clock", (), {"monotonic": lambda: now[0]}))

    def after(seconds):
        now[0] += seconds
        header = oauth.authorization(issuer.config)
        return issuer.issued.index(header.removeprefix("Bearer "))

    after(0)
    assert after(3500) == 0
    issuer.target.replies.append((503, b""))
    assert [after(50), len(issuer.target.received), after(1)] == [0, 2, 1]
    issuer.target.default = (503, b"")
    with pytest.raises(Unavailable, match="status 503"):
        after(3601)


def test_calls_that_met_the_same_401_share_one_new_token(issuer):
    old = oauth.authorization(issuer.config)
    with ThreadPoolExecutor(8) as pool:
        new = set(pool.map(lambda _: oauth.authorization(issuer.config, rejected=old), range(8)))
    assert (new, len(issuer.issued)) == ({f"Bearer {issuer.issued[-1]}"}, 2)


def test_the_secret_can_go_in_the_body_with_an_audience(issuer):
    oauth.authorization(issuer.config | {"auth_method": "client_secret_post", "audience": "shop"})
    [request] = issuer.target.received
    assert (request.headers["Authorization"], b"audience=shop" in request.body) == (None, True)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (DROP, "could not be reached"),
        ((200, b"<html>"), "not JSON"),
        ((200, []), "holds no token"),
        ((200, None), "holds no token"),
        ((200, {}), "holds no token"),
        ((200, {"access_token": 7}), "no bearer token"),
        ((200, {"access_token": "abcdefgh", "token_type": "mac"}), "no bearer token"),
        ((200, {"access_token": "abcdefgh", "expires_in": "soon"}), "not a number"),
        ((302, b"", {"Location": "/elsewhere"}), "status 302, and Sayso follows no redirect"),
        ((400, {"error": "no", "error_description": "client-secret-4711 is wrong"}), "is wrong"),
        ((401, b""), "status 401"),
        ((403, {"message": "no"}), "status 403"),
        ((404, b'<p class="error">'), "status 404"),
        ((429, {"access_token": "abcdefgh"}), "status 429"),
    ],
)
def test_an_answer_without_a_token_is_a_clear_failure(issuer, reply, cause):
    issuer.target.replies.append(reply)
    with pytest.raises(Unavailable, match=f"no OAuth token: .*{cause}") as failure:
        oauth.authorization(issuer.config)
    assert (issuer.secret in str(failure.value), len(issuer.target.received)) == (False, 1)


def test_a_secret_that_fits_no_header_names_a_cure_that_works(issuer, mount):
    issuer.secret = "costs-5-€-4711"
    mount(issuer.secret)
    with pytest.raises(Unavailable, match="auth_method: client_secret_post"):
        oauth.authorization(issuer.config)
    assert oauth.authorization(issuer.config | {"auth_method": "client_secret_post"}) in issuer.valid
