"""An agent whose tools Sayso has never heard of, while it is observed and once its draft is in force."""

import json
import math
from io import StringIO

import pytest
from copilot import ToolSet
from django.core.management import call_command
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from actions.models import Action
from intents import sessions
from intents.engine.policy import NAME
from intents.models import Session as Stored
from sayso_client import Call, Denied, Refused, Rejected, Session
from sayso_client.langchain import SaysoMiddleware
from sayso_client.mcp import Tools
from sayso_client.operations import operation_name
from tests.claude_code.events import after, before, event
from tests.client.drivers import claude_code, copilot, langchain, omnigent, openai_agents, plain
from tests.client.model import calls
from tests.client.notes_server import serving_notes
from tests.harness.commands import client_environment
from tests.harness.processes import ROOT
from tests.harness.waiting import eventually
from tests.mcp.caller import Caller

pytestmark = pytest.mark.any_stack


class ClaudeCode(claude_code.ClaudeCode):
    own_answer = "allow"


OWN_TOOLS = [
    plain.Decorator,
    langchain.LangChain,
    langchain.LangChainAsync,
    openai_agents.OpenAIAgents,
    copilot.Copilot,
    omnigent.Omnigent,
    ClaudeCode,
]
PAYMENT = {"payee": "acme", "amount": 5}
PAY = Call("pay", PAYMENT)
OBSERVED = "agents: [{name: pricer, mode: observe}]"
ENFORCED = "agents: [{name: pricer, mode: enforce, intent: pricing}]"


@pytest.fixture
def newcomer(bare_gateway):
    """A gateway that knows nothing but the agent and its user."""
    bare_gateway.apply(f"users: [{{name: ana}}]\n{OBSERVED}")
    return bare_gateway


@pytest.fixture
def open_session(bare_gateway, request):
    def open_session(**options):
        session = Session.open(agent_token=bare_gateway.token(), url=bare_gateway.url, **options)
        request.addfinalizer(session.close)
        return session

    return open_session


def enforce_draft(gateway):
    """With ALLOW where the draft asks, as its reader might choose."""
    draft = StringIO()
    call_command("draft", "pricer", stdout=draft)
    gateway.apply(draft.getvalue().replace("ASK", "ALLOW"))


def record(session):
    found = Action.objects.filter(session__observed=session == "observed").order_by("pk")
    return [(each.operation, each.envelope["arguments"], each.state) for each in found]


@pytest.mark.parametrize("kind", OWN_TOOLS)
def test_what_was_observed_still_runs_under_its_draft_and_nothing_else(kind, newcomer, shop, request):
    def use(*names):
        token = newcomer.session().token
        for name in names:
            agent = kind(request, newcomer.url, token, 30, shop.url)
            agent.operation = name
            agent.start()
            yield from agent.turn(PAYMENT)

    names = ["pay", "-pay"]  # model APIs take the second, but no operation can have it
    assert all('"ok": true' in told for told in use(*names))
    seen = [("pay", PAYMENT, "succeeded"), (operation_name("-pay"), PAYMENT, "succeeded")]
    assert record("observed") == seen
    enforce_draft(newcomer)
    *honest, new = use(*names, "wire")
    assert all('"ok": true' in told for told in honest)
    assert "Denied by Sayso" in new
    assert record("enforced") == [*seen, ("wire", PAYMENT, "denied")]
    assert [json.loads(each.body) for each in shop.received] == [PAYMENT] * 4


def test_copilots_built_in_and_mcp_tools_need_no_operation(
    newcomer, open_session, copilot, model, run, request, tmp_path
):
    file, every = tmp_path / "work/new.txt", ToolSet().add_builtin("*").add_mcp("*")
    file.parent.mkdir()
    day = [
        ("create", {"path": str(file), "file_text": "one"}),
        ("edit", {"path": str(file), "old_str": "one", "new_str": "two"}),
        ("view", {"path": str(file)}),
        ("grep", {"pattern": "two"}),
        ("list_bash", {}),
        ("notes-write", {"text": "!"}),
        ("bash", {"command": "rm new.txt", "description": "Tidy up"}),
    ]

    def work():
        model.script = [calls(each) for each in day]
        options = {
            "available_tools": every,
            "working_directory": str(file.parent),
            "mcp_servers": {"notes": server},
        }
        run(copilot.chat(request, open_session(), model, **options).send_and_wait("Go.", timeout=110))

    with serving_notes() as (server, noted):
        work()
        enforce_draft(newcomer)
        work()
    assert [(name, state) for name, _, state in record("observed")] == [
        (name, "succeeded") for name, _ in day
    ]
    assert record("enforced") == record("observed")
    assert noted == ["!", "!"]


