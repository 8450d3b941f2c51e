"""Each session has an upstream of its own, which stays open between its calls."""

import json
import os
import signal
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer

from actions.connectors import upstreams
from actions.connectors.mcp.connector import McpConnector
from actions.connectors.targets import target_of
from intents.models import Connection, Operation
from tests.harness.gateway import AgentSession, outcome
from tests.harness.waiting import eventually
from tests.mcp.watching import gone, lost_state, say, state_of


@pytest.fixture
def session(connect, program, import_tools, bare_gateway):
    connect(command=program)
    import_tools("up")
    return bare_gateway.session("noter")


@pytest.mark.on_postgres
def test_a_session_keeps_its_process_and_shares_it_with_no_other(session, bare_gateway):
    other = bare_gateway.session("noter")
    calls = [session.submit("up_note", {"text": text}) for text in "abcd"]
    assert not any(lost_state(session.wait(call)) for call in calls)
    assert state_of(say(other, "x"))["heard"] == ["x"]
    assert sorted(state_of(say(session, "e"))["heard"]) == list("abcde")


def test_sessions_share_a_server_that_is_said_to_keep_no_state(connect, program, import_tools, note):
    connect(command=program, stateless=True)
    import_tools("up")
    first = state_of(note())["pid"]
    # Each worker has a process of its own, and the harness may have two.
    assert eventually(lambda: state_of(note())["pid"] == first)


def test_only_an_mcp_connection_can_be_stateless(bare_gateway):
    with pytest.raises(Exception, match="only an mcp connection can be stateless"):
        bare_gateway.apply("connections: [{name: a, type: http, url: 'http://127.0.0.1', stateless: true}]")


def test_ending_the_session_ends_the_process_and_what_it_started(session):
    state = state_of(say(session, "stay"))
    session.http.delete("/api/v1/session").raise_for_status()
    eventually(lambda: gone(state["pid"]) and gone(state["child"]))


def test_a_call_under_way_finishes_though_its_session_ends(session, tmp_path, bare_gateway):
    action, other = session.submit("up_note", {"text": "wait"}), bare_gateway.session("noter")
    eventually((tmp_path / "waiting").exists)
    witness = state_of(say(other, "a"))["pid"]
    for each in (session, other):
        each.http.delete("/api/v1/session").raise_for_status()
    eventually(lambda: gone(witness))
    (tmp_path / "go").touch()
    pid = state_of(session.reaches(action, "succeeded"))["pid"]
    eventually(lambda: gone(pid))


def test_editing_the_connection_closes_it_and_the_next_result_says_so_once(session, connect, program):
    pid = state_of(say(session, "a"))["pid"]
    connect(command=program, env={"MODE": "new"})
    eventually(lambda: gone(pid))
    after = say(session, "b")
    assert (lost_state(after), state_of(after)["heard"], state_of(after)["env"]["MODE"]) == (
        True,
        ["b"],
        "new",
    )
    assert not lost_state(say(session, "c"))


def test_a_crash_is_told_in_the_next_result_and_repeats_nothing(session):
    pid = state_of(say(session, "a"))["pid"]
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not Path("/proc", str(pid)).exists())
    assert lost_state(say(session, "b"))
    assert outcome(say(session, "crash")) == ("unknown", "outcome_unknown")
    after = say(session, "c")
    assert (lost_state(after), state_of(after)["heard"]) == (True, ["c"])


def test_a_crash_is_noticed_though_a_child_of_the_server_holds_its_output(session):
    state = state_of(say(session, "stay"))
    os.kill(state["pid"], signal.SIGKILL)
    eventually(lambda: gone(state["child"]))
    assert lost_state(say(session, "b"))


def test_the_next_session_under_the_same_key_is_told_too(session, bare_gateway):
    host = bare_gateway.http(bare_gateway.token("noter"))
    for told in (False, True):
        opened = host.post("/api/v1/sessions", json={"key": "chat"}).json()
        session = AgentSession(bare_gateway.http(opened["token"]), opened)
        assert lost_state(say(session, "a")) is told
        session.http.delete("/api/v1/session")


def test_a_server_that_says_that_its_list_changed_is_compared_again(session):
    say(session, "change")
    assert outcome(say(session, "a")) == ("denied", "definition_changed")


