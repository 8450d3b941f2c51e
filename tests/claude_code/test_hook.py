import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User

from actions import decisions
from actions.models import Action
from tests.claude_code.events import after, before, event, run_hook
from tests.harness.commands import client_environment
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack


@pytest.fixture
def write(project):
    return event("Write", {"file_path": str(project / "src/new.py"), "content": "x"}, project)


@pytest.fixture
def read(project):
    return event("Read", {"file_path": str(project / "src/app.py")}, project)


@pytest.fixture
def claims(tmp_path):
    return tmp_path / f"sayso-claims-{os.getuid()}"


def test_a_sub_agents_claim_reaches_the_later_hook_in_a_private_file(env, read, claims):
    read |= {"agent_id": "a1", "agent_type": "Explore"}
    answer = before(env, read)
    [file] = claims.iterdir()
    assert (answer["permissionDecision"], file.stat().st_mode & 0o777) == ("allow", 0o600)
    assert json.loads(file.read_text())[1] not in str(answer)
    after(env, read, "PostToolUseFailure", error="No such file")
    assert (Action.objects.get().state, Action.objects.get().result) == ("failed", "No such file")
    assert Action.objects.get().counted
    assert not file.exists()


def test_an_interrupted_tool_is_not_reported_as_failed(env, read):
    before(env, read)
    after(env, read, "PostToolUseFailure", error="Interrupted", is_interrupt=True)
    assert Action.objects.get().state == "executing"


def test_no_claim_is_kept_in_a_folder_that_others_can_enter(env, read, claims):
    claims.mkdir()
    claims.chmod(0o777)
    assert before(env, read)["permissionDecision"] == "deny"
    assert (Action.objects.get().state, list(claims.iterdir())) == ("failed", [])


@pytest.mark.parametrize(
    ("tool", "path", "code"),
    [
        ("Read", "notes", "guardrail"),
        ("Write", "shortcut/key", "outside_intent"),
        ("New", "", "unknown_operation"),
    ],
)
def test_a_link_leads_past_no_rule_and_an_unknown_tool_is_denied(env, project, tool, path, code):
    (project / "notes").symlink_to(".env")
    assert before(env, event(tool, {"file_path": path}, project))["permissionDecision"] == "deny"
    assert Action.objects.get().reason_code == code


def test_a_link_that_appears_while_the_card_waits_stops_the_tool(env, alice, write, project):
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(before, env, write)
        [card] = eventually(alice.cards)
        (project / "src/new.py").symlink_to(project / ".env")
        alice.approve(card)
    assert answer.result()["permissionDecision"] == "deny"
    assert Action.objects.get().state == "failed"
    assert not Action.objects.get().counted


@pytest.mark.parametrize("change", [{"content": "y"}, {"file_path": ".env"}])
def test_an_amendment_runs_unless_it_moves_the_path_from_under_the_verdict(env, alice, write, change):
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(before, env, write)
        eventually(alice.cards)
        action = Action.objects.get()
        amended = action.envelope["arguments"] | change
        decisions.amend(action, User.objects.get(username="alice"), action.digest, amended)
        for card in alice.cards():
            alice.approve(card)
    expected = ("allow", write["tool_input"] | change) if "content" in change else ("deny", None)
    assert (answer.result()["permissionDecision"], answer.result().get("updatedInput")) == expected


def test_at_its_deadline_the_hook_cancels_and_denies(env, write):
    assert before(env, write, "--deadline", 1)["permissionDecision"] == "deny"
    assert Action.objects.get().state in ("cancelled", "expired")


def test_a_hook_that_is_stopped_cancels_and_blocks(env, alice, write):
    with subprocess.Popen(["sayso-hook"], env=env, stdin=subprocess.PIPE, text=True) as hook:
        hook.stdin.write(json.dumps(write))
        hook.stdin.close()
        eventually(alice.cards)
        hook.terminate()
        assert hook.wait(60) == 2
    assert Action.objects.get().state == "cancelled"


@pytest.mark.parametrize("sent", ["{", json.dumps(event("Bash", "ls"))], ids=["broken", "misshapen"])
def test_bad_input_blocks(tmp_path, sent):
    done = run_hook(client_environment(tmp_path), sent)
    assert done.returncode == 2
    assert "Denied by Sayso" in done.stderr


def test_a_broken_install_blocks(tmp_path, read):
    (tmp_path / "httpx.py").write_text("raise ImportError")
    done = run_hook(client_environment(tmp_path, PYTHONPATH=str(tmp_path)), read)
    assert (done.returncode, "ImportError" in done.stderr) == (2, True)


def test_without_a_session_every_tool_is_denied_but_those_that_are_skipped(tmp_path, read):
    env, skip = client_environment(tmp_path), ("--skip", "mcp__sayso__*")
    assert "SAYSO_SESSION_TOKEN" in before(env, read, *skip)["permissionDecisionReason"]
    done = run_hook(env, event("mcp__sayso__read_file", {}), *skip)
    assert (done.returncode, done.stdout) == (0, "")
