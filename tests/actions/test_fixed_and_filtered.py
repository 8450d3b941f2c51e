"""Arguments that the agent does not choose, and results that it does not see."""

import json

import pytest

from actions.connectors.result_filter import Misfit, applied
from actions.models import Action
from audit.models import Event
from sayso.config.export import export
from sayso.config.files import ConfigError
from tests.harness.gateway import outcome

pytestmark = pytest.mark.any_stack

TEXT = {"type": "string"}
SCHEMA = {"properties": {"to": TEXT, "sender": TEXT}, "required": ["to", "sender"]}


@pytest.fixture
def define(gateway):
    def define(verdict="ALLOW", **keys):
        operation = {
            "name": "mail",
            "connection": "shop",
            "request": "POST /mail",
            "arguments": SCHEMA,
            **keys,
        }
        config = {
            "operations": [{key: value for key, value in operation.items() if value is not None}],
            "permissions": [{"name": "mail", "user": "ana", "operations": ["mail"]}],
            "policies": [{"name": "pricing", "type": "intent", "verdicts": {"mail": verdict}}],
        }
        gateway.apply(json.dumps(config))
        return gateway.session()

    return define


def test_sayso_fills_a_fixed_argument_in_and_the_agent_neither_sees_nor_sends_it(define, shop):
    session = define(fixed={"sender": "actor", "copies": 2, "via": "session.agent + '/' + args.to"})
    [offered] = session.opened["operations"]
    assert (list(offered["arguments"]["properties"]), offered["arguments"]["required"]) == (["to"], ["to"])
    assert session.run("mail", {"to": "ben"})["arguments"] == {"to": "ben"}
    assert json.loads(shop.received[0].body) == {
        "to": "ben",
        "sender": "ana",
        "copies": 2,
        "via": "pricer/ben",
    }
    forged = session.run("mail", {"to": "ben", "sender": "ana"})
    assert (*outcome(forged), forged["arguments"]["sender"]) == ("denied", "invalid_arguments", "ana")
    assert outcome(session.run("mail", {})) == ("denied", "invalid_arguments")
    assert "Sayso sets" in session.run("mail", {"to": "ben", "\u017fENDER": "boss"})["reason"]["message"]
    assert len(shop.received) == 1


def test_rules_and_resources_read_it_and_applying_an_export_changes_nothing(define, gateway):
    rules = [{"when": "args.box == 'ana'", "verdict": "ALLOW"}]
    action = define(rules, fixed={"sender": "actor", "box": "actor"}, resource="boxes/{box}").run(
        "mail", {"to": "a"}
    )
    assert (action["state"], action["resources"]) == ("succeeded", ["boxes/ana"])
    assert gateway.apply(export()).changes == []


@pytest.mark.parametrize("source", ["session.params.who", "timestamp('2020-01-01T00:00:00Z')", "1.0 / 0.0"])
def test_an_expression_that_gives_no_json_value_denies(define, source):
    assert outcome(define(fixed={"sender": source}).run("mail", {"to": "a"})) == ("denied", "condition_error")


def test_an_expression_is_held_to_the_work_of_a_verdict(define):
    loops = "args.all.map(a, a in args.all).size()"
    session = define(arguments={"properties": {"all": {}}}, fixed={"n": loops})
    assert "steps" in session.run("mail", {"all": list(range(5000))})["reason"]["message"]


