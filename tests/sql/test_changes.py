import json

import pytest

from actions.models import Action
from tests.harness.gateway import outcome
from tests.sql.databases import SECRET

pytestmark = pytest.mark.any_stack
NOW = "CAST(current_timestamp AS text) || CAST(random() AS text)"


def counts(inserted=0, updated=0, deleted=0):
    return {"inserted": inserted, "updated": updated, "deleted": deleted}


def shown(action):
    return Action.objects.get(action_id=action["actionId"]).shown["changes"]


def test_a_delete_is_previewed_with_its_cascade_and_commits_only_once_approved(connect, store):
    analyst = connect("ASK")

    action = analyst.propose("DELETE FROM orders WHERE status = :status", {"status": "old"})

    assert [(each["table"], each["count"], each["cause"]) for each in shown(action)] == [
        ("orders", 2, ""),
        ("order_items", 3, "cascade"),
    ]
    assert [[1, 1, "old", 10, None], None] in shown(action)[0]["sample"]
    assert f"shop/{store.schema}/order_items/delete" in action["resources"]
    assert store.rows("SELECT count(*) FROM order_items") == [(4,)]
    assert analyst.approved(action)["result"] == {
        "rows": 5,
        "tables": {"orders": counts(deleted=2), "order_items": counts(deleted=3)},
    }
    assert store.rows("SELECT item FROM order_items") == [("cap",)]


def test_a_change_is_stale_if_its_rows_or_its_source_have_changed(connect, store):
    analyst = connect("ASK")
    for sql, meanwhile in (
        ("UPDATE orders SET total = 0 WHERE status = 'old'", "UPDATE orders SET status = 'old' WHERE id = 3"),
        ("UPDATE orders SET total = 0 WHERE id = 1", "UPDATE orders SET seen = 'x' WHERE id = 1"),
        ("DELETE FROM orders WHERE id = 2", "UPDATE order_items SET item = 'gold' WHERE id = 3"),
        ("INSERT INTO order_items (item) SELECT name FROM customers", "UPDATE customers SET name = 'A'"),
        ("UPDATE orders SET seen = (SELECT min(name) FROM customers)", "UPDATE customers SET name = 'B'"),
    ):
        action = analyst.propose(sql)
        store.script(meanwhile)
        before = store.rows(
            "SELECT * FROM orders LEFT JOIN order_items ON orders.id = order_id ORDER BY 1, 6"
        )

        assert outcome(analyst.approved(action)) == ("denied", "stale_revision"), sql
        assert before == store.rows(
            "SELECT * FROM orders LEFT JOIN order_items ON orders.id = order_id ORDER BY 1, 6"
        )
    assert store.rows("SELECT count(*) FROM order_items") == [(4,)]


def test_clocks_generated_keys_and_other_rows_do_not_make_a_change_stale(connect, store):
    store.trigger("stamp", "INSERT ON orders", f"UPDATE orders SET seen = {NOW} WHERE id = new.id")
    analyst = connect("ASK")
    for sql, set_later in (
        (f"UPDATE orders SET total = total + 1, seen = {NOW} WHERE id = 1", ["seen"]),
        ("INSERT INTO orders (status, total) VALUES ('new', 5)", ["id", "seen"]),
        (f"WITH t(x) AS (SELECT {NOW}) INSERT INTO order_items (item) SELECT x FROM t", ["id", "item"]),
    ):
        action = analyst.propose(sql)
        store.script("INSERT INTO orders (total) VALUES (1); INSERT INTO order_items (item) VALUES ('x')")

        assert [(each["count"], each["set_later"]) for each in shown(action)] == [(1, set_later)]
        assert outcome(analyst.approved(action)) == ("succeeded", "done"), sql