def test_a_call_that_a_person_approved_is_compared_though_the_server_said_nothing(session, bare_gateway):
    card = session.submit("up_note", {"text": "ask"})
    say(session, "change quietly")
    assert say(session, "a")["state"] == "succeeded"
    bare_gateway.person("ana").approve(card)
    assert outcome(session.wait(card)) == ("denied", "definition_changed")


def test_progress_is_passed_on_without_credentials_and_without_a_flood(
    connect, program, import_tools, remote
):
    connect(command=program, env={"KEY": "SAYSO_CREDENTIAL_SHOP"})
    import_tools("up")
    reports = []
    job = remote.job(
        target=target_of(Connection.objects.get().as_definition()),
        operation=Operation.objects.get().as_definition(),
        arguments={"text": "progress"},
        report_progress=lambda *report: reports.append(report),
    )
    McpConnector().run(job)
    upstreams.close_all(30)
    assert reports[:2] == [(0, 1000, "half way with [redacted]"), (1, 1000, "half way with [redacted]")]
    assert len(reports) < 500


def methods(upstream):
    return [json.loads(each.body)["method"] for each in upstream.target.received if each.method == "POST"]


def test_over_http_a_session_is_opened_once_and_ended_with_saysos(upstream, import_tools, bare_gateway):
    upstream.sessions = []
    import_tools("up")
    upstream.target.received.clear()
    session = bare_gateway.session("noter")
    assert [say(session, text)["state"] for text in "abc"] == ["succeeded"] * 3
    assert methods(upstream)[-4:] == ["tools/list", *["tools/call"] * 3]
    assert methods(upstream).count("initialize") == 1
    session.http.delete("/api/v1/session")
    ended = eventually(lambda: [each for each in upstream.target.received if each.method == "DELETE"])
    assert ended[0].headers["Mcp-Session-Id"] == upstream.sessions[-1]


@pytest.mark.parametrize("status", [404, 400])
def test_a_write_that_meets_a_forgotten_session_is_not_sent_again(
    upstream, import_tools, bare_gateway, status
):
    upstream.sessions, upstream.forgotten = [], (status, b"")
    import_tools("up")
    session = bare_gateway.session("noter")
    say(session, "a")
    upstream.sessions.clear()
    assert say(session, "b")["state"] == "failed"
    assert lost_state(say(session, "c"))
    assert methods(upstream).count("tools/call") == 3
    assert [call["arguments"]["text"] for call in upstream.calls] == ["a", "c"]


def test_an_approved_write_finds_out_first_and_goes_to_a_new_session(upstream, import_tools, bare_gateway):
    upstream.sessions = []
    import_tools("up")
    session = bare_gateway.session("noter")
    say(session, "a")
    card = session.submit("up_note", {"text": "ask"})
    upstream.sessions.clear()
    bare_gateway.person("ana").approve(card)
    assert lost_state(session.wait(card))
    assert methods(upstream).count("tools/call") == 2


def test_a_server_that_went_away_between_calls_leaves_no_doubt(upstream, import_tools, bare_gateway):
    import_tools("up")
    session = bare_gateway.session("noter")
    say(session, "a")
    upstream.target.close()
    action = say(session, "b")
    assert (*outcome(action), action["counted"]) == ("failed", "unreachable", False)


@contextmanager
def serving(tools):
    config = uvicorn.Config(tools.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join(30)


def test_a_server_made_with_the_sdk_works_and_is_heard_when_its_list_changes(
    connect, import_tools, bare_gateway
):
    """It speaks the revision without a session id, in which a client must subscribe to changes."""
    tools = MCPServer("notes", log_level="WARNING")

    @tools.tool(name="note")
    async def shout(text: str | None, context: Context) -> str:
        if text == "change":
            tools.remove_tool("note")
            await context.notify_tools_changed()
        return str(text).upper()

    with serving(tools) as url:
        connect(url=url)
        import_tools("up")
        session = bare_gateway.session("noter")
        assert [state_of(say(session, text)) for text in ("hello", None)] == [
            {"result": "HELLO"},
            {"result": "NONE"},
        ]
        say(session, "change")
        eventually(lambda: outcome(say(session, "a")) == ("denied", "definition_changed"))
