import subprocess
import sys

import pytest

from tests.harness.commands import client_environment
from tests.harness.processes import ROOT
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack

EXAMPLE = ROOT / "examples/mcp"


def test_mcp_server_git_commits_only_after_a_person_approves(bare_gateway, import_tools, tmp_path):
    env = client_environment(tmp_path, SAYSO_URL=bare_gateway.url)

    def git(*arguments):
        return subprocess.check_output(["git", "-C", tmp_path / "notes", *arguments], env=env, text=True)

    (tmp_path / "notes").mkdir()
    git("init")
    git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "Start")
    (tmp_path / "notes/idea.txt").write_text("tea\n")
    config = (EXAMPLE / "gateway.yaml").read_text()
    bare_gateway.apply(config.replace("[mcp-server-git,", f"[{sys.executable}, -m, mcp_server_git,"))
    assert "Skipped" not in import_tools("notes")
    env["SAYSO_AGENT_TOKEN"], alice = bare_gateway.token("scribe", "alice"), bare_gateway.person("alice")
    agent = subprocess.Popen(
        [sys.executable, EXAMPLE / "agent.py"], env=env, stdout=subprocess.PIPE, text=True
    )
    try:
        [card] = eventually(alice.cards, 120)
        assert git("log", "--format=%s") == "Start\n"
        alice.approve(card)
        output = agent.communicate(timeout=120)[0]
    finally:
        agent.kill()
    assert git("log", "--format=%s") == "Save the notes\nStart\n"
    assert git("show", "HEAD:idea.txt") == "tea\n"
    assert "notes_git_reset: Denied" in output
    assert git("rev-parse", "HEAD").strip() in output
