"""Tokens, the stop switch, the overview, and the records that can only be read."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone

from actions.admin.overview import Overview
from actions.models import Action, Decision
from audit.models import Event
from intents.models import Agent, AgentToken, Halt, Session
from tests.admin.history import History
from tests.harness.gateway import outcome

PAY = {"payee": "acme", "amount": 500}
STOP = "/admin/intents/halt/"


def everything_stored():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            yield str(cursor.fetchall())


def test_a_token_is_shown_once_works_and_can_be_revoked(gateway, root):
    chosen = {"agent": Agent.objects.get(name="pricer").pk, "actor": User.objects.get(username="ana").pk}
    page = root.post(root.url(AgentToken), {**chosen, "expires_in": "2d"})
    secret, token = re.search("sayso_agent_[0-9a-f]{64}", page.text)[0], AgentToken.objects.get()
    assert "no-store" in page["Cache-Control"]
    later = [root.get(root.url(token)).text, root.get(root.url(AgentToken, "changelist")).text]
    assert secret not in "".join([*everything_stored(), *later, str(root.cookies), str(dict(root.session))])
    assert token.digest not in later[0] and (token.expires_at - timezone.now()).days == 1

    assert gateway.http(secret).post("/api/v1/sessions", json={}).status_code == 201
    assert "Last used at" in root.get(root.url(token)).text
    root.act("revoke", token)
    assert gateway.http(secret).post("/api/v1/sessions", json={}).status_code == 401
    assert Session.objects.get().state == "ended"


@pytest.mark.on_postgres
def test_ending_a_session_cancels_its_cards_and_needs_the_right(gateway, root, staff):
    agent = gateway.session()
    action, session = agent.submit("pay", PAY), Session.objects.get()
    viewer = staff("viewer", "view_session", "view_agenttoken")
    assert session.salt not in viewer.get(viewer.url(session)).text
    viewer.act("end", session)
    viewer.act("revoke", session.token)
    assert agent.get(action)["state"] == "validated"
    root.act("end", session)
    assert outcome(agent.get(action)) == ("cancelled", "cancelled")


def test_the_stop_switch_halts_one_agent_or_all_under_a_banner(gateway, root):
    pricer, patcher = gateway.session(), gateway.session("patcher")
    root.post(STOP, {"agent": "pricer", "reason": "Odd prices"})
    assert "Odd prices" in pricer.submit("pay", PAY)["reason"]["message"]
    assert outcome(patcher.submit("pay", PAY)) == ("denied", "outside_intent")
    root.post(STOP, {"agent": "*"})
    assert outcome(patcher.submit("pay", PAY)) == ("denied", "halted")
    assert "Halted: every agent, pricer." in root.get(root.url(Agent)).text
    for halt in Halt.objects.all():
        root.post(STOP + "resume/", {"halt": halt.pk})
    assert "Halted:" not in root.get("/admin/").text and pricer.submit("pay", PAY)["state"] == "validated"
    assert Event.objects.filter(kind__startswith="halt.", who="user:root").count() == 4


def test_staff_without_rights_reach_nothing(company, staff):
    clerk = staff("clerk", "change_action", "change_event", "change_decision", "view_halt")
    lists = [clerk.url(model, "changelist") for model in (Action, Decision, Event, Session, AgentToken)]
    for url in [*lists, clerk.url(AgentToken), lists[0] + "try/", lists[0] + "overview/"]:
        assert clerk.get(url).status_code == 403, url
    assert clerk.get(clerk.url(Event.objects.first())).status_code == 403
    assert clerk.post(STOP, {"agent": "*"}).status_code == clerk.post(STOP + "resume/").status_code == 403


def test_records_are_read_only_even_for_a_superuser(gateway, root):
    gateway.person("ben").approve(gateway.session().submit("pay", PAY))
    for row in (model.objects.first() for model in (Action, Decision, Event, Session, AgentToken)):
        assert root.get(root.url(row)).status_code == 200
        assert {
            root.post(root.url(row, view), {"post": "yes"}).status_code for view in ("change", "delete")
        } == {403}
        root.act("delete_selected", row)
        row.refresh_from_db()


def test_what_an_agent_wrote_stays_visible_text(gateway, root):
    sly = "<b>a\u202eb\u200b"
    gateway.session(purpose=sly, params={sly: sly}).submit(sly, {sly: sly}, resource=sly)
    action = Action.objects.get()
    rows = [action, Session.objects.get(), Event.objects.filter(subject=action.subject).earliest("pk")]
    for url in [*map(root.url, rows), root.url(Action, "changelist")]:
        text = root.get(url).text
        assert "&lt;b&gt;a" in text and "202e" in text.lower(), url
        assert not re.search("<b>a|\u202e|\u200b", text), url


@pytest.mark.on_postgres
def test_the_overview_counts_verdicts_waits_and_cards(gateway, root, django_assert_max_num_queries):
    agent = gateway.session()
    for amount in (5, 5000, 500, 500):
        card = agent.submit("pay", {**PAY, "amount": amount})
    gateway.person("ben").reject(card)
    agent.submit("set_price", {"item": "tea", "price": 1})
    now = timezone.now()
    Action.objects.filter(verdict="ALLOW").update(created_at=now - timedelta(days=10))
    Action.objects.filter(state="rejected").update(created_at=now - timedelta(seconds=90), decided_at=now)

    with django_assert_max_num_queries(15):
        week = root.get("/admin/actions/action/overview/").context["of"]
    assert week.totals == [("ALLOW", 0), ("ASK", 3), ("DENY", 1)]
    assert Overview("month").totals[0] == ("ALLOW", 1)
    assert week.card_bars == [("pay", 2, 100), ("set_price", 1, 50)]
    assert [bar for bar in week.wait_bars if bar[1]] == [("1 to 5 min", 1, 100)]
    assert week.median_wait == "1 min 30 s"
    newest = Overview("day", limit=2)
    assert (newest.totals[1], newest.cut, week.cut) == (("ASK", 2), True, False)


@pytest.mark.on_postgres
def test_a_token_form_that_is_sent_twice_issues_one_token_and_shows_it_for_a_minute(company, root):
    def send(form):
        chosen = {"agent": Agent.objects.get(name="pricer").pk, "actor": User.objects.get(username="ana").pk}
        page = root.post(root.url(AgentToken), form | chosen, follow=True).text
        # The lines for an MCP client repeat the token.
        return sorted(set(re.findall("sayso_agent_[0-9a-f]{64}|has issued its token", page)))

    form = root.open(AgentToken)
    [secret] = send(form)
    assert send(form) == [secret] and Event.objects.filter(kind="token.issued").count() == 1
    AgentToken.objects.update(created_at=timezone.now() - timedelta(seconds=61))
    assert send(form) == ["has issued its token"] and AgentToken.objects.count() == 1
    assert send(root.open(AgentToken)) != [secret] and AgentToken.objects.count() == 2


@pytest.mark.on_postgres
def test_halting_again_replaces_the_reason_if_it_gives_one(company, root):
    for reason in ("Odd prices", "A leaked key", "A leaked key", ""):
        root.post(STOP, {"agent": "pricer", "reason": reason})
    assert Halt.objects.get().reason == "A leaked key"
    assert Event.objects.filter(kind="halt.set").count() == 2


@pytest.mark.on_postgres
def test_an_auditor_finds_an_action_by_resource_or_card_and_its_events_by_action_id(company, root):
    def found(model, term):
        return list(root.get(root.url(model, "changelist"), {"q": term}).context["cl"].result_list)

    history = History()
    action, _ = (history.pay(payee=payee, amount=500) for payee in ("Café Ltd", "bolt"))
    Action.objects.filter(pk=action.pk).update(resources=[action.resource, "süd/b"])
    for term in ("payees/Café Ltd", "payees/caf", "süd/b", action.uuid, action.review_url, action.subject):
        assert found(Action, term) == [action], term
    assert found(Action, "payees") == found(Action, "\\") == []
    assert found(Event, action.action_id) == list(
        Event.objects.filter(subject=action.subject).order_by("-pk")
    )