def test_a_clock_beside_a_star_exempts_only_its_own_column(connect, store):
    store.script("CREATE TABLE archive (id integer, total integer, at text)")
    analyst, clock = connect("ASK"), f"WITH c AS (SELECT {NOW} AS t)"
    for sql in (
        f"INSERT INTO archive SELECT *, {NOW} FROM open_orders",
        f"INSERT INTO archive SELECT o.*, {NOW} AS at FROM open_orders o",
        f"INSERT INTO archive (at, id, total) SELECT {NOW}, * FROM open_orders",
        f"INSERT INTO archive (id, total, at) SELECT *, {NOW} AS total FROM open_orders",
        f"{clock} INSERT INTO archive SELECT o.*, c.t FROM open_orders o, c",
        f"{clock} INSERT INTO archive SELECT id, total, x.* FROM open_orders, c AS x",
        f"{clock} INSERT INTO archive SELECT *, (SELECT * FROM c) FROM open_orders",
    ):
        honest, overtaken = analyst.propose(sql), analyst.propose(f"{sql} WHERE id > 0")
        assert shown(honest)[0]["set_later"] == ["at"], sql
        assert outcome(analyst.approved(honest)) == ("succeeded", "done"), sql
        store.script("UPDATE orders SET total = total + 1")
        assert outcome(analyst.approved(overtaken)) == ("denied", "stale_revision"), sql


def test_an_upsert_is_checked_by_what_it_assigns_to_that_row(analyst, store):
    store.script(f"CREATE TABLE kv (k text PRIMARY KEY, v text, at text DEFAULT ({NOW}))")
    conflict = "ON CONFLICT (k) DO UPDATE SET"
    both = f"{conflict} v = excluded.v, at = excluded.at"
    for sql, verb, set_later in (
        (f"(k, v) VALUES ('a', '1') {both}", "insert", ["at"]),
        (f"(k, v) VALUES ('a', NULL) {both}", "update", ["at"]),
        (f"VALUES ('a', '3', {NOW}) {both}", "update", ["at"]),
        (f"VALUES ('a', '4', 'noon') {both}", "update", []),
        (f"VALUES ('a', '5', {NOW}) {conflict} v = excluded.v", "update", []),
        (f"VALUES ('a', '6', {NOW}) {conflict} at = \"excluded\".\"at\"", "update", ["at"]),
        (f"VALUES ('a', '7', {NOW}) {conflict} (v, at) = (excluded.v, EXCLUDED.at)", "update", ["at"]),
        (f"(k, v) VALUES ('b', '1') {conflict} at = NULL", "insert", ["at"]),
        (f"VALUES ('c', '1', 'noon') {conflict} at = {NOW}", "insert", []),
    ):
        action = analyst.change(f"INSERT INTO kv {sql}")
        assert outcome(action) == ("succeeded", "done"), sql
        assert [(each["verb"], each["set_later"]) for each in shown(action)] == [(verb, set_later)], sql


def test_a_value_that_only_the_run_would_change_is_marked_or_makes_it_stale(connect, store):
    store.script("CREATE TABLE switch (n integer); INSERT INTO switch VALUES (1)")
    analyst = connect("ASK")
    later = "CASE WHEN current_date > '2999-01-01' THEN 0 ELSE {} END"
    for sql in (
        f"UPDATE orders SET status = 'x', total = {later.format('total')}",
        f"INSERT INTO orders (id, total) VALUES (9, {later.format('NULL')})",
    ):
        assert shown(analyst.propose(sql))[0]["set_later"] == ["total"], sql

    store.trigger("copy", "INSERT ON customers", "INSERT INTO orders (total) SELECT nullif(n, 1) FROM switch")
    action = analyst.propose("INSERT INTO customers (name) VALUES ('Yuki')")
    store.script("UPDATE switch SET n = 2")

    assert shown(action)[1]["set_later"] == ["id"]
    assert outcome(analyst.approved(action)) == ("denied", "stale_revision")


def test_an_upsert_counts_both_kinds_and_returns_its_rows(analyst, store):
    action = analyst.change(
        "INSERT INTO customers (name, email) VALUES ('Inès', 'ines@example.com'), ('Yuki', 'y@example.com') "
        "ON CONFLICT (email) DO UPDATE SET name = excluded.name RETURNING name"
    )

    assert action["result"]["tables"] == {"customers": counts(inserted=1, updated=1)}
    assert sorted(action["result"]["returning"]["rows"]) == [["Inès"], ["Yuki"]]
    assert {each.rpartition("/")[2] for each in action["resources"]} >= {"insert", "update", "read"}


