import json

import pytest

from tests.harness.gateway import outcome
from tests.sql.databases import SECRET, only_on

pytestmark = pytest.mark.any_stack


def test_a_query_gives_columns_and_rows_and_names_what_it_touched(analyst, store):
    action = analyst.query("SELECT o.id, c.id, name FROM open_orders o JOIN customers c ON c.id = 2; -- one")

    assert action["result"] == {"columns": ["id", "id", "name"], "rows": [[3, 2, "Omar"]], "truncated": False}
    tables = ("customers", "open_orders", "orders")
    assert sorted(action["resources"]) == [f"shop/{store.schema}/{table}/read" for table in tables]
    assert analyst.query("SELECT 1")["resources"] == ["shop/-/-/read"]


def test_a_closed_table_is_denied_however_it_is_reached(analyst, store):
    store.script("CREATE VIEW paid AS SELECT customers.id FROM customers JOIN salaries USING (name)")
    for sql in (
        'SELECT * FROM "salaries"',
        "SELECT count(*) FROM staff",
        "SELECT id FROM paid",
        "SELECT CAST(pay AS integer), no_such_column FROM SALARIES",
        "WITH salaries AS (SELECT * FROM staff) SELECT * FROM salaries",
        "SELECT 1 FROM orders WHERE EXISTS (SELECT 1 FROM staff WHERE pay > status)",
    ):
        action = analyst.query(sql)
        assert outcome(action) == ("denied", "outside_intent"), sql
        assert SECRET not in json.dumps(action)
    assert analyst.rows("WITH salaries AS (SELECT 1 AS pay) SELECT count(*) FROM salaries") == [[1]]


def test_each_usual_style_of_placeholder_works_and_literals_stay_as_they_are(analyst):
    for first, second, params in (
        ("$1", "$2", ["old", 15]),
        ("?", "?", ["old", 15]),
        ("%s", "%s", ["old", 15]),
        (":status", ":least", {"least": 15, "status": "old"}),
        ("%(status)s", "%(least)s", {"least": 15, "status": "old"}),
    ):
        sql = (
            f"SELECT id % 7, '100% %s ? :status $1' FROM orders WHERE status={first} AND total>{second} -- ?"
        )
        assert analyst.rows(sql, params) == [[2, "100% %s ? :status $1"]]


def test_a_result_is_cut_at_its_limits_and_says_so(analyst):
    count = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n {}) SELECT {} FROM n"

    whole = analyst.query(count.format("WHERE i < 1000", "i"))["result"]
    endless = analyst.query(count.format("", "i"))["result"]
    wide = analyst.query(count.format("WHERE i < 20", "$1 || i"), ["x" * 100_000])["result"]

    assert (len(whole["rows"]), whole["truncated"]) == (1000, False)
    assert (len(endless["rows"]), endless["truncated"]) == (1000, True)
    assert (len(wide["rows"]), wide["truncated"]) == (10, True)
    assert "1000 rows" in endless["note"] and "1 MiB" in wide["note"]


def test_a_mistake_gets_the_databases_words(analyst):
    action = analyst.query("SELECT totl FROM orders")

    assert action["reason"]["code"] == "target_refused"
    assert "totl" in action["reason"]["message"]


def test_an_error_that_quotes_a_value_waits_for_the_verdict(connect, store):
    failing = "CAST(email AS integer)" if store.kind == "postgres" else "json_extract('{}', email)"
    analyst = connect("ASK", query="ASK")

    query = analyst.propose(f"SELECT {failing} FROM customers", operation="shop_query")
    change = analyst.propose(f"UPDATE orders SET total = (SELECT {failing} FROM customers WHERE id = 1)")

    assert (query["state"], outcome(change)) == ("validated", ("denied", "target_refused"))
    assert "ines@" not in json.dumps([query, change])
    assert "ines@" in analyst.approved(query)["reason"]["message"]


def test_an_endless_statement_is_stopped_and_the_next_one_runs(connect):
    analyst = connect(timeout=1)

    action = analyst.query("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n")

    assert outcome(action) == ("failed", "target_refused")
    assert "time limit" in action["reason"]["message"]
    assert connect(timeout=30).rows("SELECT count(*) FROM orders") == [[3]]


def test_each_operation_sends_the_other_kind_of_statement_on(analyst, store):
    assert "shop_change" in analyst.query("DELETE FROM orders RETURNING id")["reason"]["message"]
    assert "shop_query" in analyst.change("SELECT 1")["reason"]["message"]
    assert store.rows("SELECT count(*) FROM orders") == [(3,)]


def test_the_list_of_tables_has_only_what_the_session_could_use(connect, store):
    rules = [{"resources": ["shop/*/orders/read", "shop/*/orders/update"], "verdict": "ASK"}]

    tables = connect(change=rules).session.run("shop_tables", {})["result"]["tables"]

    verbs = {table["name"]: table["verbs"] for table in tables}
    assert sorted(verbs) == ["customers", "open_orders", "order_items", "orders"]
    assert (verbs["orders"], verbs["customers"]) == (["read", "update"], ["read"])
    assert (tables[0]["name"], tables[0]["schema"], tables[0]["key"]) == ("customers", store.schema, ["id"])
    assert [(each["name"], each["type"].lower()) for each in tables[0]["columns"]][1] == ("name", "text")


def test_an_odd_name_has_one_spelling_as_a_resource(analyst, store):
    store.script('CREATE TABLE "Big/*.%""é x" (a integer); INSERT INTO "Big/*.%""é x" VALUES (1)')

    action = analyst.query(f'SELECT a FROM {store.schema.upper()} . "Big/*.%""é x"')

    name = "Big" if store.kind == "postgres" else "big"
    assert action["resources"] == [f"shop/{store.schema}/{name}%2F%2A%2E%25%22é%20x/read"]
    assert action["result"]["rows"] == [[1]]


@only_on("sqlite")
def test_values_lose_nothing(analyst):
    row = analyst.rows("SELECT 9007199254740993, 0.1 + 0.2, 9e999, x'00ff', NULL, 'a' || char(0) || '😀'")[0]

    assert row == ["9007199254740993", 0.30000000000000004, "Infinity", "\\x00ff", None, "a\0😀"]
    assert analyst.rows("SELECT value FROM json_each(?)", [[1, "two"]]) == [[1], ["two"]]
