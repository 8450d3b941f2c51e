"""How the rest of Sayso treats a previewed change: rules, grants, amendments, replay and the admin."""

import json
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from actions.models import Action
from actions.worker import retention
from audit.models import Event
from intents.models import Connection, Session
from sayso.config.files import ConfigError
from tests.admin.conftest import root, staff  # noqa: F401
from tests.approvals.scenes import id_of
from tests.grants.steps import give
from tests.harness.gateway import outcome
from tests.sql.databases import SECRET, only_on

pytestmark = [pytest.mark.any_stack, only_on("sqlite")]
ONE_ROW = [
    {
        "resources": ["shop/*/orders/read", "shop/*/orders/update"],
        "when": "facts.preview.rows <= 1",
        "verdict": "ALLOW",
    },
    {"resources": ["shop/*/order*/*"], "verdict": "ASK"},
]


def command(*arguments):
    call_command(*arguments, stdout=(out := StringIO()))
    return out.getvalue()


def intent(change, **keys):
    verdicts = {"shop_change": change}
    return json.dumps({"policies": [{"name": "tidy", "type": "intent", "verdicts": verdicts, **keys}]})


def test_rules_read_how_many_rows_would_change_and_in_which_tables(connect):
    few_items = "!has(facts.preview.tables.order_items) || facts.preview.tables.order_items.deleted < 2"
    analyst = connect([ONE_ROW[0], {"when": f"facts.preview.rows > 1 && ({few_items})", "verdict": "ASK"}])

    assert [
        analyst.propose(sql)["verdict"]
        for sql in (
            "UPDATE orders SET total = 1 WHERE id = 1",
            "UPDATE orders SET total = 2",
            "DELETE FROM orders WHERE id = 2",
            "DELETE FROM orders WHERE id = 1",
            "UPDATE customers SET name = 'x' WHERE id = 1",
        )
    ] == ["ALLOW", "ASK", "ASK", "DENY", "DENY"]


FAILS_ON_AN_EMAIL = "UPDATE orders SET total = (SELECT json_extract('{}', email) FROM customers WHERE id = 1)"


def test_an_error_text_is_held_back_if_the_verdict_rests_on_the_preview(connect):
    for first, second in (("ALLOW", "ASK"), ("DENY", "ALLOW")):
        analyst = connect([{"when": "facts.preview.rows <= 1", "verdict": first}, {"verdict": second}])

        action = analyst.propose(FAILS_ON_AN_EMAIL)

        assert (action["state"], "ines@" in json.dumps(action)) == ("denied", False), (first, second)


def test_an_error_from_a_preview_labels_the_session_as_a_result_does(connect):
    analyst = connect(labels=["private"])
    analyst.change("UPDATE orders SET seen = (SELECT pay FROM staff)")
    assert Session.objects.get().labels == {}

    assert "ines@" in analyst.change(FAILS_ON_AN_EMAIL)["reason"]["message"]
    assert list(Session.objects.get().labels) == ["private"]


def test_a_misspelt_fact_is_refused_when_the_rule_is_saved(analyst):
    for when, meant in (("facts.preview.row <= 1", "rows"), ("facts.previw.rows <= 1", "preview")):
        with pytest.raises(ConfigError, match=f"did you mean {meant}"):
            analyst.gateway.apply(intent([{"when": when, "verdict": "ALLOW"}]))


def test_the_agent_is_not_given_the_rows_and_retention_removes_them(connect, settings):
    analyst = connect("ASK")
    action = analyst.propose("UPDATE customers SET name = 'x' WHERE id = 1")
    done = analyst.approved(action)
    assert "ines@" in Action.objects.get().shown_text
    assert "ines@" not in str([action, done, *Event.objects.values()])

    Action.objects.update(finished_at=timezone.now() - timedelta(days=2))
    settings.RETENTION_DAYS = 1
    retention.prune()

    assert "ines@" not in str(list(Action.objects.values()))


def test_a_change_that_is_denied_on_its_preview_keeps_no_rows(connect):
    analyst = connect([{"when": "facts.preview.rows < 2", "verdict": "ASK"}])

    assert outcome(analyst.propose("UPDATE customers SET name = 'x'")) == ("denied", "outside_intent")
    assert "ines@" not in str(list(Action.objects.values()))


