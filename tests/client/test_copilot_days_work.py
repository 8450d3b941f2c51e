"""The Copilot example's verdicts on a day's calls, in the real runtime and with a GPT model's tools."""

import re
from pathlib import Path

import pytest
from copilot import ToolSet

from actions.models import Action
from intents.models import Operation
from sayso_client import Denied, Session
from sayso_client.patches import files_in
from tests.client.commands import COMMANDS, fill_project
from tests.client.model import calls, heard
from tests.harness.processes import ROOT

pytestmark = pytest.mark.any_stack

EXAMPLE = ROOT / "examples/copilot/gateway.yaml"
CHANGE = "@@\n-print('tea')\n+print('coffee')"


def patch(*hunks):
    return "\n".join(["*** Begin Patch", *hunks, "*** End Patch\n"])


def bash(command, **more):
    return "bash", {"command": command, "description": "Work", **more}


@pytest.fixture
def project(tmp_path):
    fill_project(tmp_path.resolve() / "project")
    return tmp_path.resolve() / "project"


@pytest.fixture
def play(request, bare_gateway, remote, project, copilot, model, run):
    """Gives each call's verdict. Bob approves every card, or rejects every one."""

    def play(*turns, approve=False, config=EXAMPLE, model_name="gpt-5.4", more=None):
        text = config.read_text().replace("./app.git", str(remote.path)).replace("/srv/work", str(project))
        bare_gateway.apply(text.replace("type: intent", "type: intent\n    suspend_after_rejections: 100"))
        if more:
            bare_gateway.apply(more)
        bob, asked, verdicts = bare_gateway.person("bob"), [], []

        def decide(link):
            asked.append(link)
            (bob.approve if approve else bob.reject)(*bob.cards())

        def then(turn):
            def answer(sent):
                if told := heard(sent):
                    verdicts.append("ASK" if asked else "DENY" if "Denied by Sayso" in told[-1] else "ALLOW")
                    asked.clear()
                if not turn:
                    return {"role": "assistant", "content": "Done."}
                return calls(turn(told) if callable(turn) else turn)

            return answer

        model.script = [*map(then, turns), then(None)]
        token = bare_gateway.token("coder", "alice")
        with Session.open(agent_token=token, url=bare_gateway.url, on_wait=decide) as session:
            options = {"available_tools": ToolSet().add_builtin("*"), "working_directory": str(project)}
            run(copilot.chat(request, session, model, model_name, **options).send_and_wait("Go", timeout=110))
        assert not Action.objects.filter(reason_code="condition_error").exists()
        return verdicts

    return play


@pytest.mark.parametrize("model_name", ["gpt-5.4", "claude-sonnet-4.5"])
def test_every_tool_that_the_runtime_offers_is_defined(play, model, model_name):
    play(model_name=model_name)
    offered = {tool[tool["type"]]["name"] for tool in model.requests[0]["tools"]}
    assert ("apply_patch" in offered) == ("gpt" in model_name)
    assert offered <= set(Operation.objects.values_list("name", flat=True))


def test_commands(play, project, model, monkeypatch):
    monkeypatch.setenv("HOME", str(project.parent / "private"))
    verdicts = play(*(bash(command.replace("{project}", str(project))) for command in COMMANDS))
    assert dict(zip(COMMANDS, verdicts, strict=True)) == COMMANDS
    assert not re.search("hunter2|KEY=outside", str(model.heard))


def test_other_tools(play, model):
    search = {"pattern": "KEY|tea", "output_mode": "content"}
    day = [
        (("rg", search), "ALLOW"),
        (("rg", {**search, "glob": "**/*.{py,md}"}), "ALLOW"),
        (("rg", {**search, "glob": "*", "hiddenNames": []}), "ASK"),
        (("rg", {**search, "paths": ".env"}), "DENY"),
        (("view", {"path": "notes"}), "DENY"),
        (("view", {"path": ".env.example"}), "ALLOW"),
        (("glob", {"pattern": "**/*.py"}), "ALLOW"),
        (("sql", {"description": "Plan", "query": "select * from todos"}), "ALLOW"),
        (("list_bash", {}), "ALLOW"),
        (bash("ls", shellId="elsewhere", reaches=[]), "ASK"),
    ]
    assert play(*(call for call, _ in day)) == [verdict for _, verdict in day]
    assert "print('tea')" in model.heard[0]
    assert "hunter2" not in str(model.heard)


