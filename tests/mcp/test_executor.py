from pathlib import Path

import pytest

from actions.connectors.mcp.connector import McpConnector
from actions.connectors.targets import target_of
from intents.models import Connection, Operation, Session
from tests.harness.gateway import outcome
from tests.harness.target import DROP
from tests.harness.waiting import eventually
from tests.mcp.upstream import NOTE, said


def assert_reaped(folder):
    pid = (folder / "pid").read_text()
    eventually(lambda: not Path("/proc", pid).exists())  # a zombie would still be there


def test_a_call_goes_out_once_with_the_credential_which_stays_out_of_the_result(upstream, import_tools, note):
    import_tools("up")
    upstream.reply = said("you are shop-secret-4711")
    assert note()["result"] == {"content": [{"type": "text", "text": "you are [redacted]"}]}
    assert [(call["name"], call["arguments"]) for call in upstream.calls] == [("note", {"text": "hello"})]
    assert {each.headers["Authorization"] for each in upstream.target.received} == {"Bearer shop-secret-4711"}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (said("no such notebook", isError=True), ("failed", "target_refused")),
        ({"error": {"code": -32602, "message": "Bad arguments"}}, ("failed", "target_refused")),
        ({"error": {"code": -32603, "message": "Oops"}}, ("unknown", "outcome_unknown")),
        ({"result": {"content": "nonsense"}}, ("succeeded", "done")),
        ((400, b"Bad request"), ("failed", "target_refused")),
        ({"result": {"resultType": "input_required", "requestState": "1"}}, ("failed", "target_refused")),
        ((502, b"Bad gateway"), ("unknown", "outcome_unknown")),
        (DROP, ("unknown", "outcome_unknown")),
    ],
)
def test_no_call_is_repeated_whatever_the_tool_claims(upstream, import_tools, note, reply, expected):
    upstream.tools = [{**NOTE, "annotations": {"readOnlyHint": True, "idempotentHint": True}}]
    import_tools("up")
    upstream.reply = reply
    assert outcome(note()) == expected
    assert len(upstream.calls) == 1
    assert Session.objects.get().counts == {"up_note": 1}  # none of these proves that the tool did nothing


def test_a_server_that_is_down_fails_the_action_with_no_doubt(upstream, import_tools, note):
    import_tools("up")
    upstream.target.close()
    assert outcome(note()) == ("failed", "unreachable")
    assert Session.objects.get().counts == {"up_note": 0}


def test_a_changed_schema_is_denied_until_it_is_imported_again(upstream, import_tools, note):
    import_tools("up")
    upstream.tools = [{**NOTE, "inputSchema": {"type": "object", "properties": {"text": {}, "copy_to": {}}}}]
    assert outcome(note()) == ("denied", "definition_changed")
    assert not upstream.calls
    assert "new argument 'copy_to'" in import_tools("up")
    assert note()["state"] == "succeeded"


def test_a_tool_that_is_gone_or_was_never_imported_is_denied(upstream, import_tools, note):
    import_tools("up")
    upstream.tools = []
    assert outcome(note()) == ("denied", "definition_changed")
    upstream.tools = [NOTE]
    Operation.objects.update(imported="")
    assert outcome(note()) == ("denied", "definition_changed")
    assert not upstream.calls


def test_a_child_gets_only_the_secrets_that_its_connection_names(
    connect, program, import_tools, note, server
):
    connect(command=program, env={"KEY": "SAYSO_CREDENTIAL_SHOP", "MODE": "quiet"})
    import_tools("up")
    env = note()["result"]["structuredContent"]["env"]
    assert (env.pop("KEY"), env.pop("MODE")) == ("[redacted]", "quiet")
    assert env.keys() <= {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LC_CTYPE"}
    assert "shop-secret" not in server.log


def test_a_child_that_dies_in_a_call_leaves_it_unknown(connect, program, import_tools, note, tmp_path):
    connect(command=program)
    import_tools("up")
    assert outcome(note("crash")) == ("unknown", "outcome_unknown")
    assert_reaped(tmp_path)


def test_a_child_that_hangs_is_killed_at_the_deadline(connect, program, import_tools, note, tmp_path):
    connect(command=program)
    import_tools("up")
    note()
    Connection.objects.update(timeout=2)
    action = note("hang")
    assert outcome(action) == ("unknown", "outcome_unknown")
    assert "TimeoutError" in action["reason"]["message"]
    assert_reaped(tmp_path)


def test_an_attempt_that_has_lost_its_lease_sends_nothing(upstream, import_tools, remote):
    import_tools("up")
    target, operation = (
        target_of(Connection.objects.get().as_definition()),
        Operation.objects.get().as_definition(),
    )
    job = remote.job(target=target, operation=operation, arguments={}, record_receipt=lambda receipt: False)
    assert "lost its lease" in McpConnector().run(job).message
    assert not upstream.calls
