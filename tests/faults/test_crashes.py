"""SIGKILL at a chosen moment, and what the next process makes of it."""

import pytest

from tests.actions.git.remote import EDIT
from tests.faults.cluster import company, kill
from tests.harness.gateway import outcome
from tests.harness.target import DROP
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack

PRICE = {"item": "tea", "price": 4}


def propose(cluster, agent, patch=EDIT):
    arguments = {"patch": patch, "message": "Change it"}
    return agent.submit("propose_patch", arguments, resource="repo", baseRevision=cluster.remote.revision())


def held_write(cluster, agent):
    """An approved write that the shop has received and not answered."""
    seen, _ = len(cluster.shop.received), cluster.shop.hold()
    action = agent.submit("set_price", PRICE)
    cluster.person("ben").approve(action)
    eventually(lambda: len(cluster.shop.received) > seen)
    return action


def test_a_crash_of_everything_is_recovered_from_in_each_state(tmp_path, postgres, redis):
    with company(tmp_path, DATABASE_URL=postgres.create(), REDIS_URL=redis.url) as cluster:
        worker, shop = cluster.start("worker"), cluster.shop
        cluster.web()
        agent, coder, ben = cluster.session(), cluster.session("patcher"), cluster.person("ben")
        shop.replies.append(DROP)
        ben.approve(unknown := agent.submit("set_price", PRICE))
        agent.reaches(unknown, "unknown")
        writing = held_write(cluster, agent)
        shop.hold()
        reading = agent.submit("get_item", {"item": "reading"})
        eventually(lambda: len(shop.received) == 3)
        kill(worker)
        pending = cluster.session("assistant", intent="pricing")
        proposed = propose(cluster, coder)
        validated = agent.submit("set_price", {"item": "validated", "price": 1})
        approved = agent.submit("get_item", {"item": "approved"})
        claimed = agent.submit("pay", {"payee": "bob", "amount": 5})
        agent.call(claimed, "claim", claimId="c" * 32).raise_for_status()
        states = [state for (state,) in cluster.sql("SELECT state FROM actions_action ORDER BY id")]
        assert states == [
            "unknown",
            "executing",
            "executing",
            "proposed",
            "validated",
            "approved",
            "executing",
        ]

        cluster.kill_all()
        for service in (redis, postgres):
            service.stop()
            service.start()
        cluster.lapse_leases()
        cluster.start("worker")
        cluster.web()

        ben.approve(validated)
        ben.approve(coder.reaches(proposed, "validated"))
        assert outcome(coder.wait(proposed)) == ("succeeded", "done")
        for action in (validated, approved, reading):
            agent.reaches(action, "succeeded")
        for action in (unknown, writing, claimed):
            agent.reaches(action, "unknown")
        assert (
            agent.call(claimed, "result", claimId="c" * 32, state="succeeded").json()["state"] == "succeeded"
        )
        assert cluster.person("ana").approve(pending.opened | {"digest": session_digest(cluster)})
        sent = sorted(request.path.partition("?")[0].removeprefix("/items/") for request in shop.received)
        assert sent == ["approved", "reading", "reading", "tea", "tea", "validated"]


def session_digest(cluster):
    return next(card["digest"] for card in cluster.person("ana").cards() if card["kind"] == "session")


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    """One process on SQLite. Each test leaves one running."""
    with company(tmp_path_factory.mktemp("single"), SAYSO_THREADS_PER_CONNECTION="1") as cluster:
        cluster.web()
        yield cluster


def restart(cluster):
    cluster.lapse_leases()
    cluster.web()


def test_a_killed_single_process_loses_no_card_and_repeats_no_write(single):
    agent = single.session()
    waiting = agent.submit("set_price", {"item": "cake", "price": 2})
    writing = held_write(single, agent)
    queued = agent.submit("get_item", {"item": "jam"})  # only in the process's memory, behind the write
    single.kill_all()
    assert len(single.shop.received) == 1
    restart(single)
    agent.reaches(writing, "unknown")
    agent.reaches(queued, "succeeded")
    single.person("ben").approve(waiting)
    agent.reaches(waiting, "succeeded")
    assert [request.method for request in single.shop.received] == ["PUT", "GET", "PUT"]


@pytest.mark.parametrize(("hook", "landed"), [("pre-receive", 0), ("post-receive", 1)])
def test_a_crash_before_or_after_the_push_gives_one_commit(single, tmp_path, hook, landed):
    remote, agent, pushing = single.remote, single.session("patcher"), tmp_path / "pushing"
    before = remote.count()
    # Only the first push stops here. Git outlives its killed parent, so the hook then fails that push.
    remote.hook(hook, f'rm "$0"; touch {pushing}; while [ -e {pushing} ]; do sleep 0.05; done; exit 1')
    action = propose(single, agent, f"--- /dev/null\n+++ b/{hook}\n@@ -0,0 +1 @@\n+new\n")
    single.person("ben").approve(agent.reaches(action, "validated"))
    eventually(pushing.exists)
    single.kill_all()
    pushing.unlink()
    assert remote.count() == before + landed
    restart(single)
    assert agent.reaches(action, "succeeded")["result"] == {"revision": remote.revision()}
    assert remote.count() == before + 1