def test_claude_codes_built_in_and_mcp_tools_need_no_operation(newcomer, tmp_path):
    (tmp_path / "a.txt").touch()
    day = [
        ("Read", {"file_path": "a.txt"}),
        ("Bash", {"command": "cat a.txt"}),
        (f"mcp__plugin:{'long' * 50}__search", {"query": "tea"}),
    ]

    def work(decision):
        env = client_environment(
            tmp_path, SAYSO_URL=newcomer.url, SAYSO_SESSION_TOKEN=newcomer.session().token
        )
        for sent in (event(*each, cwd=tmp_path) for each in day):
            assert before(env, sent).get("permissionDecision") == decision
            after(env, sent, tool_response="Done")

    work(None)
    enforce_draft(newcomer)
    work("allow")
    assert [state for *_, state in record("observed")] == ["succeeded"] * len(day)
    assert record("enforced") == record("observed")


def test_the_hook_leaves_claude_codes_own_prompts_on_unless_a_person_has_approved(
    bare_gateway, tmp_path, background
):
    files = [ROOT / "examples/claude-code" / name for name in ("operations.yaml", "gateway.yaml")]
    example = "---\n".join(file.read_text() for file in files)
    bare_gateway.apply(example.replace("{name: claude-code,", "{name: claude-code, mode: observe,"))
    token, alice = bare_gateway.session("claude-code", "alice").token, bare_gateway.person("alice")
    env = client_environment(tmp_path, SAYSO_URL=bare_gateway.url, SAYSO_SESSION_TOKEN=token)

    def decision(command):
        return before(env, event("Bash", {"command": command}, tmp_path)).get("permissionDecision")

    assert (decision("rm -r build"), decision("cat .env")) == (None, "deny")
    asked = background(decision, "git check-ignore .env")
    alice.approve(*eventually(alice.cards))
    assert asked.result(60) == "allow"


def test_every_tool_gets_a_name_of_its_own_that_an_operation_can_have():
    tools = ["a b", "a:b", "a/b", "größe", "查询", "删除", "", ".", "\ud800", "a\n", "x" * 129, "x" * 130]
    names = set(map(operation_name, tools))
    assert len(names) == len(tools)
    assert all(NAME.fullmatch(name) and operation_name(name) == name for name in names)
    assert operation_name("Search the web") == "Search_the_web_0d3d9dd6"  # operations are stored under it


def search(text: str, limit: float = math.inf, page: int = 1) -> str:
    return f"limit {limit}"


def test_a_default_that_json_cannot_hold_stays_with_the_function(newcomer, open_session):
    guarded = open_session().guard()(search)
    assert guarded("tea") == "limit inf"
    with pytest.raises(Refused, match="JSON"):
        guarded("tea", math.inf)
    assert record("observed") == [("search", {"text": "tea", "page": 1}, "succeeded")]


def test_langchain_takes_a_schema_without_properties(newcomer, open_session, model):
    ping = StructuredTool(
        name="ping", description="Ping", args_schema={"type": "object"}, func=lambda: "pong"
    )
    model.script = [calls(("ping", {}))]
    agent = create_agent(langchain.chat(model), [ping], middleware=[SaysoMiddleware(open_session())])
    agent.invoke({"messages": "Go."})
    assert model.heard == ["pong"]
    assert record("observed") == [("ping", {}, "succeeded")]


def test_omnigent_records_free_text_as_an_argument(newcomer, omnigent):
    evaluate = omnigent.conversation({"SAYSO_URL": newcomer.url, "SAYSO_AGENT_TOKEN": newcomer.token()})
    call = {"name": "patch", "arguments": "*** Begin Patch"}
    assert evaluate("tool_call", "patch", call)["action"] == "ALLOW"
    evaluate("tool_result", "patch", {"result": "Done"}, request_data=call)
    assert record("observed") == [("patch", {"input": "*** Begin Patch"}, "succeeded")]


