import pytest
from django.contrib.auth.models import Group

from actions.api.throttle import take
from intents import tokens
from intents.models import Agent
from tests.harness.gateway import AgentSession, Gateway
from tests.harness.processes import Sayso
from tests.mcp.plain_http import message

LIMIT = 4  # so the next request is 15 s away
SMALL = {"payee": "acme", "amount": 1}


@pytest.fixture(scope="module")
def strict_server(django_db_setup):
    server = Sayso("serve", "--port", 0, SAYSO_RATE_LIMIT=str(LIMIT), SAYSO_RESYNC_INTERVAL="0.02")
    yield server
    server.stop()


@pytest.fixture
def strict(strict_server, gateway, tmp_path):
    strict = Gateway(strict_server.url, tmp_path)
    yield strict
    strict.close()


def exhaust(agent):
    replies = [agent.http.get("/api/v1/session") for _ in range(LIMIT + 2)]
    assert replies[-1].status_code == 429
    return replies[-1]


def test_a_token_and_all_its_sessions_share_one_limit(strict):
    host = strict.http(strict.token())
    opened = [host.post("/api/v1/sessions", json={}).json() for _ in range(2)]
    first, second = (AgentSession(strict.http(each["token"]), each) for each in opened)
    refusal = exhaust(first)
    assert (refusal.json()["code"], 1 <= int(refusal.headers["Retry-After"]) <= 15) == ("rate_limited", True)
    assert second.post("pay", SMALL).status_code == 429
    assert host.post("/api/v1/sessions", json={}).status_code == 429
    assert strict.session().post("pay", SMALL).status_code == 201


def test_each_member_has_a_limit_of_their_own_under_a_groups_token(strict):
    secret = tokens.issue(Agent.objects.get(name="pricer"), Group.objects.get(name="devs"), "shell:test")[1]
    service = strict.http(secret)

    def opening(actor):
        return service.post("/api/v1/sessions", json={"actor": actor})

    def listing(actor):
        return service.post("/mcp", json=message("tools/list"), headers={"Sayso-Actor": actor})

    exhaust(AgentSession(strict.http((opened := opening("ana").json())["token"]), opened))
    assert [opening("nobody").status_code for _ in range(LIMIT + 2)][-1] == 429
    assert (opening("ana").status_code, listing("ana").status_code) == (429, 429)
    assert (opening("ben").status_code, listing("ben").status_code) == (201, 200)


def test_a_result_and_the_end_of_a_session_always_get_through(strict):
    agent = strict.session()
    action = agent.submit("pay", SMALL)
    agent.call(action, "claim", claimId="mine").raise_for_status()
    exhaust(agent)
    assert agent.call(action, "result", claimId="mine", state="succeeded").status_code == 200
    assert agent.http.delete("/api/v1/session").status_code == 200


def test_a_long_poll_counts_once(strict):
    agent = strict.session()
    card = agent.submit("pay", {**SMALL, "amount": 500})
    assert agent.wait(card, timeout=0.7)["state"] == "validated"
    assert agent.get(card)["state"] == "validated"


def test_a_closed_session_cannot_starve_a_live_one(strict):
    host = strict.http(strict.token())
    opened = host.post("/api/v1/sessions", json={}).json()
    old = AgentSession(strict.http(opened["token"]), opened)
    old.http.delete("/api/v1/session")
    exhaust(old)
    assert host.post("/api/v1/sessions", json={}).status_code == 201


def test_the_wait_that_is_asked_for_is_enough_and_idle_time_saves_up_only_a_minute():
    assert [take("k", 2, now) for now in (0, 0, 0, 15, 30.01)] == pytest.approx([0, 0, 30, 15, 0])
    assert [take("k", 2, 9999) for _ in range(3)] == pytest.approx([0, 0, 30])


def test_the_default_lets_nine_hundred_requests_a_second_through(settings):
    assert not any(take("busy", settings.RATE_LIMIT, step / 900) for step in range(900 * 120))