def test_an_amendment_is_previewed_and_one_that_fails_leaves_the_card(connect, store):
    analyst = connect("ASK")
    card, ben = analyst.propose("DELETE FROM order_items"), analyst.gateway.person("ben")

    def amend(sql):
        body = {"digest": card["digest"], "arguments": {"sql": sql}}
        return ben.http.post(f"/api/v1/approvals/{id_of(card)}/amendment", json=body)

    for sql, code in (
        ("DROP TABLE orders", "invalid_arguments"),
        ("UPDATE orders SET total = -1", "target_refused"),
        ("UPDATE orders SET seen = (SELECT pay FROM staff)", "outside_intent"),
    ):
        reply = amend(sql)
        assert (reply.json()["code"], analyst.session.get(card)["state"]) == (code, "validated")
        assert SECRET not in reply.text
    new = amend("DELETE FROM order_items WHERE id = 4").raise_for_status().json()

    assert "Deletes 1 row of" in ben.http.get(new["reviewUrl"]).text
    assert analyst.approved(analyst.session.get(new))["result"]["rows"] == 1
    assert store.rows("SELECT count(*) FROM order_items") == [(3,)]


def test_a_standing_grant_covers_only_changes_of_the_same_size_in_the_same_tables(analyst):
    analyst.gateway.apply(intent("ASK", reviewers="leads", grantable=["shop_change"]))
    analyst.session = analyst.gateway.session("analyst")
    sql = "UPDATE orders SET total = total + 1 WHERE status = ?"
    card = analyst.propose(sql, ["open"])
    give(analyst.gateway.person("ben"), card, arguments={"params": "any", "sql": "any"})
    analyst.session.wait(card)

    assert analyst.change("UPDATE orders SET total = 7 WHERE id = ?", [1])["grant"]
    for other in (
        "UPDATE orders SET total = ?",
        "DELETE FROM order_items WHERE id = ?",
        "UPDATE orders SET seen = (SELECT min(name) FROM customers) WHERE id = ?",
    ):
        action = analyst.propose(other, [1])
        assert (action["state"], action["grant"]) == ("validated", None), other


def test_explain_takes_the_preview_as_a_fact(connect):
    connect(ONE_ROW)

    def explain(sql, *more):
        return command(
            "explain", "shop_change", json.dumps({"sql": sql}), "--intent=tidy", "--actor=ana", *more
        )

    update = "UPDATE orders SET total = 1"
    assert explain(update, '--facts={"preview": {"rows": 1}}').startswith("ALLOW")
    assert explain(update, '--facts={"preview": {"rows": 2}}').startswith("ASK")
    assert "behind a view, a cascade" in explain(update, '--facts={"preview": {"rows": 1}}')
    assert (denied := explain("DELETE FROM salaries")).startswith("DENY") and "note:" not in denied
    with pytest.raises(CommandError, match="Give preview"):
        explain(update)


def test_replay_uses_the_stored_preview_and_the_tables_that_the_database_reported(analyst, tmp_path):
    for sql in ("UPDATE orders SET total = 1 WHERE id = 1", "DELETE FROM orders WHERE id = 2"):
        assert analyst.change(sql)["state"] == "succeeded"
    closed = {"resources": ["shop/*/order_items/delete"], "verdict": "DENY"}
    (file := tmp_path / "draft.yaml").write_text(intent([closed, *ONE_ROW]))

    lines = command("replay", str(file)).splitlines()

    assert lines[1:3] == ["2 replayed, 1 changed", "1 ALLOW to DENY"]


def test_the_names_of_its_operations_cannot_be_taken_twice(analyst, store):
    with pytest.raises(ConfigError, match="shop_query"):
        analyst.gateway.apply("operations: [{name: shop_query, resource: x}]")
    analyst.gateway.apply("operations: [{name: crm_change, resource: x}]")
    with pytest.raises(ConfigError, match="crm_change"):
        analyst.gateway.apply(json.dumps({"connections": [{"name": "crm", "type": "sql", "url": store.url}]}))


def test_the_admin_edits_the_functions_and_is_told_that_more_loosen_it(analyst, root):  # noqa: F811
    shop = Connection.objects.get(name="shop")

    assert root.consequences(shop) == []
    assert "is not a function's name" in str(root.submit(shop, functions="tax()")["functions"][0])
    [consequence] = root.consequences(shop, functions="tax\r\n")
    assert consequence.startswith("Statements on shop may call tax")
    assert root.save(shop, functions="tax\r\nbilling.vat\r\n") == {}
    assert "billing.vat" in command("export")