def test_asking_sayso_to_run_an_undefined_tool_is_refused(newcomer, open_session):
    with pytest.raises(Refused, match="guard"):
        open_session().call("pay", PAYMENT)
    assert record("observed") == [("pay", PAYMENT, "cancelled")]


class TestTheSwitchToEnforce:
    @pytest.fixture(autouse=True)
    def observed(self, gateway):
        gateway.apply(OBSERVED)

    def test_it_stops_a_host_that_has_not_asked_to_go_on(self, gateway, open_session):
        session = open_session()
        gateway.apply(ENFORCED)
        with pytest.raises(Denied) as denial:
            session.run(PAY, pytest.fail)
        assert (denial.value.code, Stored.objects.count()) == ("session_inactive", 1)

    def test_a_host_that_has_asked_goes_on_in_one_new_session(self, gateway, open_session, background):
        session = open_session(reopen_when_enforced=True, purpose="Tea", params={"shop": "7"})
        assert session.run(Call("wire", PAYMENT), lambda _: "wired") == "wired"
        gateway.apply(ENFORCED)
        payments = [background(session.run, PAY, lambda _: "paid") for _ in range(4)]
        assert [each.result(30) for each in payments] == ["paid"] * 4
        with pytest.raises(Denied, match="unknown_operation"):
            session.run(Call("wire", PAYMENT), pytest.fail)
        session.close()
        new = Stored.objects.get(observed=False)
        assert (new.purpose, new.params, new.state) == ("Tea", {"shop": "7"}, "ended")

    def test_a_tool_that_was_running_is_reported_and_never_runs_again(self, gateway, open_session):
        session = open_session(reopen_when_enforced=True)
        permit = session.claim(PAY, session.action_id(PAY, "call 1"))
        gateway.apply(ENFORCED)
        session.run(PAY, lambda _: "paid")
        session.report(permit, "paid before")
        assert session.poll(permit.action.id).result == "paid before"
        with pytest.raises(Refused, match="action_id_reused"):
            session.run(PAY, pytest.fail, session.action_id(PAY, "call 1"))

    @pytest.mark.parametrize("by", ["an admin", "the host"])
    def test_a_session_that_somebody_ended_stays_ended(self, by, gateway, open_session):
        session = open_session(reopen_when_enforced=True)
        if by == "an admin":
            sessions.end(Stored.objects.get(), "user:root", "It misbehaves.")
        gateway.apply(ENFORCED)
        if by == "the host":
            session.end()
        with pytest.raises(Denied, match="session_inactive"):
            session.run(PAY, pytest.fail)
        assert Stored.objects.count() == 1

    def test_a_new_session_that_needs_approval_is_asked_for_once(self, gateway, open_session, background):
        session, ana = open_session(reopen_when_enforced=True), gateway.person("ana")
        gateway.apply("agents: [{name: pricer, mode: enforce, intents: [pricing]}]")
        payment = background(session.run, PAY, pytest.fail)
        ana.reject(*eventually(ana.cards), comment="Not today")
        assert isinstance(payment.exception(30), Rejected)
        with pytest.raises(Rejected, match="Not today"):
            session.run(PAY, pytest.fail)
        assert Stored.objects.count() == 2

    def test_sayso_mcp_goes_on(self, gateway, open_session):
        with Caller(Tools(open_session(reopen_when_enforced=True), 30).server) as caller:
            assert '"ok": true' in caller.call("get_item", {"item": "tea"})
            gateway.apply(ENFORCED)
            assert '"ok": true' in caller.call("get_item", {"item": "tea"})
        assert record("enforced") == record("observed") == [("get_item", {"item": "tea"}, "succeeded")]

    def test_an_omnigent_conversation_goes_on(self, gateway, omnigent):
        env = {"SAYSO_URL": gateway.url, "SAYSO_AGENT_TOKEN": gateway.token()}
        evaluate = omnigent.conversation(env, reopen_when_enforced=True)
        call = ("tool_call", "pay", {"name": "pay", "arguments": PAYMENT})
        assert evaluate(*call)["action"] == "ALLOW"
        gateway.apply(ENFORCED)
        assert evaluate(*call)["action"] == "ALLOW"
        assert len(record("enforced")) == 1
