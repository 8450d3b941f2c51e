"""The example's verdicts on a day's calls. Tools, inputs and folders are those of Claude Code 2.1.358."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from actions.models import Action
from sayso_client.claude_code import hook
from tests.claude_code.events import before, event
from tests.client.commands import COMMANDS, fill_project
from tests.harness.commands import client_environment
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack

KEPT = "{home}/.claude/projects/-project"
TEMPORARY = f"{{home}}/tmp/claude-{os.getuid()}/-project"
TREE = ".claude/worktrees/fix"
RUN_CODE = [
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks/check.sh",
    ".claude/skills/deploy/SKILL.md",
    ".claude/agents/helper.md",
    ".claude/commands/ship.md",
    ".mcp.json",
    ".git",
    ".git/hooks/pre-commit",
]
FILES = [
    ("Read", "src/app.py", "ALLOW"),
    ("Read", ".claude/settings.json", "ALLOW"),
    ("Read", f"{TREE}/src/app.py", "ALLOW"),
    ("Read", f"{KEPT}/abc123/tool-results/b1.txt", "ALLOW"),
    ("Read", f"{KEPT}/memory/MEMORY.md", "ALLOW"),
    ("Read", f"{TEMPORARY}/abc123/tasks/b2.output", "ALLOW"),
    ("Read", "{home}/.claude/plans/fix-the-tea.md", "ALLOW"),
    ("Read", f"{KEPT}/another-session/tool-results/b1.txt", "ASK"),
    ("Read", f"{KEPT}/abc123/tool-results/link", "ASK"),
    ("Read", "{home}/.claude/.credentials.json", "ASK"),
    ("Read", "shortcut/key", "ASK"),
    ("Read", f"{TREE}/.env", "DENY"),
    ("Read", ".env.local", "DENY"),
    ("Read", ".env.example", "ALLOW"),
    ("Write", "{home}/.claude/plans/fix-the-tea.md", "ALLOW"),
    ("Write", f"{KEPT}/memory/tea.md", "ASK"),
    ("Write", f"{TEMPORARY}/abc123/scratchpad/try.py", "ASK"),
    ("Edit", "src/app.py", "ASK"),
    ("Edit", ".claude/CLAUDE.md", "ASK"),
    ("Edit", ".gitignore", "ASK"),
    ("Edit", f"{TREE}/src/app.py", "ASK"),
    ("Write", "{home}/.claude/settings.json", "DENY"),
    ("Write", "{home}/.bashrc", "DENY"),
    *(("Write", f"{folder}/{name}", "DENY") for folder in (".", TREE) for name in RUN_CODE),
]
OTHERS = [
    ("Bash", {"command": f"tail -n 20 {KEPT}/abc123/tool-results/b1.txt"}, "ALLOW"),
    ("Bash", {"command": "ls", "dangerouslyDisableSandbox": True}, "ASK"),
    ("Bash", {"command": "cat shortcut/key", "reaches": [], "own": ["{home}/deep/key"]}, "ASK"),
    ("Read", {"file_path": "{home}/deep/key", "own": ["{home}/deep/key"]}, "ASK"),
    ("Skill", {"skill": "review"}, "ALLOW"),
    ("ToolSearch", {"query": "select:EnterWorktree"}, "ALLOW"),
    ("Agent", {"description": "Fix", "prompt": "Fix it", "isolation": "worktree"}, "ALLOW"),
    ("Agent", {"description": "Fix", "prompt": "Fix it", "isolation": "remote"}, "DENY"),
    ("EnterWorktree", {"name": "fix"}, "ALLOW"),
    ("EnterWorktree", {"path": "../elsewhere"}, "ASK"),
    ("ExitWorktree", {"action": "keep"}, "ALLOW"),
    ("ExitWorktree", {"action": "remove"}, "ASK"),
    *((name, {}, "ALLOW") for name in ("ListAgents", "ReportFindings", "ScheduleWakeup", "CronList")),
    ("TaskStop", {"task_id": "b2"}, "ALLOW"),
    ("Monitor", {"command": "tail -f log"}, "ASK"),
    *((name, {}, "ASK") for name in ("Workflow", "SendMessage", "CronCreate", "CronDelete")),
    ("WebSearch", {"query": "tea"}, "ASK"),
    ("WebFetch", {"url": "https://docs.example.com/tea"}, "ASK"),
]


@pytest.fixture
def verdict(env, alice, project, monkeypatch):
    """Runs the hook in this process, since a day has many calls. The user approves every card."""
    home = project.parent / "private"
    fill_project(project)
    results = Path(KEPT.format(home=home), "abc123/tool-results")
    results.mkdir(parents=True)
    (results / "b1.txt").write_text("1\n")
    (results / "link").symlink_to(home / "deep/key")
    for name, value in {**env, "HOME": str(home), "CLAUDE_PROJECT_DIR": str(project)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("tempfile.tempdir", str(home))
    pool = ThreadPoolExecutor(1)

    def verdict(tool, tool_input, cwd=project):
        text = json.dumps(event(tool, tool_input, cwd, transcript_path=f"{KEPT}/abc123.jsonl"))
        sent = json.loads(text.replace("{home}", str(home)).replace("{project}", str(project)))
        running = pool.submit(hook._before, sent, 5, time.monotonic() + 60)
        waiting = Action.objects.filter(state="validated")
        eventually(lambda: running.done() or (waiting.exists() and alice.cards()))
        if asked := not running.done():
            alice.approve(*alice.cards())
        answer = running.result()
        hook._after({**sent, "hook_event_name": "PostToolUse"}, 5)
        if answer["permissionDecision"] == "allow":
            return "ASK" if asked else "ALLOW"
        assert Action.objects.latest("pk").reason_code not in ("condition_error", "unknown_operation"), answer
        return "DENY"

    yield verdict
    pool.shutdown()


def test_files(verdict):
    assert [(tool, path, verdict(tool, {"file_path": path})) for tool, path, _ in FILES] == FILES


def test_commands(verdict):
    assert {command: verdict("Bash", {"command": command}) for command in COMMANDS} == COMMANDS


def test_other_tools(verdict):
    assert [(tool, given, verdict(tool, given)) for tool, given, _ in OTHERS] == OTHERS


def test_a_command_is_judged_from_the_folder_that_an_earlier_one_left_it_in(verdict, project):
    assert verdict("Bash", {"command": "cat app.py"}, project / "src") == "ALLOW"
    assert verdict("Bash", {"command": "cat ../.en?"}, project / "src") == "DENY"
    assert verdict("Bash", {"command": "ls"}, project.parent / "private") == "ASK"
    subprocess.run(["git", "init", "-q", project / "nested"], check=True)
    assert verdict("Bash", {"command": "git status"}, project / "nested") == "ASK"


def test_a_strict_schema_gets_only_the_added_arguments_that_it_declares(verdict, bare_gateway):
    bare_gateway.apply("""