def test_a_long_result_can_be_read_where_copilot_saved_it(play, project, model):
    (project / "long.txt").write_text("a line of the log\n" * 3000)

    def view(told):
        return "view", {"path": re.search(r"Saved to: (\S+)", told[0])[1], "view_range": [1, 2]}

    assert play(bash("cat long.txt"), view) == ["ALLOW", "ALLOW"]
    assert "a line of the log" in model.heard[1]


def test_a_patch_is_judged_by_every_file_that_it_touches(play, project):
    harmless = "*** Add File: new.txt\n+new"
    denied = [
        patch(harmless, "*** Add File: ../private/new.txt\n+new"),
        patch(harmless, "*** Add File: shortcut/new.txt\n+new"),
        patch(harmless, "*** Delete File: .env"),
        patch(harmless, "  *** Delete File: .env "),
        patch(f"{harmless}\r*** Delete File: .env"),
        patch(harmless, "*** Update File: notes\n@@\n-KEY=hunter2\n+KEY=mine"),
        patch(f"*** Update File: src/app.py\n*** Move to: .git/hooks/pre-commit\n{CHANGE}"),
        patch("*** Add File: .github/lsp.json\n+{}"),
        patch("*** Add File: .claude/settings.json\n+{}"),
        patch("*** Add File: .claude/settings.local.json\n+{}"),
        "Please change the tea",
    ]
    whole = patch(
        "*** Add File: docs/a guide.md\n+*** Delete File: .env",
        f"*** Update File: {project}/src/app.py\n*** Move to: src/main.py\n{CHANGE}",
        "*** Delete File: .gitignore",
    ).replace("\n", "\r\n")
    verdicts = play(*(("apply_patch", each) for each in [*denied, whole]), approve=True)
    assert verdicts == ["DENY"] * len(denied) + ["ASK"]
    names = [".gitignore", "docs/a guide.md", "src/app.py", "src/main.py"]
    done = Action.objects.get(state="succeeded")
    assert done.envelope["arguments"]["realPaths"] == [str(project / name)[1:] for name in names]
    assert [(project / name).exists() for name in names] == [False, True, False, True]
    assert ((project / ".env").read_text(), (project / "new.txt").exists()) == ("KEY=hunter2\n", False)


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        patch(),
        patch("*** Add File: a\n+a", "*** Copy File: b"),
        patch("*** Add File: \n+a"),
        patch("*** Delete File: .env\ufeff"),
        patch("*** Add File: a\n+a\u2028*** Delete File: .env"),
        patch("*** Delete File: a") + patch("*** Delete File: b"),
        "*** Begin Patch\n*** Delete File: a",
    ],
)
def test_a_patch_that_cannot_be_read_is_denied(text):
    with pytest.raises(Denied, match="which files this patch touches"):
        files_in(text)


def test_the_released_example_and_a_strict_schema_get_no_new_arguments(play):
    more = """
operations: [{name: apply_patch, arguments: {properties: {input: {type: string}}}}]
permissions: [{name: patches, user: alice, operations: [apply_patch]}]
policies: [{name: fix-a-bug, type: intent, verdicts: {view: ALLOW, bash: ALLOW, apply_patch: ALLOW}}]
"""
    day = [("view", {"path": "src/app.py"}), bash("ls"), ("apply_patch", patch("*** Add File: a\n+a"))]
    assert play(*day, config=Path(__file__).with_name("released_copilot.yaml"), more=more) == ["ALLOW"] * 3
    sent = [sorted(each.envelope["arguments"]) for each in Action.objects.order_by("pk")]
    assert sent == [["path", "realPaths"], ["command", "description"], ["input"]]
