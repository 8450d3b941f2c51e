from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from urllib.parse import quote

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import CommandError, call_command
from django.db import transaction

from actions import limits
from actions.api.authentication import owner_of
from actions.models import Action
from actions.worker.holding import follows_earlier_calls
from intents import sessions
from intents.models import AgentToken, Session
from intents.problems import Problem
from sayso.accounts import memberships
from sayso.accounts.models import Link, Rules
from tests.harness.gateway import AgentSession, outcome
from tests.harness.waiting import eventually
from tests.mcp.plain_http import PRICE, call, message

SMALL = {"payee": "acme", "amount": 60}


def issue(*arguments):
    call_command("token", *arguments, stdout=(out := StringIO()))
    return out.getvalue().strip()


def ana():
    return User.objects.get(username="ana")


def devs():
    return Group.objects.get(name="devs")


@pytest.fixture
def service(gateway):
    """It holds a token for the group `devs`, which is ana and ben."""
    gateway.apply("permissions: [{name: shop, group: devs, operations: [pay, set_price]}]")
    return gateway.http(issue("pricer", "--group", "devs"))


@pytest.fixture
def session_for(gateway, service):
    def session_for(actor, **body):
        opened = service.post("/api/v1/sessions", json={"actor": actor, **body}).raise_for_status().json()
        return AgentSession(gateway.http(opened["token"]), opened)

    return session_for


def test_the_command_takes_one_actor_or_one_group_that_exists(gateway):
    for wrong in ([], ["--group", "nobody"], ["--group", ""], ["--group", "devs", "--actor", "ana"]):
        with pytest.raises(CommandError):
            issue("pricer", *wrong)
    assert not AgentToken.objects.exists()


@pytest.mark.on_postgres
def test_anyone_but_an_active_member_is_refused_in_the_same_words(gateway, service):
    User.objects.filter(username="ben").update(is_active=False)
    told = set()
    for name in ("cai", "ben", "zoe", "ANA"):
        reply = service.post("/api/v1/sessions", json={"actor": name})
        told.add((reply.status_code, reply.json()["code"], reply.json()["detail"].replace(name, "")))
    assert [each[:2] for each in told] == [(403, "actor_not_allowed")]
    for body, code in (("{}", "actor_required"), ('{"actor": 1}', "invalid_request"), ("{", "invalid_json")):
        reply = service.post("/api/v1/sessions", content=body, headers={"Content-Type": "application/json"})
        assert (reply.status_code, reply.json()["code"]) == (400, code)
    personal = gateway.http(gateway.token())
    replies = [personal.post("/api/v1/sessions", json={"actor": name}) for name in ("cai", "ana")]
    assert [each.status_code for each in replies] == [403, 201]


def test_a_session_token_can_neither_choose_nor_change_its_actor(session_for):
    agent = session_for("ben")
    assert outcome(agent.submit("get_item", {"item": "tea"})) == ("denied", "forbidden")  # which ana may
    assert outcome(agent.submit("pay", SMALL, actorId="ana")) == ("denied", "actor_mismatch")
    assert agent.http.post("/api/v1/sessions", json={"actor": "ana"}).status_code == 401
    assert call(agent.http, "get_item", {"item": "tea"}, headers={"Sayso-Actor": "ana"}).status_code == 403


def test_keys_action_ids_and_budgets_are_each_actors_own(gateway, session_for):
    gateway.apply("""
operations: [{name: pay, spends: {eur: amount}, arguments: {properties: {payee: {}, amount: {type: number}}}}]
policies:
  - {name: cap, type: guardrail, verdicts: {pay: [{when: actor.totals.eur.last_1h > 100, verdict: DENY}]}}
""")
    for name in ("ana", "ben"):
        agent = session_for(name, key="chat")
        assert agent.opened["actorId"] == name
        assert [agent.submit("pay", SMALL, actionId=each)["verdict"] for each in "ab"] == ["ALLOW", "DENY"]


@pytest.mark.parametrize("state", ["pending", "suspended"])
def test_one_members_cards_leave_room_for_anothers(session_for, settings, state):
    settings.MAX_CARDS = 2
    for _ in range(3):
        session_for("ana")
    Session.objects.update(state=state)
    token = AgentToken.objects.get()
    limits.check_room_for_card(sessions.open_session(token, actor="ben")[0])
    with pytest.raises(Problem, match="at most 2 cards"):
        limits.check_room_for_card(sessions.open_session(token, actor="ana")[0])


