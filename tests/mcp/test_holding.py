"""Which worker holds an upstream, how many it holds, for how long, and what is left when it ends."""

import json
import sqlite3
import sys
from contextlib import ExitStack, closing

import pytest

from tests.faults.cluster import Cluster, frozen, kill
from tests.harness.waiting import eventually
from tests.mcp import upstream as scripted
from tests.mcp.conftest import COMPANY
from tests.mcp.watching import gone, lost_state, say, state_of

pytestmark = pytest.mark.any_stack


@pytest.fixture(scope="module")
def provisioned(tmp_path_factory):
    env = {"SAYSO_SWEEP_INTERVAL": "0.1", "SAYSO_LEASE_GRACE": "60"}
    with closing(Cluster(tmp_path_factory.mktemp("holding"), **env)) as cluster:
        connection = {"name": "up", "type": "mcp", "command": [sys.executable, "-I", scripted.__file__]}
        cluster.provision(f"connections: [{json.dumps(connection)}]{COMPANY}")
        assert cluster.run("import-tools", "up").returncode == 0
        yield cluster


@pytest.fixture
def cluster(provisioned):
    yield provisioned
    provisioned.kill_all()


def lapse_holds(cluster):
    cluster.sql("UPDATE actions_holder SET lease_until = '2001-01-01 00:00:00'")


def pid_of(session):
    return state_of(say(session, "a"))["pid"]


def test_an_idle_server_is_closed_but_not_while_a_card_waits(cluster):
    cluster.web(SAYSO_UPSTREAM_IDLE="0.5")
    waiting, idle = cluster.session("noter"), cluster.session("noter")
    card = waiting.submit("up_note", {"text": "ask"})
    kept, closed = pid_of(waiting), pid_of(idle)
    eventually(lambda: gone(closed))
    assert lost_state(say(idle, "b"))
    cluster.person("ana").approve(card)
    assert state_of(waiting.wait(card))["heard"] == ["a", "ask"]
    eventually(lambda: gone(kept))


def test_at_a_limit_the_agent_that_has_most_makes_room(cluster):
    cluster.web(SAYSO_MAX_PROCESSES="3", SAYSO_MAX_PROCESSES_PER_AGENT="2")
    sessions = [cluster.session(agent) for agent in ("other", "noter", "noter", "noter", "other")]
    pids = [pid_of(session) for session in sessions[:4]]
    assert list(map(gone, pids)) == [False, True, False, False]
    pids.append(pid_of(sessions[4]))
    assert list(map(gone, pids)) == [False, True, True, False, False]
    assert lost_state(say(sessions[1], "b"))


def test_a_server_in_a_call_never_makes_room(cluster):
    cluster.web(SAYSO_MAX_PROCESSES_PER_AGENT="1")
    busy = cluster.session("noter")
    action = busy.submit("up_note", {"text": "wait"})
    eventually((cluster.folder / "waiting").exists)
    refused = say(cluster.session("noter"), "a")
    assert (refused["state"], refused["counted"]) == ("failed", False)
    assert "No more servers" in refused["reason"]["message"]
    (cluster.folder / "go").touch()
    assert busy.wait(action)["state"] == "succeeded"


def test_a_stopped_worker_leaves_no_process_and_no_lease_to_wait_for(cluster):
    web, session = cluster.web(), cluster.session("noter")
    pid = pid_of(session)
    assert web.stop() == 0
    assert gone(pid)
    cluster.web()
    assert lost_state(say(session, "b"))


def test_a_killed_worker_leaves_no_process_however_stubborn_and_another_takes_over(cluster):
    web, session = cluster.web(), cluster.session("noter")
    state = state_of(say(session, "stay"))
    kill(web)
    cluster.web()
    action = session.submit("up_note", {"text": "b"})
    eventually(lambda: gone(state["pid"]) and gone(state["child"]))
    assert session.get(action)["state"] == "approved"
    lapse_holds(cluster)
    assert lost_state(session.wait(action))


def test_the_broker_brings_a_sessions_calls_to_the_worker_that_holds_it(cluster, redis):
    """No sweeper queues anything again here."""
    env = {"REDIS_URL": redis.url, "SAYSO_REQUEUE_AFTER": "3600"}
    workers = {cluster.worker(**env).process.pid for _ in range(2)}
    cluster.web(**env)
    sessions = {}  # by worker
    while sessions.keys() != workers:
        session = cluster.session("noter")
        sessions[state_of(say(session, "a"))["parent"]] = session
    for session in sessions.values():
        assert [len(state_of(say(session, "b"))["heard"]) for _ in range(6)] == [2, 3, 4, 5, 6, 7]


def test_without_a_broker_they_reach_it_too_and_a_worker_that_was_replaced_starts_anew(cluster):
    first, session = cluster.web(), cluster.session("noter")
    old = pid_of(session)
    second = cluster.web()
    assert state_of(say(session, "b"))["heard"] == ["a", "b"]
    with ExitStack() as stack:
        with closing(sqlite3.connect(cluster.folder / "data/sayso.sqlite3", 60)) as database:
            database.execute("BEGIN IMMEDIATE")  # or it might freeze with the write lock in its hands
            stack.enter_context(frozen(first))
        lapse_holds(cluster)
        taken_over = say(session, "c")
    assert (lost_state(taken_over), state_of(taken_over)["parent"]) == (True, second.process.pid)
    eventually(lambda: gone(old))
