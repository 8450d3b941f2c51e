"""Two web processes and a real Redis."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.contrib.auth.models import Group

from actions.api.shared_buckets import SharedBuckets
from intents import tokens
from intents.models import Agent
from tests.harness import services
from tests.harness.gateway import Gateway
from tests.harness.processes import Sayso
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack

LIMIT = 4  # so the next request is 15 s away
PAUSES = (signal.SIGSTOP, signal.SIGCONT)
DOWN, BACK = "holds only for each process", "holds across processes again"


@pytest.fixture(scope="module")
def own_redis():
    if not services.installed():
        pytest.skip(services.HINT)
    with closing(services.Redis()) as made:
        yield made.start()


@pytest.fixture(scope="module")
def servers(django_db_setup, own_redis):
    env = {"SAYSO_RATE_LIMIT": str(LIMIT), "REDIS_URL": own_redis.url}
    started = [Sayso("serve", "--port", 0, **env) for _ in range(2)]
    yield started
    for server in started:
        server.stop()


@pytest.fixture
def flood(servers, own_redis, gateway, tmp_path):
    """Sends requests with a new token to both processes in turn, and gives the replies."""
    gateways = [Gateway(server.url, tmp_path) for server in servers]
    own_redis.call("FLUSHALL")

    def flood(count):
        token = gateway.token()
        hosts = [each.http(token) for each in gateways]
        return [hosts[turn % 2].post("/api/v1/sessions", json={}) for turn in range(count)]

    yield flood
    for each in gateways:
        each.close()


def passed(replies):
    assert {reply.status_code for reply in replies} == {201, 429}
    return sum(reply.status_code == 201 for reply in replies)


def test_two_processes_share_one_limit_and_a_refusal_does_not_count(flood):
    replies = flood(3 * LIMIT)
    assert passed(replies) == LIMIT
    assert (replies[-1].json()["code"], 1 <= int(replies[-1].headers["Retry-After"]) <= 15) == (
        "rate_limited",
        True,
    )
    assert passed(flood(LIMIT + 1)) == LIMIT  # another token has its own


def test_requests_that_redis_refused_leave_a_process_its_own_allowance(servers, own_redis, gateway, tmp_path):
    token = gateway.token()
    with closing(Gateway(servers[0].url, tmp_path)) as one, closing(Gateway(servers[1].url, tmp_path)) as two:
        own_redis.call("FLUSHALL")
        for each, status in ((one, 201), (two, 429)):
            host = each.http(token)
            assert {host.post("/api/v1/sessions", json={}).status_code for _ in range(LIMIT)} == {status}
        own_redis.call("FLUSHALL")
        assert host.post("/api/v1/sessions", json={}).status_code == 201


def test_one_members_flood_leaves_the_others_their_allowance(servers, own_redis, gateway, tmp_path):
    own_redis.call("FLUSHALL")
    token = tokens.issue(Agent.objects.get(name="pricer"), Group.objects.get(name="devs"), "shell:test")[1]
    with closing(Gateway(servers[0].url, tmp_path)) as one, closing(Gateway(servers[1].url, tmp_path)) as two:

        def opens(actor):
            return two.http(token).post("/api/v1/sessions", json={"actor": actor})

        ana, ben = (one.http(opens(actor).json()["token"]) for actor in ("ana", "ben"))
        assert [ana.get("/api/v1/session").status_code for _ in range(LIMIT)] == [200] * (LIMIT - 1) + [429]
        assert opens("ana").status_code == 429
        strangers = [opens(f"stranger{number}").status_code for number in range(LIMIT + 1)]
        assert strangers == [403] * LIMIT + [429]  # made-up names share one allowance
        assert (ben.get("/api/v1/session").status_code, opens("ben").status_code) == (200, 201)


@pytest.mark.parametrize("fault", ["hangs", "dies", "is full"])
def test_while_redis_fails_each_process_keeps_its_own_limit(flood, servers, own_redis, fault):
    begin, end = {
        "hangs": [lambda each=each: own_redis.process.send_signal(each) for each in PAUSES],
        "dies": [own_redis.stop, own_redis.start],
        "is full": [lambda size=size: own_redis.call("CONFIG", "SET", "maxmemory", size) for size in (1, 0)],
    }[fault]
    logged = [len(server.log) for server in servers]
    begin()
    try:
        assert passed(flood(3 * LIMIT)) == 2 * LIMIT
    finally:
        end()
    for server, start in zip(servers, logged, strict=True):
        eventually(lambda server=server, start=start: BACK in server.log[start:])
        assert server.log[start:].count(DOWN) == 1  # so no later request has waited for Redis
    assert passed(flood(LIMIT + 2)) == LIMIT


def test_counting_is_atomic_and_a_bucket_refills_and_expires(own_redis):
    own_redis.call("FLUSHALL")
    buckets = [SharedBuckets(own_redis.url) for _ in range(2)]
    with ThreadPoolExecutor(6) as threads:
        waits = list(threads.map(lambda turn: buckets[turn % 2].take("k", 3), range(60)))
    assert waits.count(0) == 3 and 0 < max(waits) <= 20
    assert 0 < own_redis.call("PTTL", "sayso:rate:k") <= 60_000
    for seconds, refilled in ((20, 1), (9999, 3)):
        own_redis.call("HINCRBY", "sayso:rate:k", "at", -1000 * seconds)
        assert [buckets[0].take("k", 3) for _ in range(5)].count(0) == refilled