def test_each_member_takes_their_own_turns_at_mcp(gateway):
    secret = issue("pricer", "--group", "devs")
    assert owner_of(secret, "ana").actor_id == ana().pk != owner_of(secret, "ben").actor_id


def test_naming_a_wrong_actor_does_not_take_a_request_out_of_its_agents_turns(gateway):
    session = gateway.session().token
    assert owner_of(session, "ben") == owner_of(session)
    for secret in (session, gateway.token(), issue("pricer", "--group", "devs")):
        assert owner_of(secret, "cai").agent == "pricer"


def test_only_an_actors_own_session_can_have_left_state_on_an_mcp_server(session_for):
    def follows(agent):
        agent.submit("set_price", PRICE)
        return follows_earlier_calls(Action.objects.latest("pk"), "shop")

    first = session_for("ana", key="chat")
    assert not follows(first)
    Action.objects.update(effect_possible=True)
    assert not follows(session_for("ben", key="chat"))
    first.http.delete("/api/v1/session").raise_for_status()
    assert follows(session_for("ana", key="chat"))


def sign_in_without_the_group(gateway):
    Rules.objects.create(pk=1).mapped_groups.create(value="idp-devs", group=devs())
    memberships.follow(Link.objects.create(user=ana(), uid="s-1"), [])


@pytest.mark.on_postgres
@pytest.mark.parametrize(
    "leave",
    [
        lambda gateway: gateway.apply("users: [{name: ana, groups: [leads]}]"),
        transaction.atomic(sign_in_without_the_group),
        lambda gateway: ana().groups.clear(),
    ],
    ids=["apply", "single sign-on", "clear"],
)
def test_leaving_the_group_ends_that_persons_sessions_and_no_others(gateway, session_for, leave):
    leaving, staying, personal = session_for("ana"), session_for("ben"), gateway.session()
    approved = leaving.submit("pay", SMALL)
    User.objects.get(username="ben").groups.remove(Group.objects.get(name="leads"))
    leave(gateway)
    assert leaving.get(approved)["state"] == "cancelled"
    assert [each.submit("pay", SMALL)["verdict"] for each in (leaving, staying, personal)] == [
        *("DENY", "ALLOW", "ALLOW")
    ]


def test_a_key_joins_no_session_that_leaving_the_group_would_not_end(gateway, session_for):
    def join(group, key):
        service = gateway.http(issue("pricer", "--group", group))
        return service.post("/api/v1/sessions", json={"actor": "ben", "key": key}).status_code

    gateway.session(actor="ben", key="own")
    session_for("ben", key="chat")
    assert [join("devs", "own"), join("leads", "chat"), join("devs", "chat")] == [409, 409, 200]


@pytest.mark.on_postgres
def test_a_departure_that_ended_no_session_is_caught_before_execution(session_for):
    agent = session_for("ana")
    approved = agent.submit("pay", SMALL)
    User.groups.through.objects.filter(user=ana()).delete()
    assert agent.call(approved, "claim", claimId="mine").json()["code"] == "session_inactive"


@pytest.mark.on_postgres
def test_no_session_that_opens_while_its_actor_leaves_stays_live(service):
    with ThreadPoolExecutor(4) as pool:
        opening = pool.map(lambda _: service.post("/api/v1/sessions", json={"actor": "ana"}), range(24))
        eventually(Session.objects.exists)
        devs().user_set.remove(ana())
        assert {reply.status_code for reply in opening} <= {201, 403}
    assert set(Session.objects.values_list("state", flat=True)) == {"ended"}


@pytest.mark.on_postgres
def test_mcp_takes_the_actor_from_a_header_and_joins_no_call_of_anothers(gateway, service):
    gateway.apply("users: [{name: zoë, groups: [devs]}]")
    for name in ("ana", "zoë", "ana"):
        call(service, "set_price", PRICE, "wait=0", headers={"Sayso-Actor": quote(name)}).raise_for_status()
    assert [action.actor.username for action in Action.objects.order_by("pk")] == ["ana", "zoë"]

    def listing(name):
        return service.post("/mcp", json=message("tools/list"), headers={"Sayso-Actor": name}).status_code

    assert [listing(name) for name in ("", "cai", "a%00", "%ff")] == [400, 403, 403, 403]
    ana().groups.clear()
    assert (listing("ana"), listing("ben")) == (403, 200)
    ana().groups.add(devs())
    assert listing("ana") == 200
