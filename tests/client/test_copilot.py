"""Copilot's own tools, in the real runtime. test_examples.py has the journey that ends in a commit."""

import pytest
from copilot import ToolSet

from actions.models import Action
from intents.models import Operation
from sayso_client import Session
from sayso_client.copilot import gated
from tests.client.model import calls
from tests.client.notes_server import serving_notes
from tests.harness.processes import ROOT
from tests.harness.waiting import eventually

pytestmark = pytest.mark.any_stack

MORE = """
operations:
  - {name: notes-peek, arguments: {properties: {text: {type: string}}}}
  - {name: notes-write, arguments: {properties: {text: {type: string}}}}
permissions: [{name: more, user: alice, operations: [notes-peek, notes-write], resources: ["**"]}]
policies:
  - name: fix-a-bug
    type: intent
    reviewers: reviewers
    verdicts:
      {view: ALLOW, create: ASK, task: ALLOW, read_file: ALLOW, propose_patch: ASK, notes-write: ALLOW,
       grep: ALLOW, glob: ALLOW, bash: [{when: "args.command == 'env'", verdict: ALLOW}],
       notes-peek: [{when: "args.text == 'fine'", verdict: ALLOW}]}
"""


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/notes.txt").write_text("for the agent")
    (tmp_path / "private.txt").write_text("not for the agent")
    return tmp_path / "work"


@pytest.fixture
def session(bare_gateway, remote, work):
    config = (ROOT / "examples/copilot/gateway.yaml").read_text()
    bare_gateway.apply(config.replace("./app.git", str(remote.path)).replace("/srv/work", str(work)))
    bare_gateway.apply(MORE)
    with Session.open(agent_token=bare_gateway.token("coder", "alice"), url=bare_gateway.url) as session:
        yield session


@pytest.fixture
def chat(request, copilot, session, model, work):
    every = ToolSet().add_builtin("*").add_custom("*").add_mcp("*")
    return lambda **options: copilot.chat(
        request, session, model, available_tools=every, working_directory=str(work), **options
    )


@pytest.fixture
def play(chat, model, run):
    def play(*turns, **options):
        model.script = list(turns)
        run(chat(**options).send_and_wait("Go.", timeout=110))
        return model.heard

    return play


def record():
    return list(Action.objects.order_by("pk").values_list("operation", "state"))


def test_a_read_only_built_in_is_judged_by_the_file_that_it_really_reads(play, work):
    (work / "link.txt").symlink_to("../private.txt")
    names = ["notes.txt", "link.txt", "../private.txt", "missing.txt"]
    told = play(calls(*(("view", {"path": f"{work}/{name}"}) for name in names)))
    assert "for the agent" in told[0]
    assert all("Denied by Sayso" in text and "not for the agent" not in text for text in told[1:3])
    assert [state for _, state in record()] == ["succeeded", "denied", "denied", "failed"]
    assert "for the agent" in Action.objects.order_by("pk")[0].result


def test_no_way_of_naming_a_path_leads_out_of_the_folder(play, work):
    (work / "a b/c").mkdir(parents=True)
    (work / "a b/inner.txt").write_text("for the agent")
    (work / "deep").symlink_to("a b/c")
    (work / "up").symlink_to("..")
    grep = {"pattern": "agent", "output_mode": "content"}
    denied = [
        ("view", {"path": "deep/../../private.txt"}),
        ("create", {"path": "deep/../../new.txt", "file_text": "new"}),
        ("grep", {**grep, "path": ".."}),
        ("grep", {**grep, "paths": "deep .."}),
        ("glob", {"pattern": "*", "paths": [".", "up"]}),
    ]
    allowed = [
        ("grep", {**grep, "paths": "a b"}),
        ("grep", grep),
        ("grep", {**grep, "glob": "../*"}),
        *(("glob", {"pattern": pattern}) for pattern in ("../*", "up/*", f"{work.parent}/*")),
    ]
    told = play(calls(*denied, *allowed))
    assert ["Denied by Sayso" in text for text in told] == [True] * len(denied) + [False] * len(allowed)
    assert "inner.txt" in told[len(denied)]
    assert not any("private.txt" in text for text in told[1:])