def test_a_constraint_denies_a_change_with_no_card(connect, store):
    store.script("CREATE TABLE notes (order_id integer REFERENCES orders DEFERRABLE INITIALLY DEFERRED)")
    analyst = connect("ASK")
    for sql, kind in (
        ("UPDATE orders SET total = -1", "check"),
        ("UPDATE customers SET email = 'ines@example.com'", "unique"),
        ("DELETE FROM customers", "foreign key"),
        ("INSERT INTO notes VALUES (99)", "foreign key"),
    ):
        action = analyst.propose(sql)

        assert outcome(action) == ("denied", "target_refused"), sql
        assert kind in action["reason"]["message"].lower()
    assert analyst.gateway.person("ben").cards() == []


def test_a_trigger_that_reaches_a_closed_table_is_denied(analyst, store):
    store.trigger(
        "copy", "UPDATE OF total ON orders", "UPDATE customers SET name = (SELECT pay FROM salaries)"
    )

    action = analyst.change("UPDATE orders SET total = 1")

    assert outcome(action) == ("denied", "outside_intent")
    assert SECRET not in json.dumps([action, store.rows("SELECT * FROM customers")])


def test_a_trigger_made_after_the_preview_makes_the_change_stale(connect, store):
    analyst = connect("ASK")
    action = analyst.propose("UPDATE orders SET total = 1 WHERE id = 1")
    store.trigger("peek", "UPDATE ON orders", "DELETE FROM salaries WHERE pay = 'none'")

    assert outcome(analyst.approved(action)) == ("denied", "stale_revision")
    assert store.rows("SELECT total FROM orders WHERE id = 1") == [(10,)]


def test_a_large_change_has_its_full_count_and_a_sample(connect, store):
    action = connect("ASK").propose(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) "
        "INSERT INTO orders (total) SELECT i FROM n"
    )

    assert [(each["count"], len(each["sample"])) for each in shown(action)] == [(3000, 20)]


def test_rules_judge_the_tables_and_the_number_of_rows(connect):
    one_order = ["shop/*/orders/read", "shop/*/orders/update"]
    analyst = connect(
        [
            {"resources": one_order, "when": "facts.preview.rows <= 1", "verdict": "ALLOW"},
            {"resources": ["shop/*/order*/*"], "verdict": "ASK"},
        ]
    )

    assert analyst.change("UPDATE orders SET total = 1 WHERE id = 1")["state"] == "succeeded"
    assert analyst.propose("UPDATE orders SET total = 1")["state"] == "validated"
    assert analyst.propose("DELETE FROM orders WHERE status = 'old'")["state"] == "validated"
    assert outcome(analyst.propose("UPDATE customers SET name = 'x'")) == ("denied", "outside_intent")


def test_a_delete_reads_the_table_that_its_rows_refer_to_only_if_it_looks_there(analyst, store):
    orders = f"shop/{store.schema}/orders/read"

    assert orders not in analyst.change("DELETE FROM order_items WHERE id = 1")["resources"]
    store.trigger("peek", "DELETE ON order_items", "INSERT INTO customers (name) SELECT status FROM orders")
    assert orders in analyst.change("DELETE FROM order_items WHERE id = 2")["resources"]


def test_a_cascade_into_a_closed_table_is_denied(analyst, store):
    store.script("""
        ALTER TABLE salaries ADD order_id integer REFERENCES orders ON DELETE SET NULL;
        UPDATE salaries SET order_id = 1
    """)

    assert outcome(analyst.change("DELETE FROM orders")) == ("denied", "outside_intent")
    assert store.rows("SELECT order_id FROM salaries") == [(1,)]


def test_a_change_gives_up_on_a_lock_and_holds_none_while_it_waits_for_a_person(connect, store):
    analyst = connect("ASK", timeout=2)
    waiting = analyst.propose("UPDATE orders SET total = 1")
    store.admin.execute("BEGIN")
    store.admin.execute("UPDATE orders SET total = 2")

    blocked = analyst.propose("UPDATE orders SET total = 3")
    store.admin.execute("ROLLBACK")

    assert blocked["reason"]["code"] == "unreachable"
    assert "lock" in blocked["reason"]["message"]
    assert outcome(analyst.approved(waiting)) == ("succeeded", "done")
