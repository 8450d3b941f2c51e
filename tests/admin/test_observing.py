"""Wherever people look, an observed agent and its actions are marked, and a group's token can be issued."""

from io import StringIO
from uuid import uuid4

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.utils.html import strip_tags

from actions import submit
from actions.analysis.replay import ProposedPolicies, Replay
from actions.models import Action
from audit import chain
from audit.models import Event
from intents import sessions, tokens
from intents.engine.policy import read_policy
from intents.models import Agent, AgentToken, Session
from sayso.monitoring import doctor
from sayso.monitoring.metrics import Gateway
from tests.sayso.monitoring.test_probes import numbers


def act(agent, operation, **arguments):
    token, _ = tokens.issue(Agent.objects.get(name=agent), User.objects.get(username="ana"), "shell:test")
    envelope = {"actionId": uuid4().hex, "operation": operation, "arguments": arguments}
    return submit.submit(sessions.open_session(token)[0], envelope)[0]


@pytest.fixture
def observed(company):
    company.apply("agents: [{name: helpdesk, mode: observe}, {name: trial, mode: observe, intent: pricing}]")
    return act("helpdesk", "mail", to="x"), act("trial", "pay", payee="acme", amount=5000)


def test_the_form_warns_before_observing_and_enforcing_ends_the_sessions(root, company):
    agent = Agent.objects.get(name="pricer")
    assert "observed agent" not in root.get("/admin/").text
    assert "no intent is in force" in root.consequences(agent, mode="observe", intent="")[0]
    assert "Draft an intent" not in root.last.text  # nothing is saved yet
    assert root.save(agent, mode="observe", intent="") == {}
    assert "No intent is in force for 1 observed agent<" in root.get("/admin/").text
    assert Event.objects.filter(subject="agent:pricer").latest("pk").who == "user:root"
    act("pricer", "mail")
    assert "intent" in root.submit(agent, mode="enforce")
    enforce = {"mode": "enforce", "intent": agent.intent_id}
    assert "observed sessions of pricer end" in root.consequences(agent, enforce)[0]
    assert root.save(agent, enforce) == {}
    assert (Session.objects.get().state, Action.objects.get().state) == ("ended", "cancelled")
    assert Event.objects.filter(subject=Session.objects.get().subject).latest("pk").who == "user:root"


def test_setting_the_mode_takes_the_right_to_change_agents(staff, company):
    agent, viewer = Agent.objects.get(name="pricer"), staff("viewer", "view_agent", "change_policy")
    assert viewer.post(viewer.url(agent), {"name": "pricer", "mode": "observe"}).status_code == 403


def test_every_page_of_an_action_says_that_no_intent_is_in_force(root, observed):
    mail, pay = observed
    enforced = act("pricer", "pay", payee="acme", amount=5)
    assert "The tool is not defined" in root.get(f"/approvals/{mail.uuid}").text
    for page in (f"/approvals/{pay.uuid}", root.url(pay)):
        assert "Its intent would have said DENY." in root.get(page).text
    assert "observed" not in root.get(f"/approvals/{enforced.uuid}").text
    assert root.get("/history").text.count("Observed: no intent in force") == 2
    assert root.get(root.url(Action, "changelist")).text.count(">not in force<") == 2
    assert "For 2 of these the agent was observed" in root.get("/admin/actions/action/overview/").text
    session_card = root.get(f"/approvals/{pay.session_id}").text
    assert ("with no intent in force" in session_card, "is denied" in session_card) == (True, False)


def test_a_tool_whose_resource_is_its_name_is_named_once(root, observed):
    for page in (root.url(Action, "changelist"), "/history"):
        words = " ".join(strip_tags(root.get(page).text).split())
        assert ("mail" in words, "mail mail" in words, "pay payees/acme" in words) == (True, False, True)


def test_doctor_and_the_metrics_say_so(observed):
    notes = [text for _, subject, text in doctor.examine() if subject == "observing"]
    assert [text.partition(":")[0] for text in notes] == [
        f"The agent {name} is observed" for name in ("helpdesk", "trial")
    ]
    chain.seal(wait=True)
    seen = numbers(Gateway().collect())
    assert [seen[f"observed_actions_total {said}"] for said in ("ALLOW", "DENY", "none")] == [0, 1, 1]
    assert seen["observed_agents"] == 2


def test_replay_binds_a_guardrail_and_says_when_it_takes_an_intent_to_be_in_force(observed):
    def replayed(**policy):
        replay = Replay(ProposedPolicies([read_policy(policy, 9)]))
        changes = filter(None, replay.run(replay.proposed.actions()))
        return [(each.was, each.now) for each in changes], replay.details

    moves, details = replayed(name="stop", type="guardrail", verdicts={"*": "ASK"})
    assert (moves, details[0]) == ([("ALLOW", "ASK")] * 2, "2 replayed, 2 changed")
    moves, details = replayed(name="pricing", type="intent", verdicts={"pay": "ASK"})
    assert moves == [("DENY", "ASK")]
    assert details[-1] == "1 observed, and judged here as if the intent had been in force"


@pytest.mark.parametrize(("agent", "verdict"), [([], "DENY"), (["--agent", "trial"], "ALLOW (observed)")])
def test_explain_follows_the_mode_of_the_agent_that_is_named(observed, agent, verdict):
    call = ["pay", '{"payee": "a", "amount": 5000}', "--intent", "pricing", "--actor", "ana", *agent]
    call_command("explain", *call, stdout=(out := StringIO()))
    assert out.getvalue().startswith(verdict)


def test_a_groups_token_is_issued_listed_and_goes_with_its_group(root, company):
    devs, ana = Group.objects.get(name="devs"), User.objects.get(username="ana")
    form = {"agent": Agent.objects.get(name="pricer").pk, "group": devs.pk}
    for wrong in ({"actor": ana.pk}, {"group": ""}):
        assert "either an actor or a group" in root.post(root.url(AgentToken), form | wrong).text
    page = root.post(root.url(AgentToken), form).text
    assert ('"Sayso-Actor": "USERNAME"' in page, '{"actor": "USERNAME"}' in page) == (True, True)
    assert "any member of devs" in root.get(root.url(AgentToken, "changelist")).text
    sessions.open_session(AgentToken.objects.get(), actor="ana")
    assert "are revoked, and their sessions end" in root.get(root.url(devs, "delete")).text
    assert root.post(root.url(devs, "delete"), {"post": "yes"}).status_code == 302
    assert (AgentToken.objects.exists(), Session.objects.get().state) == (False, "ended")


@pytest.mark.parametrize("form", ["user", "group", "inactive"])
def test_the_forms_for_people_end_the_sessions_of_whoever_leaves(root, company, form):
    devs, ana, ben = (
        Group.objects.get(name="devs"),
        *User.objects.filter(username__in=["ana", "ben"]).order_by("pk"),
    )
    token, _ = tokens.issue(Agent.objects.get(name="pricer"), devs, "shell:test")
    for name in ("ana", "ben"):
        sessions.open_session(token, actor=name)
    edits = {
        "user": (ana, {"groups": []}),
        "group": (devs, {"members": [ben.pk]}),
        "inactive": (ana, {"is_active": []}),
    }
    assert root.save(*edits[form]) == {}
    assert dict(Session.objects.values_list("actor__username", "state")) == {"ana": "ended", "ben": "active"}
