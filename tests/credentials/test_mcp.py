"""Credentials and the MCP servers that a worker keeps open."""

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError

from actions.connectors import upstreams
from actions.connectors.mcp.connector import McpConnector
from actions.models import ActorToken
from actions.worker import access
from intents.models import Connection, Operation
from tests.harness.target import Target
from tests.harness.waiting import eventually
from tests.mcp.conftest import connect, import_tools, program  # noqa: F401
from tests.mcp.upstream import OverHttp
from tests.mcp.watching import gone, lost_state, say, state_of

# ruff: noqa: F811
pytestmark = pytest.mark.any_stack
BEN = """
users: [{name: ben}]
permissions: [{name: bens, user: ben, operations: ["tag:up"], resources: ["up/*"]}]
"""


@pytest.fixture
def upstream(shop):
    upstream = OverHttp(shop)
    upstream.sessions = []
    return upstream


def calls(shop, header):
    return [each.headers[header] for each in shop.received if b"tools/call" in each.body]


def test_a_new_token_and_a_rotated_file_leave_the_session_open(
    bare_gateway, connect, import_tools, shop, upstream, issuer, mount
):
    shop.replies, shop.default = [], issuer.guarding(upstream.respond)
    connect(url=shop.url, oauth=issuer.config, headers={"X-Api-Key": "SAYSO_CREDENTIAL_MOUNTED"})
    import_tools("up")
    agent, first = bare_gateway.session("noter"), issuer.secret
    say(agent, "a")
    issuer.valid.clear()
    assert not lost_state(say(agent, "b"))
    issuer.secret = "rotated-secret-4711"
    mount(issuer.secret)
    assert not lost_state(say(agent, "c"))
    assert calls(shop, "X-Api-Key") == [first] * 3 + [issuer.secret]
    assert [call["arguments"]["text"] for call in upstream.calls] == list("abc")
    assert set(calls(shop, "Mcp-Session-Id")) == {upstream.sessions[1]}


def test_actors_share_no_connection_even_if_it_is_stateless(
    bare_gateway, connect, import_tools, shop, upstream, store, monkeypatch
):
    connect(url=shop.url, credential="per-actor", stateless=True)
    bare_gateway.apply(BEN)
    with pytest.raises(CommandError, match="Set SAYSO_CREDENTIAL_OWN_TOKEN"):
        import_tools("up")
    monkeypatch.setenv("SAYSO_CREDENTIAL_OWN_TOKEN", "admins-token")
    import_tools("up")
    assert {each.headers["Authorization"] for each in shop.received} == {"Bearer admins-token"}
    store("ana", "anas-token", "up"), store("ben", "bens-token", "up")
    ana, ben = (bare_gateway.session("noter", name) for name in ("ana", "ben"))
    say(ana, "a"), say(ben, "b")
    store("ana", "anas-new-token", "up")
    upstream.reply = {"error": {"code": -32602, "message": "anas-new-token is not enough"}}
    assert "[redacted] is not enough" in say(ana, "c")["reason"]["message"]
    _, anas, bens = upstream.sessions
    assert list(zip(calls(shop, "Authorization"), calls(shop, "Mcp-Session-Id"), strict=True)) == [
        ("Bearer anas-token", anas),
        ("Bearer bens-token", bens),
        ("Bearer anas-new-token", anas),
    ]


def test_a_process_gets_a_file_and_its_actors_token_and_ends_when_that_is_removed(
    bare_gateway, connect, import_tools, program, store, mount, monkeypatch
):
    connect(command=program, env={"KEY": "per-actor", "SHARED": "SAYSO_CREDENTIAL_MOUNTED"})
    mount("mounted-key-1\n")
    monkeypatch.setenv("SAYSO_CREDENTIAL_OWN_TOKEN", "admins-token")
    import_tools("up")
    store("ana", "anas-token", "up")
    agent = bare_gateway.session("noter")
    first = state_of(say(agent, "a"))
    assert (first["env"]["KEY"], first["env"]["SHARED"]) == ("[redacted]", "[redacted]")
    mount("mounted-key-2\n")
    second = say(agent, "b")
    assert lost_state(second)
    ActorToken.objects.all().delete()
    eventually(lambda: gone(first["pid"]) and gone(state_of(second)["pid"]))


def test_a_redirect_to_another_server_gets_no_header(connect, import_tools, shop, mount, request):
    elsewhere = Target()
    request.addfinalizer(elsewhere.close)
    shop.default = (307, b"", {"Location": elsewhere.url})
    mount("mounted-key-1")
    connect(url=shop.url, headers={"X-Api-Key": "SAYSO_CREDENTIAL_MOUNTED"})
    with pytest.raises(CommandError):
        import_tools("up")
    assert shop.received[0].headers["X-Api-Key"] == "mounted-key-1"
    assert not any(each.headers["X-Api-Key"] for each in elsewhere.received)


def test_progress_is_redacted_of_the_actors_token(connect, import_tools, program, store, remote, monkeypatch):
    connect(command=program, env={"KEY": "per-actor"})
    with monkeypatch.context() as shell:
        shell.setenv("SAYSO_CREDENTIAL_OWN_TOKEN", "admins-token")
        import_tools("up")
    store("ana", "anas-token", "up")
    reports = []
    job = remote.job(
        operation=Operation.objects.get().as_definition(),
        arguments={"text": "progress"},
        report_progress=lambda *report: reports.append(report[2]),
    )
    access.call(McpConnector().run, job, Connection.objects.get().as_definition(), User.objects.get().pk)
    upstreams.close_all(30)
    assert set(reports) == {"half way with [redacted]"}