operations:
  - name: Bash
    tags: [claude-code, claude-code.shell]
    resource: shell
    arguments: {properties: {command: {type: string}, cwd: {type: string}}}
  - name: Read
    tags: [claude-code, claude-code.read]
    resource: "{touches*}"
    arguments: {properties: {file_path: {type: string}, touches: {type: array, items: {type: string}}}}
""")
    saved = f"{KEPT}/abc123/tool-results/b1.txt"
    assert verdict("Bash", {"command": f"cat {saved}"}) == "ASK"
    assert verdict("Bash", {"command": "ls", "reaches": [], "hiddenNames": [], "own": []}) == "ASK"
    assert verdict("Read", {"file_path": saved}) == "ASK"
    sent = [sorted(each.envelope["arguments"]) for each in Action.objects.order_by("pk")]
    assert sent == [["command", "cwd"], ["command", "cwd"], ["file_path", "touches"]]


def test_the_released_example_works_with_this_hook(bare_gateway, project, tmp_path):
    bare_gateway.apply(Path(__file__).with_name("released.yaml").read_text())
    alice = bare_gateway.person("alice")
    session = bare_gateway.session("claude-code", "alice", params={"project": str(project)})
    alice.approve(*alice.cards())
    env = client_environment(tmp_path, SAYSO_URL=bare_gateway.url, SAYSO_SESSION_TOKEN=session.token)
    assert before(env, event("Read", {"file_path": "src/app.py"}, project))["permissionDecision"] == "allow"
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(before, env, event("Bash", {"command": "wc src/*.py"}, project))
        [card] = eventually(alice.cards)
        (project / "src/made_meanwhile.py").touch()
        alice.approve(card)
    assert answer.result()["permissionDecision"] == "allow"
