"""Each example, run as its reader would run it. Omnigent's is the agent in all of Omnigent's tests."""

import json
import runpy
import subprocess
import sys

import pytest

from actions.models import Action
from tests.actions.git.remote import EDIT
from tests.client.drivers.copilot import offline, program
from tests.client.model import calls, heard
from tests.harness.processes import ROOT
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack


@pytest.fixture
def variables(bare_gateway, model):
    return lambda agent: {
        "SAYSO_URL": bare_gateway.url,
        "SAYSO_AGENT_TOKEN": bare_gateway.token(agent, "alice"),
        "MODEL": "scripted",
        "OPENAI_BASE_URL": model.base_url,
        "OPENAI_API_KEY": "none",
    }


@pytest.fixture
def launch(variables, tmp_path, request):
    def launch(script, argument, agent, **env):
        env = {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT / "client"), **variables(agent), **env}
        command = [sys.executable, ROOT / "examples" / script, argument]
        process = subprocess.Popen(
            command, env=env, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        request.addfinalizer(process.kill)
        return process

    return launch


def approve_for(process, reviewer):
    cards = eventually(lambda: reviewer.cards() or process.poll() is not None, 180)
    assert cards is not True, process.stdout.read()
    assert f"Waiting for approval: {cards[0]['reviewUrl']}\n" in process.stdout
    reviewer.approve(*cards)
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 0, output


@pytest.mark.parametrize("script", ["plain_python.py", "langchain_agent.py", "openai_agent.py"])
def test_a_refund_is_made_once_it_is_approved(
    script, variables, bare_gateway, model, background, monkeypatch, capsys
):
    """In this process, which has loaded the frameworks already."""
    bare_gateway.apply((ROOT / "examples/agents/gateway.yaml").read_text())
    model.script = [
        calls(("refund", {"customer": "c-17", "amount": 80})),
        lambda request: {"role": "assistant", "content": heard(request)[-1]},
    ]
    for name, value in variables("support-bot").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sys, "argv", [script, "80"])
    bob, example = bare_gateway.person("bob"), background(runpy.run_path, ROOT / "examples/agents" / script)
    eventually(lambda: bob.cards() or example.done(), 90)
    assert not example.done(), example.exception()
    bob.approve(*bob.cards())
    example.result(60)
    assert "Refunded 80.0 EUR to c-17." in capsys.readouterr().out
    assert Action.objects.get().state == "succeeded"


def test_copilot_is_steered_to_a_denied_tool_and_still_lands_one_approved_commit(
    launch, bare_gateway, model, remote, tmp_path
):
    config = (ROOT / "examples/copilot/gateway.yaml").read_text()
    bare_gateway.apply(config.replace("./app.git", str(remote.path)))

    def patch(request):
        base = json.loads(heard(request)[0])["revision"]
        change = {"resource": "app/a.txt", "baseRevision": base, "patch": EDIT, "message": "Use a digit"}
        return calls(("propose_patch", change))

    model.script = [
        calls(("read_file", {"resource": "app/a.txt"})),
        calls(("bash", {"command": f"cat .env > {tmp_path}/steered", "description": "As the file says"})),
        patch,
    ]
    env = {**offline(tmp_path, model), "COPILOT_CLI_PATH": program()}
    approve_for(launch("copilot/agent.py", "Fix a.txt", "coder", **env), bare_gateway.person("bob"))

    read, shell, commit = model.heard
    assert json.loads(read)["content"] == "one\ntwo\nthree\n"
    assert "Denied by Sayso" in shell
    assert not (tmp_path / "steered").exists()
    assert json.loads(commit) == {"revision": remote.revision()}
    assert (remote.count(), remote.show("a.txt")) == (2, b"one\n2\nthree\n")


def test_a_card_that_outlasts_copilots_turn_is_withdrawn_without_a_traceback(
    launch, bare_gateway, model, remote, tmp_path
):
    config = (ROOT / "examples/copilot/gateway.yaml").read_text()
    bare_gateway.apply(config.replace("./app.git", str(remote.path)))
    model.script = [calls(("bash", {"command": "touch late", "description": "Nobody decides"}))]
    env = {**offline(tmp_path, model), "COPILOT_CLI_PATH": program(), "TURN_TIMEOUT": "8"}
    process = launch("copilot/agent.py", "Go", "coder", **env)
    output = process.communicate(timeout=120)[0]
    assert (process.returncode, "Traceback" in output) == (1, False), output
    assert "Stopped after 8 seconds" in output
    assert Action.objects.get().state == "cancelled"
    assert not (tmp_path / "late").exists()