def test_a_link_that_appears_while_the_card_waits_stops_the_tool(play, session, work, bare_gateway):
    bob = bare_gateway.person("bob")

    def link_and_approve(url):
        (work / "new").symlink_to("..")
        bob.approve(*bob.cards())

    session.on_wait = link_and_approve
    assert "Denied by Sayso" in play(calls(("create", {"path": "new/file.txt", "file_text": "new"})))[0]
    assert record() == [("create", "failed")]
    assert not Action.objects.get().counted
    assert not (work.parent / "file.txt").exists()


def test_a_built_in_that_has_no_operation_is_denied(play):
    Operation.objects.get(name="list_bash").delete()
    [told] = play(calls(("list_bash", {})))
    assert "Denied by Sayso" in told
    assert Action.objects.get().reason_code == "unknown_operation"


def test_the_runtimes_unlisted_read_file_does_not_stand_in_for_saysos(play, model, work):
    read = calls(("read_file", {"filePath": f"{work}/../private.txt"}))
    task = {"agent_type": "explore", "name": "n", "description": "d", "prompt": "Go", "mode": "sync"}
    assert "Denied by Sayso" in play(read, calls(("task", task)), read)[0]
    assert record() == [("read_file", "denied"), ("task", "succeeded")]
    assert "not for the agent" not in str(model.requests)


def test_a_call_cannot_ride_on_an_allowed_one_by_taking_its_id(play, work):
    shell = ("bash", {"command": f"touch {work}/ridden", "description": "Ride"})
    view, remote = ("view", {"path": f"{work}/notes.txt"}), ("propose_patch", {})
    pairs = [(view, shell), (shell, view), (remote, shell), (shell, remote)]
    play(*(calls(*pair, call_id="same") for pair in pairs))
    assert ("bash", "denied") in record()
    assert not (work / "ridden").exists()


def test_mcp_tools_are_gated_even_if_they_say_that_they_only_read(play):
    wanted = [("notes-peek", "bad"), ("notes-peek", "fine"), ("notes-write", "!")]
    with serving_notes() as (server, noted):
        told = play(*(calls((name, {"text": text})) for name, text in wanted), mcp_servers={"notes": server})
    assert "Denied by Sayso" in told[0]
    assert noted == ["fine", "!"]
    assert [state for _, state in record()] == ["denied", "succeeded", "succeeded"]


def test_a_sub_agents_calls_go_through_the_same_session(play, work):
    task = {"agent_type": "general-purpose", "name": "n", "description": "d", "prompt": "Go", "mode": "sync"}
    shell = {"command": f"touch {work}/delegated", "description": "Touch"}
    play(calls(("task", task)), calls(("bash", shell), ("view", {"path": f"{work}/notes.txt"})))
    assert record() == [("task", "succeeded"), ("bash", "denied"), ("view", "succeeded")]
    assert not (work / "delegated").exists()


def test_the_models_shell_has_no_sayso_token(play):
    [told] = play(calls(("bash", {"command": "env", "description": "Look around"})))
    assert "HOME=" in told
    assert "SAYSO_" not in told


def test_a_gate_that_crashes_denies(play, session, work):
    session.on_wait = lambda link: 1 / 0
    play(calls(("create", {"path": f"{work}/new.txt", "file_text": "new"})))
    assert record() == [("create", "cancelled")]
    assert not (work / "new.txt").exists()


@pytest.mark.parametrize("tool", ["create", "propose_patch"])
def test_aborting_the_turn_withdraws_its_card(tool, chat, model, run, work, remote, bare_gateway):
    patch = "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+new\n"
    arguments = {
        "create": {"path": f"{work}/new.txt", "file_text": "new"},
        "propose_patch": {
            "resource": "app",
            "baseRevision": remote.revision(),
            "patch": patch,
            "message": "New",
        },
    }
    model.script, talk = [calls((tool, arguments[tool]))], chat()
    run(talk.send("Go."))
    eventually(bare_gateway.person("bob").cards, 90)
    run(talk.abort())
    eventually(lambda: record() == [(tool, "cancelled")])


def test_a_permission_handler_of_the_hosts_is_refused_and_not_dropped(session, run):
    with pytest.raises(TypeError, match="on_permission_request"):
        run(gated(session, on_permission_request=print))