def test_the_card_shows_it_and_an_amendment_works_it_out_anew(define, gateway, shop):
    session = define("ASK", fixed={"sender": "actor + ' to ' + args.to"})
    card, ana = session.submit("mail", {"to": "ben"}), gateway.person("ana")
    page = ana.http.get(card["reviewUrl"]).text
    assert "ana to ben" in page.partition("Filled in by Sayso")[2]
    assert "ana to ben" in Action.objects.get().envelope_text

    def amend(**arguments):
        path = f"/api/v1/approvals/{card['reviewUrl'].rpartition('/')[2]}/amendment"
        return ana.http.post(path, json={"digest": card["digest"], "arguments": arguments})

    assert amend(to="ben", sender="cai").json()["code"] == "invalid_arguments"
    assert amend(to="ben", sender="ana to ben").json()["code"] == "unchanged"
    assert amend(to="cai", sender="ana to ben").is_success
    new = session.get({"actionId": session.get(card)["replacedBy"]})
    ana.approve(new)
    session.wait(new)
    assert json.loads(shop.received[0].body) == {"to": "cai", "sender": "ana to cai"}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"fixed": {"sendr": "actor"}}, "Did you mean sender"),
        ({"fixed": {"sender": "main"}}, "quotes of its own"),
        ({"fixed": {"sender": "args.too"}}, "args has no too"),
        ({"fixed": {"sender": "args.sender"}}, "is fixed too"),
        ({"fixed": {"sender": "session.labels.a"}}, "only these of the session"),
        ({"fixed": ["sender"]}, "must map arguments"),
        ({"fixed": {"sender": "actor"}, "connection": None, "request": None}, "needs a connection"),
        ({"result": {"mask": "body.a"}, "connection": None, "request": None}, "needs a connection"),
        ({"result": {"hide": ["body.a"]}}, "takes keep and mask"),
        ({"result": {"keep": []}}, "names no field"),
        ({"result": {"mask": ["keys.*.secret"]}}, r"write body\.keys"),
        ({"result": {"mask": ["body.keys[0]"]}}, "is no field"),
    ],
)
def test_what_cannot_work_is_refused_on_saving(define, keys, cause):
    with pytest.raises(ConfigError, match=cause):
        define(**keys)


def test_what_is_dropped_or_masked_is_stored_nowhere(define, shop, server):
    session = define(arguments={}, result={"keep": "body.keys", "mask": ["body.keys.*.secret"]})
    shop.replies += [
        (200, {"keys": [{"id": 1, "secret": "hush-1"}, {"id": 2}], "owner": "hush-2"}),
        (200, b"keys: hush-3"),
        (400, {"data": {"keys": [{"secret": "hush-4"}]}}),
    ]
    kept, text, moved = (session.run("mail", {}) for _ in range(3))
    assert kept["result"]["body"] == {"keys": [{"id": 1, "secret": "[masked]"}, {"id": 2}]}
    for action, state, status in ((text, "succeeded", 200), (moved, "failed", 400)):
        assert (action["state"], action["result"]["status"], action["result"]["body"]) == (
            state,
            status,
            None,
        )
        assert "withheld" in action["result"]
    shop.replies.append((204, b""))
    assert session.run("mail", {})["result"] == {"status": 204, "body": "", "revision": None}
    assert "hush" not in str([*Action.objects.values(), *Event.objects.values(), server.log])


@pytest.mark.parametrize(
    ("paths", "given", "left"),
    [
        (
            {"keep": ["a.*.b", "c"]},
            {"a": [{"b": 1, "x": 2}, {}, None], "c": [3], "x": 4},
            {"a": [{"b": 1}, {}, None], "c": [3]},
        ),
        ({"keep": ["a", "a.b"]}, {"a": {"b": 1, "c": 2}}, {"a": {"b": 1, "c": 2}}),
        ({"mask": ["a.*"]}, {"a": [1, {"b": 2}]}, {"a": ["[masked]", "[masked]"]}),
        ({"mask": ["a.b", "a.c.d"]}, {"a": {"c": None}}, {"a": {"c": None}}),
        ({"mask": ["a", "a.b"]}, {"a": {"b": 1}}, {"a": "[masked]"}),
        ({"mask": ["a"], "keep": ["a.b"]}, {"a": {"b": 1, "c": 2}}, {"a": "[masked]"}),
        ({"mask": ["a.*.b"]}, {"a": {"x": {"b": 1}}}, Misfit),
        ({"mask": ["a.b"]}, {"a": [{"b": 1}]}, Misfit),
        ({"mask": ["a.b"]}, {"x": {"b": 1}}, Misfit),
        ({"keep": ["a.b"]}, {"a": '{"b": 1, "c": 2}'}, Misfit),
    ],
)
def test_paths(paths, given, left):
    if left is Misfit:
        with pytest.raises(Misfit):
            applied(paths, given)
    else:
        assert applied(paths, given) == left
